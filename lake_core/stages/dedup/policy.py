"""Which documents count as duplicates of which."""

import unicodedata
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.runtime.document_stage import DocumentStage, Verdicts
from lake_core.stages.dedup.bands import Banding, choose_banding
from lake_core.stages.images import likeness
from lake_format.storage import Store

VERSION = 3
LAYER = "dedup"
# A document is compared with the first so many kept documents of each of its buckets. Only pages that share most of
# their text with many others fill a bucket; the documents that meet a full one are counted.
BUCKET_LIMIT = 32

# A decision is stored as its position here.
REASONS = ("exact_dedup", "near_dedup", "cross_source_dedup:exact", "cross_source_dedup:near")
DEDUP_STAGES = ("exact_dedup", "near_dedup", "cross_source_dedup")


@dataclass(frozen=True)
class Signatures(DocumentStage):
    """Adds each document's band keys: documents that share one are candidates. It removes nothing."""

    name = "signatures"
    version = 1
    compared: ClassVar[str]  # the column that they are made from
    preferred_by: ClassVar[tuple[str, ...]] = ()  # the columns that choose among copies in one drop

    banding: Banding | None

    @classmethod
    def at(cls, threshold: float, memos: Store) -> Self:
        return cls(None)

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.compared,)

    @property
    def writes(self) -> tuple[str, ...]:
        return ("bands",)

    def identity(self) -> Mapping[str, Any]:
        return {"banding": self.banding, "unicode": unicodedata.unidata_version}

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        keys = self.keys_of(batch)
        kind = pa.binary(keys.shape[1] * 8)
        data = pa.py_buffer(np.ascontiguousarray(keys, "<u8"))
        return Verdicts(columns={"bands": pa.Array.from_buffers(kind, len(keys), [None, data]).cast(pa.binary())})

    def keys_of(self, batch: pa.RecordBatch) -> npt.NDArray[np.uint64]:
        return self.band_keys(batch[self.compared])

    @abstractmethod
    def band_keys(self, values: pa.Array) -> npt.NDArray[np.uint64]: ...

    @abstractmethod
    def features(self, batch: pa.RecordBatch) -> tuple[npt.NDArray[np.uint64], npt.NDArray[np.int64]]:
        """The sorted sets, with offsets, whose exact Jaccard similarity decides between candidates."""


@dataclass(frozen=True)
class TextSignatures(Signatures):
    compared = "text"

    @classmethod
    def at(cls, threshold: float, memos: Store) -> Self:
        return cls(choose_banding(threshold, memos))

    def band_keys(self, values: pa.Array) -> npt.NDArray[np.uint64]:
        from lake_core.stages.dedup import minhash

        assert self.banding is not None
        return minhash.band_keys(values, self.banding)

    def features(self, batch: pa.RecordBatch) -> tuple[npt.NDArray[np.uint64], npt.NDArray[np.int64]]:
        from lake_core.stages.dedup import minhash

        return minhash.shingle_sets(batch[self.compared])


@dataclass(frozen=True)
class PictureSignatures(Signatures):
    """Perceptual hashes have bands of their own, whatever the threshold."""

    compared = "picture_hash"
    preferred_by = ("width", "height")

    def band_keys(self, values: pa.Array) -> npt.NDArray[np.uint64]:
        return likeness.band_keys(values)

    def features(self, batch: pa.RecordBatch) -> tuple[npt.NDArray[np.uint64], npt.NDArray[np.int64]]:
        return likeness.features(batch[self.compared])


@dataclass(frozen=True)
class Nearness:
    threshold: float
    signatures: Signatures
    per_drop: bool = False


@dataclass(frozen=True)
class Policy:
    """Equal ids are always duplicates. Near copies are, as far as these say."""

    within: tuple[Nearness | None, ...]  # for two documents of one source, by the source's position
    across: Nearness | None = None  # for documents of different sources

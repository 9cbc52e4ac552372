"""Which documents count as duplicates of which."""

import unicodedata
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.runtime.document_stage import DocumentStage, Verdicts
from lake_core.stages.dedup.bands import Banding, choose_banding
from lake_core.stages.images import likeness
from lake_format.schema import CHAT_COLUMNS, GENRE
from lake_format.storage import Store

if TYPE_CHECKING:  # it loads the kernels
    from lake_core.stages.dedup.comparison import Comparison

U64 = npt.NDArray[np.uint64]
I64 = npt.NDArray[np.int64]

VERSION = 3
OUTPUT = "dedup"
# A document is compared with the first so many kept documents of each of its buckets. Only pages that share most of
# their text with many others fill a bucket; the documents that meet a full one are counted.
BUCKET_LIMIT = 32

UNDECIDED, KEPT, REMOVED = 0, 1, 2  # a candidate's status
SAME_ID, WITHIN, ACROSS = 1, 2, 3  # a key's last two bits, which say what kind of bucket it names

# A decision is stored as its position here.
REASONS = ("exact_dedup", "near_dedup", "cross_source_dedup:exact", "cross_source_dedup:near")
DEDUP_STAGES = ("exact_dedup", "near_dedup", "cross_source_dedup")


@dataclass(frozen=True)
class Signatures(DocumentStage):
    """Adds each document's band keys: documents that share one are candidates. It removes nothing."""

    name = "signatures"
    version = 2
    preferred_by: ClassVar[tuple[str, ...]] = ()  # the columns that choose among copies in one drop

    banding: Banding | None

    @classmethod
    def at(cls, threshold: float, markers: Store) -> Self:
        return cls(None)

    @property
    def writes(self) -> tuple[str, ...]:
        return ("bands", "targets")

    def identity(self) -> Mapping[str, Any]:
        return {"banding": self.banding, "unicode": unicodedata.unidata_version}

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        comparison = self.comparison(batch)
        keys = self._keys(comparison)
        kind = pa.binary(keys.shape[1] * 8)
        data = pa.py_buffer(np.ascontiguousarray(keys, "<u8"))
        bands = pa.Array.from_buffers(kind, len(keys), [None, data]).cast(pa.binary())
        return Verdicts(columns={"bands": bands, "targets": pa.array(comparison.targets)})

    def _keys(self, comparison: "Comparison") -> U64:
        keys = self._band_keys(comparison.values)
        if stand_ins := comparison.stand_ins:  # putting them among the texts would copy all of those
            keys[list(stand_ins)] = self._band_keys(pa.array(stand_ins.values(), pa.string()))
        return salted_keys(keys, comparison.salts ^ comparison.targets)

    def features(self, batch: pa.RecordBatch) -> tuple[U64, I64]:
        """The sorted sets, with offsets, whose exact Jaccard similarity decides between candidates."""
        comparison = self.comparison(batch)
        compared = comparison.values
        if stand_ins := comparison.stand_ins:
            is_example = np.isin(np.arange(len(compared)), list(stand_ins))
            compared = pc.replace_with_mask(compared, is_example, pa.array(stand_ins.values(), compared.type))
        values, offsets = self._features(compared)
        salts = comparison.salts ^ comparison.targets
        for row in np.flatnonzero(salts).tolist():
            own = values[offsets[row] : offsets[row + 1]]
            own[:] = np.sort(own ^ salts[row])
        return values, offsets

    @abstractmethod
    def comparison(self, batch: pa.RecordBatch) -> "Comparison": ...

    @abstractmethod
    def _band_keys(self, values: pa.Array) -> U64: ...

    @abstractmethod
    def _features(self, values: pa.Array) -> tuple[U64, I64]: ...


def salted_keys(keys: U64, salts: U64) -> U64:
    """A key of 0 is none, and stays so."""
    return np.where(keys == 0, keys, keys ^ salts[:, None])


@dataclass(frozen=True)
class TextSignatures(Signatures):
    @classmethod
    def at(cls, threshold: float, markers: Store) -> Self:
        return cls(choose_banding(threshold, markers))

    @property
    def reads(self) -> tuple[str, ...]:
        return ("text", GENRE, "metadata", "messages", *CHAT_COLUMNS)

    def comparison(self, batch: pa.RecordBatch) -> "Comparison":
        from lake_core.stages.dedup.comparison import of_texts

        return of_texts(batch)

    def _band_keys(self, values: pa.Array) -> U64:
        from lake_core.stages.dedup import minhash

        assert self.banding is not None
        return minhash.band_keys(values, self.banding)

    def _features(self, values: pa.Array) -> tuple[U64, I64]:
        from lake_core.stages.dedup import minhash

        return minhash.shingle_sets(values)


@dataclass(frozen=True)
class PictureSignatures(Signatures):
    """Perceptual hashes have bands of their own, whatever the threshold."""

    preferred_by = ("width", "height")

    @property
    def reads(self) -> tuple[str, ...]:
        return ("picture_hash", "text", "metadata")

    def comparison(self, batch: pa.RecordBatch) -> "Comparison":
        from lake_core.stages.dedup.comparison import of_pictures

        return of_pictures(batch)

    def _band_keys(self, values: pa.Array) -> U64:
        return likeness.band_keys(values)

    def _features(self, values: pa.Array) -> tuple[U64, I64]:
        return likeness.features(values)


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

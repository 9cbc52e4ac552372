"""Which documents count as duplicates of which."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.runtime.stage import Stage, Verdicts
from lake_core.stages.dedup.bands import Banding

VERSION = 1
# A document is compared with the first so many kept documents of each of its buckets. Only pages that share most of
# their text with many others fill a bucket; the comparisons left out there are counted.
BUCKET_LIMIT = 32

# A decision is stored as its position here.
REASONS = ("exact_dedup", "near_dedup", "cross_source_dedup:exact", "cross_source_dedup:near")
DEDUP_STAGES = ("exact_dedup", "near_dedup", "cross_source_dedup")


@dataclass(frozen=True)
class Signatures(Stage):
    """Adds each document's band keys: documents that share one are candidates. It removes nothing."""

    name: ClassVar[str] = "signatures"
    version: ClassVar[int] = 1

    banding: Banding | None  # None for images, whose hashes have bands of their own

    @property
    def reads(self) -> tuple[str, ...]:
        return ("text",) if self.banding else ("picture_hash",)

    def identity(self) -> Mapping[str, Any]:
        return {"banding": self.banding, "unicode": unicodedata.unidata_version}

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        if self.banding:
            from lake_core.stages.dedup import minhash

            keys = minhash.band_keys(batch["text"], self.banding)
        else:
            from lake_core.stages.images import likeness

            keys = likeness.band_keys(batch["picture_hash"])
        kind = pa.binary(keys.shape[1] * 8)
        data = pa.py_buffer(np.ascontiguousarray(keys, "<u8"))
        return Verdicts(columns={"bands": pa.Array.from_buffers(kind, len(keys), [None, data]).cast(pa.binary())})

    def features(self, batch: pa.RecordBatch) -> tuple[npt.NDArray[np.uint64], npt.NDArray[np.int64]]:
        """The sorted sets, with offsets, whose exact Jaccard similarity decides between candidates."""
        if self.banding:
            from lake_core.stages.dedup import minhash

            return minhash.shingle_sets(batch["text"])
        from lake_core.stages.images import likeness

        return likeness.features(batch["picture_hash"])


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

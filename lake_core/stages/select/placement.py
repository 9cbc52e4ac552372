"""Samples and splits. Both follow a document's `key`, which outlasts any change of settings."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import xxhash

from lake_core.settings.model import DatasetSettings, SourceSettings
from lake_core.stages.select.groups import GroupKey
from lake_format.schema import TRAIN_SPLIT

Keys = npt.NDArray[np.uint64]


def _draw(keys: Keys, purpose: str) -> npt.NDArray[np.float64]:
    """A uniform number in [0, 1) for each key, independent between purposes."""
    values = keys ^ np.uint64(xxhash.xxh3_64_intdigest(purpose.encode()))
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values = (values ^ (values >> np.uint64(31))) * np.uint64(factor)
    return ((values ^ (values >> np.uint64(31))) >> np.uint64(11)) / float(1 << 53)


def in_sample(keys: Keys, fraction: float, seed: int) -> npt.NDArray[np.bool_]:
    """With one seed, a smaller sample is part of every larger one."""
    return _draw(keys, f"sample {seed}") < fraction


def split_names(splits: Iterable[str]) -> list[str]:
    return [TRAIN_SPLIT, *sorted(set(splits) - {TRAIN_SPLIT})]


def split_numbers(keys: Keys, splits: Mapping[str, float]) -> npt.NDArray[np.int64]:
    """Each key's position in `split_names`.

    Each split draws for itself from what the earlier ones left, so adding or enlarging one never returns a held-out
    document to training.
    """
    numbers, left = np.zeros(len(keys), np.int64), 1.0
    for number, name in enumerate(sorted(splits), start=1):
        numbers[(numbers == 0) & (_draw(keys, f"split {name}") < splits[name] / left)] = number
        left -= splits[name]
    return numbers


@dataclass(frozen=True)
class Splits:
    """How one source's documents are shared out among a dataset's splits."""

    shares: Mapping[str, float] = field(default_factory=dict)
    by: GroupKey | None = None  # a document that is in no group is drawn on its own

    @classmethod
    def of(cls, dataset: DatasetSettings, source: SourceSettings, columns: Collection[str]) -> Self:
        """`columns` are those that the source's stages add. What is made from a version stays in its parents' split."""
        if source.from_dataset:
            return cls()
        name = dataset.split_by
        if name in source.extra_fields and name not in columns:
            name = f"metadata.{name}"
        return cls(dataset.splits, GroupKey.named(name, columns) if name else None)

    @property
    def reads(self) -> list[str]:
        return ["key", self.by.column] if self.by else ["key"]

    def identity(self) -> object:
        return [self.shares, self.by] if self.by else self.shares

    def numbers(self, stored: pa.Table | pa.RecordBatch) -> npt.NDArray[np.int64]:
        keys = stored["key"].to_numpy()
        if self.by:
            pairs = zip(self.by.values(stored), keys.tolist(), strict=True)
            keys = np.array([xxhash.xxh3_64_intdigest(group.encode()) if group else key for group, key in pairs], "u8")
        return split_numbers(keys, self.shares)

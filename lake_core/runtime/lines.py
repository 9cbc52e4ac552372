"""Texts as their lines, for the stages that judge or remove those."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Lines:
    """Text `i` is `lines[offsets[i]:offsets[i + 1]]`, joined by line feeds. A carriage return stays on its line."""

    lines: pa.Array
    offsets: npt.NDArray[np.int64]

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        lists = pc.split_pattern(texts, "\n")
        return cls(lists.flatten(), lists.offsets.to_numpy().astype(np.int64))

    @property
    def owners(self) -> npt.NDArray[np.int64]:
        """Each line's text."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def sums(self, values: npt.NDArray[Any]) -> npt.NDArray[np.int64]:
        """By text, of a whole number for each line."""
        return np.diff(np.append(0, np.cumsum(values, dtype=np.int64))[self.offsets])

    def joined(self, kept: npt.NDArray[np.bool_]) -> pa.Array:
        offsets = np.append(0, np.cumsum(self.sums(kept))).astype(np.int32)
        return pc.binary_join(pa.ListArray.from_arrays(offsets, self.lines.filter(kept)), "\n")


def matching(lines: pa.Array, pattern: str) -> npt.NDArray[np.bool_]:
    return pc.match_substring_regex(lines, pattern).to_numpy(zero_copy_only=False)

"""Which part of a mix each row of a batch comes from, and which stretch of that part it reads.

Lay the rows side by side on a line, and the parts' weights along the same line. At each step every row samples the
line at the same offset within its own cell. Most rows lie inside one part and always read it; a row that straddles
two alternates between them in proportion. So every batch is within one row of the weights, and there are barely more
lanes than rows, however many parts there are. A plain version is the case of one part.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import numpy.typing as npt

_BITS = 14
_PERIOD = 1 << _BITS  # offsets within a row's cell; each is used once in this many steps


def _reversed_bits(values: npt.NDArray[np.int64], bits: int) -> npt.NDArray[np.int64]:
    return np.sum([(values >> bit & 1) << (bits - 1 - bit) for bit in range(bits)], axis=0)


@cache
def _offsets() -> npt.NDArray[np.int64]:
    """The offset at each step of a period. Any run of steps covers the cell evenly."""
    return _reversed_bits(np.arange(_PERIOD), _BITS)


@dataclass(frozen=True)
class Lane:
    """One row's reading of one part: in each epoch of the part, `length` sequences from number `start`."""

    part: int
    row: int
    offsets: range  # it fills its row at the steps whose offset is one of these
    start: int
    length: int

    @cached_property
    def always(self) -> bool:
        return len(self.offsets) == _PERIOD

    def taken_before(self, step: int) -> int:
        """How many sequences it supplies before `step`."""
        if self.always:
            return step
        periods, rest = divmod(step, _PERIOD)
        return periods * len(self.offsets) + int(self._turns.searchsorted(rest))

    def steps_of(self, sequences: npt.NDArray[np.int64]) -> npt.NDArray[np.int64]:
        """The inverse: the step at which it supplies each of these sequences."""
        if self.always:
            return sequences
        periods, rest = np.divmod(sequences, len(self.offsets))
        return periods * _PERIOD + self._turns[rest]

    @cached_property
    def _turns(self) -> npt.NDArray[np.int64]:
        return np.sort(_offsets()[self.offsets.start : self.offsets.stop])  # reversing bits is its own inverse


def lay_lanes(weights: Sequence[float], sequences: Sequence[int], global_batch: int) -> list[Lane]:
    """`sequences` is how many whole sequences each part holds."""
    line = global_batch * _PERIOD
    shares = [max(1, round(weight / sum(weights) * line)) for weight in weights]
    shares[shares.index(max(shares))] += line - sum(shares)
    # Neighbouring cells go to distant rows, so that each rank's own rows are near the weights too.
    rows = np.argsort(_reversed_bits(np.arange(global_batch), 32)).tolist()
    lanes, low = [], 0
    for part, share in enumerate(shares):
        high, start = low + share, 0
        for cell in sorted(range(low // _PERIOD, -(-high // _PERIOD)), key=rows.__getitem__):
            offsets = range(max(0, low - cell * _PERIOD), min(_PERIOD, high - cell * _PERIOD))
            length = max(1, sequences[part] * len(offsets) // share)
            lanes.append(Lane(part, rows[cell], offsets, start, length))
            start += length
        low = high
    return lanes

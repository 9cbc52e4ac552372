"""Which part of a mix each row of a batch comes from.

Lay the rows side by side on a line, and the parts' weights along the same line. At each step every row samples the
line at the same offset within its own cell. Most rows lie inside one part and always read it; a row that straddles
two alternates between them in proportion. So every batch is within one row of the weights, and there are barely more
lanes than rows, however many parts there are. A plain version is the case of one part.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby

import numpy as np
import numpy.typing as npt

_BITS = 14
_PERIOD = 1 << _BITS  # offsets within a row's cell; each is used once in this many steps
# A reader holds about one group for each lane. So in order 2, neighbouring rows of a larger batch share a lane.
_MOST_LANES = 256


def _reversed_bits(values: npt.NDArray[np.int64], bits: int) -> npt.NDArray[np.int64]:
    return np.sum([(values >> bit & 1) << (bits - 1 - bit) for bit in range(bits)], axis=0)


@cache
def _offsets() -> npt.NDArray[np.int64]:
    """The offset at each step of a period. Any run of steps covers the cell evenly."""
    return _reversed_bits(np.arange(_PERIOD), _BITS)


@dataclass(frozen=True)
class Lane:
    """Neighbouring rows that read one part. Its draws, of a sequence each, are numbered by step and then by row."""

    part: int
    rows: range
    offsets: range  # it fills its rows at the steps whose offset is one of these

    @cached_property
    def always(self) -> bool:
        return len(self.offsets) == _PERIOD

    @property
    def longest_pause(self) -> int:
        """So many steps in a row have a turn of its."""
        return 1 if self.always else _PERIOD

    def taken_before(self, step: int) -> int:
        """How many draws it makes before `step`."""
        if self.always:
            return step * len(self.rows)
        periods, rest = divmod(step, _PERIOD)
        return periods * len(self.offsets) + int(self._turns.searchsorted(rest))

    def places_of(self, draws: npt.NDArray[np.int64]) -> tuple[npt.NDArray[np.int64], npt.NDArray[np.int64]]:
        """The inverse: the step and the row of each of these draws."""
        steps, rows = np.divmod(draws, len(self.rows))
        if not self.always:
            periods, rest = np.divmod(steps, len(self.offsets))
            steps = periods * _PERIOD + self._turns[rest]
        return steps, rows + self.rows.start

    @cached_property
    def _turns(self) -> npt.NDArray[np.int64]:
        return np.sort(_offsets()[self.offsets.start : self.offsets.stop])  # reversing bits is its own inverse


def lay_lanes(weights: Sequence[float], global_batch: int, order: int, band: int = 1) -> list[list[Lane]]:
    """Each part's lanes, by row. One of no weight has none. At least `band` neighbouring rows share a lane."""
    while order > 1 and global_batch > band * _MOST_LANES:
        band *= 2
    # Neighbouring cells go to distant rows, so that each rank's own rows are near the weights too.
    bands = np.argsort(_reversed_bits(np.arange(-(-global_batch // band)), 32)).tolist()
    rows = [row for number in bands for row in range(number * band, min(global_batch, (number + 1) * band))]
    line = global_batch * _PERIOD
    shares = [max(1, round(weight / sum(weights) * line)) if weight else 0 for weight in weights]
    shares[shares.index(max(shares))] += line - sum(shares)
    laid, low = [], 0
    for part, share in enumerate(shares):
        cells = sorted((rows[cell], offsets) for cell, offsets in _cells(low, low + share))
        runs = [list(run) for _, run in groupby(cells, key=lambda cell: (cell[0] // band, cell[1]))]
        laid.append([Lane(part, range(run[0][0], run[-1][0] + 1), run[0][1]) for run in runs])
        low += share
    return laid


def _cells(low: int, high: int) -> Iterator[tuple[int, range]]:
    """Those that a stretch of the line touches, each with the offsets that it covers."""
    for cell in range(low // _PERIOD, -(-high // _PERIOD)):
        if offsets := range(max(0, low - cell * _PERIOD), min(_PERIOD, high - cell * _PERIOD)):
            yield cell, offsets

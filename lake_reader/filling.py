"""Writing a strand's tokens into blocks: for each plane, an array with a line for each of a rank's sequences."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from lake_reader.groups import Group
from lake_reader.packing import Array
from lake_reader.strands import Strand

Block = Sequence[Array]  # of (steps * rows + 1, seq_len). The last line takes the sequences of other ranks' rows.


class StrandReader:
    def __init__(self, strand: Strand, stretches: Iterator[tuple[Group, int, int]], rows: range, step: int) -> None:
        """`rows` are the rank's, and `stretches` begin at `step`."""
        self._strand, self._stretches, self._rows, lane = strand, stretches, rows, strand.lane
        self._is_steady = lane.always and not strand.shares and lane.rows[0] in rows and lane.rows[-1] in rows
        self._queued: deque[tuple[Group, int, int]] = deque()
        self._queued_tokens = 0
        self._written = strand.taken_before(step) * strand.seq_len
        self._most = 0, 0

    def request_ahead(self, tokens: int, groups: int) -> None:
        self._most = tokens, groups
        while self._queued_tokens < tokens and len(self._queued) < groups:
            if (stretch := next(self._stretches, None)) is None:
                return
            self._queued.append(stretch)
            self._queued_tokens += stretch[2] - stretch[1]

    def prepare(self) -> None:
        if self._queued:
            self._queued[0][0].prepare()

    def fill(self, blocks: Sequence[Block], steps: range) -> None:
        """The first block is for `steps`, and is finished here. Later ones may be begun."""
        needed = self._strand.taken_before(steps.stop) * self._strand.seq_len
        if self._written < needed:
            (self._fill_columns if self._is_steady else self._fill_lines)(blocks, steps, needed)

    def _fill_columns(self, blocks: Sequence[Block], steps: range, needed: int) -> None:
        """Writing a group out at once, while it is in the processor's cache, is much faster than coming back to it."""
        strand, rows, seq_len = self._strand, self._strand.lane.rows, self._strand.seq_len
        columns = slice((rows.start - self._rows.start) * seq_len, (rows.stop - self._rows.start) * seq_len)
        width = len(self._rows) * seq_len
        size = (len(blocks[0][0]) - 1) // len(self._rows) * len(rows) * seq_len
        first = (strand.lane.taken_before(steps.start) - strand.draws.start) * seq_len
        for planes, start, stop in self._taken(needed, first + size * len(blocks)):
            number, at = divmod(self._written - first, size)
            while start < stop:
                end = min(stop, start + size - at)
                for target, plane in zip(blocks[number], planes, strict=True):
                    _write(target[:-1].reshape(-1, width)[:, columns], at, plane[start:end])
                start, number, at = end, number + 1, 0

    def _fill_lines(self, blocks: Sequence[Block], steps: range, needed: int) -> None:
        first, seq_len = self._written, self._strand.seq_len
        own_steps, rows = self._strand.places_of(np.arange(first // seq_len, needed // seq_len))
        lines = (own_steps - steps.start) * len(self._rows) + rows - self._rows.start
        lines[(rows < self._rows.start) | (rows >= self._rows.stop)] = -1
        for planes, start, stop in self._taken(needed, needed):
            for target, plane in zip(blocks[0], planes, strict=True):
                _write(target, self._written - first, plane[start:stop], lines)

    def _taken(self, needed: int, room: int) -> Iterator[tuple[list[Array], int, int]]:
        """Ranges of planes: up to the end of the group that has the token before `needed`, or up to `room`."""
        while self._written < needed:
            self.request_ahead(*self._most)
            if not self._queued:
                return  # a validation stream ends within a row
            group, start, stop = self._queued.popleft()
            end = min(stop, start + room - self._written)
            if end < stop:
                self._queued.appendleft((group, end, stop))
            yield group.planes(), start, end
            self._written += end - start
            self._queued_tokens -= end - start


def _write(target: Array, at: int, values: Array, lines: Array | None = None) -> None:
    """`target[lines].flat[at:at + len(values)] = values`, at the speed of a plain copy although the lines lie apart."""
    width = target.shape[1]
    line, column = divmod(at, width)
    if column:
        first, values = values[: width - column], values[width - column :]
        target[line if lines is None else lines[line], column : column + len(first)] = first
        line += 1
    count, rest = divmod(len(values), width)
    whole = slice(line, line + count)
    target[whole if lines is None else lines[whole]] = values[: count * width].reshape(count, width)
    if rest:
        target[whole.stop if lines is None else lines[whole.stop], :rest] = values[-rest:]

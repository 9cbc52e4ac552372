"""How the lanes of one part divide each pass over it."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, groupby, pairwise

from lake_reader.lanes import Lane
from lake_reader.order import random_words
from lake_reader.strands import ENDLESS, EpochOrder, Span, Strand, interleave

# Each stratum that is interleaved costs a reader a group's memory. Smaller ones are read one after another.
_MOST_STRATA = 128


class PassesByLane:
    """Order 1: each lane has the same stretch of every pass, and goes on to the next pass by itself."""

    def __init__(self, lanes: Sequence[Lane], order_of: Callable[[int], EpochOrder], tokens: int, seq_len: int) -> None:
        self._lanes, self._order_of, self._seq_len = lanes, order_of, seq_len
        turns = sum(len(lane.offsets) for lane in lanes)
        self._lengths = [max(1, tokens // seq_len * len(lane.offsets) // turns) for lane in lanes]
        self._starts = [0, *accumulate(self._lengths)]

    def strands(self, steps: range, rows: range) -> Iterator[Strand]:
        for lane, start, length in zip(self._lanes, self._starts, self._lengths, strict=False):
            if lane.rows.start in rows:
                for number in _passes(lane.taken_before(steps.start), lane.taken_before(steps.stop), length):
                    order, draws = self._order_of(number), range(number * length, (number + 1) * length)
                    span = Span(0, _origin(order) + start * self._seq_len, length)
                    yield Strand((lane.part, lane.rows.start, number), lane, draws, (), order, [span], self._seq_len)


@dataclass(frozen=True)
class Turn:
    """A part's lanes in one phase."""

    steps: range
    lanes: Sequence[Lane]

    def drawn_before(self, step: int) -> int:
        rows, others = self._kinds
        first = self.steps.start
        return rows * (step - first) + sum(lane.taken_before(step) - lane.taken_before(first) for lane in others)

    def marks(self, drawn: int) -> list[int]:
        """Each lane's next draw once the lanes have made `drawn` between them, if the phase lasts that long."""
        pause = min(lane.longest_pause for lane in self.lanes)
        steps = range(self.steps.start, min(ENDLESS, self.steps.start + (drawn + 1) * pause))
        step = steps[bisect_right(steps, drawn, key=self.drawn_before) - 1]
        marks, left = [], drawn - self.drawn_before(step)
        for lane in self.lanes:
            before = lane.taken_before(step)
            marks.append(min(before + left, lane.taken_before(step + 1)))
            left -= marks[-1] - before
        return marks

    @cached_property
    def _kinds(self) -> tuple[int, list[Lane]]:
        return sum(len(one.rows) for one in self.lanes if one.always), [one for one in self.lanes if not one.always]


class SharedPasses:
    """Order 2: a pass ends for all lanes at once, when they have drawn every sequence of it.

    The lanes of a phase divide what is left of the pass among them, as if the phase had no end. So a phase's batches
    do not depend on its length, and the next one divides what these lanes did not get to.
    """

    def __init__(
        self, turns: Sequence[Turn], order_of: Callable[[int], EpochOrder], sequences: int, seq_len: int
    ) -> None:
        self._turns = [turn for turn in turns if turn.lanes and turn.steps]
        self._order_of, self._sequences, self._seq_len = order_of, sequences, seq_len
        self._before = [0, *accumulate(turn.drawn_before(turn.steps.stop) for turn in self._turns)]
        self._leg = lru_cache(4)(self._lay_leg)

    def strands(self, steps: range, rows: range) -> Iterator[Strand]:
        for phase, turn in enumerate(self._turns):
            if own := range(max(steps.start, turn.steps.start), min(steps.stop, turn.steps.stop)):
                first, stop = (self._before[phase] + turn.drawn_before(step) for step in (own.start, own.stop))
                for number in _passes(first, stop, self._sequences):
                    for strand in self._leg(phase, number):
                        if strand.lane.rows.start < rows.stop and rows.start < strand.lane.rows.stop:
                            yield strand

    def _lay_leg(self, phase: int, number: int) -> list[Strand]:
        """The strands of one pass in one phase."""
        order, strands = self._order_of(number), list[Strand]()
        if number and order.key is None:
            return []  # the stored order is read once
        spans = self._ring(order)
        began = bisect_right(self._before, number * self._sequences, hi=phase + 1) - 1
        for at in range(began, phase + 1):
            strands = list(self._divide(at, number, order, deque(spans)))
            spans = [span for strand in strands for span in strand.unread()]
        return strands

    def _divide(self, phase: int, number: int, order: EpochOrder, left: deque[Span]) -> Iterator[Strand]:
        turn, start = self._turns[phase], number * self._sequences - self._before[phase]
        marks = zip(turn.lanes, turn.marks(max(0, start)), turn.marks(start + self._sequences), strict=True)
        for lane, first, stop in marks:
            draws = range(first, max(first, min(stop, lane.taken_before(turn.steps.stop))))
            runs = [list(run) for _, run in groupby(self._take(left, stop - first), key=lambda span: span.stratum)]
            shares = interleave([sum(span.sequences for span in run) for run in runs])
            for at, (run, own) in enumerate(zip(runs, shares, strict=True)):
                name = lane.part, phase, number, lane.rows.start, at
                yield Strand(name, lane, draws, own, order, run, self._seq_len)

    def _ring(self, order: EpochOrder) -> list[Span]:
        """A whole pass by stratum. Its origin moves, so that other tokens are left over each time."""
        if order.key is None:
            return [Span(0, 0, self._sequences)]
        origin = _origin(order) % max(1, order.total // self._seq_len) * self._seq_len
        ends = order.stratum_ends()[:-1][:_MOST_STRATA]
        cuts = {(end - origin) % order.total // self._seq_len for end in ([0, *ends] if ends else [])}
        edges = sorted({0, self._sequences} | {cut for cut in cuts if cut < self._sequences})
        return [Span(at, origin + a * self._seq_len, b - a) for at, (a, b) in enumerate(pairwise(edges))]

    def _take(self, left: deque[Span], count: int) -> Iterator[Span]:
        while count:
            stratum, position, sequences = left.popleft()
            if sequences > count:
                left.appendleft(Span(stratum, position + count * self._seq_len, sequences - count))
            yield Span(stratum, position, min(count, sequences))
            count -= min(count, sequences)


def _passes(first: int, stop: int, length: int) -> range:
    """Those that have these draws, or else the one that the next draw is in."""
    return range(first // length, max(first, stop - 1) // length + 1)


def _origin(order: EpochOrder) -> int:
    return int(random_words(f"{order.key} origin", 1)[0])

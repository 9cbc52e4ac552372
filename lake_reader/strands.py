"""Strands: what a lane reads straight through. A lane that reads several takes from them by turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lake_reader.bundles import RowOrder, Rows
from lake_reader.lanes import Lane
from lake_reader.order import Ints, Order, Piece

EpochOrder = Order | RowOrder


class Span(NamedTuple):
    """Neighbouring sequences of an epoch order, all of one stratum."""

    stratum: int
    position: int  # of its first token; the order's length may have to be taken off
    sequences: int


class Share(NamedTuple):
    """`own` of `total` draws, evenly spread: of the first n, (n * own + bias) // total."""

    own: int
    total: int
    bias: int


@dataclass(frozen=True)
class Strand:
    name: tuple[int, ...]  # tells it apart from the stream's other strands
    lane: Lane
    draws: range  # of the lane, which it has its share of
    shares: tuple[Share, ...]  # each of what the one before leaves it
    order: EpochOrder
    spans: Sequence[Span]
    seq_len: int

    def taken_before(self, step: int) -> int:
        """How many sequences it supplies before `step`."""
        count = min(max(self.lane.taken_before(step), self.draws.start), self.draws.stop) - self.draws.start
        for own, total, bias in self.shares:
            count = (count * own + bias) // total
        return count

    def places_of(self, sequences: Ints) -> tuple[Ints, Ints]:
        """The inverse: the step and the row of each of these sequences."""
        draws = sequences.astype(object) if self.shares and self.shares[0].total >> 31 else sequences
        for own, total, bias in reversed(self.shares):
            draws = ((draws + 1) * total - bias - 1) // own
        return self.lane.places_of(draws.astype(np.int64) + self.draws.start)

    def stretches(self, steps: range) -> Iterator[tuple[int, int, int]]:
        """What it supplies in these steps: the first sequence's number, its position, and how many tokens follow."""
        start, stop, before = self.taken_before(steps.start), self.taken_before(steps.stop), 0
        for _, position, sequences in self.spans:
            first, end = max(start, before), min(stop, before + sequences)
            if first < end:
                position = (position + (first - before) * self.seq_len) % self.order.total
                tokens = (end - first) * self.seq_len
                # The stored order is read once, and its last sequence may be short.
                yield first, position, tokens if self.order.key else min(tokens, self.order.total - position)
            before += sequences

    def pieces(self, steps: range) -> Iterator[Piece | Rows]:
        for _, position, tokens in self.stretches(steps):
            yield from self.order.pieces(position, tokens)

    def unread(self) -> Iterator[Span]:
        """What is left when its draws end before its spans do, as at the end of a phase."""
        skip = self.taken_before(ENDLESS)
        for stratum, position, sequences in self.spans:
            if skip < sequences:
                yield Span(stratum, position + skip * self.seq_len, sequences - skip)
            skip = max(0, skip - sequences)


ENDLESS = 1 << 62  # a step that is never reached


def interleave(lengths: Sequence[int]) -> list[tuple[Share, ...]]:
    """Shares by which strands of these lengths begin together and end together."""
    if len(lengths) < 2:
        return [()] * len(lengths)
    left, right, total = lengths[: len(lengths) // 2], lengths[len(lengths) // 2 :], sum(lengths)
    sides = (left, Share(sum(left), total, total // 2)), (right, Share(sum(right), total, total - 1 - total // 2))
    return [(share, *inner) for side, share in sides for inner in interleave(side)]

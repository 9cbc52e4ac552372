"""The shuffled order of one version's row groups in one pass: the epoch order of its tokens or documents.

Groups are shuffled within windows of a few shards. The manifest gives the windows' lengths, so finding a position takes
the indexes of one window however large the version is.

In order 1, and for whole documents, shards are dealt into windows anew, each a fair sample of the sources. In order 2
the windows are fixed, so that no page of the manifest is read to find one, and each source is one stretch of the order.

Checkpoints depend on this order. It may not use hashes of files or the version's number, which erasure changes.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Literal

import numpy as np
import numpy.typing as npt

from lake_format.index import IndexHead
from lake_format.manifest import WINDOW_SHARDS, Shard, window_sums
from lake_format.pages import pages_of, rest_of

ORDER_FORMAT = 1

Ints = npt.NDArray[np.int64]
Unit = Literal["tokens", "documents"]
HeadReader = Callable[[list[int]], list[IndexHead]]


def random_words(key: str, count: int) -> npt.NDArray[np.uint64]:
    # numpy does not promise that its shuffles stay the same between releases; SHAKE is a standard.
    return np.frombuffer(hashlib.shake_128(key.encode()).digest(8 * count), "<u8")


def permutation(key: str, count: int) -> Ints:
    return np.argsort(random_words(key, count))


@dataclass(frozen=True)
class Extent:
    """A list of shards, measured in tokens or in documents. Holes count."""

    unit: Unit
    sizes: Ints
    sources: Ints

    @classmethod
    def of(cls, shards: Sequence[Shard], unit: Unit) -> "Extent":
        sizes = [_size(shard, unit) for shard in shards]
        numbers: dict[str, int] = {}
        sources = [numbers.setdefault(shard.source, len(numbers)) for shard in shards]
        return cls(unit, np.array(sizes, np.int64), np.array(sources, np.int64))

    @property
    def total(self) -> int:
        return int(self.sizes.sum())

    def group_sizes(self, head: IndexHead) -> Ints:
        if self.unit == "tokens":
            return head.slots()
        return head.groups["documents"] + np.bincount(head.holes["group"], minlength=len(head.groups))


@dataclass(frozen=True)
class FixedWindows(Extent):
    """Order 2. Each entry is one reading of a window, which has the shards of one `range`.

    A stratum is the shards of one source that are read equally often. `sources` numbers them, the largest first.
    """

    ranges: Ints
    copies: Ints  # which of its readings in a pass it is

    @classmethod
    def of_shards(cls, shards: Sequence[Shard], unit: Unit = "tokens") -> "FixedWindows":
        if unit == "documents":
            shards = list(shards)  # a manifest's pages sum up only tokens
        runs = [(page.source, page.repeats, page.count, page.windows) for page in pages_of(shards)]
        for stratum, run in groupby(rest_of(shards), key=lambda shard: (shard.source, shard.repeats)):
            lengths = [_size(shard, unit) for shard in run]
            runs.append((*stratum, len(lengths), window_sums(lengths)))
        totals: Counter[tuple[str, int]] = Counter()
        for source, repeats, _, windows in runs:
            totals[source, repeats] += repeats * sum(windows)
        numbers = {stratum: number for number, (stratum, _) in enumerate(totals.most_common())}
        described = [(numbers[source, repeats], repeats, count, len(own)) for source, repeats, count, own in runs]
        strata, readings, counts, steps = np.array(described, np.int64).reshape(-1, 4).T
        starts = _edges(counts)
        ranges = np.repeat(np.column_stack([starts[:-1], starts[1:], steps]), steps, axis=0)
        ranges[:, 0] += _counted_within(steps)
        sizes = np.array([size for *_, windows in runs for size in windows], np.int64)
        strata, readings = np.repeat(strata, steps), np.repeat(readings, steps)
        sizes, strata, ranges = (np.repeat(values, readings, axis=0) for values in (sizes, strata, ranges))
        return cls(unit, sizes, strata, ranges, _counted_within(readings))

    def stratum_ends(self) -> list[int]:
        """Where each ends in the order, whatever the seed."""
        sums = np.zeros(int(self.sources.max()) + 1, np.int64)
        np.add.at(sums, self.sources, self.sizes)
        return np.cumsum(sums).tolist()


@dataclass(frozen=True)
class Window:
    """Groups in reading order: number `i` is group `groups[i]` of shard `shards[i]`, at [edges[i], edges[i + 1])."""

    shards: Ints
    groups: Ints
    edges: Ints
    heads: dict[int, IndexHead]
    key: str  # of its pieces


@dataclass(frozen=True, slots=True)
class Piece:
    """The slots [start, stop) of one group."""

    key: str  # seeds the order of the group's documents
    shard: int
    group: int
    head: IndexHead
    start: int
    stop: int

    def document_order(self) -> Ints:
        """The group's documents as first published, by place, in the order in which they are read."""
        count = int(self.head.groups["documents"][self.group]) + len(self.head.holes_in(self.group))
        return permutation(f"{self.key} documents {self.shard} {self.group}", count)

    def rows(self) -> Ints:
        """Where slots are documents: each one's row in the group as it is stored, or -1 if it was erased."""
        return self.head.places(self.group)[self.document_order()[self.start : self.stop]]


class Order:
    def __init__(self, extent: Extent, key: str | None, read_heads: HeadReader) -> None:
        """With no `key`, shards and groups keep their stored order."""
        self.extent, self.key, self._read_heads = extent, key, read_heads
        count = len(extent.sizes)
        if key is None:
            self._members = np.arange(count)[:, None]
        elif isinstance(extent, FixedWindows):
            words = random_words(f"{key} windows", count)
            self._members = np.lexsort((words, extent.copies, extent.sources))[:, None]
        else:
            windows = max(1, -(-count // WINDOW_SHARDS))
            dealt = np.full(windows * WINDOW_SHARDS, -1)
            dealt[:count] = np.lexsort((random_words(f"{key} shards", count), extent.sources))
            self._members = dealt.reshape(WINDOW_SHARDS, windows).T[permutation(f"{key} windows", windows)]
        self._edges = _edges(np.append(extent.sizes, 0)[self._members].sum(axis=1))
        self.total = int(self._edges[-1])
        self.window = lru_cache(32)(self._window)

    def stratum_ends(self) -> list[int]:
        assert isinstance(self.extent, FixedWindows)
        return self.extent.stratum_ends()

    def window_at(self, position: int) -> int:
        return int(self._edges.searchsorted(position, "right")) - 1

    def shards_at(self, position: int) -> list[int]:
        return self.shards_in(self.window_at(position))

    def shards_in(self, window: int) -> list[int]:
        if isinstance(self.extent, FixedWindows):
            return list(range(*self.extent.ranges[self._members[window, 0]].tolist()))
        return [shard for shard in self._members[window].tolist() if shard >= 0]

    def pieces(self, position: int, length: int) -> Iterator[Piece]:
        """What lies in the `length` slots from `position`, going round from the end to the start."""
        while length:
            position %= self.total
            window = self.window(self.window_at(position))
            for i in range(int(window.edges.searchsorted(position, "right")) - 1, len(window.shards)):
                first, end = window.edges[i : i + 2].tolist()
                shard, taken = int(window.shards[i]), min(length, end - position)
                start = position - first
                if taken:
                    yield Piece(window.key, shard, int(window.groups[i]), window.heads[shard], start, start + taken)
                position, length = position + taken, length - taken
                if not length:
                    return

    def readings_of(self, shard: int, group: int) -> Iterator[tuple[int, Piece]]:
        """Where the group starts, and all of it, for each time that it is read."""
        members = np.array([shard])
        if isinstance(self.extent, FixedWindows):
            first, stop, step = self.extent.ranges.T
            members = np.flatnonzero((first <= shard) & (shard < stop) & ((shard - first) % step == 0))
        for number in np.flatnonzero(np.isin(self._members, members).any(axis=1)).tolist():
            window = self.window(number)
            i = np.flatnonzero((window.shards == shard) & (window.groups == group))[0]
            start, end = window.edges[i : i + 2].tolist()
            yield start, Piece(window.key, shard, group, window.heads[shard], 0, end - start)

    def _window(self, number: int) -> Window:
        members = self.shards_in(number)
        heads = self._read_heads(members)
        sizes = [self.extent.group_sizes(head) for head in heads]
        shards = np.repeat(members, [len(s) for s in sizes])
        groups = np.concatenate([np.arange(len(s)) for s in sizes])
        order = permutation(f"{self.key} groups {number}", len(groups)) if self.key else np.arange(len(groups))
        edges = self._edges[number] + _edges(np.concatenate(sizes)[order])
        key = self.key or ""
        if isinstance(self.extent, FixedWindows):
            key += f" copy {self.extent.copies[self._members[number, 0]]}"
        return Window(shards[order], groups[order], edges, dict(zip(members, heads, strict=True)), key)


def _size(shard: Shard, unit: Unit) -> int:
    return shard.tokens + shard.erased_tokens if unit == "tokens" else shard.documents + shard.erased_documents


def _edges(sizes: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(sizes)])


def _counted_within(counts: Ints) -> Ints:
    """0, 1, 2, 0, 1 for 3 and 2."""
    return np.arange(counts.sum()) - np.repeat(_edges(counts)[:-1], counts)

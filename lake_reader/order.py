"""The shuffled order of one version's row groups in one epoch.

Shards are dealt into windows, each a fair sample of the sources, and groups are shuffled within a window. The manifest
gives the windows' lengths, so finding a position takes the indexes of one window however large the version is.

A version of very many shards has order 2: its windows are fixed, and the manifest's root has their lengths, so that no
page of it is read to find a position.

Checkpoints depend on this order. It may not use hashes of files or the version's number, which erasure changes.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Literal

import numpy as np
import numpy.typing as npt

from lake_format.index import IndexHead
from lake_format.manifest import WINDOW_SHARDS, Shard, summands
from lake_format.pages import Paged

ORDER_FORMAT = 1

Ints = npt.NDArray[np.int64]
HeadReader = Callable[[list[int]], list[IndexHead]]


def random_words(key: str, count: int) -> npt.NDArray[np.uint64]:
    # numpy does not promise that its shuffles stay the same between releases; SHAKE is a standard.
    return np.frombuffer(hashlib.shake_128(key.encode()).digest(8 * count), "<u8")


def permutation(key: str, count: int) -> Ints:
    return np.argsort(random_words(key, count))


@dataclass(frozen=True)
class Extent:
    """A list of shards, measured in tokens or in documents. Holes count."""

    unit: Literal["tokens", "documents"]
    sizes: Ints
    sources: Ints

    @classmethod
    def of(cls, shards: Sequence[Shard], unit: Literal["tokens", "documents"]) -> "Extent":
        sizes = [s.tokens + s.erased_tokens if unit == "tokens" else s.documents + s.erased_documents for s in shards]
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
    """Order 2. `sizes` and `sources` are those of windows, each of which has the shards of one `range`."""

    ranges: Ints

    @classmethod
    def of_pages(cls, shards: Paged[Shard]) -> "FixedWindows":
        counts = np.array([len(page.windows) for page in shards.pages], np.int64)
        starts, within = np.array(shards.starts), np.arange(counts.sum()) - np.repeat(_edges(counts)[:-1], counts)
        ranges = np.repeat(np.column_stack([starts[:-1], starts[1:], counts]), counts, axis=0)
        ranges[:, 0] += within
        sizes = [size for page in shards.pages for size in page.windows]
        names = sorted({one.source for one in summands(shards)})
        sources = np.repeat([names.index(page.source) for page in shards.pages], counts).tolist()
        first, more = shards.starts[-1], []
        for source, run in groupby(shards.rest, key=lambda shard: shard.source):
            lengths = [shard.tokens + shard.erased_tokens for shard in run]
            for at in range(step := -(-len(lengths) // WINDOW_SHARDS)):
                more.append((first + at, first + len(lengths), step))
                sizes.append(sum(lengths[at::step]))
                sources.append(names.index(source))
            first += len(lengths)
        ranges = np.concatenate([ranges, np.array(more, np.int64).reshape(-1, 3)])
        return cls("tokens", np.array(sizes, np.int64), np.array(sources, np.int64), ranges)


def token_extent(shards: Sequence[Shard]) -> Extent:
    return FixedWindows.of_pages(shards) if isinstance(shards, Paged) else Extent.of(shards, "tokens")


@dataclass(frozen=True)
class Window:
    """Groups in reading order: number `i` is group `groups[i]` of shard `shards[i]`, at [edges[i], edges[i + 1])."""

    shards: Ints
    groups: Ints
    edges: Ints
    heads: dict[int, IndexHead]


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


class Order:
    def __init__(self, extent: Extent, key: str | None, read_heads: HeadReader) -> None:
        """With no `key`, shards and groups keep their stored order."""
        self.extent, self.key, self._read_heads = extent, key, read_heads
        count = len(extent.sizes)
        if key is None:
            self._members = np.arange(count)[:, None]
        elif isinstance(extent, FixedWindows):
            # Each source is one stretch of the ring, so that evenly spaced rows read it by its share at every step.
            words = random_words(f"{key} windows", count) >> np.uint64(16)
            self._members = np.argsort(extent.sources << 48 | words.astype(np.int64), kind="stable")[:, None]
        else:
            windows = max(1, -(-count // WINDOW_SHARDS))
            dealt = np.full(windows * WINDOW_SHARDS, -1)
            dealt[:count] = np.lexsort((random_words(f"{key} shards", count), extent.sources))
            self._members = dealt.reshape(WINDOW_SHARDS, windows).T[permutation(f"{key} windows", windows)]
        self._edges = _edges(np.append(extent.sizes, 0)[self._members].sum(axis=1))
        self.total = int(self._edges[-1])
        self.window = lru_cache(32)(self._window)

    def window_at(self, position: int) -> int:
        return int(self._edges.searchsorted(position, "right")) - 1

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
                    yield Piece(self.key or "", shard, int(window.groups[i]), window.heads[shard], start, start + taken)
                position, length = position + taken, length - taken
                if not length:
                    return

    def group_at(self, shard: int, group: int) -> tuple[int, Piece]:
        """Where the group starts, and all of it."""
        member = shard
        if isinstance(self.extent, FixedWindows):
            first, stop, step = self.extent.ranges.T
            member = int(np.argmax((first <= shard) & (shard < stop) & ((shard - first) % step == 0)))
        window = self.window(int(np.argwhere(self._members == member)[0, 0]))
        i = np.flatnonzero((window.shards == shard) & (window.groups == group))[0]
        start, end = window.edges[i : i + 2].tolist()
        return start, Piece(self.key or "", shard, group, window.heads[shard], 0, end - start)

    def _window(self, number: int) -> Window:
        members = self.shards_in(number)
        heads = self._read_heads(members)
        sizes = [self.extent.group_sizes(head) for head in heads]
        shards = np.repeat(members, [len(s) for s in sizes])
        groups = np.concatenate([np.arange(len(s)) for s in sizes])
        order = permutation(f"{self.key} groups {number}", len(groups)) if self.key else np.arange(len(groups))
        edges = self._edges[number] + _edges(np.concatenate(sizes)[order])
        return Window(shards[order], groups[order], edges, dict(zip(members, heads, strict=True)))


def _edges(sizes: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(sizes)])

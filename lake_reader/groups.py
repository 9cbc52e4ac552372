"""Getting the groups that strands ask for, in whichever way costs least.

Slow storage is read ahead by many threads. Bytes that are already in memory are read by the thread that needs them,
at the last moment: handing them between threads would cost as much again as reading them.
"""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from weakref import WeakValueDictionary

from lake_reader.fetch import Fetcher
from lake_reader.order import Piece
from lake_reader.packing import Array, Unpacker
from lake_reader.plan import Plan
from lake_reader.strands import Strand

# A read is slow if it takes longer than this, for each megabyte. Storage is slow if most of the last few reads were.
_SLOW_SECONDS = 0.0015
_READS_JUDGED = 16
# A strand begins in the group that its neighbour ends in. Where that is much of what they read, the group is kept.
_SHORT_STRAND_BYTES = 64 << 20
_MOST_SHARED = 320


class Group:
    def __init__(self, groups: "Groups", part: int, piece: Piece) -> None:
        self._groups, self._part, self._piece = groups, part, piece
        self._future: Future[bytes] | None = None
        self._unpacker: Unpacker | None = None
        self._planes: list[Array] | None = None

    def read_ahead(self) -> None:
        if self._future is None and self._planes is None:
            self._future = self._groups.fetcher.pool.submit(self._groups.read, self._part, self._piece)

    def prepare(self) -> None:
        if self._unpacker is None and self._planes is None:
            self._unpacker = Unpacker(self._piece, self._groups.plan.tokenizer)

    def planes(self) -> list[Array]:
        if self._planes is None:
            groups = self._groups
            groups.adapt()
            unpacker = self._unpacker or Unpacker(self._piece, groups.plan.tokenizer)
            data = groups.fetcher.wait(self._future) if self._future else groups.read(self._part, self._piece)
            self._planes = unpacker.planes(data, groups.marked)
            self._future = self._unpacker = None
        return self._planes


class Groups:
    """Used by one thread, but for `read`."""

    def __init__(self, plan: Plan, fetcher: Fetcher, marked: bool) -> None:
        self.plan, self.fetcher, self.marked = plan, fetcher, marked
        self._shared: deque[Group] = deque(maxlen=_MOST_SHARED)
        self._wanted: WeakValueDictionary[tuple[str, int, int], Group] = WeakValueDictionary()
        self._slow_reads = deque([False] * _READS_JUDGED, _READS_JUDGED)
        self._remote = self._slow = fetcher.store.local_path() is None

    def stretches(self, strand: Strand, steps: range) -> Iterator[tuple[Group, int, int]]:
        """What the strand reads in these steps, as ranges of groups. Taking one from here is asking for it."""
        size = sum(span.sequences for span in strand.spans) * strand.seq_len * self.plan.tokenizer.width
        for piece in strand.pieces(steps):
            name = (piece.key, piece.shard, piece.group)  # in a small version, many strands are in the same group
            if (group := self._wanted.get(name)) is None:
                group = self._wanted[name] = Group(self, strand.lane.part, piece)
                if piece.start and size < _SHORT_STRAND_BYTES:
                    self._shared.append(group)
            if self._slow:
                group.read_ahead()
            yield group, piece.start, piece.stop

    def adapt(self) -> None:
        was_slow, self._slow = self._slow, self._remote or self._slow_reads.count(True) >= 0.75 * _READS_JUDGED
        if self._slow and not was_slow:
            for group in list(self._wanted.values()):
                group.read_ahead()

    def read(self, part: int, piece: Piece) -> bytes:
        _, start, _, end, documents, _, _, expected = piece.head.groups[piece.group].item()
        if not documents:
            return b""
        manifest, shard = self.plan.parts[part].manifest, self.plan.shards[part][piece.shard]
        began = time.perf_counter()
        data = self.fetcher.shard_range(manifest, shard, start, end, expected)
        self._slow_reads.append(time.perf_counter() - began > _SLOW_SECONDS * max(1, len(data) / 1e6))
        return data

"""Getting the groups that strands ask for, in whichever way costs least.

Slow storage is read ahead by many threads. Bytes that are already in memory are read by the thread that needs them,
at the last moment: handing them between threads would cost as much again as reading them.
"""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from weakref import WeakValueDictionary

from lake_reader.bundles import Rows
from lake_reader.fetch import Fetcher
from lake_reader.order import Piece
from lake_reader.packed_rows import packed_planes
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


class PackedGroups(Group):
    """Those of a bundle."""

    def __init__(self, groups: "Groups", part: int, piece: Rows) -> None:
        self._groups, self._part, self._rows = groups, part, piece
        self._futures: list[Future[bytes]] = []
        self._planes = None
        plan, members = groups.plan, piece.bundle.groups
        heads = groups.fetcher.heads(plan.parts[part].manifest, [plan.shards[part][shard] for shard, _ in members])
        self._members = [Piece("", *member, head, 0, 0) for member, head in zip(members, heads, strict=True)]

    def read_ahead(self) -> None:
        if not self._futures and self._planes is None:
            submit = self._groups.fetcher.pool.submit
            self._futures = [submit(self._groups.read, self._part, member) for member in self._members]

    def prepare(self) -> None:
        pass

    def planes(self) -> list[Array]:
        if self._planes is None:
            groups, plan = self._groups, self._groups.plan
            groups.adapt()
            read = [*map(groups.fetcher.wait, self._futures)] or [groups.read(self._part, m) for m in self._members]
            stored = [(one.head, one.group, data) for one, data in zip(self._members, read, strict=True)]
            self._planes = packed_planes(self._rows, stored, plan.settings, plan.tokenizer, groups.marked)
            self._futures = []
        return self._planes


class Groups:
    """Used by one thread, but for `read`."""

    def __init__(self, plan: Plan, fetcher: Fetcher, marked: bool) -> None:
        self.plan, self.fetcher, self.marked = plan, fetcher, marked
        self._shared: deque[Group] = deque(maxlen=_MOST_SHARED)
        self._wanted: WeakValueDictionary[tuple[object, ...], Group] = WeakValueDictionary()
        self._slow_reads = deque([False] * _READS_JUDGED, _READS_JUDGED)
        self._remote = self._slow = fetcher.store.local_path() is None

    def stretches(self, strand: Strand, steps: range) -> Iterator[tuple[Group, int, int]]:
        """What the strand reads in these steps, as ranges of groups. Taking one from here is asking for it."""
        size = sum(span.sequences for span in strand.spans) * strand.seq_len * self.plan.tokenizer.width
        for piece in strand.pieces(steps):
            # In a small version, many strands are in the same group.
            name = (piece.key,) if isinstance(piece, Rows) else (piece.key, piece.shard, piece.group)
            if (group := self._wanted.get((part := strand.lane.part, *name))) is None:
                group = PackedGroups(self, part, piece) if isinstance(piece, Rows) else Group(self, part, piece)
                self._wanted[part, *name] = group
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
        data = self.fetcher.shard_range(manifest.name, shard, start, end, expected)
        self._slow_reads.append(time.perf_counter() - began > _SLOW_SECONDS * max(1, len(data) / 1e6))
        return data

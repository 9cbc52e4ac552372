"""Whole documents as Arrow batches.

All ranks agree on one order of the documents, and each takes a stretch of it. A resume at another world size divides
what the old ranks had left in the same way.
"""

import os
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from lake_format.errors import LakeError
from lake_format.index import IndexHead
from lake_reader.arguments import check_rank, check_resumable, identity, whole_number
from lake_reader.columns import ColumnReader, checked_columns
from lake_reader.opened import Opened
from lake_reader.order import Extent, Order, Window, permutation
from lake_reader.parts import check_split, layout_digest
from lake_reader.watch import Watch

_POOL_GROUPS = 8  # the rows of this many groups are shuffled together
_AHEAD_GROUPS = 8


@dataclass(frozen=True, kw_only=True)
class DocumentSettings:
    split: str | None
    shuffle: bool
    seed: int
    epoch: int


@dataclass(frozen=True)
class _Pool:
    """Some neighbouring groups, and which of their rows to give out; -1 is a hole."""

    groups: list[Future[pa.Table]]
    rows: np.ndarray[Any, Any]


class DocumentStream:
    """An iterator over one rank's record batches. `Version.documents` makes it."""

    def __init__(
        self,
        opened: Opened,
        settings: DocumentSettings,
        columns: Sequence[str] | None,
        batch_size: int,
        rank: int,
        world_size: int,
        start_step: int,
    ) -> None:
        check_split(opened.manifest.name, opened.parts, settings.split)
        self._rank, self._world_size = check_rank(rank, world_size, opened.manifest, opened.numbered)
        self._opened, self._settings = opened, settings
        self._batch_size = whole_number("batch_size", batch_size, 1)
        self._columns = checked_columns(opened, columns)
        self._step = whole_number("start_step", start_step, 0)
        self._earlier: list[list[int]] = []  # [world size, documents read by each rank], for each earlier sitting
        self._size = sum(s.documents + s.erased_documents for part in opened.parts for s in part.shards(settings.split))
        self._batches: Generator[pa.RecordBatch, None, None] | None = None
        self._pid = os.getpid()

    @property
    def schema(self) -> pa.Schema:
        with closing(_Reader(self._opened, self._settings, self._columns)) as reader:
            return reader.schema

    def state_dict(self) -> dict[str, Any]:
        """Plain values, the same on all ranks that have taken as many batches."""
        place = {"earlier": [list(sitting) for sitting in self._earlier], "step": self._step}
        sizes = {"world_size": self._world_size, "batch_size": self._batch_size}
        layout = layout_digest(self._opened.manifest, self._opened.parts, self._settings.split)
        return identity(self._opened.manifest, layout) | {"settings": asdict(self._settings)} | place | sizes

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        check_resumable(state, self.state_dict(), self._opened.manifest)
        self.close()
        self._earlier, self._step = [list(sitting) for sitting in state["earlier"]], state["step"]
        if (state["world_size"], state["batch_size"]) != (self._world_size, self._batch_size):
            self._earlier.append([state["world_size"], state["step"] * state["batch_size"]])
            self._step = 0

    def close(self) -> None:
        """Free the threads and buffers. Iterating again goes on from the same place."""
        self._batches = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pa.RecordBatch:
        while True:
            if self._batches is None or self._pid != os.getpid():
                mine, steps = self._remaining()
                reader = _Reader(self._opened, self._settings, self._columns)
                watch = self._opened.watch(world_size=self._world_size)
                self._batches, self._pid = reader.batches(mine, self._batch_size, steps, watch), os.getpid()
            try:
                batch = next(self._batches)
            except BaseException:
                self.close()
                raise
            self._step += 1
            if len(batch) or self._world_size > 1:  # ranks keep in step, even if that takes an empty batch
                return batch

    def _remaining(self) -> tuple[list[range], int]:
        """The slots that this rank has yet to read, and the number of batches that every rank has yet to give."""
        left = [range(self._size)]
        for ranks, done in self._earlier:
            left = [span for rank in range(ranks) for span in _share(left, rank, ranks, done)]
        steps = -(-sum(map(len, left)) // (self._world_size * self._batch_size))
        return _share(left, self._rank, self._world_size, self._step * self._batch_size), steps - self._step


class _Reader:
    def __init__(self, opened: Opened, settings: DocumentSettings, columns: list[str]) -> None:
        self._fetcher = opened.fetcher()
        self._shards = [
            (part.manifest, shard)
            for part in opened.parts
            for shard in part.shards(settings.split, read=self._fetcher.page)
        ]
        key = f"documents seed {settings.seed} epoch {settings.epoch}" if settings.shuffle else None
        self._order = Order(Extent.of([shard for _, shard in self._shards], "documents"), key, self._heads)
        self._columns = ColumnReader(opened, self._fetcher, columns)
        self.schema = self._columns.schema

    def batches(self, spans: list[range], size: int, steps: int, watch: Watch) -> Generator[pa.RecordBatch, None, None]:
        tables = self._tables(spans)
        table, present = self.schema.empty_table(), np.empty(0, bool)
        try:
            for _ in range(steps):
                watch.check()
                while len(present) < size and (more := next(tables, None)):
                    table, present = pa.concat_tables([table, more[0]]), np.concatenate([present, more[1]])
                count = int(present[:size].sum())
                yield _one_batch(table.slice(0, count))
                table, present = table.slice(count), present[size:]
        except LakeError:
            watch.check_now()  # a missing shard may be the first sign of an erasure
            raise
        finally:
            self.close()

    def close(self) -> None:
        self._fetcher.close()

    def _tables(self, spans: list[range]) -> Iterator[tuple[pa.Table, np.ndarray[Any, Any]]]:
        """Rows in reading order, each time with a flag for each slot that says whether it has a row."""
        pools = (pool for span in spans for pool in self._pools(span))
        ahead: deque[_Pool] = deque()
        while True:
            while sum(len(pool.groups) for pool in ahead) <= _AHEAD_GROUPS and (more := next(pools, None)):
                ahead.append(more)
            if not ahead:
                return
            pool = ahead.popleft()
            table = pa.concat_tables([self.schema.empty_table(), *map(self._fetcher.wait, pool.groups)])
            rows = pool.rows[pool.rows >= 0]
            if self._order.key:
                yield _take(table, rows), pool.rows >= 0
            else:
                yield table.slice(rows[0] if len(rows) else 0, len(rows)), pool.rows >= 0

    def _pools(self, span: range) -> Iterator[_Pool]:
        position, width = span.start, _POOL_GROUPS if self._order.key else 1
        while position < span.stop:
            window = self._order.window(self._order.window_at(position))
            first = (int(window.edges.searchsorted(position, "right")) - 1) // width * width
            last = min(first + width, len(window.shards))
            start, stop = int(window.edges[first]), min(span.stop, int(window.edges[last]))
            groups, rows = self._request(window, range(first, last))
            if self._order.key:
                rows = rows[permutation(f"{self._order.key} pool {start}", len(rows))]
            yield _Pool(groups, rows[position - start : stop - start])
            position = stop

    def _request(self, window: Window, members: range) -> tuple[list[Future[pa.Table]], np.ndarray[Any, Any]]:
        groups, rows, before = [], [], 0
        for i in members:
            shard, group = int(window.shards[i]), int(window.groups[i])
            places = window.heads[shard].places(group)
            rows.append(np.where(places >= 0, places + before, -1))
            if count := np.count_nonzero(places >= 0):
                groups.append(
                    self._fetcher.pool.submit(self._columns.read, *self._shards[shard], window.heads[shard], group)
                )
                before += int(count)
        return groups, np.concatenate(rows)

    def _heads(self, numbers: list[int]) -> list[IndexHead]:
        chosen = [self._shards[number] for number in numbers]
        futures = [self._fetcher.request_head(manifest.dataset, shard) for manifest, shard in chosen]
        return [self._fetcher.wait(future) for future in futures]


def _take(table: pa.Table, rows: np.ndarray[Any, Any]) -> pa.Table:
    return table.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))


def _one_batch(table: pa.Table) -> pa.RecordBatch:
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    return pa.record_batch(columns, schema=table.schema)


def _share(spans: list[range], rank: int, ranks: int, skip: int) -> list[range]:
    """That rank's even share of the spans laid end to end, less its first `skip` slots."""
    total = sum(map(len, spans))
    start, stop, found = total * rank // ranks + skip, total * (rank + 1) // ranks, []
    for span in spans:
        if piece := span[max(0, start) : max(0, stop)]:
            found.append(piece)
        start, stop = start - len(span), stop - len(span)
    return found

"""Building one rank's batches ahead of the consumer, in bounded memory."""

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from lake_reader.fetch import Fetcher
from lake_reader.groups import Group, Groups
from lake_reader.lanes import Lane
from lake_reader.packing import Array
from lake_reader.plan import Plan

# Batches are built many steps at a time, so that Python's cost per row is paid rarely.
_BLOCK_BYTES = 4 << 20
_MOST_STEPS_A_BLOCK = 256
_READY_BYTES = 64 << 20
# Requested ahead of need, over all of a rank's lanes.
_AHEAD_BYTES = 128 << 20
_AHEAD_GROUPS = 160


class _LaneReader:
    def __init__(self, lane: Lane, stretches: Iterator[tuple[Group, int, int]], tokens: int, groups: int) -> None:
        self.lane, self._stretches, self._most_tokens, self._most_groups = lane, stretches, tokens, groups
        self._queued: deque[tuple[Group, int, int]] = deque()
        self._queued_tokens = 0

    def request_ahead(self, groups: int | None = None) -> None:
        while self._queued_tokens < self._most_tokens and len(self._queued) < (groups or self._most_groups):
            if (stretch := next(self._stretches, None)) is None:
                return
            self._queued.append(stretch)
            self._queued_tokens += stretch[2] - stretch[1]

    def take(self, count: int) -> list[Array]:
        """The next `count` values of each plane."""
        taken = []
        while count:
            group, start, stop = self._queued.popleft()
            end = min(stop, start + count)
            taken.append([plane[start:end] for plane in group.planes()])
            if end < stop:
                self._queued.appendleft((group, end, stop))
            count -= end - start
            self._queued_tokens -= end - start
            self.request_ahead()
        return taken[0] if len(taken) == 1 else [np.concatenate(plane) for plane in zip(*taken, strict=True)]


class Prefetcher:
    """A thread that makes blocks: for tokens and, on request, segments, an array of (steps, rows, seq_len)."""

    def __init__(self, plan: Plan, fetcher: Fetcher, rows: range, steps: range, boundaries: bool) -> None:
        self._plan, self._fetcher, self._rows, self._steps, self._boundaries = plan, fetcher, rows, steps, boundaries
        batch_bytes = len(rows) * plan.settings.seq_len * (plan.tokenizer.width + 4 * boundaries)
        self._block_steps = min(_MOST_STEPS_A_BLOCK, max(1, _BLOCK_BYTES // batch_bytes))
        depth = max(2, _READY_BYTES // max(_BLOCK_BYTES, batch_bytes))
        self._ready: queue.Queue[list[Array] | BaseException] = queue.Queue(depth)
        self._closed = False
        threading.Thread(target=self._run, name="lake-prefetch", daemon=True).start()

    def next_block(self) -> list[Array]:
        try:
            block = self._ready.get(timeout=self._fetcher.timeout)
        except queue.Empty:
            raise self._fetcher.overdue() from None
        if isinstance(block, BaseException):
            raise block
        return block

    def close(self) -> None:
        self._closed = True
        self._fetcher.close()
        with contextlib.suppress(queue.Empty):
            while True:  # frees the thread if it is waiting for room
                self._ready.get_nowait()

    def _run(self) -> None:
        try:
            readers = self._readers()
            for step in range(self._steps.start, self._steps.stop, self._block_steps):
                if self._closed:
                    return
                self._ready.put(self._block(readers, step, min(self._steps.stop, step + self._block_steps)))
        except BaseException as error:
            self._ready.put(error)

    def _readers(self) -> list[_LaneReader]:
        plan, start, stop = self._plan, self._steps.start, self._steps.stop
        lanes = [lane for lane in plan.lanes if lane.row in self._rows]
        # All first indexes, then all first groups, are asked for at once: the first batch takes two round trips.
        for lane in lanes:
            for order, position, _ in islice(plan.spans(lane, start, stop), 1):
                for number in order.shards_in(order.window_at(position)):
                    self._fetcher.request_head(plan.parts[lane.part].manifest.dataset, plan.shards[lane.part][number])
        tokens = max(2 * self._block_steps * plan.settings.seq_len, _AHEAD_BYTES // plan.tokenizer.width // len(lanes))
        most, groups = max(2, _AHEAD_GROUPS // len(lanes)), Groups(plan, self._fetcher, self._boundaries)
        readers = [_LaneReader(lane, groups.stretches(lane, start, stop), tokens, most) for lane in lanes]
        for depth in range(1, most + 1):
            for reader in readers:
                reader.request_ahead(depth)
        return readers

    def _block(self, readers: list[_LaneReader], start: int, stop: int) -> list[Array]:
        seq_len = self._plan.settings.seq_len
        shape = (stop - start, len(self._rows), seq_len)
        planes = [np.empty(shape, f"u{self._plan.tokenizer.width}")]
        if self._boundaries:
            planes.append(np.empty(shape, np.int32))
        for reader in readers:
            lane, count = reader.lane, stop - start
            steps: slice | Array = slice(None)
            if not lane.always:
                steps = lane.steps_of(np.arange(lane.taken_before(start), lane.taken_before(stop))) - start
                if not (count := len(steps)):
                    continue
            for plane, values in zip(planes, reader.take(count * seq_len), strict=True):
                plane[steps, lane.row - self._rows.start] = values.reshape(count, seq_len)
        if self._boundaries:
            planes[1][..., 0] = 0
            np.cumsum(planes[1], axis=2, out=planes[1])
        return planes

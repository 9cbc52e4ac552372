"""Building one rank's batches ahead of the consumer, in bounded memory."""

import contextlib
import queue
import threading
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

import numpy as np

from lake_reader.fetch import Fetcher
from lake_reader.groups import Group, Groups
from lake_reader.lanes import Lane
from lake_reader.packing import Array
from lake_reader.plan import Plan

# Batches are built many steps at a time, so that Python's cost per row is paid rarely.
_BLOCK_BYTES = 8 << 20
_MOST_STEPS_A_BLOCK = 128
_READY_BYTES = 32 << 20
_ROW_BYTES = 1_300_000  # written ahead for each row: a little more than a usual group
# Requested ahead of need, over all of a rank's lanes.
_AHEAD_BYTES = 128 << 20
_AHEAD_GROUPS = 160


class _LaneReader:
    def __init__(self, lane: Lane, stretches: Iterator[tuple[Group, int, int]], tokens: int, groups: int) -> None:
        self.lane, self._stretches, self._most_tokens, self._most_groups = lane, stretches, tokens, groups
        self._queued: deque[tuple[Group, int, int]] = deque()
        self._queued_tokens = 0
        self._written = 0  # tokens, from the start of the next block

    def request_ahead(self, groups: int | None = None) -> None:
        while self._queued_tokens < self._most_tokens and len(self._queued) < (groups or self._most_groups):
            if (stretch := next(self._stretches, None)) is None:
                return
            self._queued.append(stretch)
            self._queued_tokens += stretch[2] - stretch[1]

    def prepare(self) -> None:
        self.request_ahead()
        if self._queued:
            self._queued[0][0].prepare()

    def fill(self, blocks: Sequence[Sequence[Array]], row: int, needed: int) -> None:
        """Write the lane's next tokens into its row of `blocks`, which are arrays of (steps, rows, seq_len) by plane.

        It stops at the end of the group that holds the first block's last token, `needed`, or where the blocks end.
        Writing a group out at once, while it is in the processor's cache, is much faster than coming back to it.
        """
        size = blocks[0][0].shape[0] * blocks[0][0].shape[2]
        while self._written < needed:
            group, start, stop = self._queued.popleft()
            planes, first = group.planes(), start
            while start < stop and (number := self._written // size) < len(blocks):
                at = self._written % size
                end = min(stop, start + size - at)
                for target, plane in zip(blocks[number], planes, strict=True):
                    _write(target[:, row], at, plane[start:end])
                self._written += end - start
                start = end
            if start < stop:
                self._queued.appendleft((group, start, stop))
            self._queued_tokens -= start - first
            if self._written < needed:
                self.request_ahead()
        self._written -= needed


def _write(target: Array, at: int, values: Array) -> None:
    """`target.flat[at:at + len(values)] = values`, at the speed of a plain copy although the rows lie apart."""
    width = target.shape[1]
    row, column = divmod(at, width)
    if column:
        first, values = values[: width - column], values[width - column :]
        target[row, column : column + len(first)] = first
        row += 1
    rows, rest = divmod(len(values), width)
    target[row : row + rows] = values[: rows * width].reshape(rows, width)
    if rest:
        target[row + rows, :rest] = values[-rest:]


class _Buffers:
    """Arrays that are used again once no view of them is left, because fresh memory costs a page fault a page."""

    def __init__(self, shape: tuple[int, ...], kind: str, most: int) -> None:
        self._shape, self._kind = shape, kind
        self._owners: deque[Array] = deque(maxlen=most)
        self._lent: deque[weakref.ref[Array]] = deque(maxlen=most)

    def get(self) -> Array:
        free = next((i for i, lent in enumerate(self._lent) if lent() is None), None)
        if free is None:
            owner = np.empty(self._shape, self._kind)
        else:
            owner = self._owners[free]
            del self._owners[free], self._lent[free]
        # Made through a memoryview, so that every view derived from it keeps `lease` alive rather than `owner`.
        lease = np.frombuffer(owner.data, self._kind)
        self._owners.append(owner)
        self._lent.append(weakref.ref(lease))
        return lease.reshape(self._shape)


class Prefetcher:
    """A thread that makes blocks: for tokens and, on request, segments, an array of (steps, rows, seq_len)."""

    def __init__(self, plan: Plan, fetcher: Fetcher, rows: range, steps: range, boundaries: bool) -> None:
        self._plan, self._fetcher, self._rows, self._steps, self._boundaries = plan, fetcher, rows, steps, boundaries
        batch_bytes = len(rows) * plan.settings.seq_len * (plan.tokenizer.width + 4 * boundaries)
        self._block_steps = min(_MOST_STEPS_A_BLOCK, steps.stop - steps.start, max(1, _BLOCK_BYTES // batch_bytes))
        depth = max(2, _READY_BYTES // max(_BLOCK_BYTES, batch_bytes))
        self._ready: queue.Queue[list[Array] | BaseException] = queue.Queue(depth)
        shape = (self._block_steps, len(rows), plan.settings.seq_len)
        kinds = [f"u{plan.tokenizer.width}", *(["i4"] if boundaries else [])]
        steps_ahead = min(plan.steps_per_epoch, _ROW_BYTES // (plan.settings.seq_len * plan.tokenizer.width))
        self._span = 1 + -(-steps_ahead // self._block_steps)  # how many blocks are being written at a time
        self._buffers = [_Buffers(shape, kind, depth + 2 + self._span) for kind in kinds]
        self._begun: deque[list[Array]] = deque()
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
            readers, stop = self._readers(), self._steps.stop
            starts = takewhile(lambda _: not self._closed, range(self._steps.start, stop, self._block_steps))
            blocks = (self._block(readers, start, min(stop, start + self._block_steps)) for start in starts)
            # The consumer starts with a reserve, or the first slow read would stall it.
            reserve = deque(islice(blocks, self._ready.maxsize))
            while reserve:
                self._ready.put(reserve.popleft())
            for block in blocks:
                self._ready.put(block)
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
        tokens = max(self._block_steps * plan.settings.seq_len, _AHEAD_BYTES // plan.tokenizer.width // len(lanes))
        most, groups = max(2, _AHEAD_GROUPS // len(lanes)), Groups(plan, self._fetcher, self._boundaries)
        readers = [_LaneReader(lane, groups.stretches(lane, start, stop), tokens, most) for lane in lanes]
        for depth in range(1, most + 1):
            for reader in readers:
                reader.request_ahead(depth)
        return readers

    def _block(self, readers: list[_LaneReader], start: int, stop: int) -> list[Array]:
        left, seq_len = -(-(self._steps.stop - start) // self._block_steps), self._plan.settings.seq_len
        while len(self._begun) < min(self._span, left):
            self._begun.append([buffers.get() for buffers in self._buffers])
        # Copying a group empties the processor's caches, so small steps cost far less when they are done together.
        for reader in readers:
            reader.prepare()
        for reader in readers:
            lane, row = reader.lane, reader.lane.row - self._rows.start
            if lane.always:
                reader.fill(self._begun, row, (stop - start) * seq_len)
                continue
            steps = lane.steps_of(np.arange(lane.taken_before(start), lane.taken_before(stop))) - start
            turns = [np.empty((len(steps), 1, seq_len), plane.dtype) for plane in self._begun[0]]
            reader.fill([turns], 0, len(steps) * seq_len)
            for plane, values in zip(self._begun[0], turns, strict=True):
                plane[steps, row] = values[:, 0]
        planes = [plane[: stop - start] for plane in self._begun.popleft()]
        if self._boundaries:
            planes[1][..., 0] = 0
            np.cumsum(planes[1], axis=2, out=planes[1])
        return planes

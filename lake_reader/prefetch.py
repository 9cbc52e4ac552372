"""Building one rank's batches ahead of the consumer, in bounded memory."""

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

from lake_reader.batches import FORM_BYTES, batches_of
from lake_reader.buffers import Buffers
from lake_reader.fetch import Fetcher
from lake_reader.filling import Block, StrandReader
from lake_reader.groups import Groups
from lake_reader.packing import IGNORED
from lake_reader.plan import Plan
from lake_reader.settings import Form
from lake_reader.strands import Strand

# Batches are built many steps at a time, so that Python's cost per strand is paid rarely.
_BLOCK_BYTES = 8 << 20
_MOST_STEPS_A_BLOCK = 128
_READY_BYTES = 32 << 20
# Written ahead: for each row a little more than a usual group, if the rank has few rows.
_ROW_BYTES = 1_300_000
_MOST_BEGUN_BYTES = 96 << 20
# Requested ahead of need, over all of a rank's strands.
_AHEAD_BYTES = 128 << 20
_AHEAD_GROUPS = 160


class Prefetcher:
    """A thread that makes the batches of a block of steps at a time."""

    def __init__(self, plan: Plan, fetcher: Fetcher, rows: range, steps: range, form: Form) -> None:
        self._plan, self._fetcher, self._rows, self._steps, self._form = plan, fetcher, rows, steps, form
        seq_len, width = plan.settings.seq_len, plan.tokenizer.width
        batch_bytes = len(rows) * seq_len * (width + FORM_BYTES[form])
        self._block_steps = min(_MOST_STEPS_A_BLOCK, steps.stop - steps.start, max(1, _BLOCK_BYTES // batch_bytes))
        depth = max(1 if batch_bytes > _READY_BYTES else 2, _READY_BYTES // max(_BLOCK_BYTES, batch_bytes))
        self._ready: queue.Queue[Iterator[Any] | BaseException] = queue.Queue(depth)
        ahead = min(plan.steps_per_epoch, min(_ROW_BYTES, _MOST_BEGUN_BYTES // len(rows)) // (seq_len * width))
        self._span = 1 + -(-ahead // self._block_steps)  # how many blocks are being written at a time
        shape, kinds = (self._block_steps * len(rows) + 1, seq_len), [f"u{width}", *["u1"] * (form != "tokens")]
        self._buffers = [Buffers(shape, kind, depth + 2 + self._span) for kind in kinds]
        self._begun: deque[Block] = deque()
        self._groups = Groups(plan, fetcher, marked=form != "tokens")
        self._readers: dict[tuple[int, ...], StrandReader] = {}
        self._closed = False
        threading.Thread(target=self._run, name="lake-prefetch", daemon=True).start()

    def next_batches(self) -> Iterator[Any]:
        try:
            batches = self._ready.get(timeout=self._fetcher.timeout)
        except queue.Empty:
            raise self._fetcher.overdue() from None
        if isinstance(batches, BaseException):
            raise batches
        return batches

    def close(self) -> None:
        self._closed = True
        self._fetcher.close()
        with contextlib.suppress(queue.Empty):
            while True:  # frees the thread if it is waiting for room
                self._ready.get_nowait()

    def _run(self) -> None:
        try:
            stop = self._steps.stop
            starts = takewhile(lambda _: not self._closed, range(self._steps.start, stop, self._block_steps))
            blocks = (self._block(range(start, min(stop, start + self._block_steps))) for start in starts)
            # The consumer starts with a reserve, or the first slow read would stall it.
            reserve = deque(islice(blocks, self._ready.maxsize))
            while reserve:
                self._ready.put(reserve.popleft())
            for block in blocks:
                self._ready.put(block)
        except BaseException as error:
            self._ready.put(error)

    def _block(self, steps: range) -> Iterator[Any]:
        left = -(-(self._steps.stop - steps.start) // self._block_steps)
        while len(self._begun) < min(self._span, left):
            self._begun.append(self._new_block())
        readers = self._readers_for(steps)
        # Copying a group empties the processor's caches, so small steps cost far less when they are done together.
        for reader in readers:
            reader.prepare()
        for reader in readers:
            reader.fill(self._begun, steps)
        shape = len(steps), len(self._rows), -1
        return batches_of([p[: shape[0] * shape[1]].reshape(shape) for p in self._begun.popleft()], self._form)

    def _new_block(self) -> Block:
        planes = [buffers.get() for buffers in self._buffers]
        if self._plan.is_validation:
            for plane, padding in zip(planes, (self._plan.tokenizer.eos, IGNORED), strict=False):
                plane.fill(padding)
        return planes

    def _readers_for(self, steps: range) -> list[StrandReader]:
        strands, rest = list(self._plan.strands(steps, self._rows)), range(steps.start, self._steps.stop)
        new = [strand for strand in strands if strand.name not in self._readers]
        # All first indexes, then all first groups, are asked for at once: the first batch takes two round trips.
        for strand in new:
            self._request_heads(strand, rest)
            self._readers[strand.name] = StrandReader(
                strand, self._groups.stretches(strand, rest), self._rows, rest.start
            )
        self._readers = {strand.name: self._readers[strand.name] for strand in strands}
        tokens = _AHEAD_BYTES // self._plan.tokenizer.width // max(1, len(strands))
        most = max(2, _AHEAD_GROUPS // max(1, len(strands)))
        for groups in range(1 if new else most, most + 1):
            for reader in self._readers.values():
                reader.request_ahead(tokens, groups)
        return list(self._readers.values())

    def _request_heads(self, strand: Strand, steps: range) -> None:
        plan, part, order = self._plan, strand.lane.part, strand.order
        for _, position, _ in islice(strand.stretches(steps), 1):
            for number in order.shards_at(position):
                self._fetcher.request_head(plan.parts[part].manifest.dataset, plan.shards[part][number])

"""The streams that a training loop iterates over."""

import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol, Self

from lake_format.errors import LakeError, UsageError, WithdrawnError
from lake_format.schema import TRAIN_SPLIT
from lake_reader.arguments import changed_settings, check_rank, check_resumable, identity, whole_number
from lake_reader.batches import PackedBatch as PackedBatch
from lake_reader.bundles import NO_STATS, Bundles, PackingStats
from lake_reader.fetch import through_outages
from lake_reader.opened import Opened, StreamObserver
from lake_reader.parts import layout_digest
from lake_reader.plan import Plan
from lake_reader.prefetch import Prefetcher
from lake_reader.settings import ReadOptions, StreamSettings
from lake_reader.strands import ENDLESS
from lake_reader.watch import find_successor


@dataclass(frozen=True)
class StreamStats:
    batches: int
    bytes_read: int  # from storage, including what was read ahead
    bytes_cached: int  # from the cache
    requests: int
    startup_seconds: float  # the wait for the first batch
    wait_seconds: float  # all later waits


class BatchSource(Protocol):
    def next_batches(self) -> Iterator[Any]: ...

    def close(self) -> None: ...


class Stream(ABC):
    """An iterator over one rank's batches. Nothing of a shard is read before the first one."""

    _prefetcher: BatchSource | None = None
    _observer: StreamObserver | None = None

    def __init__(self, opened: Opened, settings: StreamSettings, options: ReadOptions, start_step: int | None) -> None:
        rank, world_size = check_rank(options.rank, options.world_size, opened.manifest, opened.numbered)
        rows, extra = divmod(settings.global_batch, world_size)
        if extra:
            raise UsageError(
                f"`world_size` ({world_size}) must divide `global_batch` ({settings.global_batch}), "
                "so that every rank gets as many rows. Change one of them."
            )
        if not isinstance(options.timeout, int | float) or not 0 < options.timeout < 1e9:
            raise UsageError(f"`timeout` must be a positive number of seconds, not {options.timeout!r}.")
        self._settings, self._options, self._rows = settings, options, range(rank * rows, (rank + 1) * rows)
        self._pid = os.getpid()
        self._batches: Iterator[Any] = iter(())
        self._given, self._startup, self._waited = 0, 0.0, 0.0
        self._earlier_reads = [0, 0, 0]
        self._read_from(opened)
        epochs = options.epochs
        self._stop = ENDLESS if epochs is None else whole_number("epochs", epochs, 1) * self.steps_per_epoch
        first = self._first_step()
        self._step = self._checked_step("start_step", first if start_step is None else start_step)

    @property
    def version(self) -> str:
        """The version being read, which changes when the stream follows an erasure."""
        return self._opened.manifest.name

    @property
    def step(self) -> int:
        """The step of the next batch."""
        return self._step

    @property
    def steps_per_epoch(self) -> int:
        return self._plan.steps_per_epoch

    @property
    def total_steps(self) -> int | None:
        """Over all epochs, counted from step 0; None if the stream is endless."""
        return None if self._stop == ENDLESS else self._stop

    @property
    def stats(self) -> StreamStats:
        read, cached, requests = self._reads()
        return StreamStats(self._given, read, cached, requests, self._startup, self._waited)

    def state_dict(self) -> dict[str, Any]:
        """Plain values, the same on every rank."""
        return identity(self._opened.manifest, self._layout) | {
            "settings": self._settings.as_json(),
            "step": self._step,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a state saved at any world size, on this version or on one that it succeeds."""
        check_resumable(state, self.state_dict(), self._opened.manifest)
        step = self._checked_step("step", state["step"])
        self.close()
        self._step = step

    def close(self) -> None:
        """Free the threads and buffers. Iterating again goes on from the same step."""
        self._stop_reading()
        observer, self._observer = self._observer, None
        if observer:
            observer.closed(self._step)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._step >= self._stop:
            self.close()
            raise StopIteration
        if self._pid != os.getpid():
            self._stop_reading()
        while True:
            try:
                self._watch.check()
                batch = next(self._batches, None)
                if batch is None:
                    batch = self._refill()
                break
            except LakeError as error:
                self._recover(error)
            except Exception:
                self.close()  # or the next call would wait for a thread that has ended
                raise
        self._step += 1
        self._given += 1
        if self._observer:
            self._observer.progressed(self._step)
        return batch

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """When Python exits, the modules that closing needs may be gone, `sys` among them."""
        if self._prefetcher and not is_finalizing():
            self.close()

    @abstractmethod
    def _prefetch(self, steps: range) -> BatchSource: ...

    @cached_property
    def _layout(self) -> str:
        return layout_digest(self._opened.manifest, self._opened.parts, self._settings.split)

    def _first_step(self) -> int:
        """A mix that continues a run begins where that was left, and only the same stream can do so."""
        manifest, earlier = self._opened.manifest, self._opened.manifest.continues
        if earlier is None or self._settings.split != TRAIN_SPLIT or self._plan.is_validation:
            return 0
        then = {**earlier.settings, "seed": int(earlier.settings["seed"])}
        if differences := changed_settings(then, self._settings.as_json()):
            raise UsageError(
                f"{manifest.name} continues a run on {earlier.version}, and {'; '.join(differences)}. "
                "Open the stream as that run did."
            )
        return earlier.step

    def _checked_step(self, name: str, step: int) -> int:
        if (step := whole_number(name, step, 0)) > self._stop:
            raise UsageError(
                f"`{name}` is {step}, past the end: the stream has {self._stop} steps, "
                f"{self.steps_per_epoch} in each epoch. Raise `epochs`."
            )
        return step

    def _read_from(self, opened: Opened) -> None:
        self._opened, self._watch = opened, opened.watch(self._options.timeout, self._options.world_size)
        self._fetcher = opened.fetcher(self._options.timeout, self._options.verify)
        self._plan = Plan(opened.manifest, opened.parts, self._settings, self._fetcher)

    def _reads(self) -> list[int]:
        now = (self._fetcher.bytes_read, self._fetcher.bytes_cached, self._fetcher.requests)
        return [a + b for a, b in zip(self._earlier_reads, now, strict=True)]

    def _refill(self) -> Any:
        began, options = time.perf_counter(), self._options
        if self._prefetcher is None:
            if self._observer is None and self._opened.observe:
                observer = self._opened.observe()
                place = self._step, options.rank, options.world_size
                through_outages(
                    partial(observer.started, self._opened.manifest, self._settings, *place), options.timeout
                )
                self._observer = observer
            if self._fetcher.closed:
                self._earlier_reads = self._reads()
                self._read_from(self._opened)
            self._prefetcher = self._prefetch(range(self._step, self._stop))
        self._batches = self._prefetcher.next_batches()
        if self._given:
            self._waited += time.perf_counter() - began
        else:
            self._startup += time.perf_counter() - began
        return next(self._batches)

    def _stop_reading(self) -> None:
        prefetcher, self._prefetcher, self._batches = self._prefetcher, None, iter(())
        if self._pid != os.getpid():
            # The threads, and the report that the observer is writing, stayed with the parent.
            self._pid, self._observer, self._fetcher.closed = os.getpid(), None, True
        elif prefetcher:
            prefetcher.close()

    def _recover(self, error: LakeError) -> None:
        """Move to the successor, or raise. A missing shard may be the first sign of an erasure."""
        self._stop_reading()
        try:
            self._watch.check_now()
        except WithdrawnError as withdrawn:
            if self._options.follow_erasures and through_outages(self._follow, self._options.timeout):
                return
            error = withdrawn
        except LakeError:
            pass  # the first error says more
        self.close()
        raise error

    def _follow(self) -> bool:
        successor = find_successor(self._opened.published, self._opened.manifests(), self._options.timeout)
        if successor is None or self._opened.manifest.number not in successor.predecessors:
            return False
        opened = self._opened.moved_to(successor)
        if layout_digest(opened.manifest, opened.parts, self._settings.split) != self._layout:
            return False
        if self._observer:
            self._observer.switched(successor, self._step)
        self._earlier_reads = self._reads()
        self._read_from(opened)
        return True


class TokenStream(Stream):
    """`Version.tokens` makes it."""

    @property
    def packing(self) -> PackingStats | None:
        """What best-fit packing made of the split, over all parts."""
        packed = [extent.stats for extent in self._plan.extents if isinstance(extent, Bundles)]
        return sum(packed, NO_STATS) if packed else None

    def _prefetch(self, steps: range) -> BatchSource:
        return Prefetcher(self._plan, self._fetcher, self._rows, steps, self._options.form)

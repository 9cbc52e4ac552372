"""Writing a run's reports to the runs zone."""

import contextlib
import os
import sys
import threading
import time
import uuid
import warnings
import weakref
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from lake_format.errors import StorageError
from lake_format.manifest import Manifest
from lake_format.run_report import ALL_SPLITS, RunReport, Stretch, Use
from lake_format.storage import Store
from lake_reader.fetch import TIMEOUT, through_outages
from lake_reader.settings import StreamSettings

PROGRESS_SECONDS = 60.0
_MOST_POSITIONS = 2000


def _now() -> str:
    return datetime.now(UTC).isoformat()


@dataclass(frozen=True)
class Reporter:
    """It can be pickled, so a DataLoader's worker reports for itself."""

    zone: Store
    run: str
    name: str
    ranks_agree: bool  # whether other ranks have the same `run`

    def send(self, **parts: Any) -> None:
        # Other users share the zone. They cannot list it, and they cannot guess this name.
        key = f"{time.time_ns()}-{uuid.uuid4().hex}.json"
        self.zone.create(key, RunReport(run=self.run, name=self.name, time=_now(), **parts).to_json())
        if path := self.zone.local_path(key):
            with contextlib.suppress(OSError):  # it may have been taken in already
                path.chmod(0o644)  # whatever the umask, the lake's owner must be able to read it

    def send_or_warn(self, **parts: Any) -> None:
        """For what only adds to a record that exists: that is not worth the end of a training job."""
        try:
            self.send(**parts)
        except StorageError as error:
            warnings.warn(f"The record of the run {self.run} misses an update. {error}", stacklevel=2)


def use_of(manifest: Manifest, *documents: str) -> Use:
    return Use(version=manifest.name, fingerprint=manifest.fingerprint, documents=list(documents))


class StreamReporter:
    """Observes one stream. Each rank reports its first and last step; rank 0 also its progress, now and then."""

    _stretch: Stretch

    def __init__(self, reporter: Reporter, positions: dict[str, int]) -> None:
        """It keeps `positions` up to date with its stretches' ends, whenever it reports."""
        self._reporter, self._positions, self._step, self._due = reporter, positions, 0, float("inf")
        self._reading = False

    def started(self, manifest: Manifest, settings: StreamSettings, step: int, rank: int, world_size: int) -> None:
        if world_size > 1 and not self._reporter.ranks_agree:
            warnings.warn(
                "No launcher has named this run, so each process is recorded as a run of its own. "
                "Give all ranks the same `run_id=`, or set LAKE_RUN_ID.",
                stacklevel=4,
            )
        shape = {name: getattr(settings, name) for name in ("seq_len", "global_batch", "split")}
        shape |= {"seed": str(settings.seed), "options": settings.options(), "rank": rank, "world_size": world_size}
        self._begin(manifest, step, shape)

    def progressed(self, step: int) -> None:
        self._step = step
        if time.monotonic() > self._due:
            self._due = time.monotonic() + PROGRESS_SECONDS
            report = {"stretch": replace(self._stretch, stop=step, closed=False)}
            threading.Thread(target=self._reporter.send_or_warn, kwargs=report, name="lake-report").start()

    def report_progress(self, closed: bool = False) -> None:
        # A stream that is collected as Python ends can no longer write.
        if self._reading and not sys.is_finalizing():
            last, self._stretch = self._stretch, replace(self._stretch, stop=self._step, closed=closed)
            self._positions[last.id] = self._step
            if self._stretch != last:
                self._reporter.send_or_warn(stretch=self._stretch)

    def switched(self, successor: Manifest, step: int) -> None:
        self.closed(step)
        self._begin(successor, step, asdict(self._stretch))

    def closed(self, step: int) -> None:
        self._step = step
        self.report_progress(closed=True)
        self._reading = False

    def _begin(self, manifest: Manifest, step: int, shape: dict[str, Any]) -> None:
        own: dict[str, Any] = {
            "id": uuid.uuid4().hex,
            "version": manifest.name,
            "began": _now(),
            "start": step,
            "stop": step,
            "closed": False,
        }
        own["predecessors"] = list(manifest.predecessors)
        stretch = Stretch(**shape | own)
        self._reporter.send(use=use_of(manifest), stretch=stretch)
        self._stretch, self._step, self._reading = stretch, step, True
        if stretch.rank == 0:
            self._due = time.monotonic() + PROGRESS_SECONDS


class StreamReporters:
    """Makes the observers of a run's streams, and knows those of this process."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._alive: weakref.WeakKeyDictionary[StreamReporter, int] = weakref.WeakKeyDictionary()
        self._positions: dict[str, int] = {}
        self._read_as_documents: set[tuple[str, str]] = set()

    def __call__(self) -> StreamReporter:
        observer = StreamReporter(self._reporter, self._positions)
        self._alive[observer] = os.getpid()
        return observer

    def documents_opened(self, manifest: Manifest, split: str | None) -> None:
        if (read := (manifest.name, split or ALL_SPLITS)) not in self._read_as_documents:
            through_outages(partial(self._reporter.send, use=use_of(manifest, read[1])), TIMEOUT)
            self._read_as_documents.add(read)

    def positions(self) -> dict[str, int]:
        """Of this process's newest stretches."""
        self.report_progress()
        return dict(list(self._positions.items())[-_MOST_POSITIONS:])

    def __reduce__(self) -> tuple[Any, ...]:
        return StreamReporters, (self._reporter,)

    def report_progress(self, closed: bool = False) -> None:
        for observer, process in list(self._alive.items()):
            if process == os.getpid():
                observer.report_progress(closed)

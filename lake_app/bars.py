"""Progress on standard error: a bar at a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lake_app import terminal
from lake_core.base.progress import Progress

_LOG_SECONDS = 15


class Bars(Progress):
    @contextmanager
    def bar(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        if not sys.stderr.isatty():
            yield _Lines(label, total).advance
            return
        from rich import console, progress

        columns = (
            progress.TextColumn("{task.description:<28}", markup=False),
            *progress.Progress.get_default_columns()[1:],
        )
        with progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
        ) as bars:
            task = bars.add_task(label, total=total)
            yield lambda done: bars.advance(task, done)


class _Lines:
    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done, self._said = label, total, 0, time.monotonic()

    def advance(self, done: int) -> None:
        self._done += done
        if time.monotonic() - self._said > _LOG_SECONDS:
            self._said = time.monotonic()
            terminal.note(f"{self._label}: {self._done / max(self._total, 1):.0%}")

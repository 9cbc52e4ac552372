"""An engine of local worker processes.

multiprocessing's pools would import the caller's main module again in each worker, and cannot say which task a dead
worker held. These workers are plain subprocesses that each hold one task at a time.
"""

import os
import signal
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from lake_core.base.progress import Progress
from lake_core.base.tasks import NOTHING, ONE_CORE, WORKER_ENVIRONMENT, Engine, Needs, Result, Task, worker_died
from lake_core.engine.machine import available_cores, places_for
from lake_format.errors import LakeError

_EARLY_WORKERS = 4


class _Worker:
    def __init__(self, place: Mapping[str, str]) -> None:
        self.place = place
        ours, theirs = socket.socketpair()
        with theirs:
            # Its own process group keeps Ctrl-C for the driver, which then ends it. Standard output may be JSON.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "lake_core.engine.worker", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=2,
                env=os.environ | WORKER_ENVIRONMENT | {**place, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                process_group=0,
            )
        self.channel = Connection(ours.detach())

    def send(self, task: Task[Any]) -> None:
        with suppress(ConnectionError):  # it is dead, which reading from it reports
            self.channel.send(task)

    def end(self) -> str:
        """Stop it, and say how it ended."""
        self._process.kill()
        self._process.communicate()
        self.channel.close()
        status = self._process.returncode
        return signal.Signals(-status).name if status < 0 else f"exit status {status}"


class ProcessPool(Engine):
    """Workers start when tasks are waiting, and a task goes to whichever is ready first."""

    def __init__(self, workers: int | None = None, progress: Progress | None = None) -> None:
        super().__init__(workers or available_cores(), progress)
        self._places: list[Mapping[str, str]] = []  # the environments that are free, if workers need their own
        self._preload: Task[Any] = NOTHING
        self._starting: dict[_Worker, int] = {}  # with the number of preloads that each has yet to finish
        self._idle: list[_Worker] = []
        self._chores: deque[Callable[[], object]] = deque()

    def start(self, preload: Callable[[], object]) -> None:
        self._preload = Task("loading", 0, preload, ())
        for worker in list(self._starting):
            self._load(worker)
        # The caller keeps a core for itself.
        self._have_free(max(1, min(self.workers, available_cores() - 1, _EARLY_WORKERS)))

    def require(self, label: str, needs: Needs) -> None:
        places_for(label, needs, self.workers)

    def when_idle(self, chore: Callable[[], object]) -> None:
        self._chores.append(chore)

    def close(self) -> None:
        while self._starting:
            self._starting.popitem()[0].end()
        while self._idle:
            self._idle.pop().end()

    def _completed(self, tasks: Sequence[Task[Result]], needs: Needs) -> Iterator[tuple[int, Result]]:
        if needs == ONE_CORE:
            yield from self._dispatch(tasks)
            return
        # These workers end with the step, which frees their GPUs and their memory for the next.
        places = places_for("", needs, self.workers)
        with ProcessPool(len(places)) as own:
            own._places += places
            yield from own._dispatch(tasks)

    def _dispatch(self, tasks: Sequence[Task[Result]]) -> Iterator[tuple[int, Result]]:
        waiting = deque(range(len(tasks)))
        busy: dict[_Worker, int] = {}
        died: set[int] = set()
        try:
            while waiting or busy:
                while waiting and self._idle:
                    worker = self._idle.pop()
                    busy[worker] = waiting.popleft()
                    worker.send(tasks[busy[worker]])
                self._have_free(min(len(waiting), self.workers - len(busy)))
                if self._chores and busy and not waiting:
                    self._chores.popleft()()
                for worker in self._answering(busy):
                    try:
                        result = worker.channel.recv()
                    except (EOFError, OSError):
                        number, how = busy.pop(worker), worker.end()
                        self._places.append(worker.place)
                        if number in died:
                            raise worker_died(tasks[number], how) from None
                        died.add(number)
                        waiting.appendleft(number)
                        continue
                    number = busy.pop(worker)
                    self._idle.append(worker)
                    if isinstance(result, LakeError):
                        raise result
                    yield number, result
        finally:
            for worker in busy:
                worker.end()

    def _have_free(self, count: int) -> None:
        for _ in range(count - len(self._idle) - len(self._starting)):
            self._load(_Worker(self._places.pop(0) if self._places else {}))

    def _load(self, worker: _Worker) -> None:
        self._starting[worker] = self._starting.get(worker, 0) + 1
        worker.send(self._preload)

    def _answering(self, busy: Collection[_Worker]) -> list[_Worker]:
        """Waits for any worker. Those that have started become idle, and the busy ones that have answered are given."""
        ready = wait([worker.channel for worker in (*busy, *self._starting)])
        for worker in [worker for worker in self._starting if worker.channel in ready]:
            try:
                worker.channel.recv()
            except (EOFError, OSError):
                self._preload = NOTHING  # the preload may be what killed it; its first task finds out that it is dead
            self._starting[worker] -= 1
            if not self._starting[worker]:
                del self._starting[worker]
                self._idle.append(worker)
        return [worker for worker in busy if worker.channel in ready]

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
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from lake_core.engine.base import ONE_THREAD, Engine, Result, Task, worker_died
from lake_core.progress import Progress
from lake_format.errors import LakeError


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    def __init__(self, preload: Task[None] | None = None) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # Its own process group keeps Ctrl-C for the driver, which then ends it. Standard output may be JSON.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "lake_core.engine.worker", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=2,
                env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                process_group=0,
            )
        self.channel = Connection(ours.detach())
        with suppress(ConnectionError):  # its first task finds out that it died
            self.channel.send(preload)

    def end(self) -> str:
        """Stop it, and say how it ended."""
        self._process.kill()
        self._process.communicate()
        self.channel.close()
        status = self._process.returncode
        return signal.Signals(-status).name if status < 0 else f"exit status {status}"


class ProcessPool(Engine):
    def __init__(self, workers: int | None = None, progress: Progress | None = None) -> None:
        super().__init__(workers or available_cores(), progress)
        self._idle: list[_Worker] = []

    def start(self, preload: Task[None] | None = None) -> None:
        # More than a few are started only when there are tasks for them.
        self._idle += [_Worker(preload) for _ in range(min(self.workers, 4) - len(self._idle))]

    def close(self) -> None:
        while self._idle:
            self._idle.pop().end()

    def _completed(self, tasks: Sequence[Task[Result]]) -> Iterator[tuple[int, Result]]:
        waiting = deque(range(len(tasks)))
        busy: dict[Connection, tuple[_Worker, int]] = {}
        died: set[int] = set()
        try:
            while waiting or busy:
                while waiting and len(busy) < self.workers:
                    worker, number = self._idle.pop() if self._idle else _Worker(), waiting.popleft()
                    busy[worker.channel] = worker, number
                    try:
                        worker.channel.send(tasks[number])
                    except ConnectionError:
                        continue  # it is dead, which reading from it reports
                ready = wait(list(busy))
                for channel in [channel for channel in busy if channel in ready]:
                    worker, number = busy[channel]
                    try:
                        result = channel.recv()
                    except (EOFError, OSError):
                        how = busy.pop(channel)[0].end()
                        if number in died:
                            raise worker_died(tasks[number], how) from None
                        died.add(number)
                        waiting.appendleft(number)
                        continue
                    self._idle.append(busy.pop(channel)[0])
                    if isinstance(result, LakeError):
                        raise result
                    yield number, result
        finally:
            for worker, _ in busy.values():
                worker.end()

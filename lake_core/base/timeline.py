"""When each task ran, and on which worker."""

import json
import os
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Span:
    worker: str
    start: float  # by the worker's clock
    end: float
    cpu_seconds: float


def with_span(function: Callable[..., T], *arguments: Any) -> tuple[T, Span]:
    start, used = time.time(), time.process_time()
    result = function(*arguments)
    return result, Span(f"{socket.gethostname()}:{os.getpid()}", start, time.time(), time.process_time() - used)


@dataclass
class Timeline:
    start: float = field(default_factory=time.time)
    tasks: list[tuple[str, str, Span]] = field(default_factory=list)  # each with its step and what it worked on

    def serial_seconds(self, end: float) -> float:
        """For how long fewer than two tasks were running."""
        changes = sorted(change for *_, span in self.tasks for change in ((span.start, 1), (span.end, -1)))
        serial, running, since = 0.0, 0, self.start
        for moment, change in [*changes, (end, 0)]:
            if running < 2:
                serial += moment - since
            running, since = running + change, moment
        return serial

    def to_json(self, end: float) -> str:
        """In the Trace Event Format, which Perfetto and Chrome's tracing page show."""
        workers = {worker: at for at, worker in enumerate(sorted({span.worker for *_, span in self.tasks}), 1)}
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": at, "args": {"name": worker}}
            for worker, at in workers.items()
        ]
        for label, where, span in self.tasks:
            times = {"ts": round((span.start - self.start) * 1e6), "dur": round((span.end - span.start) * 1e6)}
            details = {"on": where, "cpu_seconds": round(span.cpu_seconds, 3)}
            events.append({"ph": "X", "name": label, "pid": 1, "tid": workers[span.worker], "args": details, **times})
        totals = {
            "seconds": end - self.start,
            "serial_seconds": self.serial_seconds(end),
            "task_cpu_seconds": sum(span.cpu_seconds for *_, span in self.tasks),
        }
        return json.dumps({"traceEvents": events, "otherData": totals})

"""Tasks for testing engines. Workers import them from here."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path


def run(task):
    return task.run()


@dataclass
class Identify:
    number: int

    def run(self):
        return self.number, os.getpid()


@dataclass
class Die:
    once: Path | None  # a file that records the first death; with None it always dies

    where = "the fatal chunk"

    def run(self):
        if self.once and self.once.exists():
            return "survived"
        if self.once:
            self.once.touch()
        return os.kill(os.getpid(), signal.SIGKILL)


@dataclass(repr=False)
class Fail:
    error: Exception

    def run(self):
        raise self.error


@dataclass
class Meet:
    """Ends only once `count` processes have come, so they must run side by side."""

    folder: Path
    count: int

    def run(self):
        (self.folder / str(os.getpid())).touch()
        deadline = time.monotonic() + 60
        while len(list(self.folder.iterdir())) < self.count:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return os.getpid()


@dataclass
class StallAllButFirst:
    mark: Path

    def run(self):
        try:
            self.mark.touch(exist_ok=False)
        except FileExistsError:
            time.sleep(3600)

"""Tasks for testing engines. Workers import them from here."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Identify:
    number: int

    def run(self):
        return self.number, os.getpid()


@dataclass
class Die:
    once: Path | None  # a file that records the first death; with None it always dies

    def __str__(self):
        return "the fatal unit"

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

"""Tasks that show how an engine behaves. They are in a module that its workers can import."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from lake_format.errors import DamagedError


class Probe:
    def __str__(self):
        return type(self).__name__.lower()


@dataclass
class Square(Probe):
    number: int

    def run(self):
        return self.number**2


@dataclass
class Variable(Probe):
    name: str

    def run(self):
        return os.environ.get(self.name)


@dataclass
class Fail(Probe):
    expected: bool

    def run(self):
        raise DamagedError("A shard is damaged.") if self.expected else KeyError("private " + "words")


@dataclass
class Die(Probe):
    """Kills its worker the first `times` times."""

    folder: Path
    times: int

    def run(self):
        deaths = len(list(self.folder.iterdir()))
        if deaths < self.times:
            (self.folder / str(deaths)).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return deaths


@dataclass
class Held(Probe):
    """Leaves its worker's process id in the folder, and runs its task only once the folder holds `go`."""

    folder: Path
    task: object

    def run(self):
        (self.folder / str(os.getpid())).touch()
        while not (self.folder / "go").exists():
            time.sleep(0.05)
        return self.task.run()

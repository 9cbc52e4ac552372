"""Tasks that show how an engine behaves. They are in a module that its workers can import."""

import os
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Square:
    number: int

    def run(self):
        return self.number**2


@dataclass
class Variable:
    name: str

    def run(self):
        return os.environ.get(self.name)


@dataclass
class Held:
    """Leaves its worker's process id in the folder, and runs its task only once the folder holds `go`."""

    folder: Path
    task: object

    def run(self):
        (self.folder / str(os.getpid())).touch()
        while not (self.folder / "go").exists():
            time.sleep(0.05)
        return self.task.run()

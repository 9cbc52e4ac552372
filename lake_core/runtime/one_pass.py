"""Taking a chunk through several stages in one task, while it is in memory.

Each stage's output and marker are stored as if it had run alone, so it finds its work done when its turn comes.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lake_core.runtime.chunks import Chunk, StageOutput, kept_in_memory
from lake_core.runtime.markers import read_marker, write_marker
from lake_format.storage import Store

# One stage's work on a chunk. It gives the chunk for the next stage, or None if it has to wait for the whole drop.
Step = Callable[[Chunk], Chunk | None]

_POLL_SECONDS, _PATIENCE_SECONDS = 0.05, 60
_IDLE, _END = "idle", "end"


def run_steps(steps: Sequence[Step], chunk: Chunk) -> None:
    for step in steps:
        following = step(chunk)
        if following is None:
            return
        chunk = following


def then_steps(function: Callable[..., StageOutput], steps: Sequence[Step], chunk: Chunk, *more: Any) -> StageOutput:
    with kept_in_memory():
        output = function(chunk, *more)
        run_steps(steps, chunk.under(output))
    return output


@dataclass
class Queue:
    """The chunks of a file that only one task can read, such as a compressed one, for workers that are idle.

    Nothing depends on it: a stage does whatever is left when its turn comes.
    """

    scratch: Store
    name: str
    _length: int = field(default=0, init=False)

    def offer(self, chunk: Chunk) -> bool:
        """False if no worker is waiting for it."""
        if not self._length and not self.scratch.exists(_IDLE):
            return False
        self._append(chunk)
        return True

    def close(self) -> None:
        self._append(_END)

    def _append(self, item: object) -> None:
        write_marker(self.scratch, f"{self.name}/{self._length}", item)
        self._length += 1


def serve_queues(scratch: Store, names: Sequence[str], steps: Sequence[Step]) -> None:
    """Take each chunk that no other worker has taken through the steps, until all queues are closed."""
    scratch.write(_IDLE, b"")
    places, last_seen = dict.fromkeys(names, 0), time.monotonic()
    while places and time.monotonic() - last_seen < _PATIENCE_SECONDS:
        found = {name: read_marker(scratch, f"{name}/{place}") for name, place in places.items()}
        if not any(found.values()):
            time.sleep(_POLL_SECONDS)
        for name, item in found.items():
            if item == _END:
                del places[name]
            elif item:
                if scratch.create(f"{name}/{places[name]}.taken", b""):
                    with kept_in_memory():
                        run_steps(steps, Chunk.from_json(item))
                places[name] += 1
                last_seen = time.monotonic()

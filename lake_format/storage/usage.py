"""How much this process has asked of storage. Threads may lose a count, so it serves estimates only."""

from dataclasses import dataclass


@dataclass
class Usage:
    requests: int = 0
    bytes_written: int = 0


USAGE = Usage()

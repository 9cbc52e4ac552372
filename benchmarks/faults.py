"""Kills the process, fills the disk and fails a write at each storage and catalog operation in turn.

After each fault the published versions must be whole, and a rerun must give the shards of an undisturbed build.
"""

import argparse
import tempfile
from itertools import count, takewhile
from pathlib import Path

from benchmarks.data import sized
from tests.support.faults import KINDS, Scenario


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=sized(1, 1000), help="take only every nth operation")
    every = parser.parse_args().every
    with tempfile.TemporaryDirectory() as folder:
        scenario, total = Scenario(Path(folder)), 0
        for first, kind in enumerate(KINDS):
            steps = count(1 + first % every, every)
            total += (survived := len(list(takewhile(lambda at, kind=kind: scenario.inject(kind, at), steps))))
            print(f"{kind:<13} {survived} faults", flush=True)
    print(f"all {total} left every version whole, and each rerun gave the same fingerprint and shard bytes")


if __name__ == "__main__":
    main()

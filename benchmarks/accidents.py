"""Deletes, truncates, alters or rolls back each kind of file, whole zones and the catalog, and repairs the lake.

Each time, the lake must go on correctly or refuse with advice. After `lake repair` it must answer as the undamaged one
does, hold nothing that was erased, and publish the right next version.
"""

import argparse
import os
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from benchmarks.data import sized
from tests.support import QUIET_ENVIRONMENT
from tests.support.accidents import Scene
from tests.support.minio import running_minio
from tests.support.postgres import running_postgres


def run(place: str, count: int, seed: int, every: int) -> int:
    with ExitStack() as stack:
        folder, top = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        if place == "services":
            minio, postgres = stack.enter_context(running_minio(folder)), stack.enter_context(running_postgres())
            os.environ.update(minio.environment)
            top = {"storage": minio.new_bucket(), "catalog": postgres.url(postgres.new_database())}
        scene, outcomes = Scene(folder, top), Counter[str]()
        for number, accident in enumerate(scene.draw(count, seed), 1):
            try:
                outcomes[scene.survive(accident, through_command=number % every == 0)] += 1
            except Exception:
                outcomes["FAILED"] += 1
                print(f"{accident}\n{traceback.format_exc(-3)}", file=sys.stderr, flush=True)
    print(f"{place}: {count:,} accidents to {len(scene.kinds)} kinds of file, {count // every} through the command")
    for outcome, times in outcomes.most_common():
        print(f"  {times:>5}  {outcome}", flush=True)
    return outcomes["FAILED"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--disk", type=int, default=sized(1800, 1), help="accidents on disk, with SQLite")
    parser.add_argument("--services", type=int, default=sized(220, 0), help="accidents on MinIO, with PostgreSQL")
    parser.add_argument("--command-every", type=int, default=40, help="every nth goes through the real command")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.environ.update(QUIET_ENVIRONMENT)
    warnings.filterwarnings("ignore", "Tokens of ")
    counts = {"disk": options.disk, "services": options.services}
    sys.exit(bool(sum(run(place, n, options.seed, options.command_every) for place, n in counts.items() if n)))


if __name__ == "__main__":
    main()

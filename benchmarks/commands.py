"""How long whole commands keep a person waiting: small ones against `import dagster`, and two workers against one."""

import subprocess
import sys
import time
from statistics import median

from benchmarks.data import WORK, run_parts, sized
from benchmarks.runs import build_afresh, lake, land_and_build, new_lake, pages

_REPEATS = sized(5, 1)
_DOCUMENTS = sized(200, 20)


def _import_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", sized("import dagster", "pass")], check=True)
    return time.perf_counter() - started


def small() -> None:
    lines, drops = pages(1, document_bytes=1000, articles=True)[0].read_bytes().splitlines(True), []
    for number in range(2):
        drops.append(WORK / f"small-{number}.jsonl")
        drops[-1].write_bytes(b"".join(lines[_DOCUMENTS * number : _DOCUMENTS * (number + 1)]))
    rounds = []
    for _ in range(_REPEATS + 1):  # the first compiles the kernels
        folder = new_lake("small", {})
        builds = [land_and_build(folder, [drop], 2, drop.stem).last_seconds for drop in drops]
        rounds.append([_import_seconds(), *builds, lake("--lake", folder, "search", "web").seconds])
    names = ("import dagster", "a lake's first build of 200 documents", "a build of 200 more", "lake search")
    times = [median(column) for column in zip(*rounds[1:], strict=True)]
    for name, seconds in zip(names, times, strict=True):
        print(f"{name:<40} {seconds:>5.2f} s {seconds / times[0]:>5.2f} imports")


def workers() -> None:
    files = pages(2000, document_bytes=1000, articles=True)
    seconds = [build_afresh({}, files, count).last_seconds for count in (1, 2)]
    print(f"2 GB on one worker {seconds[0]:.1f} s, and on two {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f} times")


if __name__ == "__main__":
    run_parts(__doc__, small, workers)

"""How long whole commands keep a person waiting: small ones against `import dagster`, the first, and a large one."""

import gzip
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.data import ROOT, WORK, run_parts, sized
from benchmarks.runs import lake, land_and_build, new_lake, pages

_REPEATS = sized(5, 1)
_DOCUMENTS = sized(200, 20)


def _import_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", sized("import dagster", "pass")], check=True)
    return time.perf_counter() - started


def _small_drops() -> list[Path]:
    lines, drops = pages(1, document_bytes=1000, articles=True)[0].read_bytes().splitlines(True), []
    for number in range(2):
        drops.append(WORK / f"small-{number}.jsonl")
        drops[-1].write_bytes(b"".join(lines[_DOCUMENTS * number : _DOCUMENTS * (number + 1)]))
    return drops


def small() -> None:
    drops, rounds = _small_drops(), []
    for _ in range(_REPEATS + 1):  # the first compiles the kernels
        folder = new_lake("small", {})
        builds = [land_and_build(folder, [drop], 2, drop.stem).last_seconds for drop in drops]
        rounds.append([_import_seconds(), *builds, lake("--lake", folder, "search", "web").seconds])
    names = ("import dagster", "a lake's first build of 200 documents", "a build of 200 more", "lake search")
    times = [median(column) for column in zip(*rounds[1:], strict=True)]
    for name, seconds in zip(names, times, strict=True):
        print(f"{name:<40} {seconds:>5.2f} s {seconds / times[0]:>5.2f} imports")


def first() -> None:
    """With no kernel compiled, as after an install."""
    code = WORK / "installed"
    shutil.rmtree(code, ignore_errors=True)
    for package in ROOT.glob("lake_*"):
        shutil.copytree(package, code / package.name, ignore=shutil.ignore_patterns("*.nbi", "*.nbc"))
    drop, seconds = _small_drops()[0], []
    for number in (1, 2):
        folder = WORK / "lakes" / f"first-{number}"
        shutil.rmtree(folder, ignore_errors=True)
        seconds.append(lake("init", folder, code=code).seconds)
        shutil.copy(new_lake("small", {}) / "lake.yaml", folder)
        seconds.append(land_and_build(folder, [drop], 2, code=code).last_seconds)
    print("After an install: init {:.1f} s and its build {:.1f} s; then {:.1f} s and {:.1f} s".format(*seconds))


def serial() -> None:
    """The time in which fewer than two tasks run, on two workers."""
    files = pages(2000, document_bytes=1000, articles=True)
    packed = files[0].with_name("all.jsonl.gz")
    with gzip.open(packed, "wb", compresslevel=1) as target:
        for file in files:
            target.write(file.read_bytes())
    for name, paths in ((f"{len(files)} files", files), ("one gzip file", [packed])):
        folder, timeline = new_lake("serial", {}), WORK / f"timeline of {name}.json"
        lake("--lake", folder, "ingest", "pages", *paths)
        lake("--lake", folder, "build", "--workers", 2, "--timeline", timeline)
        totals = json.loads(timeline.read_text())["otherData"]
        whole, alone = totals["seconds"], totals["serial_seconds"]
        print(
            f"2 GB in {name}: {whole:.1f} s, of which {alone:.1f} s or {alone / whole:.1%} are serial; "
            f"tasks take {totals['task_cpu_seconds']:.1f} CPU-seconds",
            flush=True,
        )
        shutil.rmtree(folder)
    packed.unlink()


if __name__ == "__main__":
    run_parts(__doc__, small, first, serial)

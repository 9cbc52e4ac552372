"""`lake ingest` and `lake build` beside those of the first release, in turn, as whole commands."""

import argparse
import shutil
from pathlib import Path
from statistics import median

from benchmarks.build import CORPORA
from benchmarks.corpus import FINEWEB
from benchmarks.data import ROOT
from benchmarks.runs import RELEASE, Usage, head, land_and_build, new_lake, pages, released_code


def build(files: list[Path], code: Path) -> Usage:
    folder = new_lake("release", FINEWEB)
    usage = land_and_build(folder, files, 1, code=code)
    shutil.rmtree(folder)
    return usage


def compare(name: str, files: list[Path], repeats: int) -> None:
    pairs = [(build(files, released_code()), build(files, ROOT)) for _ in range(repeats)]
    then, now = (median(usage.cpu_seconds for usage in side) for side in zip(*pairs, strict=True))
    same = all(old.version["fingerprint"] == new.version["fingerprint"] for old, new in pairs)
    print(f"{name:<16} {then:>9.1f} {now:>9.1f} {now / then:>6.2f}  {'the same' if same else 'DIFFERENT'}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=500)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    corpora = {name: pages(options.megabytes, **shape) for name, shape in CORPORA.items()}
    small = head(corpora["web pages"][0], 1)
    for code in (released_code(), ROOT):
        build(small, code)  # compiles the kernels
    print(f"{'CPU-seconds':<16} {RELEASE:>9} {'now':>9} {'ratio':>6}  rows")
    for name, files in {"1 MB": small, **corpora}.items():
        compare(name, files, options.repeats)


if __name__ == "__main__":
    main()

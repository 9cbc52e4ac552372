"""Where benchmarks find their inputs and keep their large files, and how large their work is."""

import argparse
import gzip
import json
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).parents[1]
_TOY_FOLDER = os.environ.get("LAKE_BENCH_TOY")  # which benchmarks.toy sets
TOY = bool(_TOY_FOLDER)
WORK = Path(_TOY_FOLDER or ROOT / ".bench")
_TOY_DATA_BYTES = 500_000


class LeftOutError(Exception):
    """A toy run ends here, and has not failed."""


def sized(full: T, toy: T) -> T:
    return toy if TOY else full


def sized_megabytes(full: float) -> float:
    """A toy corpus has about a megabyte at most, and the larger of two is still the larger."""
    return sized(full, 0.1 * full**0.25)


def not_at_toy_size(what: str) -> None:
    if TOY:
        raise LeftOutError(f"Left out at a toy size: {what}.")


def public_data(name: str) -> Path:
    path = Path(os.environ.get("LAKE_PUBLIC_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        raise SystemExit(f"{path} is missing. Set LAKE_PUBLIC_DATA to the folder that docs/benchmarks.md describes.")
    return path


def records(name: str) -> list[dict[str, Any]]:
    """The records of a public JSONL file, or of all those in a folder. A toy run gets an even sample."""
    return [json.loads(line) for line in sized(_lines, _toy_lines)(name)]


def _lines(name: str) -> list[bytes]:
    path = public_data(name)
    found = []
    for file in sorted(path.glob("*.jsonl*")) if path.is_dir() else [path]:
        with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as lines:
            found += [line for line in lines if line.strip()]
    return found


@cache
def _toy_lines(name: str) -> list[bytes]:
    lines = _lines(name)
    return lines[:: max(1, sum(map(len, lines)) // _TOY_DATA_BYTES)]


def run_parts(description: str | None, *parts: Callable[[], None]) -> None:
    """Those that the command line names, or all."""
    named, parser = {part.__name__: part for part in parts}, argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(named)}; by default all")
    WORK.mkdir(exist_ok=True)
    for name in parser.parse_args().parts or named:
        named[name]()

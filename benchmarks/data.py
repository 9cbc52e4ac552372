"""Where benchmarks find their inputs and keep their large files."""

import argparse
import gzip
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
WORK = ROOT / ".bench"


def public_data(name: str) -> Path:
    path = Path(os.environ.get("LAKE_PUBLIC_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        raise SystemExit(f"{path} is missing. Set LAKE_PUBLIC_DATA to the folder that docs/benchmarks.md describes.")
    return path


def records(name: str) -> list[dict[str, Any]]:
    """The records of a public JSONL file, or of all those in a folder."""
    path = public_data(name)
    found = []
    for file in sorted(path.glob("*.jsonl*")) if path.is_dir() else [path]:
        with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as lines:
            found += [json.loads(line) for line in lines if line.strip()]
    return found


def run_parts(description: str | None, *parts: Callable[[], None]) -> None:
    """Those that the command line names, or all."""
    named, parser = {part.__name__: part for part in parts}, argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(named)}; by default all")
    WORK.mkdir(exist_ok=True)
    for name in parser.parse_args().parts or named:
        named[name]()

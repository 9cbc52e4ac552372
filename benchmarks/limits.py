"""What the largest and the most hostile inputs cost: `lake build --workers 1`, with each process capped at 2 GiB."""

import resource
import shutil
import sys
from collections.abc import Callable
from multiprocessing import Process
from pathlib import Path

import yaml

from benchmarks.data import TOY, WORK, sized
from benchmarks.runs import TOKENIZER, lake
from tests.support.lakes import articles, jsonl
from tests.support.oversized import FILES

CAP = 2 << 30
PLAIN = {"plain.jsonl": lambda: jsonl({"id": f"key-{n}", "text": text} for n, text in enumerate(articles(20)))}


def long_document() -> bytes:
    return " ".join(articles(sized(30_000, 30))).encode()[:32_000_000]


def label_rows() -> bytes:
    return b"id,topic,stars\n" + b"".join(
        b"key-%d,topic %d,%d\n" % (n, n % 97, n % 5) for n in range(sized(4_000_000, 40))
    )


def write(path: Path, make: Callable[[], bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(make())


def measure(name: str, make: Callable[[], bytes] | None) -> None:
    folder, is_table = WORK / "lakes" / "limits", name == "labels.csv"
    shutil.rmtree(folder, ignore_errors=True)
    files = {f"pages/{one}": own for one, own in PLAIN.items()}
    files |= {f"{'ratings' if is_table else 'pages'}/{name}": make} if make else {}
    for path, own in files.items():
        writer = Process(target=write, args=(folder / "given" / path, own))  # a child inherits its parent's peak memory
        writer.start()
        writer.join()
    sources = {"pages": {"quality": "none", "max_unreadable": 1}, "ratings": {"modality": "table"}}
    web = {"sources": ["pages"], "tokenizer": TOKENIZER, "labels": [{"source": "ratings", "of": "pages"}] * is_table}
    (folder / "lake.yaml").write_text(yaml.safe_dump({"sources": sources, "datasets": {"web": web}}))
    for given in (folder / "given").iterdir():
        lake("--lake", folder, "ingest", given.name, given)
    usage = lake("--lake", folder, "build", "--workers", 1, "--json")
    outcome = "built" if is_table or not make or usage.version["documents"] > 20 else "refused"
    print(
        f"{name:14} {outcome:8} {usage.cpu_seconds:6.1f} CPU-seconds  {usage.largest_process / 1e9:.2f} GB "
        f" {usage.version['tokens']:,} tokens",
        flush=True,
    )
    shutil.rmtree(folder)


def main(names: list[str]) -> None:
    if not TOY:  # the cap would outlast this benchmark
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    cases = {"nothing": None, **sized(FILES, {}), "long.txt": long_document, "labels.csv": label_rows}
    for name in names or cases:
        measure(name, cases[name])


if __name__ == "__main__":
    main(sys.argv[1:])

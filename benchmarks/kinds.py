"""Whole builds of kinds of text that are hard on the stages, against prose, per byte and with start-up apart.

No rule removes anything, so that every byte is screened, deduplicated and tokenized.
"""

import argparse
import random
import re
import sysconfig
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path

import orjson

from benchmarks.data import TOY, WORK, records, sized_megabytes
from benchmarks.runs import build_afresh, head, megabytes_of, pages

_DOCUMENT_BYTES = 4000
Lines = Iterator[str]


def digits(dice: random.Random) -> Lines:
    while True:
        yield " ".join(str(dice.randrange(10 ** dice.randint(1, 12))) for _ in range(12))


def tables(dice: random.Random) -> Lines:
    while True:
        mark, day = dice.choice([",", "\t", " | ", " "]), f"20{dice.randint(10, 25)}-{dice.randint(1, 12):02}"
        for _ in range(50):
            prices = [f"{dice.uniform(1, 5000):.2f}" for _ in range(4)]
            cells = [f"{day}-{dice.randint(1, 28):02}", dice.choice(["North", "South"]), *prices]
            yield mark.join([*cells, str(dice.randrange(10**8)), f"{dice.uniform(-9, 9):.4f}"])


def logs(dice: random.Random) -> Lines:
    """Half of the lines have a public address, which is redacted."""
    while True:
        time = (
            f"2026-03-{dice.randint(1, 28):02} {dice.randrange(24):02}:{dice.randrange(60):02}:07.{dice.randrange(999)}"
        )
        address = ".".join(str(dice.randint(11, 99)) for _ in range(4))
        yield f'{address} - - [{time}] "GET /items/{dice.randrange(10**6)} HTTP/1.1" 200 {dice.randrange(10**5)}'
        yield f"{time} INFO [worker-{dice.randrange(16)}] request {dice.getrandbits(64):016x} in {dice.random():.3f} s"


def code(dice: random.Random) -> Lines:
    """Python's library, and the installed packages where that is too little."""
    for path in cycle(sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py")) + _installed("dagster", "py")):
        yield from path.read_text(errors="replace").splitlines()


def cjk(dice: random.Random) -> Lines:
    """Clauses of the Declaration of Human Rights, with a year here and there."""
    texts = [one["text"] for one in records("languages") if re.search("[ぁ-ん人한]", one["text"][:200])]
    clauses = [re.findall("[^，。、,.]+.", text) for text in texts]
    while True:
        own = dice.choice(clauses)
        yield from ("".join(dice.choices(own, k=4)) + f"{dice.randint(1950, 2025)}年" for _ in range(20))


def minified(dice: random.Random) -> Lines:
    """The scripts of Dagster's UI, cut at other places each time round."""
    for path in cycle(_installed("dagster_webserver", "js")):
        text = path.read_text(errors="replace")
        yield from (text[at : at + _DOCUMENT_BYTES] for at in range(dice.randrange(2000), len(text), _DOCUMENT_BYTES))


def _installed(package: str, suffix: str) -> list[Path]:
    return sorted(Path(find_spec(package).origin).parent.rglob(f"*.{suffix}"))  # type: ignore[union-attr,arg-type]


def written(kind: Callable[[random.Random], Lines], megabytes: float) -> list[Path]:
    path, lines = WORK / "kinds" / f"{kind.__name__}.jsonl", kind(random.Random(0))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        while file.tell() < sized_megabytes(megabytes) * 1e6:
            text = bytearray()
            while len(text) < _DOCUMENT_BYTES:
                text += next(lines).encode() + b"\n"
            file.write(orjson.dumps({"text": text.decode()}) + b"\n")
    return [path]


def stage_seconds(files: list[Path]) -> dict[str, float]:
    stages = build_afresh({"quality": "none"}, files).version["stages"]
    return {stage["name"]: stage["cpu_seconds"] for stage in stages}


KINDS = (digits, tables, logs, code, cjk, minified)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=30)
    megabytes = parser.parse_args().megabytes
    corpora = {"prose": pages(megabytes, articles=True)} | {kind.__name__: written(kind, megabytes) for kind in KINDS}
    stage_seconds(head(corpora["prose"][0], 1))  # compiles the kernels
    print(f"{'':<10} {'MB per CPU-s':>13} {'times slower':>13}  slowest stage")
    rates = {}
    for name, files in corpora.items():
        small, seconds = head(files[0], 1), stage_seconds(files)
        if not TOY:  # where the difference could be 0
            start = stage_seconds(small)
            seconds = {stage: seconds[stage] - start[stage] for stage in seconds}
        total, slowest = sum(seconds.values()), max(seconds, key=seconds.__getitem__)
        rates[name] = rate = (megabytes_of(files) - megabytes_of(small)) / total
        print(f"{name:<10} {rate:>13.1f} {rates['prose'] / rate:>13.1f}  {slowest}, {seconds[slowest] / total:.0%}")


if __name__ == "__main__":
    main()

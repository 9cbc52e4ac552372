"""Decontamination: eval questions planted in real pages, clean pages, and speed."""

import random
import re
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from benchmarks.data import public_data, records
from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.stage import Stage
from lake_core.settings.eval_sets import EvalSet
from lake_core.stages.decontaminate.stage import decontamination_stage
from lake_format.storage import LocalStore

SETS = {"gsm8k.jsonl": "question", "humaneval.jsonl.gz": "prompt"}
_OTHER_WORDS = ("orange", "several", "Taylor", "17", "quickly", "the", "market", "bought")


def verbatim(text: str, chance: random.Random) -> str:
    return text


def reformatted(text: str, chance: random.Random) -> str:
    """Another case, other line breaks, and the punctuation deleted, spaced out or made typographic."""
    text = chance.choice([str.upper, str.lower, str.title])(text)
    style = chance.choice(["", " ", r" \g<0> ", None])
    text = text.replace("'", "’").replace("-", "–") if style is None else re.sub(r"[^\w\s]", style, text)
    return textwrap.fill(text, chance.randint(30, 80), break_long_words=False)


def edited(text: str, chance: random.Random) -> str:
    """One word in every 15 replaced, deleted or added."""
    words = text.split()
    for start in range(0, len(words), 15):
        place, other = chance.randrange(start, min(start + 15, len(words))), chance.choice(_OTHER_WORDS)
        words[place] = chance.choice([other, other, "", f"{words[place]} {other}"])
    return " ".join(words)


def caught(stage: Stage, change: Callable[[str, random.Random], str], pages: list[str]) -> tuple[int, int, int]:
    """How many planted questions are found, how many are put down to the right item, and how many there are."""
    chance = random.Random(0)
    texts, numbers = [], []
    for file, field in SETS.items():
        for number, item in enumerate(records(f"evals/{file}"), 1):
            page = chance.choice(pages)[:4000]
            cut = page.rfind(" ", 0, chance.randint(0, len(page))) + 1
            texts.append(f"{page[:cut]}{change(item[field], chance)} {page[cut:]}")
            numbers.append(str(number))
    details = judge(stage, texts)
    right = sum(
        detail is not None and detail.split()[1] == number for detail, number in zip(details, numbers, strict=True)
    )
    return sum(detail is not None for detail in details), right, len(texts)


def judge(stage: Stage, texts: list[str]) -> list[str | None]:
    return [detail for batch in batches(texts) for detail in stage.judge(batch).columns["detail"].to_pylist()]


def batches(texts: list[str]) -> list[pa.RecordBatch]:
    return pa.table({"text": texts}).to_batches(250)


def public_sets_stage(folder: Path) -> Stage:
    """With no fields named, so that answers, solutions and tests are looked for too."""
    sets = [EvalSet(path=str(public_data(f"evals/{file}"))) for file in SETS]
    stage = decontamination_stage(sets, Artifacts(LocalStore(folder), folder))
    assert stage is not None
    return stage


def main() -> None:
    pages = [page["text"] for page in records("web-text")]
    with tempfile.TemporaryDirectory() as folder:
        stage = public_sets_stage(Path(folder))
        stage.warm_up()
    removed = [detail is not None for detail in judge(stage, pages)]
    clean = [page for page, gone in zip(pages, removed, strict=True) if not gone]
    print(f"{'':28}{'caught':>16}{'right item':>12}  target")
    for change, target in ((verbatim, 100), (reformatted, 100), (edited, 98)):
        found, right, total = caught(stage, change, clean)
        print(f"{change.__name__:28}{f'{found} of {total}':>16}{right:12}  {target}%")
    print(f"{'clean pages removed':28}{f'{sum(removed)} of {len(pages)}':>16}{'':12}  at most 0.1%")
    prepared = batches(pages)
    started = time.process_time()
    for batch in prepared:
        stage.judge(batch)
    rate = sum(batch.nbytes for batch in prepared) / 1e6 / (time.process_time() - started)
    print(f"{'MB per CPU-second':28}{rate:16.0f}")


if __name__ == "__main__":
    main()

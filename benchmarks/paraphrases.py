"""Decontamination with `paraphrases: true`: rephrased items planted in pages, clean pages, and other problems."""

import random
import tempfile
import time
from pathlib import Path

from benchmarks.data import records
from benchmarks.decontamination import judge
from lake_core.runtime.artifacts import Artifacts
from lake_core.settings.eval_sets import EvalSet
from lake_core.stages.decontaminate.stage import decontamination_stage
from lake_format.storage import LocalStore
from tests.support.lakes import jsonl

SETS = {"gsm8k": "gsm8k.jsonl", "humaneval": "humaneval.jsonl.gz"}


def planted(texts: list[str], pages: list[str]) -> list[str]:
    chance, found = random.Random(0), []
    for text in texts:
        page = chance.choice(pages)[:4000]
        cut = page.rfind(" ", 0, chance.randint(0, len(page))) + 1
        found.append(f"{page[:cut]}{chance.choice(['', chr(10)])}{text} {page[cut:]}")
    return found


def measure(name: str, folder: Path, pages: list[str]) -> None:
    """Half of the items are the eval set. The others stand for other problems of that kind."""
    items, rephrased = records(f"evals/{SETS[name]}"), [one["text"] for one in records(f"paraphrases/{name}.jsonl.gz")]
    (folder / f"{name}.jsonl").write_bytes(jsonl(items[::2]))
    stage = decontamination_stage(
        [EvalSet(path=f"{name}.jsonl", paraphrases=True)], Artifacts(LocalStore(folder), folder)
    )
    stage.warm_up()
    others = [
        f"{one.get('question') or one['prompt']}\n{one.get('answer') or one['canonical_solution']}"
        for one in items[1::2]
    ]
    print(f"{name}: threshold {stage.sets[0].paraphrases().threshold:.3f}")
    for label, texts in (
        ("rephrased items", planted(rephrased[::2], pages)),
        ("other problems", planted(others, pages)),
        ("other problems, rephrased", planted(rephrased[1::2], pages)),
        ("clean pages", pages),
    ):
        began, removed = time.process_time(), sum(map(bool, judge(stage, texts)))
        rate = sum(len(text.encode()) for text in texts) / 1e6 / (time.process_time() - began)
        print(f"  {label:27}{removed:5} of {len(texts):5} go, {removed / len(texts):6.1%}; {rate:.2f} MB a CPU-second")


def main() -> None:
    pages = [page["text"] for page in records("web-text")]
    with tempfile.TemporaryDirectory() as folder:
        for name in SETS:
            measure(name, Path(folder), pages)


if __name__ == "__main__":
    main()

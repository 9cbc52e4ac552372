"""What the default rules keep of other languages, code and chat, and the speed of the filter stages."""

import json
import random
import sysconfig
import tempfile
import time
import tokenize
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from benchmarks.data import ROOT, TOY, WORK, records, sized
from lake_app.demo.samples import article
from lake_core.base.parallel import batched_by_size
from lake_core.runtime.artifacts import Artifacts
from lake_core.settings.filters import FilterSettings
from lake_core.stages.filters.stages import TEXT_FILTERS
from lake_format.storage import LocalStore

_BATCH_CHARACTERS = 4_000_000


def reasons(
    texts: Sequence[str],
    messages: Sequence[str] | None = None,
    costs: dict[str, list[float]] | None = None,
    **settings: Any,
) -> list[str | None]:
    """Each text's ledger reason under a source's settings. Each stage's bytes and CPU-seconds go into `costs`."""
    artifacts = Artifacts(LocalStore(WORK / "artifacts"), WORK)
    stages = [stage for make in TEXT_FILTERS.values() if (stage := make(FilterSettings(**settings), artifacts))]
    for stage in stages:
        stage.warm_up()
    found: list[str | None] = [None] * len(texts)
    for rows in batched_by_size(range(len(texts)), lambda row: len(texts[row]), _BATCH_CHARACTERS):
        columns = {"row": rows, "text": [texts[row] for row in rows], "source_id": [""] * len(rows)}
        batch = pa.record_batch(columns | ({"messages": [messages[row] for row in rows]} if messages else {}))
        for stage in stages:
            started = time.process_time()
            verdicts = stage.judge(batch)
            if costs is not None:
                size, seconds = costs.get(stage.name, (0, 0))
                costs[stage.name] = [size + batch["text"].nbytes, seconds + time.process_time() - started]
            for row, rule in zip(batch["row"].to_pylist(), verdicts.rules.to_pylist(), strict=True):
                found[row] = rule and f"{stage.name}:{rule}"
            for name, column in verdicts.columns.items():
                batch = batch if name == "text" else batch.append_column(name, column)
            batch = batch.filter(verdicts.rules.is_null())
    return found


def standard_library() -> list[str]:
    """Its non-empty Python files, less the few that are wrongly encoded on purpose."""
    root, texts = Path(sysconfig.get_path("stdlib")), []
    for path in sorted(root.glob(sized("**/*.py", "json/*.py"))):
        if "site-packages" not in path.relative_to(root).parts:
            try:
                with tokenize.open(path) as file:
                    texts.append(file.read())
            except (SyntaxError, UnicodeError):
                continue
    return [text for text in texts if text.strip()]


def _accuracy() -> bool:
    turns = [
        [{"role": "user", "content": item["question"]}, {"role": "assistant", "content": item["answer"]}]
        for item in records("evals/gsm8k.jsonl")
    ]
    rendered = ["\n\n".join(f"{turn['role']}: {turn['content']}" for turn in chat) for chat in turns]
    rows = {
        "the declaration's translations, as prose": (reasons([r["text"] for r in records("languages")]), 0.95),
        "Python's standard library, as code": (reasons(standard_library(), kind="code"), 0.90),
        "GSM8K, as chat": (reasons(rendered, [json.dumps(chat) for chat in turns], kind="chat"), 0.99),
    }
    print(f"{'default rules on':42}{'kept':>15}{'share':>8}{'target':>8}  removed by")
    for name, (found, target) in rows.items():
        kept, why = found.count(None), Counter(reason.partition(":")[2] for reason in found if reason)
        listed = ", ".join(f"{rule} {count}" for rule, count in why.most_common(4))
        print(f"{name:42}{f'{kept} of {len(found)}':>15}{kept / len(found):8.1%}{target:8.0%}  {listed}")
    return all(found.count(None) >= target * len(found) for found, target in rows.values())


def _technical() -> None:
    pages = [page for page in records("web-pages/ground-truth.jsonl.gz") if page["page_type"] == "documentation"]
    sets = {"documentation pages": [page["main_content"] for page in pages]}
    for name in ("tuning", "held_out"):
        for record in map(json.loads, (ROOT / f"benchmarks/junk/{name}.jsonl").read_bytes().splitlines()):
            sets.setdefault(f"{name}: {record['kind']}", []).append(record["text"])
    print(f"\n{'kept of':42}{'texts':>12}{'technical':>12}{'gopher':>12}")
    for name, texts in sets.items():
        kept = "".join(f"{reasons(texts, quality=preset).count(None):12}" for preset in ("technical", "gopher"))
        print(f"{name:42}{len(texts):12}{kept}")


def _speed() -> None:
    from lake_core.stages.filters.trainer import train_filter

    pages = records("web-text")
    texts = [page["text"] for page in pages]
    if TOY:  # training needs ten of each kind
        texts += [article(random.Random(seed), 3) for seed in range(10)]
    pieces = [text[start : start + 1000] for text in texts for start in range(0, len(text), 1000)]
    passes = [reason is None for reason in reasons(texts, quality="fineweb")]
    with tempfile.TemporaryDirectory() as folder:
        good, ordinary = ([t for t, kept in zip(texts, passes, strict=True) if kept == kind] for kind in (True, False))
        trained = train_filter(good, ordinary, Path(folder, "quality.filter"))
        print(f"\nA classifier of pages that `fineweb` keeps against the rest has a held-out AUC of {trained.auc:.3f}.")
        print(f"\n{'MB per CPU-second':42}{'web pages':>12}{'1 KB pieces':>12}")
        for stage, label, settings in [
            ("language", "language", {"quality": "none"}),
            ("heuristics", "heuristics: auto", {}),
            ("heuristics", "heuristics: fineweb", {"quality": "fineweb"}),
            ("heuristics", "heuristics: technical", {"quality": "technical"}),
            ("heuristics", "heuristics: code", {"kind": "code"}),
            ("classifier", "classifier: from train-filter", {"quality": "none", "classifier": str(trained.path)}),
        ]:
            print(f"{label:42}", end="")
            for documents in (texts, pieces):
                costs: dict[str, list[float]] = {}
                reasons(documents, costs=costs, **settings)
                print(f"{costs[stage][0] / 1e6 / costs[stage][1]:12.0f}", end="")
            print()


def main() -> None:
    met = _accuracy()
    _technical()
    _speed()
    if not met:
        raise SystemExit("A share is under its target.")


if __name__ == "__main__":
    main()

"""How dedup's requests and largest task grow: measured with tiny tasks, and planned for ten billion documents."""

import random
import resource
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from benchmarks.data import WORK, run_parts
from lake_core.base.tasks import InlineEngine
from lake_core.runtime.chunk_lists import ChunkPage
from lake_core.runtime.chunks import Chunk, StageOutput
from lake_core.runtime.statistics import Statistics
from lake_core.stages.dedup import sizes
from lake_core.stages.dedup.bands import Banding
from lake_core.stages.dedup.batch import CopyBatch
from lake_core.stages.dedup.policy import Nearness, Policy, TextSignatures
from lake_core.stages.extract import extraction, stage
from lake_format.storage import LocalStore
from lake_format.storage.usage import USAGE
from tests.support.copies import words
from tests.support.lakes import Sandbox

_TEAM = 100


class _Metered(InlineEngine):
    """Counts what near dedup asks of storage, and the most bytes that one of its tasks hands on."""

    def __init__(self) -> None:
        super().__init__()
        self.requests = self.largest = self.senders = 0

    def run(self, label: str, tasks: Sequence[Any], *needs: Any) -> list[Any]:
        if not label.startswith("near_dedup"):
            return super().run(label, tasks, *needs)
        results, requests = [], USAGE.requests
        for task in tasks:
            written = USAGE.bytes_written
            results.append(task.run())
            self.largest = max(self.largest, USAGE.bytes_written - written)
        self.requests += USAGE.requests - requests
        self.senders += len(tasks) * label.endswith("keys")
        return results


def measured() -> None:
    """A task has a thousandth of its usual documents, and all else is as it is. A fifth of the texts have a copy."""
    extraction.CHUNK_ROWS = sizes.TEAM_DOCUMENTS = sizes.PARTITION_DOCUMENTS = _TEAM
    sizes.JOIN_ENTRIES //= 1000
    found = []
    for senders in (12, 120, 1200):
        shutil.rmtree(folder := WORK / "lakes" / "exchange", ignore_errors=True)
        texts = [" ".join(words(30, n)) for n in range(senders * _TEAM * 5 // 6)]
        texts += [text + " again" * (n % 2) for n, text in enumerate(texts[: len(texts) // 5])]
        random.Random(0).shuffle(texts)
        box = Sandbox(folder / "lake").configure({"a": {"quality": "none"}}, tokenizer="none")
        box.land("a", texts)
        engine = _Metered()
        assert box.build(engine=engine).documents == len(texts) * 5 // 6
        found.append((engine.requests / len(texts), engine.largest))
        print(
            f"{engine.senders:>5,} senders: {engine.requests:>9,} requests, {found[-1][0] / found[0][0]:.2f} times as "
            f"many a document; the largest task writes {engine.largest / 1e3:.0f} kB",
            flush=True,
        )


class _Dry:
    """Answers for the tasks with the counts that they would give, and adds up the ranged reads of their exchanges."""

    def __init__(self, planned: sizes.Sizes) -> None:
        self.planned, self.tasks, self.reads = planned, Counter[str](), 0

    def run(self, label: str, tasks: Sequence[Any]) -> list[Any]:
        step, first = label.partition(": ")[2], tasks[0].task
        self.tasks[step] += len(tasks)
        source = {"join": "keys", "read": "links", "compare": "arrivals", "heads": "offers", "lend": "notices"}
        if step == "relay":
            self.reads += 2 * len(tasks) * first.exchange.fans[first.level - 1]
        elif exchange := getattr(first, source.get(step, ""), None):
            self.reads += 2 * len(tasks) * exchange._writers(len(exchange.fans))
        result: Any = 0
        if step == "join":
            entries = self.planned.entries // first.keys.parts
            result = entries * 2 // 3, entries // 3, 0
        elif step == "compare":  # three rounds
            result = (self.planned.partition_documents // 10 * (first.round < 2),) * 3
        return [(result, Statistics())] * len(tasks)


def planned(documents: int = 10**10) -> None:
    """All in one batch, which is the worst case. A third of the keys are in shared buckets."""
    policy, scratch = Policy((Nearness(0.8, TextSignatures(Banding(18, 7))),)), LocalStore(WORK / "nothing")
    for size in (200, 5000):
        rows = min(extraction.CHUNK_ROWS, extraction.TASK_BYTES // size)
        chunk = Chunk(
            "", "", (0, 0), rows, 0, (StageOutput("", "", (), Statistics(rows, rows, rows * size, rows * size)),)
        )

        def pages(chunk: Chunk = chunk) -> Iterator[tuple[int, int, str, ChunkPage]]:
            for number in range(-(-documents // (chunk.rows * stage.PAGE_TASKS))):
                turn, own = divmod(number, 1000)
                yield turn, 0, f"{number:0100}", ChunkPage(turn, own, 1000, (chunk,) * stage.PAGE_TASKS)

        (plan := sizes.Sizes(policy, 1000)).add(pages())
        engine = _Dry(plan)
        CopyBatch(SimpleNamespace(engine=engine, outputs=scratch), scratch, scratch, "dedup", plan).judge([], [])
        team = max(sum(stretch.count for stretch in team) for team in plan.teams) * rows
        inputs = {
            "a team's text": team * size,
            "a team's keys": team * plan.entries // plan.documents * 20,
            "a join's keys": plan.entries // engine.tasks["join"] * 20,
            "a home's documents with all its guests": 5 * plan.partition_documents * (400 + size * 8 // 6),
        }
        print(f"{plan.documents:,} documents of {size:,} bytes: {dict(engine.tasks)}")
        print(f"  {engine.reads:,} ranged reads;", ", ".join(f"{k}: {v / 1e6:.0f} MB" for k, v in inputs.items()))
        print(
            f"  the driver's peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB", flush=True
        )


if __name__ == "__main__":
    run_parts(__doc__, planned, measured)

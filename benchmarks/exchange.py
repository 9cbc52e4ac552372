"""How dedup's requests and largest task grow: measured with tiny tasks, and planned for ten billion documents."""

import random
import resource
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from benchmarks.data import WORK, run_parts
from lake_core.base.shuffle import Shuffle
from lake_core.base.tasks import ONE_CORE, InlineEngine, Needs
from lake_core.runtime.chunk_lists import ChunkPage, LandedDrops
from lake_core.runtime.chunks import Chunk, StageOutput
from lake_core.runtime.statistics import Statistics
from lake_core.stages.dedup import sizes
from lake_core.stages.dedup.bands import Banding
from lake_core.stages.dedup.batch import Batch, MeteredEngine
from lake_core.stages.dedup.copies import CopyDedup
from lake_core.stages.dedup.policy import Nearness, Policy, TextSignatures
from lake_core.stages.extract import extraction, stage
from lake_format.storage import LocalStore
from lake_format.storage.usage import USAGE
from tests.support.copies import words
from tests.support.lakes import Sandbox

_GROUP = 100


class _Metered(InlineEngine):
    """Counts what near dedup asks of storage, and the most bytes that one of its tasks hands on."""

    def __init__(self) -> None:
        super().__init__()
        self.requests = self.largest = self.senders = 0

    def _run(self, label: str, tasks: Sequence[Any], *needs: Any) -> list[Any]:
        if not label.startswith("near_dedup"):
            return super()._run(label, tasks, *needs)
        results, requests = [], USAGE.requests
        for task in tasks:
            written = USAGE.bytes_written
            results.append(task.run())
            self.largest = max(self.largest, USAGE.bytes_written - written)
        self.requests += USAGE.requests - requests
        self.senders += len(tasks) * label.endswith("signatures")
        return results


def measured() -> None:
    """A task has a thousandth of its usual documents, and all else is as it is. A fifth of the texts have a copy."""
    extraction.CHUNK_ROWS = sizes.GROUP_DOCUMENTS = sizes.PARTITION_DOCUMENTS = _GROUP
    sizes.JOIN_ENTRIES //= 1000
    found = []
    for senders in (12, 120, 1200):
        shutil.rmtree(folder := WORK / "lakes" / "exchange", ignore_errors=True)
        texts = [" ".join(words(30, n)) for n in range(senders * _GROUP * 5 // 6)]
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


class _Dry(InlineEngine):
    """Answers for the tasks with the counts that they would give, and adds up the ranged reads of their shuffles."""

    def __init__(self, planned: sizes.Sizes) -> None:
        super().__init__()
        self.planned, self.tasks, self.reads = planned, Counter[str](), 0

    def map(self, label: str, function: Any, *items: Iterable[Any], needs: Needs = ONE_CORE) -> list[Any]:
        calls = [arguments for (arguments,) in zip(*items, strict=True)]
        step, function = label.rpartition(": ")[2], function.args[0]  # within the function that times it
        self.tasks[step] += len(calls)
        if step == "relay":
            self.reads += 2 * len(calls) * function.__self__.fans[calls[0][0][0] - 1]
        elif step in ("buckets", "candidates", "verification", "heads", "replicas"):
            shuffles = [one for one in function.args if isinstance(one, Shuffle)]
            self.reads += sum(2 * len(calls) * one._writers(len(one.fans)) for one in shuffles)
        result: Any = Statistics() if step == "signatures" else 0
        if step == "buckets":
            entries = self.planned.entries // self.planned.joins([])
            result = entries * 2 // 3, entries // 3, 0
        elif step == "verification":  # three rounds
            result = (self.planned.partition_documents // 10 if function.args[2] < 2 else 0,) * 3
        return [(result, Statistics())] * len(calls)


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
                drop, own = divmod(number, 1000)
                yield drop, 0, f"{number:0100}", ChunkPage(drop, own, 1000, (chunk,) * stage.PAGE_TASKS)

        (plan := sizes.Sizes(policy, 1000)).add(pages())
        engine = _Dry(plan)
        batch = Batch(MeteredEngine(engine, "dedup"), scratch, scratch, scratch, plan, [], [], {})
        CopyDedup([LandedDrops(scratch, [])], policy).judge(batch)
        largest = max(sum(own.count for own in group.ranges) for group in plan.groups) * rows
        inputs = {
            "a task's text": largest * size,
            "a task's keys": largest * plan.entries // plan.documents * 20,
            "a join's keys": plan.entries // engine.tasks["buckets"] * 20,
            "a partition's documents with all its replicas": 5 * plan.partition_documents * (400 + size * 8 // 6),
        }
        print(f"{plan.documents:,} documents of {size:,} bytes: {dict(engine.tasks)}")
        print(f"  {engine.reads:,} ranged reads;", ", ".join(f"{k}: {v / 1e6:.0f} MB" for k, v in inputs.items()))
        print(
            f"  the driver's peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB", flush=True
        )


if __name__ == "__main__":
    run_parts(__doc__, planned, measured)

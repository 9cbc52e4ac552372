"""How time and memory grow with the input, and what a small change costs. Every figure is of whole commands."""

import json
import random
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.corpus import FINEWEB
from benchmarks.data import TOY, WORK, run_parts, sized
from benchmarks.runs import Usage, head, lake, land_and_build, new_lake, pages
from lake_core.lake import Lake

UNFILTERED = {"quality": "none"}
_BLOCK = sized(10_000, 100)  # short documents that are generated at once


def report(name: str, usage: Usage) -> None:
    version = usage.version
    print(
        f"{name:<40} {usage.seconds:>6.1f} s  {usage.cpu_seconds:>6.1f} CPU-s  largest process "
        f"{usage.largest_process / 1e9:.2f} GB  all "
        f"{usage.all_processes / 1e9:.2f} GB  {version['documents']:>9,} documents in {len(version['shards'])} shards, "
        f"the largest {max(shard['bytes'] for shard in version['shards']) / 1e6:.0f} MB",
        flush=True,
    )


def once(name: str, paths: list[Path], source: dict[str, object]) -> Usage:
    folder = new_lake("scale", source)
    report(name, usage := land_and_build(folder, paths, 2))
    shutil.rmtree(folder)
    return usage


def growth() -> None:
    small = land_and_build(new_lake("scale", FINEWEB, shard_size="16MB"), pages(200), 2)
    report("200 MB", small)
    folder = new_lake("scale", FINEWEB, shard_size="16MB")
    report("2 GB", large := land_and_build(folder, pages(2000), 2))
    report("then a drop of 1%", added := land_and_build(folder, pages(20, seed=1), 2, "d2"))
    fixed = land_and_build(folder, head(pages(1, seed=2)[0], 0.05), 2, "d3").cpu_seconds
    cpu = [usage.cpu_seconds - fixed for usage in (added, large)]
    print(f"less the {fixed:.1f} CPU-seconds of a tiny drop: {cpu[0]:.1f} of {cpu[1]:.1f}, {cpu[0] / cpu[1]:.1%}")
    old = {shard["sha256"] for shard in large.version["shards"]}
    shared = sum(shard["bytes"] for shard in added.version["shards"] if shard["sha256"] in old) / added.version["bytes"]
    print(f"ten times the text takes {large.seconds / small.seconds:.1f} times as long")
    print(f"the 1% drop takes {added.seconds / large.seconds:.1%} of the first build; {shared:.1%} of bytes are shared")
    print(f"a build with nothing to do takes {lake('--lake', folder, 'build').seconds:.1f} s")
    shutil.rmtree(folder)


def rates() -> None:
    """Each stage's costs on one worker, with no quality rules, so that most of the input is kept."""
    folder = new_lake("scale", UNFILTERED)
    version = land_and_build(folder, pages(200), 1).version
    costs = Lake(folder).published.manifest("web").provenance["costs"]
    for stage in version["stages"]:
        sizes = f"{stage['bytes_in'] / 1e6:.0f} MB in, {stage['bytes_out'] / 1e6:.0f} MB out"
        requests = costs[stage["name"]]["requests"]
        print(f"{stage['name']:<20} {sizes}, {stage['cpu_seconds']:.1f} CPU-s, {requests} requests")
    for zone in ("raw", "curated", "published"):
        print(
            f"{zone}: {sum(path.stat().st_size for path in (folder / zone).rglob('*') if path.is_file()) / 1e6:.0f} MB"
        )
    shutil.rmtree(folder)


def demo() -> None:
    shutil.rmtree(folder := WORK / "lakes" / "demo", ignore_errors=True)
    if not TOY:
        lake("demo", folder)
    print(f"the demo, warm, takes {lake('demo', folder).seconds:.1f} s")


def one_file() -> None:
    once("one JSONL file of 2 GB", pages(2000, file_megabytes=4000), FINEWEB)


def tiny_files() -> None:
    shutil.rmtree(folder := WORK / "tiny", ignore_errors=True)
    folder.mkdir(parents=True)
    with pages(60, document_bytes=1000, file_megabytes=100)[0].open() as lines:
        for number, line in zip(range(sized(50_000, 50)), lines, strict=False):
            (folder / f"{number}.txt").write_text(json.loads(line)["text"])
    once("50,000 tiny files", [folder], {})
    shutil.rmtree(folder)


def _vocabulary(generator: random.Random) -> list[str]:
    return ["".join(generator.choices("abcdefghijklmnopqrstuvwxyz", k=generator.randint(3, 7))) for _ in range(5000)]


def _written(texts: Iterable[str]) -> list[Path]:
    path = WORK / "texts.jsonl"
    with path.open("w") as file:
        file.writelines(f'{{"text": "{text}"}}\n' for text in texts)
    return [path]


def _short(count: int) -> list[Path]:
    """Of 30 words each. A fifth have a copy, exact or near, which may lie anywhere."""
    words, path = pa.array(_vocabulary(random.Random(0))), WORK / "texts.jsonl"

    def lines(block: int, take: int, ending: str) -> pa.Buffer:
        chosen = np.random.default_rng(block).integers(len(words), size=(_BLOCK, 30))[:take]
        texts = pc.binary_join(pa.ListArray.from_arrays(np.arange(take + 1) * 30, words.take(chosen.ravel())), " ")
        joined = pc.binary_join_element_wise('{"text": "', texts, f'{ending}"}}\n', "")
        return joined.buffers()[2][: pc.sum(pc.binary_length(joined)).as_py()]

    blocks = count // (_BLOCK + _BLOCK // 5)
    with path.open("wb") as file:
        for block, other in enumerate(np.random.default_rng(0).permutation(blocks).tolist()):
            file.writelines([lines(block, _BLOCK, ""), lines(other, _BLOCK // 5, " again" * (other % 2))])
    return [path]


def short_documents() -> None:
    small, large = (
        once(f"{n:,} short documents", _short(n), UNFILTERED) for n in sized((3_000_000, 30_000_000), (120, 1200))
    )
    times, memory = large.seconds / small.seconds, large.largest_process / small.largest_process
    print(f"ten times as many: {times:.1f} times as long, with a largest process {memory:.2f} times as large")


def identical() -> None:
    text = " ".join(_vocabulary(random.Random(0))[:30])
    once("1,000,000 identical documents", _written([text] * sized(1_000_000, 100)), UNFILTERED)


def boilerplate() -> None:
    generator = random.Random(0)
    words = _vocabulary(generator)
    common = " ".join(generator.choices(words, k=300))
    for name, own in (("above", 33), ("below", 42)):  # similarities of 0.82 and 0.78
        for count in sized([50_000, 200_000], [50]):
            texts = (f"{common} {' '.join(generator.choices(words, k=own))}" for _ in range(count))
            once(f"{count:,} pages just {name} the threshold", _written(texts), UNFILTERED)


if __name__ == "__main__":
    run_parts(__doc__, growth, rates, demo, one_file, tiny_files, short_documents, identical, boilerplate)

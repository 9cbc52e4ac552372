"""Paragraph dedup beside dolma's, from the same JSONL files, and against the plain Python reference."""

import json
import resource
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.data import WORK
from benchmarks.peers import peer_python
from benchmarks.runs import lake, megabytes_of, new_lake, pages
from lake_core.base.tasks import InlineEngine
from lake_core.lake import Lake
from lake_core.pipeline.executor import SourceExecutor
from lake_core.pipeline.specs import Specs
from lake_core.runtime.chunks import kept_rows, read_base, read_columns
from tests.support.paragraphs import reference_paragraphs

_DOLMA = ("--no-deps", "dolma==1.2.1")


def ours(files: Sequence[Path], keep: bool = False) -> tuple[float, list[str]]:
    """The CPU-seconds of reading the files and of the stage, with no stage between; and the texts that are left."""
    folder = new_lake("paragraphs", {"paragraph_dedup": True})
    lake("--lake", folder, "ingest", "pages", *files)
    opened = Lake(folder)
    spec = Specs(opened).source("pages")
    stages = tuple(spec.chain.by_name[name] for name in ("raw", "extracted", "paragraph_dedup"))
    executor = SourceExecutor(
        opened.workspace(InlineEngine()), replace(spec, source=replace(spec.source, stages=stages))
    )
    started = time.process_time()
    output = executor.run("paragraph_dedup")
    seconds, store, texts = time.process_time() - started, opened.zones.curated, []
    for chunk in output.chunks.read() if keep else ():
        texts += read_columns(store, chunk, ["text"], kept_rows(read_base(store, chunk)))["text"].to_pylist()
    return seconds, texts


def dolma(files: Sequence[Path]) -> float:
    """Its CPU-seconds. It marks the paragraphs, and leaves their removal to a later step."""
    folder, python = WORK / "dolma", peer_python("dolma", _DOLMA)
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "documents").mkdir(parents=True)
    for file in files:
        (folder / "documents" / file.name).hardlink_to(file)
    ngrams = {"ngram_length": 13, "stride": 1, "overlap_threshold": 0.8, "skip_short_paragraphs": True}
    settings = {
        "documents": [str(folder / "documents" / "*.jsonl")],
        "work_dir": {"input": str(folder / "in"), "output": str(folder / "out")},
        "dedupe": {"name": "seen", "skip_empty": True, "paragraphs": {"attribute_name": "seen", "by_ngram": ngrams}},
        "bloom_filter": {
            "file": str(folder / "bloom"),
            "read_only": False,
            "size_in_bytes": 0,
            "estimated_doc_count": int(megabytes_of(files) * 1e6 / 6),
            "desired_false_positive_rate": 0.01,  # DCLM's
        },
        "processes": 1,
    }
    # Its compiled part alone: the command line around it downloads a sentence splitter that dedup does not use.
    [library] = python.parents[1].glob("lib/*/site-packages/dolma/dolma*.so")
    code = "import sys; sys.path.append(sys.argv[1]); import dolma; dolma.deduper_entrypoint(sys.argv[2])"
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([python, "-S", "-c", code, library.parent, json.dumps(settings)], check=True, stderr=subprocess.PIPE)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert len(list((folder / "attributes").rglob("*.jsonl"))) == len(files)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    small, large = pages(20), pages(200)
    texts = [json.loads(line)["text"] for file in small for line in file.read_bytes().splitlines()]
    same = ours(small, keep=True)[1] == [text for text in reference_paragraphs(texts) if text is not None]
    print(f"On {len(texts):,} pages it {'equals' if same else 'DIFFERS FROM'} the reference.")
    rates = megabytes_of(large) / np.array([(ours(large)[0], dolma(large)) for _ in range(3)]).min(axis=0)
    print(
        f"MB per CPU-second, best of three: ours {rates[0]:.1f}, dolma {rates[1]:.1f}: {rates[0] / rates[1]:.1f} times"
    )


if __name__ == "__main__":
    main()

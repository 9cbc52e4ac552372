"""datatrove doing the steps of our build: JSONL, English, the FineWeb filters, MinHash, PII, GPT-2 tokens.

It is set up in its own favour: one process, no compression between steps, no shuffle, and PII after dedup. It uses
our copy of the language model. The second half of this file runs in datatrove's environment.
"""

import gzip
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.data import ROOT, WORK
from benchmarks.peers import peer_python

REQUIREMENTS = ("datatrove[processing]==0.10.1", "spacy==3.8.21", "tokenizers<1", "orjson")


@dataclass(frozen=True)
class PeerBuild:
    cpu_seconds: float  # without the start-up
    startup_seconds: float  # imports, loading models, and the cost of a build of no size
    documents: int
    filtered: int  # left after the filters
    kept: int  # left after dedup too
    tokens: int


def build(files: Sequence[Path], tokenizer: Path | None = None) -> PeerBuild:
    """Run the whole recipe on JSONL files. It takes some seconds a megabyte. The default tokenizer is GPT-2's."""
    if tokenizer is None:
        from huggingface_hub import hf_hub_download

        tokenizer = Path(hf_hub_download("openai-community/gpt2", "tokenizer.json"))
    return PeerBuild(**_ask("build", files, tokenizer=str(tokenizer.absolute())))


def decisions(files: Sequence[Path]) -> list[str | None]:
    """For each record of the files, the filter and rule that removed it. Saved, as they take minutes to make."""
    inputs = [*(file.read_bytes() for file in files), Path(__file__).read_bytes()]
    saved = WORK / f"datatrove-decisions-{hashlib.sha256(b''.join(inputs)).hexdigest()[:16]}.json"
    if not saved.exists():
        found = _ask("decisions", files)
        WORK.mkdir(exist_ok=True)
        saved.write_text(json.dumps(found))
    return json.loads(saved.read_text())


def _ask(job: str, files: Sequence[Path], **more: str) -> Any:
    from lake_core.stages.filters.language_weights import model_path

    python = peer_python("datatrove", REQUIREMENTS)
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        request = {"job": job, "files": [str(file.absolute()) for file in files], "model": str(model_path()), **more}
        Path(folder, "request.json").write_text(json.dumps(request))
        single = {"TOKENIZERS_PARALLELISM": "false", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(
            [python, "-m", "benchmarks.datatrove_peer", folder],
            cwd=ROOT,
            env=os.environ | single | {"HF_HUB_OFFLINE": "1"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise SystemExit(f"datatrove failed:\n{done.stderr[-3000:]}")
        return json.loads(Path(folder, "answer.json").read_text())


def _filters(model: str) -> list[Any]:
    from datatrove.pipeline import filters
    from datatrove.utils import lid

    lid.cached_asset_path_or_download = lambda *_, **__: model
    return [
        filters.LanguageFilter(languages=["en"]),
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(),
    ]


def _lines(file: str) -> Any:
    return gzip.open(file) if file.endswith(".gz") else open(file, "rb")


def _decide(files: list[str], model: str) -> list[str | None]:
    from datatrove.data import Document

    steps = _filters(model)

    def reason(document: Document) -> str | None:
        for step in steps:
            answer = step.filter(document)
            keep, rule = answer if isinstance(answer, tuple) else (answer, "")
            if not keep:
                return f"{type(step).__name__}:{rule}"
        return None

    return [reason(Document(json.loads(line)["text"], "")) for file in files for line in _lines(file) if line.strip()]


def _build(files: list[str], model: str, tokenizer: str, folder: Path) -> dict[str, int]:
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline import dedup
    from datatrove.pipeline.formatters import PIIFormatter
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import DocumentTokenizer
    from datatrove.pipeline.writers import JsonlWriter

    names = ("input", "filtered", "signatures", "pairs", "removed", "tokens")
    given, filtered, signatures, pairs, removed, tokens = (str(folder / name) for name in names)
    Path(given).mkdir(parents=True)
    for number, file in enumerate(files):
        Path(given, f"{number:05}-{Path(file).name}").symlink_to(file)
    counts = {"documents": 0, "filtered": 0, "kept": 0}

    def count(name: str) -> Any:
        def counting(documents: Any, rank: int = 0, world_size: int = 1) -> Any:
            for document in documents:
                counts[name] += 1
                yield document

        return counting

    filtering = [JsonlReader(given), count("documents"), *_filters(model), count("filtered")]
    signing = [JsonlWriter(filtered, compression=None), dedup.MinhashDedupSignature(signatures)]
    deduplicating = [JsonlReader(filtered), dedup.MinhashDedupFilter(removed), count("kept"), PIIFormatter()]
    tokenizing = DocumentTokenizer(tokens, tokenizer, eos_token="<|endoftext|>", shuffle_documents=False)
    passes = [
        (filtering + signing, 1),
        ([dedup.MinhashDedupBuckets(signatures, pairs)], dedup.MinhashConfig().num_buckets),
        ([dedup.MinhashDedupCluster(pairs, removed)], 1),
        ([*deduplicating, tokenizing], 1),
    ]
    for number, (steps, tasks) in enumerate(passes):
        if number == 0 or counts["filtered"]:
            LocalPipelineExecutor(steps, tasks=tasks, workers=1, logging_dir=str(folder / f"log-{number}")).run()
    return counts | {"tokens": sum(file.stat().st_size for file in Path(tokens).glob("*.ds")) // 2}


def _timed_build(files: list[str], model: str, tokenizer: str, folder: Path) -> dict[str, float]:
    """A build of one short document loads everything, and a second shows the fixed cost of any build."""
    text = (
        "The river rises in the hills and runs south to the sea, past farms that have grown wheat for centuries.\n"
        "Boats once carried their grain to market, with horses walking slowly along the bank.\n"
        "Today a footpath follows the same route, and it is popular in summer.\n"
        "Several of the old mills can still be seen from there.\n"
        "One has become a museum about local history."
    )
    tiny = folder / "tiny.jsonl"
    tiny.write_text(json.dumps({"id": "tiny", "text": text}) + "\n")
    _build([str(tiny)], model, tokenizer, folder / "warm")
    loaded = time.process_time()
    assert _build([str(tiny)], model, tokenizer, folder / "fixed")["tokens"]
    started = time.process_time()
    counts = _build(files, model, tokenizer, folder / "real")
    return counts | {"cpu_seconds": time.process_time() - started - (started - loaded), "startup_seconds": loaded}


if __name__ == "__main__":
    work = Path(sys.argv[1])
    asked = json.loads((work / "request.json").read_text())
    result = _decide(**asked) if asked.pop("job") == "decisions" else _timed_build(**asked, folder=work)
    (work / "answer.json").write_text(json.dumps(result))

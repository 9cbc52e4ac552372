"""On a GPU and many cores: the classifier, a user's GPU stage, a training loop, and the build and the reader by cores.

The models have the sizes of BERT-base and GPT-2 and random weights, which cost the same as trained ones. Without a GPU,
the first three parts are left out. A toy run does them on the CPU.
"""

import json
import os
import runpy
import shutil
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import reader_data
from benchmarks.data import ROOT, TOY, WORK, run_parts, sized
from benchmarks.reader_peers import BATCH, SEQ_LEN
from benchmarks.runs import Usage, build_afresh, head, lake, megabytes_of, new_lake, pages
from lake_core.engine.machine import VISIBLE_GPUS, available_cores, available_gpus
from lake_reader import open_version

_GPUS = sized(1, 0)
_DEVICE = sized("cuda", "cpu")
_CORES = [count for count in sized((1, 2, 4, 8, 16), (1,)) if count <= available_cores()]
_TOY_MODELS = ROOT / "tests/core/stages/filters/encoders"
# The example of docs/stages.md, in bfloat16.
_USERS_STAGE = """
from lake_core.plugins import stage


def load(folder):
    from transformers import pipeline

    return pipeline("text-classification", str(folder), truncation=True, dtype="bfloat16")


@stage(batched=True, reads=["text"], columns={{"mood": str}}, load=load, files=[{model!r}], gpus={gpus})
def mood(batch, model):
    return {{"mood": [result["label"] for result in model(batch["text"].to_pylist(), batch_size=64)]}}
"""
warnings.filterwarnings("ignore", "Tokens of .* outside a training run")


def classifier() -> None:
    """The stage in a real build, beside a hand-tuned loop whose texts are tokenized and batched beforehand."""
    if not _has_gpu("the classifier"):
        return
    from benchmarks import gpu_peers

    corpora = {"1 KB articles": pages(100, document_bytes=1000, articles=True)}
    if not TOY:
        corpora["whole articles"] = pages(150, articles=True)
    for name, files in corpora.items():
        settings = {"classifier": {"model": str(_model()), "gpus": _GPUS}}
        ours, first_seconds, scores = _stage_in_a_build("classifier", files, settings, "quality_score")
        texts = _texts(files, sized(20_000, 20))
        loop = gpu_peers.tuned_loop(_model(), texts, _DEVICE)
        plain, exact = gpu_peers.plain_loop(_model(), list(scores), _DEVICE)
        difference = max(abs(one - other) for one, other in zip(scores.values(), exact, strict=True))
        print(f"\n{name:<44}{'texts a second':>15}{'of the loop':>13}")
        rates = {"the classifier stage": ours, f"the loop ({loop.choice})": loop.rate, "float32, 32 at a time": plain}
        for label, rate in rates.items():
            print(f"{label:<44}{rate:>15,.0f}{rate / loop.rate:>13.0%}")
        print(f"The first chunk, which loads the model and is left out, took {first_seconds:.1f} s.")
        print(f"Scores differ from float32's by at most {difference:.4f}.", flush=True)


def users_stage() -> None:
    """The stage in a real build, beside its function alone."""
    if not _has_gpu("a user's stage"):
        return
    files, code = pages(40, document_bytes=1000, articles=True), WORK / "mood.py"
    code.write_text(_USERS_STAGE.format(model=str(_model()), gpus=_GPUS))
    ours, _, _ = _stage_in_a_build("mood", files, {"stages": [f"{code}:mood"]}, "mood")
    module = runpy.run_path(str(code))
    model, batch = module["load"](_model()), pa.record_batch({"text": _texts(files, sized(8000, 20))})
    module["mood"].function(batch, model)
    began = time.perf_counter()
    module["mood"].function(batch, model)
    alone = len(batch) / (time.perf_counter() - began)
    print(f"\n{'':<44}{'texts a second':>15}{'of it alone':>13}")
    for label, rate in {"the user's stage": ours, "its function alone": alone}.items():
        print(f"{label:<44}{rate:>15,.0f}{rate / alone:>13.0%}", flush=True)


def training() -> None:
    """Each step ends by reading its loss, so the GPU is idle for all of the wait."""
    if not _has_gpu("a training loop"):
        return
    from torch.utils.data import DataLoader

    from benchmarks import gpu_peers
    from lake_reader.torch import TokenDataset

    seq_len, rows, steps = sized((1024, 32, 150), (16, 2, 3))
    dataset = TokenDataset(open_version("web@1", reader_data.build()), seq_len, rows)
    batches, train = iter(DataLoader(dataset, batch_size=None)), gpu_peers.training_step(_DEVICE)
    for batch in islice(batches, sized(10, 1)):
        train(batch.to(_DEVICE))

    began, waited = time.perf_counter(), 0.0
    for _ in range(steps):
        asked = time.perf_counter()
        batch = next(batches).to(_DEVICE)
        waited += time.perf_counter() - asked
        train(batch)
    fed = time.perf_counter() - began

    began = time.perf_counter()
    for _ in range(steps):
        train(batch)
    alone = time.perf_counter() - began
    print(f"\n{'tokens a second, from the reader':<44}{steps * batch.numel() / fed:>15,.0f}")
    print(f"{'tokens a second, from one batch on the GPU':<44}{steps * batch.numel() / alone:>15,.0f}")
    print(f"{'waiting for data':<44}{waited / fed:>15.2%}", flush=True)


def build() -> None:
    """`lake build` as a whole command, with the default recipe, on articles of 1 KB."""
    files = pages(1000, document_bytes=1000, articles=True)
    if not TOY:
        build_afresh({}, head(files[0], 1))  # compiles the kernels, which happens once per machine
    print(f"\nThe build of {megabytes_of(files):,.0f} MB")
    print("cores   seconds   MB a second   speed-up   CPU-seconds   seconds with under two tasks")
    seconds = {}
    for cores in _CORES:
        with _only(cores):
            folder, usage, timeline = _timed_build(files, {}, cores)
        shutil.copy(folder / "timeline.json", WORK / f"timeline-{cores}.json")
        shutil.rmtree(folder)
        seconds[cores] = usage.seconds
        print(
            f"{cores:>5}{usage.seconds:>10.1f}{megabytes_of(files) / usage.seconds:>14.1f}"
            f"{seconds[1] / usage.seconds:>11.1f}{usage.cpu_seconds:>14.0f}"
            f"{timeline['otherData']['serial_seconds']:>31.1f}",
            flush=True,
        )
    print(f"With under two tasks, on {_CORES[-1]} cores:")
    for what, serial in _serial_parts(timeline).most_common(8):
        print(f"  {serial:>5.1f} s  {what}")


def reader() -> None:
    """One rank on each core. They read as many epochs as there are ranks, so each always has the same work."""
    zone, context = reader_data.build(), get_context("spawn")
    print("\nThe reader\ncores   M tokens a second   speed-up")
    rates = {}
    for cores in _CORES:
        with _only(cores), context.Manager() as manager, ProcessPoolExecutor(cores, context) as pool:
            barrier = manager.Barrier(cores)
            ranks = [pool.submit(_read, zone, rank, cores, barrier) for rank in range(cores)]
            tokens, seconds = zip(*(rank.result() for rank in ranks), strict=True)
        rates[cores] = sum(tokens) / max(seconds)
        print(f"{cores:>5}{rates[cores] / 1e6:>20,.0f}{rates[cores] / rates[1]:>11.1f}", flush=True)


def _read(zone: Path, rank: int, ranks: int, barrier: Any) -> tuple[int, float]:
    version = open_version("web@1", zone)
    barrier.wait()
    began = time.perf_counter()
    stream = version.tokens(SEQ_LEN, BATCH * ranks, rank=rank, world_size=ranks, epochs=2 * ranks)
    return sum(batch.size for batch in stream), time.perf_counter() - began


def _has_gpu(part: str) -> bool:
    """Of several, it leaves only the first in use, as each peer has one."""
    gpus = available_gpus()
    if gpus:
        os.environ[VISIBLE_GPUS] = gpus[0]
    elif not TOY:
        print(f"\nThis machine has no GPU, so {part} is not measured.")
    return TOY or bool(gpus)


@cache
def _model() -> Path:
    folder = WORK / "bert"
    if TOY:
        shutil.copytree(_TOY_MODELS / "bert", folder, dirs_exist_ok=True)
        shutil.copy(_TOY_MODELS / "tokenizer.json", folder)
        padding = next(iter(json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]))
        settings = {"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": 16, "pad_token": padding}
    else:
        from huggingface_hub import hf_hub_download
        from transformers import BertConfig, BertForSequenceClassification

        BertForSequenceClassification(BertConfig(num_labels=1)).save_pretrained(folder)
        shutil.copyfile(hf_hub_download("google-bert/bert-base-uncased", "tokenizer.json"), folder / "tokenizer.json")
        settings = {"model_max_length": 512}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def _texts(files: Sequence[Path], count: int) -> list[str]:
    with files[0].open() as lines:
        return [json.loads(line)["text"] for line in islice(lines, count)]


@contextmanager
def _only(cores: int) -> Iterator[None]:
    """For this process and those that it starts."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _timed_build(
    files: Sequence[Path], source: dict[str, Any], workers: int, transformers: bool = False
) -> tuple[Path, Usage, dict[str, Any]]:
    folder = new_lake("gpu", source)
    lake("--lake", folder, "ingest", "pages", *files, "--drop", "d1")
    options = ["--workers", workers, "--json", "--timeline", folder / "timeline.json"]
    usage = lake("--lake", folder, "build", *options, transformers=transformers)
    return folder, usage, json.loads((folder / "timeline.json").read_text())


def _tasks(timeline: dict[str, Any]) -> list[tuple[float, float, str]]:
    """Each one's start and end in seconds, and its step."""
    events = [event for event in timeline["traceEvents"] if event["ph"] == "X"]
    return sorted((event["ts"] / 1e6, (event["ts"] + event["dur"]) / 1e6, event["name"]) for event in events)


def _stage_in_a_build(
    stage: str, files: Sequence[Path], source: dict[str, Any], column: str
) -> tuple[float, float, dict[str, Any]]:
    """Texts a second from the end of the first chunk to the end of the last, that chunk's seconds, and some values."""
    folder, _, timeline = _timed_build(files, {"quality": "none", **source}, available_cores(), transformers=True)
    tasks = [(start, end) for start, end, step in _tasks(timeline) if step == stage]
    (first_start, first_end), last_end = tasks[0], tasks[-1][1]
    outputs = sorted(folder.glob(f"curated/drops/**/{stage}-*.parquet"), key=lambda path: path.stat().st_mtime_ns)
    counts = [pc.count(pq.read_table(path)[column]).as_py() for path in outputs]
    rate = sum(counts[1:]) / (last_end - first_end) if len(tasks) > 1 else counts[0] / (first_end - first_start)
    rows = next(iter(open_version("web", folder).documents(columns=["text", column]))).slice(0, sized(2000, 20))
    values = dict(zip(rows["text"].to_pylist(), rows[column].to_pylist(), strict=True))
    shutil.rmtree(folder)
    return rate, first_end - first_start, values


def _serial_parts(timeline: dict[str, Any]) -> Counter[str]:
    """The seconds with fewer than two tasks, by what ran: one task, or the driver alone."""
    changes = []
    for start, end, step in _tasks(timeline):
        changes += [(start, 1, step), (end, -1, step)]
    parts, running, since = Counter[str](), Counter[str](), 0.0
    for moment, change, step in [*sorted(changes), (timeline["otherData"]["seconds"], 0, "the end")]:
        if running.total() == 0:
            parts[f"the driver, before {step}"] += moment - since
        elif running.total() == 1:
            parts[f"one task of {next(running.elements())}"] += moment - since
        running[step] += change
        since = moment
    return parts


if __name__ == "__main__":
    run_parts(__doc__, classifier, users_stage, training, build, reader)

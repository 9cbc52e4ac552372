"""Running the real `lake` command, and measuring all the processes that it starts."""

import compileall
import contextlib
import io
import json
import os
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import yaml

from benchmarks import corpus
from benchmarks.data import ROOT, TOY, WORK, sized, sized_megabytes

RELEASE, SECOND_RELEASE = "75ea173", "ff8cbf4"
TOKENIZER = sized("gpt2", "bytes")


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    largest_process: int  # peak resident bytes
    all_processes: int
    output: str
    last_seconds: float  # of the last command alone

    def __add__(self, other: "Usage") -> "Usage":
        peaks = max(self.largest_process, other.largest_process), max(self.all_processes, other.all_processes)
        return Usage(
            self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds, *peaks, other.output, other.seconds
        )

    @property
    def version(self) -> dict[str, Any]:
        """The first version that `lake build --json` printed."""
        return json.loads(self.output)[0]


def released_code(commit: str = RELEASE) -> Path:
    """A release, to compare with. A toy run takes today's code for it."""
    if TOY:
        return ROOT
    folder = WORK / f"released-{commit}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        compileall.compile_dir(folder, quiet=1)  # as an installation is
    return folder


def environment_of(code: Path, transformers: bool = False) -> dict[str, str]:
    """With tokenizers 1.x, as a plain installation has it. transformers does not work with that."""
    paths = [code] if transformers else [code, Path(sys.prefix, "tokenizers-1")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}


def lake(*arguments: object, code: Path = ROOT, transformers: bool = False) -> Usage:
    if TOY:
        return _in_this_process(arguments)
    with tempfile.TemporaryFile("w+") as output, ThreadPoolExecutor(1) as waiter:
        started, together = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, "-P", "-m", "lake_app", *map(str, arguments)],
            stdout=output,
            env=environment_of(code, transformers),
        )
        ended = waiter.submit(os.wait4, process.pid, 0)
        while not wait([ended], 0.1).done:
            with contextlib.suppress(psutil.Error):
                together = max(together, sum(one.memory_info().rss for one in [process, *process.children()]))
        seconds, (_, status, usage) = time.perf_counter() - started, ended.result()
        if status:
            raise subprocess.CalledProcessError(status, ["lake", *map(str, arguments)])
        output.seek(0)
        return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, together, output.read(), seconds)


def _in_this_process(arguments: tuple[object, ...]) -> Usage:
    from tests.support.lakes import cli  # it loads the whole lake, whose memory a measured child would inherit

    started, used = time.perf_counter(), time.process_time()
    result = cli(*arguments)
    if result.status:
        raise SystemExit(result.err)
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return Usage(seconds, time.process_time() - used, peak, peak, result.out, seconds)


def new_lake(name: str, source: dict[str, Any], **dataset: object) -> Path:
    folder = WORK / "lakes" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    dataset = {"tokenizer": TOKENIZER} | dataset
    settings = {"sources": {"pages": source}, "datasets": {"web": {"sources": ["pages"], **dataset}}}
    (folder / "lake.yaml").write_text(yaml.safe_dump(settings))
    return folder


def land_and_build(folder: Path, paths: Sequence[Path], workers: int, drop: str = "d1", code: Path = ROOT) -> Usage:
    landing = lake("--lake", folder, "ingest", "pages", *paths, "--drop", drop, code=code)
    return landing + lake("--lake", folder, "build", "--workers", workers, "--json", code=code)


def build_afresh(source: dict[str, Any], paths: Sequence[Path], workers: int = 1, code: Path = ROOT) -> Usage:
    """In a lake that is removed afterwards."""
    folder = new_lake("afresh", source)
    usage = land_and_build(folder, paths, workers, code=code)
    shutil.rmtree(folder)
    return usage


def pages(megabytes: float, **options: Any) -> list[Path]:
    """The generated corpus of this size, which is written once."""
    folder = WORK / "corpora" / "-".join([f"{megabytes:g}mb", *(f"{key}{value}" for key, value in options.items())])
    if not (folder / ".complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        corpus.generate(folder, sized_megabytes(megabytes), **options)
        (folder / ".complete").touch()
    return sorted(folder.glob("*.jsonl"))


def megabytes_of(paths: Sequence[Path]) -> float:
    return sum(path.stat().st_size for path in paths) / 1e6


def head(file: Path, megabytes: float) -> list[Path]:
    target = WORK / f"head-{megabytes:g}" / file.name
    target.parent.mkdir(exist_ok=True)
    with file.open("rb") as lines:
        target.write_bytes(b"".join(lines.readlines(int(sized_megabytes(megabytes) * 1e6))))
    return [target]

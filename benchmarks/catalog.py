"""`lake search` and `lake trace` as whole commands, on a catalog of 10,000 datasets, 100,000 versions and 100,000 runs.

Rows go straight into the catalog, and only the versions that are traced back have manifests. Every run has one model,
and every fifth model is fine-tuned from the one before.
"""

import json
import resource
import shutil
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

from benchmarks import runs
from benchmarks.data import WORK, sized
from lake_core.catalog import tables
from lake_core.catalog.runs import record_reports
from lake_core.catalog.versions import terms_of
from lake_core.deployment.creation import create_lake
from lake_core.lake import Lake
from lake_format.manifest import Manifest, SourceInfo
from lake_format.published import manifest_key
from lake_format.run_report import Launch, Model, RunReport, Stretch, Use

DATASETS, NUMBERS, SOURCES = sized(10_000, 10), 10, 1000
TRACED = sized(4242, 4)  # a dataset's number
FOLDER = WORK / "catalog"
REPEATS = sized(3, 1)

_COMMANDS = [
    f"search set-{TRACED}",
    "search poetry --language de --license MIT --min-size 1GB",
    "search --owner team-7",
    "search",
    f"trace --model model-{TRACED * NUMBERS + 4}",
    f"trace --version set-{TRACED}@5",
    f"trace --source source-{TRACED % SOURCES}",
    "trace --source crawl",
]
_LOAD = """
import sys, pathlib
from lake_app.wiring import lake_definitions
repository = lake_definitions(pathlib.Path(sys.argv[1])).get_repository_def()
repository.load_all_definitions()
from dagster._core.remote_representation.external_data import RepositorySnap
print(len(RepositorySnap.from_def(repository).asset_nodes))
"""


def _manifest(dataset: int, number: int) -> Manifest:
    names = [f"source-{dataset % SOURCES}", "crawl" if dataset % 10 == 0 else f"source-{(dataset + 1) % SOURCES}"]
    licence, language = ("MIT", "CC0-1.0", "CC-BY-4.0")[dataset % 3], ("en", "de", "fr", "ja")[dataset % 4]
    topic = ("news", "poetry", "law", "medicine", "code", "sport", "travel")[dataset % 7]
    return Manifest(
        dataset=f"set-{dataset}",
        number=number,
        position=number,
        created="2026-01-01T00:00:00+00:00",
        fingerprint=f"{dataset * NUMBERS + number:064x}",
        modality="text",
        tokenizer=None,
        documents=2000,
        tokens=10**6,
        bytes=(dataset + 1) * 10**6,
        sources=tuple(SourceInfo(name, name, f"team-{dataset % 50}", licence, ()) for name in names),
        counts={"source": dict.fromkeys(names, 1000), "language": {language: 2000}, "license": {licence: 2000}},
        provenance={"settings": {"dataset": {"description": f"Pages about {topic}."}}},
    )


def _report(serial: int, manifest: Manifest) -> RunReport:
    moment = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=serial)).isoformat()
    shape = {"seq_len": 2048, "global_batch": 8, "rank": 0, "world_size": 1, "start": 0, "stop": 50}
    return RunReport(
        run=f"run-{serial}",
        name=f"sweep-{serial // 100}",
        time=moment,
        launch=Launch(params={"lr": 3e-4}),
        use=Use(version=manifest.name, fingerprint=manifest.fingerprint),
        stretch=Stretch(id="0", version=manifest.name, began=moment, seed="0", split="train", closed=True, **shape),
        model=Model(name=f"model-{serial}", step=50, parent=f"model-{serial - 1}" if serial % 5 == 4 else None),
    )


def fill() -> Lake:
    shutil.rmtree(FOLDER, ignore_errors=True)
    lake = create_lake(FOLDER)
    with lake.catalog.write() as connection:
        for first in range(0, DATASETS, 500):
            manifests = [_manifest(d, n) for d in range(DATASETS)[first : first + 500] for n in range(1, NUMBERS + 1)]
            rows = [
                {name: getattr(m, name, None) for name in tables.versions.c.keys()}  # noqa: SIM118
                | {"status": "live", "latest": m.number == NUMBERS}
                for m in manifests
            ]
            connection.execute(tables.versions.insert(), rows)
            connection.execute(tables.terms.insert(), [term for m in manifests for term in terms_of(m)])
            record_reports(connection, [_report(first * NUMBERS + at, m) for at, m in enumerate(manifests)])
    for number in range(1, NUMBERS + 1):
        lake.zones.published.write(manifest_key(f"set-{TRACED}", number), _manifest(TRACED, number).to_json())
    return lake


def _timed(*arguments: str) -> tuple[float, float, str]:
    """Wall and CPU seconds, and the output."""
    began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    out = subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used, out


def measure() -> None:
    print(f"{'command, with --json':<62}{'wall s':>8}{'CPU s':>8}  answer")
    for command in _COMMANDS:
        usages = [runs.lake("--lake", FOLDER, *command.split(), "--json") for _ in range(REPEATS)]
        wall = statistics.median(usage.seconds for usage in usages)
        cpu = statistics.median(usage.cpu_seconds for usage in usages)
        answer = json.loads(usages[0].output)
        counts = {"versions": answer} if isinstance(answer, list) else {k: answer[k] for k in ("versions", "models")}
        print(f"lake {command:<57}{wall:8.2f}{cpu:8.2f}  {', '.join(f'{len(v):,} {k}' for k, v in counts.items())}")
    wall, cpu, out = _timed("-c", _LOAD, str(FOLDER))
    print(f"{'loading the code location':<62}{wall:8.2f}{cpu:8.2f}  {int(out):,} assets")


if __name__ == "__main__":
    fill()
    measure()

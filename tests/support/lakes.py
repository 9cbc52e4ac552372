"""Small lakes for tests."""

import contextlib
import io
import json
import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from lake_app.cli import main
from lake_app.demo.samples import article
from lake_core.audit.ledger import ledger_tables
from lake_core.base.tasks import InlineEngine
from lake_core.lake import Lake
from lake_core.landing.ingest import ingest
from lake_core.pipeline.build import Build
from lake_core.pipeline.publication import publish_version
from lake_core.pipeline.steps import run_source_stage
from lake_reader import open_version


def articles(count, seed=0, paragraphs=3):
    """Distinct English texts that pass the default filters."""
    generator = random.Random(seed)
    return [article(generator, paragraphs) for _ in range(count)]


def jsonl(records):
    return "".join(json.dumps(r if isinstance(r, dict) else {"text": r}) + "\n" for r in records).encode()


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def cli(*arguments):
    """Run `lake` in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    out.flush()
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())


def lake_command(*arguments):
    """The command line that runs `lake` in a process of its own."""
    return [sys.executable, "-m", "lake_app", *map(str, arguments)]


def cli_process(*arguments, **options):
    done = subprocess.run(lake_command(*arguments), capture_output=True, text=True, timeout=600, **options)
    return Result(done.returncode, done.stdout, done.stderr)


def curate_all(build, source):
    stages = build.specs.source(source).chain.by_name
    for stage in stages:
        run_source_stage(build, source, stage, stages)


class Sandbox:
    """A lake with the dataset `web` over all sources and the `bytes` tokenizer, unless it is configured otherwise."""

    def __init__(self, folder, configured=True):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._incoming = 0
        if configured:
            self.configure()

    @classmethod
    def at(cls, folder):
        """A lake that is there already."""
        return cls(folder, configured=False)

    def configure(self, sources=None, datasets=None, top=None, over=None, **web):
        """Write lake.yaml anew. `web` holds that dataset's settings, `over` its sources, and `top` top-level keys."""
        web |= {"sources": over} if over else {}
        datasets = {
            name: {"sources": ["*"], "tokenizer": "bytes"} | own for name, own in (datasets or {"web": web}).items()
        }
        settings = {"settle_seconds": 0, "erasure": {"max_share": 1}, "sources": sources or {}, "datasets": datasets}
        settings |= top or {}
        (self.folder / "lake.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
        return self

    @property
    def lake(self):
        return Lake(self.folder)

    def land(self, source, records=(), drop="d1", files=None):
        """Land texts or records as one JSONL file, or `files`, which maps names to bytes."""
        self._incoming += 1
        incoming = self.folder.with_name(f"{self.folder.name}-incoming") / str(self._incoming)
        for name, data in (files or {"data.jsonl": jsonl(records)}).items():
            (incoming / name).parent.mkdir(parents=True, exist_ok=True)
            (incoming / name).write_bytes(data)
        return ingest(self.lake, source, [str(incoming)], drop)

    def publish(self, name="web", engine=None):
        """Build through the core alone, which is far quicker than through Dagster."""
        with Build(self.lake, engine or InlineEngine()) as build:
            for source in () if name in build.lake.settings.mixes else build.specs.inputs_of(name):
                curate_all(build, source)
            return publish_version(build, name)

    def build(self, name="web", engine=None):
        return self.publish(name, engine).manifest

    def rows(self, ref="web", columns=None):
        batches = open_version(ref, self.folder).documents(columns, split=None)
        return [row for batch in batches for row in batch.to_pylist()]

    def texts(self, ref="web"):
        return sorted(row["text"] for row in self.rows(ref, ["text"]))

    def ledger(self, ref="web"):
        lake = self.lake
        return [
            row
            for table in ledger_tables(lake.published, lake.zones.curated, lake.published.manifest(ref))
            for row in table.to_pylist()
        ]

    def cli(self, *arguments):
        return cli("--lake", self.folder, *arguments)

import gzip
import json

import pyarrow as pa
import pytest

from lake_core.base.tasks import InlineEngine
from lake_core.base.timeline import Span, Timeline
from lake_core.engine.pool import ProcessPool
from lake_core.pipeline.build import Build
from lake_core.pipeline.steps import run_source_stage
from lake_core.runtime import chunks
from lake_core.runtime.chunks import Chunk
from lake_core.runtime.one_pass import Queue, serve_queues
from lake_core.settings.privacy import PiiSettings
from lake_core.stages.extract import extraction
from lake_core.stages.privacy import finder
from lake_core.stages.privacy.stage import MISMATCH, ScreeningStage, rescan
from lake_format.storage import LocalStore
from tests.support.lakes import Sandbox, articles, jsonl

TEXTS = [*articles(20), f"{articles(1, seed=1)[0]} Write to ann@harbour-works.org.", "Junk."]


def outputs(box):
    return {path.name: path.read_bytes() for path in (box.folder / "curated/drops").rglob("*.parquet")}


def test_a_run_of_stages_decodes_no_text_and_stores_what_they_would_alone(box, tmp_path, monkeypatch):
    alone = Sandbox(tmp_path / "alone")
    alone.land("a", TEXTS)
    with Build(alone.lake, InlineEngine()) as build:
        for stage in build.specs.source("a").chain.by_name:
            run_source_stage(build, "a", stage)

    decoded, real = [], chunks.read_stored
    monkeypatch.setattr(chunks, "read_stored", lambda *given: decoded.extend(given[2] or ()) or real(*given))
    box.land("a", TEXTS)
    with Build(box.lake, InlineEngine()) as build:
        for stage in (stages := build.specs.source("a").chain.by_name):
            run_source_stage(build, "a", stage, stages)
    assert "text" not in decoded and outputs(box) == outputs(alone)


def test_no_stage_runs_that_nobody_asked_for(box):
    box.land("a", TEXTS)
    with Build(box.lake, InlineEngine()) as build:
        run_source_stage(build, "a", "extracted", ["language"])
    assert {name.partition("-")[0] for name in outputs(box)} == {"extracted", "language"}


def test_each_queued_chunk_is_taken_once_and_none_is_queued_for_nobody(tmp_path):
    scratch, taken = LocalStore(tmp_path), []
    queue, made = Queue(scratch, "file"), [Chunk("", "d1", (0, 0), rows, 0, ()) for rows in (1, 2)]
    assert not queue.offer(made[0])
    serve_queues(scratch, [], [])
    assert all(map(queue.offer, made))
    queue.close()
    for _ in range(2):
        serve_queues(scratch, ["file"], [taken.append])
    assert taken == made


@pytest.mark.slow
def test_a_compressed_file_gives_the_same_shards_with_workers_that_help(box, tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "TASK_BYTES", 1000)
    files, other = {"all.jsonl.gz": gzip.compress(jsonl(TEXTS), mtime=0)}, Sandbox(tmp_path / "other")
    box.land("a", files=files)
    other.land("a", files=files)
    with ProcessPool(2) as engine:
        engine.timeline = Timeline()
        assert list(box.build(engine=engine).shards) == list(other.build().shards)
    assert [label for label, *_ in engine.timeline.tasks].count("extracted") == 3


def test_the_second_scan_reads_what_the_first_changed_and_finds_any_other_change_by_its_id(monkeypatch):
    stage, texts = ScreeningStage(PiiSettings()), ["Nothing here.", "Write to ann@harbour-works.org.", "Call me."]
    columns = {name: pa.nulls(3, pa.string()) for name in stage.reads} | {"text": pa.array(texts)}
    columns |= {"id": stage.ids(columns.get)}
    columns["text"] = pa.array([*texts[:2], "Call me on +1 415 555 2671."])
    scanned, real = [], finder.scan.scan
    monkeypatch.setattr(finder.scan, "scan", lambda data, *more: scanned.append(bytes(data)) or real(data, *more))
    assert rescan(stage, pa.record_batch(columns), pa.array([True, False, True])) == [
        (1, "text", "EMAIL_ADDRESS"),
        (2, "id", MISMATCH),
    ]
    assert not any(b"Nothing" in data for data in scanned)


def test_the_serial_time_is_that_with_fewer_than_two_tasks():
    spans = [Span("a", 1, 5, 4), Span("b", 2, 4, 2), Span("b", 4.5, 8, 3)]
    assert Timeline(0, [("step", "part", span) for span in spans]).serial_seconds(10) == 7.5


@pytest.mark.slow
def test_a_build_writes_its_timeline(box, tmp_path):
    box.land("a", TEXTS)
    result = box.cli("build", "--workers", 1, "--timeline", tmp_path / "timeline.json")
    tasks = [event for event in json.loads((tmp_path / "timeline.json").read_text())["traceEvents"] if "dur" in event]
    assert "Fewer than two tasks ran" in result.err
    assert ("tokens", "drop d1, file 0") in {(task["name"], task["args"]["on"]) for task in tasks}

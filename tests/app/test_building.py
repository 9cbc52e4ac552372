"""`lake build` and `lake demo` as a person runs them: through Dagster, with worker processes."""

import gzip
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import dagster as dg
import numpy as np
import polars as pl
import psutil
import pytest
from pyiceberg.table import StaticTable

from lake_core.stages.extract.files import read_records
from lake_reader import open_version
from lake_resources.instance import explained_storage
from tests.support import ROOT, public_data
from tests.support.lakes import Sandbox, articles, cli, cli_process, lake_command
from tests.support.tokens import decoder

STALLING_FILTER = """
import os, time

def keep(document):
    if "STALL" in os.environ:
        open(os.environ["STALL"], "w").close()
        time.sleep(600)
    return True
"""
SOURCES = ("web-text", "licences", "warc")


def real_lake(folder, order, workers):
    assert cli("init", folder).status == 0
    for source, drop in order:
        files = sorted(public_data(source).iterdir())
        assert cli("ingest", source, *files[drop::2], "--drop", f"d{drop}", "--lake", folder).status == 0
    [version] = cli_process("build", "--workers", workers, "--json", cwd=folder).json
    return version


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real") / "lake"
    order = [*((source, 0) for source in SOURCES), ("web-text", 1), ("warc", 1)]
    return folder, order, real_lake(folder, order, 2)


def test_polars_gets_the_readers_rows_from_the_tag_and_tokens_decode_to_the_text(real):
    folder, _, version = real
    table = StaticTable.from_metadata(version["iceberg"]["metadata_location"])
    snapshot = table.snapshot_by_name(version["iceberg"]["tag"]).snapshot_id
    rows = sorted(
        (r for batch in open_version("main", folder).documents() for r in batch.to_pylist()), key=lambda r: r["id"]
    )
    assert pl.scan_iceberg(table, snapshot_id=snapshot).collect().sort("id").to_dicts() == rows
    assert {row["source"] for row in rows} == set(SOURCES)
    tokenizer = decoder(next((folder / "published/main/tokenizers").iterdir()))
    for row in rows[::5]:
        assert (
            tokenizer.decode(np.frombuffer(row["tokens"], "<u2")[:-1].tolist(), skip_special_tokens=False)
            == row["text"]
        )


def test_shard_bytes_depend_on_neither_workers_nor_arrival_order_and_a_second_build_publishes_nothing(real, tmp_path):
    folder, order, version = real
    other = real_lake(tmp_path / "lake", order[::-1], 1)
    assert [Path(s["path"]).read_bytes() for s in other["shards"]] == [
        Path(s["path"]).read_bytes() for s in version["shards"]
    ]
    assert [(again["version"], again["new"]) for again in cli("build", "--json", "--lake", folder).json] == [
        ("main@1", False)
    ]


def test_kept_plus_dropped_equals_the_records_landed(real):
    folder, _, version = real
    ledger = [json.loads(line) for line in cli("ledger", "main", "--json", "--lake", folder).out.splitlines()]
    for source in SOURCES:
        landed = 0
        for path in public_data(source).iterdir():
            with path.open("rb") if source == "warc" else gzip.open(path) as file:
                landed += sum(1 for _ in (read_records(file, path.name) if source == "warc" else file))
        assert sum(row["source"] == source for row in ledger) == landed
    assert sum(row["outcome"] == "kept" for row in ledger) == version["documents"]


def test_the_runs_are_on_the_instance_that_the_ui_shows_with_figures_and_checks(real):
    folder, _, version = real
    with dg.DagsterInstance.from_config(str(folder / ".dagster")) as instance:
        assert sorted(run.job_name for run in instance.get_runs() if run.is_success) == ["curate"] * 3 + [
            "publish_main"
        ]
        for key in ("raw", "extracted", "language", "screened", "near_dedup", "main/shards", "main/published"):
            assert instance.get_materialized_partitions(dg.AssetKey.from_user_string(key)) == set(SOURCES)
        assert {"perplexity", "main/selected"}.isdisjoint(key.to_user_string() for key in instance.get_asset_keys())
        shards = instance.fetch_materializations(dg.AssetKey(["main", "shards"]), 10).records
        statistics = {
            record.partition_key: record.asset_materialization.metadata["records_out"].value for record in shards
        }
        assert statistics == version["counts"]["source"]
        check = dg.AssetCheckKey(dg.AssetKey(["main", "shards"]), "all_rows_screened")
        assert instance.get_latest_asset_check_evaluation_record(check).evaluation.passed
    heuristics = next(stage for stage in version["stages"] if stage["name"] == "heuristics")
    assert len(heuristics["workers"]) == 2
    assert sum(worker["records_in"] for worker in heuristics["workers"]) == heuristics["records_in"]


def test_a_failed_source_stops_its_datasets_and_no_others(box):
    box.configure(datasets={"web": {}, "good": {"sources": ["a"]}}).land("a", articles(3))
    box.land("b", files={"x.jsonl": b'{"alpha": "some words here", "beta": "some more words"}\n'})
    result = box.cli("build", "--workers", 1, "--json")
    assert (result.status, [version["version"] for version in json.loads(result.out)]) == (1, ["good@1"])
    assert "alpha" in result.err
    assert "No version of `web`, since `b` failed" in result.err
    assert "Traceback" not in result.err


def test_a_missing_model_is_an_error_before_any_work(box):
    box.configure({"a": {"classifier": {"model": "./gone.bin"}}}).land("a", articles(3))
    result = box.cli("build")
    assert (result.status, "lake.yaml, line" in result.err, "gone.bin" in result.err) == (2, True, True)
    assert not list((box.folder / "curated").rglob("*.parquet"))


def test_two_builds_at_once_publish_one_version(box):
    box.land("a", articles(20))
    builds = [subprocess.Popen(lake_command("--lake", box.folder, "build", "--workers", 1)) for _ in range(2)]
    assert [build.wait(300) for build in builds] == [0, 0]
    assert box.lake.published.numbers("web") == [1]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_build_leaves_no_process_and_the_next_one_finishes(box, how):
    busy = box.folder / "busy"
    (box.folder / "stall.py").write_text(STALLING_FILTER)
    box.configure({"a": {"filters": ["stall.py:keep"]}}).land("a", articles(5))
    command = ["env", f"STALL={busy}", *lake_command("--lake", box.folder, "build")]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as build:
        while not busy.exists():
            assert build.poll() is None, build.stderr.read()
            time.sleep(0.1)
        workers = build.children(recursive=True)
        build.send_signal(how)
        errors = build.communicate(timeout=120)[1]  # the workers hold this pipe too, so it ends when they have
    assert workers
    assert (build.returncode, "Traceback" in errors) == (130 if how == signal.SIGINT else -how, False)
    assert box.build().documents == 5


def test_the_demo_runs_from_a_wheel_replaces_an_earlier_one_and_leaves_other_folders_alone(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    subprocess.run(
        [sys.executable, "-m", "zipfile", "--extract", next(tmp_path.glob("*.whl")), tmp_path / "site"], check=True
    )
    for _ in range(2):
        result = cli_process("demo", cwd=tmp_path / "site")
        assert result.status == 0, result.err
    assert (tmp_path / "site/demo-lake/lake.yaml").exists()
    for words in (
        "Published web@1",
        "near_dedup",
        "<EMAIL_ADDRESS>",
        "lake trace --model",
        "summaries@1 has 1 document",
        "In brief: For eleven years",
        "Models that read it: tiny",
        "Receipt of erasure",
        "web@2 has 0 documents",
        "summaries@2 has 0 documents",
        "ui ",
    ):
        assert words in result.out
    Sandbox(tmp_path / "mine")
    assert cli("demo", tmp_path / "mine").status == 2
    assert (tmp_path / "mine/lake.yaml").exists()


def test_an_error_whose_causes_form_a_loop_is_raised(box):
    error, group = ValueError("own"), RuntimeError("group")
    error.__context__, group.__context__ = group, error
    with pytest.raises(ValueError, match="own"), explained_storage(box.lake):
        raise error

"""Each asset check, and the scrub, in a run in which it fails."""

from dataclasses import replace

import dagster as dg
import pyarrow as pa
import pytest

from lake_app.wiring import lake_definitions
from lake_core.base.tasks import InlineEngine
from lake_core.runtime import document_stage
from lake_core.stages.shards import tasks
from lake_resources.instance import dagster_home
from tests.support.lakes import articles


@pytest.fixture
def box(box, monkeypatch):
    monkeypatch.setattr("lake_core.engine.choice.ProcessPool", lambda *_: InlineEngine())
    box.configure(where="length(text) > 0").land("news", [*articles(4), "Junk."])
    return box


def assert_fails(box, asset, check):
    assert (box.cli("build").status, box.lake.published.numbers("web")) == (1, [])
    with dg.DagsterInstance.from_config(str(dagster_home(box.lake))) as instance:
        record = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(dg.AssetKey(asset), check))
        assert record.evaluation.passed is False


@pytest.mark.parametrize("asset", [["heuristics"], ["web", "selected"]])
def test_a_stage_that_loses_a_row(box, monkeypatch, asset):
    real = document_stage.write_verdicts

    def write(*arguments):
        output = real(*arguments)
        short = replace(output.statistics, records_out=output.statistics.records_out - 1)
        return replace(output, statistics=short) if output.stage == asset[-1] else output

    monkeypatch.setattr(document_stage, "write_verdicts", write)
    assert_fails(box, asset, "counts_balance")


def test_a_row_that_is_lost_between_two_stages_is_not_called_erased(box, monkeypatch):
    real = document_stage.read_base

    def read_base(store, chunk):
        base = real(store, chunk)
        reasons = pa.array(["erased", *base["reason"].to_pylist()[1:]])
        return base.set_column(2, "reason", reasons) if chunk.top.stage == "heuristics" else base

    monkeypatch.setattr(document_stage, "read_base", read_base)
    assert_fails(box, ["opt_outs"], "counts_balance")


def test_a_row_that_is_lost_after_the_ledger(box, monkeypatch):
    real = tasks.kept_rows
    monkeypatch.setattr(tasks, "kept_rows", lambda base: real(base)[1:])
    assert_fails(box, ["web", "published"], "counts_balance")


def test_a_row_that_the_second_scan_finds(box, monkeypatch):
    monkeypatch.setattr(tasks, "rescan", lambda *_: [(0, "text", "an email address")])
    assert_fails(box, ["web", "shards"], "all_rows_screened")


def test_the_scrub_runs_on_its_schedule_and_fails_on_damage(box):
    box.configure(top={"scrub_schedule": "30 4 1 * *"}).build()
    definitions = lake_definitions(box.folder)
    schedule = definitions.resolve_schedule_def("scrub_schedule")
    assert (schedule.cron_schedule, schedule.default_status) == ("30 4 1 * *", dg.DefaultScheduleStatus.RUNNING)
    job = definitions.resolve_job_def(schedule.job_name)
    assert job.execute_in_process().success
    next(box.folder.glob("raw/??/*")).write_bytes(b"rot")
    assert not job.execute_in_process(raise_on_error=False).success
    assert "line" in box.configure(top={"scrub_schedule": "every day"}).cli("status").err

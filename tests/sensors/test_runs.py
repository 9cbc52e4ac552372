import dagster as dg
import pytest

from lake_resources.lake import run_lock
from lake_sensors import runs
from tests.support.sensors import own_runs

Status = dg.DagsterRunStatus


@pytest.fixture
def instance(monkeypatch):
    monkeypatch.setattr(runs, "_SILENT_SECONDS", -1)
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_slow_run_is_left_alone_and_a_dead_one_is_failed(box, instance, by_hand):
    own, catalog = own_runs(box), box.lake.catalog
    tags = {"dagster/partition": "news"} | ({} if by_hand else own.names.run_tags)
    selection = {dg.AssetKey("heuristics")} if by_hand else None
    run = instance.add_run(dg.DagsterRun("curate", status=Status.STARTED, tags=tags, asset_selection=selection))
    with catalog.lock(run_lock(run.run_id), shared=True):
        assert own.under_way(instance, catalog) == {("curate", "news")}
        assert instance.get_run_by_id(run.run_id).status == Status.STARTED
    assert own.under_way(instance, catalog) == set()
    assert instance.get_run_by_id(run.run_id).status == Status.FAILURE


def test_a_run_that_waits_for_a_machine_is_left_alone(box, instance):
    own = own_runs(box)
    instance.add_run(dg.DagsterRun("publish_web", status=Status.STARTING, tags=own.names.run_tags))
    assert own.under_way(instance, box.lake.catalog) == {("publish_web", "")}


def test_other_jobs_runs_are_never_touched(box, instance):
    mixed = {dg.AssetKey(["web", "published"]), dg.AssetKey("theirs")}
    for job, selection in [("nightly", None), ("curate", None), ("__ASSET_JOB", mixed)]:
        instance.add_run(dg.DagsterRun(job, status=Status.STARTED, asset_selection=selection))
    assert own_runs(box).under_way(instance, box.lake.catalog) == set()
    assert {run.status for run in instance.get_runs()} == {Status.STARTED}

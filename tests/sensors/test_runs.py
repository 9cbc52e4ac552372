import dagster as dg

from lake_resources.lake import run_lock
from lake_sensors import ticks


def test_a_slow_run_is_left_alone_and_a_dead_one_is_failed(box, monkeypatch):
    monkeypatch.setattr(ticks, "_START_UP_SECONDS", -1)
    with dg.DagsterInstance.ephemeral() as instance:
        started = dg.DagsterRun("curate", status=dg.DagsterRunStatus.STARTED, tags={"dagster/partition": "news"})
        run = instance.add_run(started)
        with box.lake.catalog.lock(run_lock(run.run_id), shared=True):
            assert ticks.RunsUnderWay(instance, box.lake).sources == {"news"}
            assert instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.STARTED
        assert ticks.RunsUnderWay(instance, box.lake).sources == set()
        assert instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.FAILURE

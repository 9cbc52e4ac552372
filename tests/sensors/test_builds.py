import os

import dagster as dg
import pytest

from lake_core.base.tasks import InlineEngine
from lake_core.erasure.journal import pending
from lake_core.pipeline.build import Build
from lake_core.stages.extract.stage import SourceError
from lake_format.storage.usage import USAGE
from lake_sensors import builds
from tests.support.deriving import pages, with_derived
from tests.support.erasing import erase
from tests.support.lakes import articles, curate_all, jsonl
from tests.support.sensors import own_runs


@pytest.fixture
def tick(box, monkeypatch):
    monkeypatch.setattr(builds, "_REPEAT_SECONDS", 1e12)
    with dg.DagsterInstance.ephemeral() as instance:
        contexts = {
            one: dg.build_sensor_context(instance=instance) for one in (builds.new_drops, builds.stale_datasets)
        }

        def tick():
            results = [sensor(own_runs(box), context, box.lake) for sensor, context in contexts.items()]
            tick.said = " ".join(result for result in results if isinstance(result, str))
            return [request for result in results if isinstance(result, list) for request in result]

        tick.instance = instance
        yield tick


def wanted(requests):
    return [request.partition_key or request.job_name for request in requests]


def curate(box, source):
    with Build(box.lake, InlineEngine()) as build:
        build.land(source)
        curate_all(build, source)


def arrive(box, path, data):
    file = box.folder / "inbox" / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)


def test_a_new_folder_is_curated_and_then_published_whatever_its_files_are_called(box, tick):
    arrive(box, os.fsdecode(b"news/d1/caf\xe9.jsonl"), jsonl(articles(3)))
    assert wanted(first := tick()) == ["news"]
    assert tick()[0].run_key == first[0].run_key, (
        "so a run that fails before it records anything is not repeated at once"
    )
    curate(box, "news")
    assert wanted(tick()) == ["publish_web"]
    box.build()
    assert tick() == []


def test_nothing_is_published_after_a_failed_drop_or_without_auto_publish(box, tick):
    box.configure(auto_publish=False).land("a", articles(3))
    curate(box, "a")
    assert tick() == []
    arrive(box, "b/d1/x.jsonl", b"{broken\n" * 3)
    with pytest.raises(SourceError):
        curate(box, "b")
    box.configure()
    assert tick() == []


def test_a_source_that_never_comes_to_rest_is_published_all_the_same(box, tick, monkeypatch):
    box.land("a", articles(3))
    curate(box, "a")
    arrive(box, "a/d2/x.jsonl", jsonl(articles(3, seed=1)))
    assert wanted(tick()) == ["a"]
    monkeypatch.setattr(builds, "_LONGEST_WAIT_SECONDS", 0)
    assert wanted(tick()) == ["publish_web"]
    box.build()
    assert wanted(tick()) == ["a"]


def test_an_overdue_dataset_neither_doubles_a_long_run_nor_restarts_a_stopped_one(box, tick, monkeypatch):
    monkeypatch.setattr(builds, "_LONGEST_WAIT_SECONDS", 0)
    box.land("a", articles(3))
    [request] = tick()
    tags = own_runs(box).names.run_tags | {"dagster/partition": "a"}
    run = tick.instance.add_run(dg.DagsterRun(request.job_name, tags=tags, status=dg.DagsterRunStatus.STARTED))
    assert tick() == []
    tick.instance.report_run_canceled(run)
    assert tick() == tick() == []


def terminate(box, tick, request, **run):
    tags = own_runs(box).names.run_tags | request.tags | {"dagster/partition": request.partition_key or ""}
    run = {"job_name": request.job_name, "tags": tags} | run
    tick.instance.report_run_canceled(tick.instance.add_run(dg.DagsterRun(**run, status=dg.DagsterRunStatus.STARTED)))


def test_a_terminated_run_stays_stopped_until_its_input_changes(box, tick):
    arrive(box, "a/d1/x.jsonl", jsonl(articles(3)))
    terminate(box, tick, *tick())
    assert tick() == tick() == []
    assert "The run of `a` was terminated" in tick.said
    arrive(box, "a/d2/x.jsonl", jsonl(articles(3, seed=1)))
    assert wanted(tick()) == ["a"]
    curate(box, "a")
    by_hand = {"job_name": "__ASSET_JOB", "tags": {}, "asset_selection": {dg.AssetKey(["web", "shards"])}}
    terminate(box, tick, *tick(), **by_hand)
    assert tick() == tick() == []
    box.configure(shard_size="1MB")
    assert wanted(tick()) == ["publish_web"]


def test_a_loose_file_is_landed_or_named_with_the_fix(box, tick):
    arrive(box, "lost.jsonl", jsonl(articles(1)))
    assert tick() == []
    assert "lost.jsonl lies directly in the inbox. Move it into a source's folder" in tick.said
    arrive(box, "a/x.jsonl", jsonl(articles(2)))
    assert wanted(tick()) == ["a"]
    curate(box, "a")
    assert box.build().documents == 2


def test_one_source_with_unusable_settings_holds_up_no_other_dataset(box, tick):
    box.configure({"b": {"block_lists": "absent.txt"}}, {"web": {"sources": ["a"]}, "other": {"sources": ["b"]}})
    box.land("a", articles(3))
    box.land("b", articles(3, seed=1))
    curate(box, "a")
    assert wanted(tick()) == ["publish_web"]


def test_an_idle_tick_costs_no_more_after_more_erasures(box, tick):
    box.land("a", [{"text": text, "url": f"https://example.org/{n}"} for n, text in enumerate(articles(8))])
    box.build()
    costs = []
    for number in range(5):
        erase(box, url=f"https://example.org/{number}")
        box.build()
        before = USAGE.requests
        assert tick() == [] and pending(box.lake.history) == []
        costs.append(USAGE.requests - before)
    assert costs[0] == costs[-1] > 0


def test_a_source_that_reads_a_dataset_follows_each_new_version(box, tick):
    with_derived(box, {"stages": "mine.py:backwards"})
    for drop in range(2):
        box.land("pages", pages(3, seed=drop), f"d{drop}")
        assert wanted(tick()) == ["pages"]
        box.build()
        assert wanted(tick()) == ["made"]
        curate(box, "made")
        assert wanted(tick()) == ["publish_out"]
        assert box.build("out").documents == 3 * (drop + 1)
        assert tick() == []

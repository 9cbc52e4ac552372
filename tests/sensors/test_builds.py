import os

import dagster as dg
import pytest

from lake_assets.shape import Shape
from lake_core.base.tasks import InlineEngine
from lake_core.pipeline.build import Build
from lake_core.pipeline.curation import SourceError
from lake_sensors import builds as building
from tests.support.lakes import articles, jsonl


@pytest.fixture
def tick(box, monkeypatch):
    monkeypatch.setattr(building, "_REPEAT_SECONDS", 1e12)
    with dg.DagsterInstance.ephemeral() as instance, dg.build_sensor_context(instance=instance) as context:
        yield lambda: [
            *building.new_drops(context, box.lake),
            *building.stale_datasets(Shape.of(box.lake), context, box.lake),
        ]


def wanted(requests):
    return [request.partition_key or request.job_name for request in requests]


def curate(box, source):
    with Build(box.lake, InlineEngine()) as build:
        for stage in ("raw", "near_dedup"):
            build.curate(source, stage)


def arrive(box, path, data):
    file = box.folder / "inbox" / path
    file.parent.mkdir(parents=True)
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
    monkeypatch.setattr(building, "_LONGEST_WAIT_SECONDS", 0)
    assert wanted(tick()) == ["a", "publish_web"]

"""A seeded sample of the accidents that `python -m benchmarks.accidents` runs by the thousand."""

import pytest

from lake_core.audit.repair.scrub import scrub_lake
from lake_core.base.tasks import InlineEngine
from tests.support.accidents import HOWS, Accident, Scene

pytestmark = pytest.mark.slow

ALWAYS = {
    "raw/": "alter",
    "raw/.lake/history/.json": "delete",
    "curated/drops/files.listing": "roll back",
    "curated/drops/extracted.parquet": "roll back",
    "curated/drops/screened.parquet": "truncate",
    "curated/drops/ledger.parquet": "alter",
    "curated/erasures/request.json": "delete",
    "published/manifests/.json": "delete",
    "published/withdrawn/.json": "delete",
    "published/shards/.parquet": "alter",
}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("accidents"))


def test_damage_to_each_kind_of_file_is_named(scene):
    """One file of every kind at once. Working files that the lake makes again without a word are left out."""
    unchecked = ("/seen/", "artifacts/tokenizers", "/erasures/checked", "/erasures/plan", "/segments/", "/iceberg")
    unchecked += ("/bands/", "/folds/")
    for in_raw in (True, False):
        scene.befall(Accident("delete", "published/lake.json", 0))
        spoilt = [
            sorted(paths)[at]
            for kind, paths in scene.kinds.items()
            for at in [{"curated": 0, "published": -1, "raw": 0}[kind.partition("/")[0]]]
            if kind.startswith("raw/") == in_raw and not any(part in kind for part in unchecked)
        ]
        for path in spoilt:
            store, key = scene.box.lake.zones.at(path)
            store.write(key, scene.whole[0][path][:-2])
        told = " ".join(fault.problem for fault in scrub_lake(scene.box.lake, InlineEngine()).faults)
        assert [path for path in spoilt if path not in told and not path.endswith(".md")] == []


@pytest.mark.parametrize("kind", ALWAYS)
def test_an_accident_to_a_file(scene, kind):
    drawn = [one for one in scene.draw(400) if one.target in scene.kinds[kind] and one.how == ALWAYS[kind]]
    scene.survive(Accident(drawn[0].how, drawn[0].target, seed=1))


@pytest.mark.parametrize("how", HOWS)
def test_an_accident_to_the_catalog(scene, how):
    outcome = scene.survive(Accident(how, "catalog", seed=1), through_command=how == "roll back")
    assert how == "alter" or outcome == "refused with advice"


@pytest.mark.parametrize("zone", ["raw", "curated", "published", "curated+catalog"])
def test_a_zone_from_a_backup_older_than_the_erasure(scene, zone):
    assert scene.survive(Accident("roll back", zone, seed=1)).startswith("refused with advice")


def test_two_zones_from_such_a_backup(scene):
    assert "given up" in scene.survive(Accident("roll back", "raw+curated", seed=1))


@pytest.mark.parametrize("zone", ["curated", "published"])
def test_a_zone_that_is_gone(scene, zone):
    assert scene.survive(Accident("delete", zone, seed=1)) == "refused with advice"

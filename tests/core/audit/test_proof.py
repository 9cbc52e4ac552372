import threading

import pytest
import sqlalchemy as sa

from lake_core.audit.garbage import collect_garbage
from lake_core.base.tasks import InlineEngine
from lake_core.pipeline.build import Build
from lake_core.pipeline.steps import run_dataset_stage, run_source_stage
from lake_core.publishing.iceberg.tables import open_catalog
from lake_core.stages.privacy.identifiers import content_ids
from lake_core.stages.privacy.stage import ScreeningStage
from lake_format.errors import WithdrawnError
from lake_reader import open_version
from tests.support.erasing import erase, problems, reproduced, stored, train
from tests.support.lakes import articles, jsonl

pytestmark = pytest.mark.slow

TEXTS = articles(12)


@pytest.fixture
def built(box):
    box.configure(top={"mixes": {"prod": {"web@1": 1}}}).land("news", TEXTS[:6])
    box.build()
    return box


class CountingEngine(InlineEngine):
    def __init__(self):
        super().__init__()
        self.labels = set()

    def _run(self, label, tasks, *needs):
        self.labels |= {label} if tasks else set()
        return super()._run(label, tasks, *needs)


def test_a_withdrawn_version_and_its_mixes_cannot_be_read_or_reproduced(built):
    built.build("prod")
    train(built, "prod@1", "tiny")
    told = built.cli("withdraw", "web@1", "--reason", "A licence ran out", "--json").json
    assert (told["withdrawn"], told["models"]) == (["web@1", "prod@1"], ["tiny"])
    with pytest.raises(WithdrawnError, match="A licence ran out"):
        open_version("prod@1", built.folder)
    with open_catalog(built.lake) as catalog:
        assert "v1" not in catalog.load_table("datasets.web").refs()
    assert built.cli("show", "web@1", "--json").json["status"] == "withdrawn"
    assert "withdrawn" in built.cli("reproduce", "web@1").err
    assert built.publish().withdrawn
    assert built.cli("withdraw", "web@1", "--reason", " ").status == 2


@pytest.mark.parametrize("pattern", ["published/*/shards/*", "published/*/indexes/*", "curated/drops/*/*/ledger-*t"])
def test_verify_names_a_file_with_a_flipped_bit_or_that_is_missing(built, pattern):
    assert problems(built, "web") == []
    [path] = built.folder.glob(pattern)
    data = bytearray(path.read_bytes())
    data[30] ^= 1
    path.write_bytes(data)
    assert [str(path) in problem for problem in problems(built, "web")] == [True]
    path.unlink()
    assert [str(path) in problem for problem in problems(built, "web")] == [True]


def test_verify_names_a_wrong_manifest_tag_and_catalog_row(built):
    manifest = built.folder / "published/web/manifests/000001.json"
    manifest.write_bytes(manifest.read_bytes().replace(b'"documents":6', b'"documents":7', 1))
    with open_catalog(built.lake) as catalog:
        catalog.load_table("datasets.web").manage_snapshots().remove_tag("v1").commit()
    with built.lake.catalog.write() as connection:
        connection.execute(sa.text("UPDATE versions SET fingerprint = 'other'"))
    result = built.cli("verify", "web", "--workers", "1")
    assert result.status == 1
    for expected in ("gives `documents` as 7", "has no tag v1", "The catalog gives `fingerprint`"):
        assert expected in result.out


def test_reproduce_uses_the_recorded_settings_and_no_stored_output(box):
    (evals := box.folder / "evals.jsonl").write_bytes(jsonl([TEXTS[0]]))
    box.configure(decontaminate=["evals.jsonl"], sample={"tokens": 6000}, splits={"test": 0.3}).land("news", TEXTS)
    box.build()
    evals.unlink()
    box.configure({"news": {"languages": ["de"]}}).land("news", articles(3, seed=1), "d2")
    for path in box.folder.glob("curated/drops/*/*/*.parquet"):
        if not path.name.startswith("ledger"):
            path.write_bytes(b"damaged")
    before = stored(box, "curated/drops", "curated/scratch", "published")
    assert reproduced(box, "web@1")["same_bytes"]
    assert stored(box, "curated/drops", "curated/scratch", "published") == before


def test_reproduce_names_the_first_stage_that_differs(built, monkeypatch):
    monkeypatch.setattr("lake_core.stages.privacy.stage.content_ids", lambda columns: content_ids(columns * 2))
    result = reproduced(built, "web@1")
    assert (result["same"], result["first_difference"], result["started_after"]) == (False, "screened", None)


def test_reproduce_starts_after_a_stage_that_has_changed_and_says_so(built, monkeypatch):
    monkeypatch.setattr(ScreeningStage, "version", 99)
    monkeypatch.setattr(ScreeningStage, "judge", None)
    result = reproduced(built, "web@1")
    assert (result["same_bytes"], result["started_after"]) == (True, "screened")
    assert [(change["name"], change["to"]) for change in result["changed"] if "stages" in change["name"]] == [
        ("stages.screened", 99)
    ]
    said = built.cli("reproduce", "web@1", "--workers", 1)
    assert said.status == 0 and "`screened` has changed since" in said.out and "(format 3" in said.out


def test_diff_gives_documents_by_source_and_reason_settings_and_shared_bytes(built):
    first = built.lake.published.manifest("web@1")
    built.land("blogs", [{"id": "out", "text": TEXTS[6]}, *TEXTS[7:9]])
    built.build()
    built.configure(where="source_id IS NULL").build()
    grown, shrunk = (
        built.cli("diff", "web@1", "web@2", "--json").json,
        built.cli("diff", "web@2", "web@3", "--json").json,
    )
    assert (grown["added"], grown["removed"], grown["shared_bytes"]) == (3, 0, first.bytes)
    assert grown["added_by"] == [{"source": "blogs", "reason": "not_an_input", "documents": 3}]
    assert shrunk["removed_by"] == [{"source": "blogs", "reason": "selected:where", "documents": 1}]
    assert shrunk["settings"] == [{"name": "dataset.where", "from": "true", "to": "source_id IS NULL"}]
    erase(built, containing=TEXTS[0][:150])
    assert "news    erased" in built.cli("diff", "web@3", "web").out


def test_gc_frees_what_only_a_withdrawn_version_needs(built):
    built.configure({"news": {"extra_fields": ["id"]}}).land("blogs", TEXTS[6:9])
    built.build()
    built.cli("withdraw", "web@1", "--reason", "old")
    before, rows = stored(built, "raw", "curated/drops", "published"), built.rows()
    shown = built.cli("gc", "--json").json
    assert stored(built, "raw", "curated/drops", "published") == before
    assert built.cli("gc", "--yes", "--json").json == shown | {"deleted": True}

    gone = before.keys() - stored(built, "raw", "curated/drops", "published").keys()
    assert "stage outputs" in shown["kinds"]
    assert not [path for path in gone if path.startswith("raw") or "/manifests/" in path or "/indexes/" in path]
    assert (built.rows(), problems(built, "web"), len(built.ledger("web@1"))) == (rows, [], 6)
    assert built.cli("gc", "--json").json["files"] == 0
    built.build(engine=(engine := CountingEngine()))
    assert engine.labels <= {"loading"}
    assert built.configure().build().documents == 9


def test_gc_waits_for_a_running_build_and_spares_its_work(built):
    built.land("news", TEXTS[6:], "d2")
    with Build(built.lake, InlineEngine()) as build:
        run_source_stage(build, "news", "exact_dedup")
        run_dataset_stage(build, "web", "shards")
        collector = threading.Thread(target=collect_garbage, args=[built.lake], kwargs={"delete": True})
        collector.start()
        collector.join(0.3)
        assert collector.is_alive()
    collector.join()
    assert built.build(engine=(engine := CountingEngine())).documents == 12
    assert engine.labels <= {"loading"}

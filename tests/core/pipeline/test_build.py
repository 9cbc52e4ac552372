import gzip
import hashlib
import re
from dataclasses import replace

import pyarrow as pa
import pytest
from PIL import Image

from lake_core.base.tasks import InlineEngine
from lake_core.landing.aside import set_aside
from lake_core.pipeline.build import Build
from lake_core.pipeline.plan import Plan
from lake_core.pipeline.publication import publish_version
from lake_core.pipeline.steps import run_dataset_stage
from lake_core.stages.extract import extraction
from lake_core.stages.extract.stage import SourceError
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.shards.tasks import UnscreenedError
from lake_format.errors import LakeError
from tests.support.engines import Counting
from tests.support.lakes import Sandbox, articles, jsonl
from tests.support.pictures import encoded


def states(box):
    return {status.name: status.state for status in Plan(box.lake).all()}


def test_every_record_is_in_the_version_or_has_a_reason(box):
    texts = articles(5)
    records = jsonl([{"id": f"r{n}", "text": text} for n, text in enumerate([*texts, texts[0], "Too short.", None])])
    box.land("a", files={"in/x.jsonl": records + b"{broken\n"})
    manifest = box.build()
    ledger = box.ledger()
    reasons = [None] * 5 + ["exact_dedup", "heuristics:too_short", "extracted:no_text", "extracted:unreadable"]
    assert [(row["file"], row["record"], row["reason"]) for row in ledger] == [
        ("in/x.jsonl", *p) for p in enumerate(reasons)
    ]
    assert ledger[5]["duplicate_of"] == ledger[0]["id"] == hashlib.sha256(texts[0].encode()).hexdigest()[:32]
    assert {row["id"] for row in ledger if row["outcome"] == "kept"} == {row["id"] for row in box.rows()}
    assert [stage.records_in for stage in manifest.stages] == [
        9,
        *(stage.records_out for stage in manifest.stages[:-1]),
    ]
    assert manifest.stages[-1].records_out == manifest.documents == 5


def test_a_second_build_computes_and_publishes_nothing(box):
    box.land("a", articles(5))
    first, engine = box.publish(), Counting()
    second = box.publish(engine=engine)
    assert (first.new, second.new, second.manifest, engine.tasks) == (True, False, first.manifest, {})


def test_a_new_drop_is_the_only_one_worked_on_and_old_shards_are_shared(box):
    box.land("a", articles(20))
    first, engine = box.build(), Counting()
    box.land("a", articles(3, seed=1), "d2")
    second = box.build(engine=engine)
    for label in ("extracted", "language", "heuristics", "screened", "near_dedup: signatures", "ledger", "tokens"):
        assert ["d2" in task for task in engine.tasks[label]] == [True]
    assert set(first.shards) < set(second.shards)


def test_a_derived_source_shares_cached_stages_and_leaves_production_alone(box):
    box.land("news", [*articles(5), "A line. " * 3])
    production, engine = box.build(), Counting()
    box.configure({"loose": {"from": "news", "quality": "none"}}, {"web": {}, "trial": {"sources": ["loose"]}})
    assert box.build("trial", engine).counts["source"] == {"loose": 6}
    assert not {"extracted", "language"} & set(engine.tasks)
    assert box.build() == production


def test_shards_do_not_depend_on_how_chunks_are_cut(box, tmp_path, monkeypatch):
    other, texts = Sandbox(tmp_path / "other"), articles(60)
    for lake in (box, other):
        lake.land("a", [*texts, *texts[:9]])
    expected = box.build()
    monkeypatch.setattr(extraction, "TASK_BYTES", 9000)
    engine = Counting()
    assert other.build(engine=engine).shards == expected.shards
    assert len(engine.tasks["extracted"]) > 5
    assert other.ledger() == box.ledger()


def test_a_failed_drop_blocks_the_dataset_until_it_is_set_aside(box):
    box.land("a", articles(3))
    box.land("b", articles(3, seed=1))
    box.build()
    box.land(
        "a", drop="d2", files={"bad.jsonl.gz": b"\x1f\x8b" + bytes(range(256)) * 9, "good.jsonl": jsonl(articles(1, 2))}
    )
    box.land("b", articles(3, seed=3), "d2")
    with pytest.raises(SourceError, match=r"drop d2 of `a` is unreadable.*file 0.*lake set-aside a d2"):
        box.build()
    with Build(box.lake, InlineEngine()) as build, pytest.raises(SourceError):
        publish_version(build, "web")  # as a run of that asset alone would
    assert states(box) == {"a": "failed", "b": "stale", "web": "blocked"}
    assert "file 0 of drop d2 is bad.jsonl.gz" in box.cli("status").out
    assert box.lake.published.numbers("web") == [1]
    set_aside(box.lake, "a", "d2", ["bad.jsonl.gz"])
    assert box.build().documents == 10
    assert [row["file"] for row in box.ledger() if row["reason"] == "extracted:set_aside"] == ["bad.jsonl.gz"]
    assert set(states(box).values()) == {"current"}


def test_settings_that_remove_nearly_all_warn_and_those_that_remove_all_fail(box):
    box.land("a", [f"Short text number {n}." for n in range(30)])
    with pytest.raises(SourceError, match=r"all 30 records.*heuristics:too_short.*sources\.a\.rules\.too_short"):
        box.build()
    box.land("a", articles(1), "d2")
    box.build()
    assert "remove 30 of the 31 records" in Plan(box.lake).source("a").message


def test_pictures_in_a_text_source_fail_it_and_the_message_names_the_setting(box):
    box.land("a", articles(1))
    box.land("b", files={"x.jpg": encoded(Image.new("RGB", (64, 64)))})
    with pytest.raises(SourceError, match=r"sources\.b\.modality"):
        box.build()


def test_a_dataset_with_no_rows_is_not_published(box):
    box.configure(where="language = 'xx'").land("a", articles(3))
    with pytest.raises(LakeError, match=r"No document is left.*selected:where"):
        box.build()
    assert box.lake.published.numbers("web") == []


def test_a_row_that_screening_missed_never_reaches_the_published_zone(box, monkeypatch):
    judge = ScreeningStage.judge

    def careless(self, batch):
        verdicts = judge(self, batch)
        return replace(verdicts, columns={**verdicts.columns, "url": pa.nulls(len(batch), pa.string())})

    monkeypatch.setattr(ScreeningStage, "judge", careless)
    box.land("a", [{"text": articles(1)[0], "url": "https://example.com/?to=ann@example.com"}])
    with pytest.raises(UnscreenedError, match="EMAIL_ADDRESS in the column `url`"):
        box.build()
    assert box.lake.published.datasets() == []


def test_a_build_that_began_earlier_cannot_publish_older_data_over_newer(box):
    box.land("a", articles(3))
    with Build(box.lake, InlineEngine()) as slow:
        run_dataset_stage(slow, "web", "shards")
        box.land("a", articles(3, seed=1), "d2")
        newer = box.build()
        assert publish_version(slow, "web").manifest == newer


def test_manifests_and_the_catalog_hold_no_text_and_no_file_name(box):
    [text] = articles(1)
    box.configure(where="url <> 'https://example.com/private-page'")
    box.land("a", files={"private-name.jsonl": jsonl([{"text": text, "url": "u"}]) + b"{\n"})
    box.build()
    files = [box.folder / "catalog.db", *(box.folder / "published/web").glob("[mi][ac]*/**/*.*")]
    assert len(files) > 3
    assert not [file for file in files if b"private-" in file.read_bytes() or text[:30].encode() in file.read_bytes()]


def test_the_advice_on_a_corrupt_file_works_when_it_is_followed(box):
    whole = gzip.compress(jsonl(articles(20)))
    box.land("a", files={"pages.jsonl.gz": whole[: len(whole) // 2]})
    advice = box.cli("build").err
    assert "copy the file again" in advice
    box.land("a", files={"pages.jsonl.gz": whole})
    command = re.search(r"lake (set-aside \S+ \S+)", advice)[1]
    assert box.cli(*command.split()).status == 0
    assert box.build().documents == 20

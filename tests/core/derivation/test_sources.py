"""A source that reads a published version."""

import json
from collections import Counter

import pytest

from lake_core.base.tasks import InlineEngine
from lake_core.engine.pool import ProcessPool
from lake_core.stages.functions.reach import code_key
from lake_format.errors import SettingsError
from tests.support.deriving import build_both, pages, with_derived
from tests.support.erasing import problems, reproduced, stored
from tests.support.lakes import Sandbox


def calls_in(path):
    return len(path.read_text().splitlines()) if path.exists() else 0


def test_what_is_not_changed_is_read_where_it_lies(box):
    with_derived(box, {}, pages={"license": "CC-BY-4.0"}).land("pages", pages(20))
    before = stored(box, "raw").keys()
    manifest = build_both(box)

    assert box.texts("out") == box.texts("web") and manifest.documents == 20
    assert all(row["parents"] == [row["id"]] and row["license"] == "CC-BY-4.0" for row in box.rows("out"))
    new = b"".join(data for name, data in stored(box, "raw").items() if name not in before)
    assert b"parents" in new and not any(text[:40].encode() in new for text in box.texts("web"))
    assert [parent.version for parent in manifest.parents] == ["web@1"]
    assert not problems(box, "out") and reproduced(box, "out")["same"]


def test_a_stage_makes_several_documents_of_one_which_stay_in_its_split(box):
    with_derived(box, {"stages": "mine.py:paragraphs"}, splits={"validation": 0.3}).land("pages", pages(30))
    build_both(box)

    parents, children = {row["id"]: row for row in box.rows("web")}, box.rows("out")
    assert {row["text"] for row in children} == {p for row in parents.values() for p in row["text"].split("\n\n")}
    assert {row["split"] for row in children} == {"train", "validation"}
    for child in children:
        [parent] = map(parents.get, child["parents"])
        assert child["text"] in parent["text"] and (child["split"], child["url"]) == (parent["split"], parent["url"])


def test_conversations_are_made_from_prose(box):
    with_derived(box, {"stages": "mine.py:quiz", "kind": "chat"}).land("pages", pages(5))
    build_both(box)
    assert [[turn["role"] for turn in json.loads(row["messages"])] for row in box.rows("out")] == [
        ["user", "assistant"]
    ] * 5

    with pytest.raises(SettingsError, match="Set `kind: chat`"):
        with_derived(box, {"stages": "mine.py:quiz"}).build("out")


def test_what_is_made_is_screened_and_deduplicated(box):
    with_derived(box, {"stages": "more.py:more"}).land("pages", pages(6))
    code = 'from lake_core.plugins import stage\n@stage\ndef more(d):\n    return {"text": "Ask kim@corp.io today."}\n'
    (box.folder / "more.py").write_text(code)
    build_both(box)

    [text] = box.texts("out")
    assert "kim@" not in text and text.startswith("Ask ")
    assert Counter(bool(row["reason"]) for row in box.ledger("out")) == {True: 5, False: 1}


@pytest.mark.parametrize("processes", [0, 2])
def test_a_group_becomes_one_document_with_a_list_column(box, processes):
    with_derived(box, {"stages": "mine.py:join_files"}).land("pages", records := pages(12))
    with ProcessPool(processes) if processes else InlineEngine() as engine:
        build_both(box, engine)

    ids = {row["source_id"]: row["id"] for row in box.rows("web")}
    for row in (rows := box.rows("out")):
        own = sorted((one for one in records if one["repository"] == row["source_id"]), key=lambda one: one["id"])
        assert row["paths"] == [one["id"] for one in own] and row["text"] == "\n\n".join(one["text"] for one in own)
        assert row["parents"] == sorted(ids[one["id"]] for one in own)
    assert len(rows) == 4 and not problems(box, "out")
    sql = "select sum(len(paths)) as files from out where list_contains(paths, 'p0-1')"
    assert box.cli("sql", sql, "--json").json == [{"files": 3}]


@pytest.mark.parametrize("form", ["parquet", "jsonl", "webdataset", "tfrecord", "mds"])
def test_list_columns_are_exported(box, form, tmp_path):
    with_derived(box, {"stages": "mine.py:join_files"}).land("pages", pages(8))
    build_both(box)
    result = box.cli("export", "out", tmp_path / "export", "--format", form, "--workers", 1)
    assert result.status == 0, result.err
    assert any(path.stat().st_size > 1000 for path in (tmp_path / "export").rglob("*"))


def test_a_group_over_its_size_comes_in_parts_and_none_spans_two_splits(box, caplog):
    with_derived(box, {"stages": "small.py:join"}, splits={"validation": 0.3}).land("pages", pages(40, repositories=1))
    (box.folder / "small.py").write_text(
        'from lake_core.plugins import stage\n@stage(group_by="repository", group_size="10KB")\n'
        'def join(documents):\n    return {"text": "".join(one.text for one in documents)}\n'
    )
    build_both(box)

    splits, rows = {row["id"]: row["split"] for row in box.rows("web")}, box.rows("out")
    assert sorted(id for row in rows for id in row["parents"]) == sorted(splits)
    assert all(len(row["text"]) <= 10_240 and {splits[id] for id in row["parents"]} == {row["split"]} for row in rows)
    assert "several parts" in caplog.text


def test_a_group_key_that_no_document_has_is_refused(box):
    with_derived(box, {"stages": "mine.py:join_files"}, pages={"extra_fields": []}).land("pages", pages(3))
    with pytest.raises(SettingsError, match="no document has a column or a metadata field"):
        build_both(box)


@pytest.mark.parametrize(
    ("by", "group"), [("repository", lambda row: row["metadata"]), ("domain", lambda row: row["url"].split("/")[2])]
)
def test_splits_follow_a_group(box, by, group):
    with_derived(box, {}, splits={"validation": 0.5}, split_by=by).land("pages", pages(60, repositories=12))
    box.build()
    pairs = {(group(row), row["split"]) for row in box.rows()}
    assert len(pairs) == len(dict(pairs)) and len(set(dict(pairs).values())) == 2


def test_a_dataset_that_would_split_pages_otherwise_than_their_children_is_refused(box):
    with_derived(box, {}, out={"sources": ["made", "pages"]}, splits={"validation": 0.3}).land("pages", pages(9))
    with pytest.raises(SettingsError, match="same `splits`"):
        build_both(box)


def test_a_new_version_costs_what_is_new_and_a_numbered_one_stays(box, tmp_path):
    made = {"stages": [{"stage": "mine.py:count", "settings": {"calls": str(calls := tmp_path / "calls")}}]}
    with_derived(box, made).land("pages", pages(10))
    build_both(box)
    box.land("pages", pages(3, seed=1), "d2")

    assert (build_both(box).documents, calls_in(calls)) == (13, 13)
    assert with_derived(box, made | {"from_dataset": "web@1"}).build("out").documents == 10
    assert calls_in(calls) == 13


def test_a_cached_function_is_called_once_for_each_distinct_document_whatever_changes_around_it(box, tmp_path):
    stages = [{"stage": "mine.py:count", "settings": {"calls": str(calls := tmp_path / "calls")}}]
    records = pages(10)
    with_derived(box, {}, pages={"stages": stages}).land("pages", [*records, records[0] | {"url": "https://b.com/"}])
    assert box.cli("preview", "web").status == 0
    box.build()
    assert calls_in(calls) == 10

    with_derived(box, {}, pages={"stages": stages, "quality": "gopher"})
    with (box.folder / "mine.py").open("a") as file:
        file.write("\n\ndef unrelated():\n    pass\n")
    box.build()
    assert reproduced(box, "web")["same"] and calls_in(calls) == 10

    code = (box.folder / "mine.py").read_text()
    (box.folder / "mine.py").write_text(code.replace("len(document.text.split())", "7"))
    box.build()
    assert {row["words"] for row in box.rows()} == {7} and calls_in(calls) == 20


def test_another_lake_is_read_with_only_its_published_and_runs_zones(box, tmp_path):
    with_derived(box, {}).land("pages", pages(8))
    box.build()
    other = Sandbox(tmp_path / "other")
    with_derived(other, {"from_dataset": {"name": "web", "lake": str(box.folder)}, "stages": "mine.py:count"})
    for zone in ("raw", "curated"):
        (box.folder / zone).rename(tmp_path / zone)

    [parent] = other.build("out").parents
    assert other.texts("out") == box.texts("web") and parent.lake == box.lake.zones.published.url()
    assert reproduced(other, "out")["same"]


def test_a_dataset_that_is_made_from_itself_is_refused(box):
    with pytest.raises(SettingsError, match="made from itself"):
        with_derived(box, {"from_dataset": "out"}).build("out")


def test_metadata_that_changes_under_the_same_id_is_followed(box):
    records = [one | {"author": "Kim"} for one in pages(3)]
    with_derived(box, {}, pages={"extra_fields": ["repository", "author"]}).land("pages", records)
    build_both(box)
    with_derived(box, {}, pages={"extra_fields": ["repository"]})
    build_both(box)
    assert {key for row in box.rows("out") for key in json.loads(row["metadata"])} == {"repository"}


@pytest.mark.parametrize(
    ("statement", "matters"),
    [
        ("added = WORDS.add(N)", True),
        ("class More(Rule): limit = N", True),
        ("LIMIT = N", True),
        ("other = max(N, 0)", False),
    ],
)
def test_the_key_of_cached_code_covers_what_can_change_its_results(statement, matters):
    code = f"WORDS = set()\nclass Rule: pass\n{statement}\ndef mine(d): return WORDS, Rule.__subclasses__(), LIMIT\n"
    assert len({code_key(code.replace("N", n).encode(), "mine") for n in "12"}) == 1 + matters


def test_a_source_s_own_licence_joins_its_parents_and_never_replaces_it(box):
    with_derived(box, {"license": "MIT"}, pages={"license": "CC-BY-NC-4.0"}).land("pages", pages(3))
    assert build_both(box).counts["license"] == {"CC-BY-NC-4.0 AND MIT": 3}

"""Files that are registered where they lie."""

import pytest

from lake_format.errors import DamagedError
from tests.support.erasing import MARKER, erase, problems
from tests.support.lakes import articles, jsonl
from tests.support.traces import files_holding

TEXTS = articles(6)


@pytest.fixture
def theirs(box, tmp_path):
    (folder := tmp_path / "theirs").mkdir()
    (folder / "a.jsonl").write_bytes(jsonl([f"{MARKER} wrote: {TEXTS[0]}", *TEXTS[1:3]]))
    (folder / "b.jsonl").write_bytes(jsonl(TEXTS[3:]))
    assert "Registered drop d1" in box.cli("ingest", "a", folder, "--drop", "d1", "--in-place").out
    return folder


def test_they_are_built_from_with_no_copy(box, theirs):
    assert box.build().documents == 6
    assert not list((box.folder / "raw").glob("[0-9a-f][0-9a-f]/*"))
    assert box.cli("verify", "--all", "--workers", 1).status == 0


def test_one_that_has_changed_is_refused_and_named(box, theirs):
    whole = (theirs / "b.jsonl").read_bytes()
    (theirs / "b.jsonl").write_bytes(whole.replace(b"a", b"b", 1))
    with pytest.raises(DamagedError, match="registered in place"):
        box.build()
    assert str(theirs / "b.jsonl") in box.cli("status").out
    assert box.cli("verify", "--all", "--workers", 1).status == 1
    (theirs / "b.jsonl").write_bytes(whole)
    assert box.build().documents == 6


def test_an_erasure_blocks_their_records_and_lists_them(box, theirs):
    box.build()
    before = (theirs / "a.jsonl").read_bytes()
    assert erase(box, containing=MARKER)["not_owned"] == [str(theirs / "a.jsonl")]
    assert (theirs / "a.jsonl").read_bytes() == before
    box.configure({"a": {"text_field": "text"}})
    assert box.cli("ingest", "a", theirs, "--drop", "d2", "--in-place").status == 0
    box.build()
    assert box.texts() == sorted(TEXTS[1:])
    assert (theirs / "a.jsonl").read_bytes() == before
    assert not files_holding(box.folder, MARKER) and problems(box, "web") == []


def test_an_erasure_from_one_that_its_owner_has_changed_leaves_it_registered(box, theirs):
    box.build()
    whole = (theirs / "a.jsonl").read_bytes()
    (theirs / "a.jsonl").write_bytes(jsonl(TEXTS[1:3]))
    assert erase(box, containing=MARKER)["not_searched"] == ["file 0 of drop d1 of a"]
    assert "registered in place, has changed" in box.cli("verify", "--all", "--workers", 1).out
    assert str(theirs / "a.jsonl") in box.cli("trace", "--version", "web", "--json").out
    (theirs / "a.jsonl").write_bytes(whole)
    assert box.cli("verify", "--all", "--workers", 1).status == 0
    erase(box, containing=TEXTS[1])
    box.build()
    assert box.texts() == sorted(TEXTS[2:]) and not files_holding(box.folder, MARKER)

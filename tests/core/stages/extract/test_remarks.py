"""What a build says of content that it does not use, and captions in tables."""

import json

import pytest

from lake_core.stages.extract.stage import SourceError
from tests.core.stages.extract import papers, samples
from tests.core.stages.extract.samples import jsonl, read
from tests.support.erasing import erase, problems, reproduced
from tests.support.pictures import photo
from tests.support.traces import files_holding

pytestmark = pytest.mark.slow

PLAIN = {"quality": "none"}
RECORD = {"text": "Kilns\nThe text.", "title": "Kilns", "date": "2024-01-02 10:00:00", "path": "a/b.warc.gz", "n": 1}


def said(box, files, **settings):
    box.configure({"s": settings}, over=["s"]).land("s", files=files)
    result = box.cli("build", "--workers", 1)
    assert result.status == 0, result.err
    return " ".join((result.out + result.err).split())


@pytest.mark.parametrize(
    ("more", "settings", "expected"),
    [
        ({}, {}, None),
        ({"answer": "Yes"}, {}, ["unused:answer"]),
        ({"meta": {"note": "Fired twice", "lang": "en"}}, {}, ["unused:meta.note"]),
        ({"comments": [{"body": "很好的文章"}]}, {}, ["unused:comments"]),
        ({"a@b.example": "Some words"}, {}, ["unused:"]),
        (
            {"answer": "Yes", "meta": {"note": "Fired twice"}},
            {"extra_fields": ["meta"], "ignore_fields": ["Answer"]},
            None,
        ),
    ],
)
def test_fields_with_words_that_no_setting_takes(more, settings, expected):
    assert read("a.jsonl", jsonl([RECORD | more]), **settings)[0]["remarks"] == expected


@pytest.mark.parametrize(
    ("text", "is_many"),
    [
        ("A whole sentence stands here.\n" * 60, True),
        ("One story\n<|endoftext|>\n" * 3, True),
        ("<posts>" + '<row Body="Some words"/>' * 3 + "</posts>", True),
        ("A paragraph of a book.\n\n" * 60, False),
        ("A line that is wrapped at\n" * 60, False),
    ],
)
def test_one_text_that_seems_to_be_many(text, is_many):
    assert (read("a.txt", text.encode())[0]["remarks"] == ["many_in_one"]) == is_many


def test_a_build_tells_of_all_that_it_left(box):
    files = {
        "a.jsonl": jsonl([RECORD | {"answer": "Yes"}]),
        "b.txt": b"A whole sentence stands here.\n" * 60,
        "c.parquet": b"version https://git-lfs.example/v1\noid sha256:ab\nsize 9\n",
        "d.pdf": papers.pdf("Some text.", None),
        "e.csv": "text\nThe café in Zürich\n".encode("cp1252"),
    }
    words = said(box, files, **PLAIN, block=["spam.example"])
    for part in ("`answer` in 1", "1 file became one document", "git lfs pull", "no text layer", "was guessed"):
        assert part in words
    assert "block list, which cannot apply to its 4 records with no URL" in words


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.txt", b"", "The files are empty"),
        ("a.jsonl", b"", "The files are empty"),
        ("a.csv", b"id,text\n", "The files are empty"),
        ("a.html", b"<html><body><script>draw()</script></body></html>", "no main text"),
        ("a.pdf", papers.pdf(None), "ocr: true"),
        ("a.jsonl", b'{"text": "", "words": "Here they are"}\n', "text_field"),
    ],
)
def test_the_hint_names_the_true_cause(box, name, content, advice):
    box.land("s", files={name: content})
    with pytest.raises(SourceError, match=advice) as error:
        box.build()
    assert ("text_field" in str(error.value)) == (advice == "text_field")


CAPTIONS = ["A green bowl", "Zephyrine at the wheel", "A blue jug"]
COCO = {
    "info": {"year": 2020},
    "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(3)],
    "annotations": [{"image_id": n % 3, "caption": text} for n, text in enumerate([*CAPTIONS, "Another view"])],
}
LISTED = [{"file_name": f"{n}.jpg", "text": text} for n, text in enumerate(CAPTIONS)]
TABLES = {
    "p/metadata.jsonl": jsonl(LISTED),
    "p/metadata.csv": samples.table(LISTED, ";").decode().encode("utf-16"),
    "list.csv": samples.table([{"image": f"p\\{row['file_name']}", "caption": row["text"]} for row in LISTED]),
    "annotations/captions.json": json.dumps(COCO).encode(),
}


def pictures():
    return {f"p/{n}.jpg": photo(n) for n in range(3)}


@pytest.mark.parametrize("table", TABLES)
def test_captions_in_a_table_are_joined_and_erased_with_their_images(box, table):
    box.configure({"s": {"modality": "image"}}, over=["s"]).land("s", files=pictures() | {table: TABLES[table]})
    box.build()
    rows = {row["text"]: row for row in box.rows()}
    assert sorted(rows) == sorted(CAPTIONS) and rows[CAPTIONS[0]]["image"][-200:] == photo(0)[-200:]
    erase(box, containing="Zephyrine")
    erase(box, id=rows["A blue jug"]["id"])
    assert box.texts() == CAPTIONS[:1] and not problems(box, "web") and reproduced(box, "web")["same"]
    assert not files_holding(box.folder, "Zephyrine") and not files_holding(box.folder, "blue jug")


def test_each_folder_has_its_own_captions(box):
    files = {f"{name}/0.jpg": photo(n) for n, name in enumerate("ab")}
    files |= {f"{name}/metadata.jsonl": jsonl([{"file_name": "0.jpg", "text": f"Folder {name}"}]) for name in "ab"}
    box.configure({"s": {"modality": "image"}}, over=["s"]).land("s", files=files)
    box.build()
    assert {row["source_id"]: row["text"] for row in box.rows()} == {"a/0.jpg": "Folder a", "b/0.jpg": "Folder b"}


def test_images_without_captions_beside_unread_text(box):
    files = pictures() | {"p/0.txt": b"A bowl", "notes.txt": b"1: a wheel\n2: a jug"}
    assert "2 images got no caption" in said(box, files, modality="image")

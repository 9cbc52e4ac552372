import hashlib
import io
import json
import subprocess
import sys

import pytest

from benchmarks.extraction import f1, labelled_pages
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract.contract import UNREADABLE, VERSION, is_skipped, pair_captions, pair_sidecars
from lake_core.stages.extract.documents import read_documents
from lake_core.stages.extract.input_file import InputFile
from lake_core.stages.modalities import TEXT
from tests.core.stages.extract import samples
from tests.core.stages.extract.samples import jsonl, picture, read, read_files, reasons, texts
from tests.support import ROOT, need_module, public_data


def test_odd_texts_are_repaired_or_given_a_reason():
    values = [rb'"a\ud800b"', rb'"a\u0000b"', b'"a\tb"', b'""', b'" \\n"', b"null", b"12", b"NaN", b'["a", "b"]']
    rows = read("a.jsonl", b"".join(b'{"text": %b}\n' % value for value in values))
    assert texts(rows) == ["a\ufffdb", "ab", "a\tb"]
    assert reasons(rows)[3:] == ["no_text"] * 5 + ["no_field"]


def test_values_stay_as_typed_when_a_field_changes_type():
    values = ["null"] * 10_000 + ["7", '"007"', "1.50", "123456789012345678901234567890", "true", '{"a":[0.10]}']
    lines = "".join(f'{{"text":"x","id":{value},"v":{value}}}\n' for value in values)
    rows = read("a.jsonl", lines.encode(), extra_fields=["v"])
    assert [row["metadata"] for row in rows] == [f'{{"v":{value}}}' for value in values]
    assert [row["source_id"] for row in rows[9999:]] == [None, *(value.strip('"') for value in values[10_000:])]


@pytest.mark.parametrize("name", ["content", "Text", " TEXT ", "raw content"])
def test_the_text_is_found_under_another_name(name):
    assert texts(read("a.jsonl", jsonl([{"title": "no", name: "yes"}]))) == ["yes"]


@pytest.mark.parametrize(
    ("record", "settings"),
    [({"content": "a", "body": "b"}, {}), ({"content": "a", "body": "b"}, {"text_field": "story"})],
)
def test_an_unclear_text_field_gets_a_list_of_the_fields(record, settings):
    (row,) = read("a.jsonl", jsonl([record]), **settings)
    assert row["reason"] in UNREADABLE and "content, body" in row["detail"] and "text_field" in row["detail"]


def test_a_table_without_a_header_shows_no_cell_in_its_message():
    rows = read("secret.csv", b"Ann Smith,ann@a.example,Likes it\nBo Jones,bo@a.example,Does not\n")
    assert reasons(rows) == ["no_field"] and "no header row" in rows[0]["detail"] and "Ann" not in rows[0]["detail"]


def test_nested_fields_can_be_named_in_any_format():
    meta = {"url": "https://a.example/", "License": "MIT", "tags": ["x", "y"]}
    record = {"key": "k", "text": "t", "meta": meta}
    files = {
        "a.jsonl": jsonl([record]),
        "a.parquet": samples.parquet([record]),
        "a.csv": samples.table([record | {"meta": json.dumps(meta)}]),
    }
    settings = {"id_field": "key", "url_field": "meta.url", "license_field": "meta.license"}
    rows = read_files(files, extra_fields=["meta.tags.1", "absent"], **settings)
    found = {(row["source_id"], row["url"], row["license"], row["metadata"]) for row in rows}
    assert found == {("k", "https://a.example/", "MIT", '{"meta.tags.1":"y"}')}


def test_the_key_follows_the_url_or_else_the_content():
    by_url = read("a.jsonl", jsonl([{"text": "old", "url": "u"}, {"text": "new", "url": "u"}]))
    assert by_url[0]["key"] == by_url[1]["key"]
    lines = b'{"text": "\\u00e9", "b": "c"}\n{"b":"c","text":"\xc3\xa9"}\r\n{"b":"c","text":"e"}\n'
    keys = [row["key"] for row in read("a.jsonl", lines)]
    assert keys[0] == keys[1] != keys[2]
    assert [row["key"] for row in read("a.jsonl", lines, text_field="b")] == keys


def test_code_is_read_whole_with_its_whitespace():
    files = {
        "src/a.py": b"\n\tif x:\r\n        pass  \n",
        "src/b.py": b"# coding: koi8-r\nx = '\xc4\xc1'\n",
        "page.html": samples.page("x").encode(),
        "package.json": b'{"name": "x"}',
        "a.so": bytes(range(256)),
        "stack.jsonl": jsonl([{"content": "  y\n"}]),
    }
    rows = read_files(files, kind="code")
    assert texts(rows) == ["\n\tif x:\r\n        pass  \n", "# coding: koi8-r\nx = 'да'\n", samples.page("x"), "  y\n"]
    assert reasons(rows)[3:5] == ["skipped", "skipped"] and rows[0]["source_id"] == "src/a.py"


def test_a_conversation_in_a_source_of_texts_is_told_what_to_set():
    assert "kind: chat" in read("a.jsonl", jsonl([{"conversations": [{"from": "human", "value": "a"}]}]))[0]["detail"]


def test_images_come_with_their_captions():
    one, two, three = (picture(seed=seed) for seed in range(3))
    members = {
        "2.json": b'{"caption": "two", "url": "u"}',
        "1.png": one,
        "3.png": three,
        "2.png": two,
        "1.txt": b"one\n",
    }
    in_rows = [{"image": {"bytes": data, "path": "x"}, "caption": text} for data, text in [(one, "one"), (two, "two")]]
    expected = {one: "one", two: "two", three: ""}
    sources = [members, {"a.tar": samples.tar(members)}, {"a.zip": samples.zipped(members)}]
    for files in [*sources, {"a.parquet": samples.parquet([*in_rows, {"image": {"bytes": three}}])}]:
        rows = read_files(files, modality="image")
        assert {row["image"]: row["text"] for row in rows if not row["reason"]} == expected
        assert [reason for reason in reasons(rows) if reason] == ["caption"] * 2 * (files is members)


def test_sidecars_pair_by_name():
    names = ["a/1.JPG", "a/1.json", "a/1.txt", "b/1.txt", "2.png", "2.gif", "2.png.txt"]
    assert pair_captions(names) == {0: 2, 4: 6}
    assert pair_sidecars(names) == {0: [2, 1], 4: [6]}


def test_litter_is_skipped_with_a_note():
    names = [".DS_Store", "x/_SUCCESS", "x/.part-0.crc", "Thumbs.db", "__MACOSX/a.txt", "~$a.csv", ".git/config"]
    assert reasons(read_files(dict.fromkeys(names, b"text"))) == ["skipped"] * len(names)
    assert not any(map(is_skipped, ["__init__.py", "_data.jsonl", "./a.txt"]))


def test_batches_span_files_and_stay_small():
    files = (InputFile(n, f"{n}.txt", 2000, lambda: io.BytesIO(b"word " * 400)) for n in range(2500))
    batches = list(read_documents(files, ReadingSettings(), TEXT))
    assert len(batches) == 3 and max(batch.nbytes for batch in batches) < 2.2e6


@pytest.mark.parametrize(("extractor", "least"), [("lake", 0.927), ("resiliparse", 0.91), ("trafilatura", 0.95)])
def test_main_text_matches_the_labelled_articles(extractor, least):
    public_data("web-html")
    need_module("selectolax" if extractor == "lake" else extractor)
    pages, truths = labelled_pages()
    assert f1([row["text"] for row in read_files(dict(pages), extractor=extractor)], truths) >= least


def test_settings_validate_again_from_their_dump():
    settings = ReadingSettings(extra_fields=["a.b"], url_field="link")
    assert ReadingSettings.model_validate(settings.model_dump(mode="json")) == settings


def test_planning_loads_no_parser():
    modules = "lake_core.stages.extract.contract, lake_core.stages.chat.plain, lake_core.stages.images.stage"
    script = f"import sys, {modules}; print({{'fastwarc', 'resiliparse', 'PIL'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "set()"


def test_a_change_of_output_needs_a_new_version():
    files = samples.every_format() | {
        "b.html": samples.page("Main <b>text</b>").encode(),
        "b.jsonl": b'{"Content": "x", "id": 1.0}\n{broken\n{"question": "q", "answer": "a"}\n',
        "b.txt": "Grüße\r\n".encode("cp1252"),
    }
    sources = [{"extra_fields": ["id"]}, {"kind": "code"}, {"kind": "chat"}, {"modality": "table"}]
    # Sizes are left out, since they follow the libraries that wrote the samples.
    rows = [row | {"raw_bytes": 0} for source in sources for row in read_files(files, **source)]
    assert (VERSION, hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]) == (4, "4ee4bb5fb9a71be9")

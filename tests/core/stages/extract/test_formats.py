import gzip
import io
import json
import tarfile
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from lake_core.stages.extract.files import plan_pieces
from tests.core.stages.extract import samples
from tests.core.stages.extract.samples import ROWS, TEXTS, jsonl, read, read_files, reasons, table, texts
from tests.support import public_data

FILES = samples.every_format()
TEXT_FILES = ["a.jsonl", "a.csv", "a.tsv"]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("misleading", [None, "data", "b.txt", "b.csv", "b.jsonl", "b.json.gz", "b.parquet"])
def test_every_format_gives_the_same_documents_whatever_its_name(name, misleading):
    rows = read(misleading or name, FILES[name])
    assert [(row["record"], row["url"], row["text"]) for row in rows] == [
        (number, row["url"], row["text"]) for number, row in enumerate(ROWS)
    ]
    assert sum(row["raw_bytes"] for row in rows) == pytest.approx(len(FILES[name]), abs=2)


@pytest.mark.parametrize("name", TEXT_FILES)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_and_line_endings_change_nothing(name, ending, encoding):
    rows = read(name, FILES[name].decode().replace("\n", ending).encode(encoding))
    in_cells = ending if ending == "\r\n" and name != "a.jsonl" else "\n"  # a cell keeps what was written in it
    expected = [(row["id"], row["text"].replace("\n", in_cells)) for row in ROWS]
    assert [(row["source_id"], row["text"]) for row in rows] == expected


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Вчера вечером мы долго гуляли по старому городу и говорили о книгах, которые читали в детстве."),
        ("cp932", "昨日の夜、私たちは古い町を長い間歩いて、子供の頃に読んだ本について話しました。表も見ました。"),
        ("gb18030", "昨天晚上我们在老城里走了很久，谈到了我们小时候读过的书，还有那些已经不在的朋友。"),
        ("cp1250", "Wczoraj wieczorem długo chodziliśmy po mieście i rozmawialiśmy o książkach z dzieciństwa."),
        ("cp1254", "Dün akşam eski şehirde uzun süre yürüdük ve çocukluğumuzda okuduğumuz kitapları konuştuk."),
        ("cp1252", "José Muñoz met Søren and Hélène in São Paulo."),
        ("cp1252", "The price is £5, or “about” €6 in Köln."),
    ],
)
def test_legacy_encodings_are_recognised(encoding, text):
    rows = [{"id": "1", "text": text}] * 2
    files = {"a.txt": text.encode(), "a.jsonl": jsonl(rows), "a.csv": table(rows)}
    assert texts(read_files({name: data.decode().encode(encoding) for name, data in files.items()})) == [text] * 5


def test_one_bad_byte_does_not_turn_utf8_into_another_encoding():
    assert texts(read("a.txt", "déjà vu à Zürich".encode() + b"\xff!")) == ["déjà vu à Zürich\ufffd!"]


@pytest.mark.parametrize(
    "content",
    [
        table(ROWS, ";"),
        b"sep=|\n" + table(ROWS, "|"),
        b"Quarterly export\n\n" + table(ROWS),
        b"Quarterly export,,\nExported,2024-01-01,\n,,\n" + table(ROWS) + b",,\n\n",
        table(ROWS).replace(b"id,text,url", b" ID ,Text,URL"),
        table(ROWS[:1]) + table(ROWS[1:]),
    ],
)
def test_tables_as_spreadsheets_save_them(content):
    rows = [row for row in read("a.csv", content) if row["reason"] != "skipped"]
    assert [{"id": row["source_id"], "text": row["text"], "url": row["url"]} for row in rows] == ROWS


def test_a_stray_quote_or_separator_costs_one_row():
    rows = read("a.csv", b'id,text\n1,"never closed\n2,fine\n3,too,many\n4,"also fine"\n')
    assert reasons(rows) == ["unreadable", None, "unreadable", None]
    assert "line 2" in rows[0]["detail"] and "line 4 has 3 cells" in rows[2]["detail"]


def test_quotes_in_an_unquoted_tsv_are_text():
    assert texts(read("a.tsv", b'id\ttext\n1\t"Go," he said\n2\tplain\n')) == ['"Go," he said', "plain"]


@pytest.mark.parametrize(
    "text",
    ["text, logo, white", "text,logo,white", "Code, Content\nFirst, we look.\nThen, we act.", '[1] {"a": 1} is JSON.'],
)
def test_prose_is_not_taken_for_records(text):
    assert texts(read("a.txt", text.encode())) == [text]


def test_a_table_of_one_column_keeps_its_commas():
    assert texts(read("a.csv", b"text\nfirst, and more\nsecond\n")) == ["first, and more", "second"]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"version": 1, "info": {"by": "x"}, "data": ROWS, "next": None}),
        json.dumps({"posts": ROWS}, indent=2),
        "".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps(TEXTS),
        "// exported\n" + json.dumps(ROWS, indent=2).replace('"\n  }', '",\n  }'),
    ],
)
def test_json_in_other_layouts(content):
    rows = read("a.json", content.encode())
    assert texts(rows) == TEXTS and set(reasons(rows)) <= {None, "skipped"}


def test_json_strings_may_span_any_number_of_reads():
    rows = [{"text": 'a\\"]}{[' * count} for count in (1, 585, 586, 587, 70_000)]
    assert texts(read("a.json", json.dumps(rows).encode())) == [row["text"] for row in rows]


def test_parquet_values_keep_their_meaning():
    columns = {
        "id": [2**62 + 1],
        "day": [date(2024, 1, 2)],
        "price": [Decimal("1.50")],
        "score": pa.array([0.1], pa.float32()),
        "gap": [float("nan")],
        "tags": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
    }
    (row,) = read("a.parquet", samples.parquet(pa.table(columns)), modality="table")
    expected = '{"id":4611686018427387905,"day":"2024-01-02","price":1.50,"score":0.1,"gap":null,"tags":{"a":1}}'
    assert (row["source_id"], row["metadata"], row["text"]) == ("4611686018427387905", expected, "")


@pytest.mark.parametrize("layout", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_members_path_is_only_a_label(layout, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    long = "ü" * 120 + ".md"
    members = {"../out.txt": b"one", long: b"two", "__MACOSX/._x": b"\0\5", "x/.DS_Store": b"\0"}
    rows = read("a.tgz", gzip.compress(samples.tar(members, format=layout)))
    assert [row["source_id"] for row in rows[:2]] == ["a.tgz/../out.txt", f"a.tgz/{long}"]
    assert reasons(rows) == [None, None, "skipped", "skipped"]
    assert not list(tmp_path.iterdir()) and not (tmp_path.parent / "out.txt").exists()


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.pptx", samples.zipped({"[Content_Types].xml": b"<x/>", "slide.xml": b"<y/>"}), "save it as DOCX"),
        ("a.pdf", b"%PDF-1.7\nplain enough", "damaged or has a password"),
        ("a.doc", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "old or an encrypted office document"),
        ("a.jsonl", b"version https://git-lfs.example/v1\r\noid sha256:ab\r\nsize 9\r\n", "git lfs pull"),
        ("a.txt", b"version https://git-lfs.example/v1\noid sha256:ab\nsize 9\n", "git lfs pull"),
        ("a.jpg", b"/annex/objects/SHA256E-s9--ab.jpg\n", "git annex get"),
        ("a.csv.dvc", b"outs:\n- md5: ab\n  path: a.csv\n", "dvc pull"),
        ("a.jsonl.gz", b"<!DOCTYPE html><html><body>Please log in</body></html>", "failed download"),
        ("a.bin", bytes(range(256)), "convert it"),
        ("a.jsonl", b"Access denied", "not valid JSON"),
        ("a.parquet", b"version https://git-lfs.example/v1", "convert it"),
    ],
)
def test_other_files_are_refused_with_advice(name, content, advice):
    (row,) = read(name, content)
    assert row["reason"] == "unreadable" and advice in row["detail"] and row["raw_bytes"] == len(content)


def test_a_capture_is_one_record_and_only_pages_are_documents():
    body = gzip.compress(samples.page("Grüße aus Köln").encode("cp1252"))
    chunked = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    coded = "Content-Type: text/html; charset=iso-8859-1\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked"
    entries = [
        samples.request("http://a.example/"),
        samples.request("http://b.example/"),
        samples.response("http://a.example/", chunked, coded),
        samples.response("http://b.example/", samples.picture(), "Content-Type: image/png"),
        samples.response("http://c.example/", samples.page("Gone").encode(), status="404 Not Found"),
        samples.response("http://d.example/", samples.page("Decoded by the crawler").encode(), coded),
    ]
    rows = read("a.warc", b"".join(entries))
    assert reasons(rows) == [None, "not_a_page", "not_a_page", None]
    assert texts(rows) == ["Grüße aus Köln", "Decoded by the crawler"]
    assert rows[1]["url"] == "http://b.example/"


def test_real_crawls_are_wholly_readable():
    for file in public_data("warc").iterdir():
        rows = read(file.name, file.read_bytes())
        assert texts(rows) and set(reasons(rows)) <= {None, "not_a_page", "no_text"}


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_pieces_give_the_rows_of_the_whole_file(name):
    rows = samples.noisy_rows(600)
    lines = b"\xef\xbb\xbf" + jsonl(rows[:300]) + b"\n \r\n{broken\n" + jsonl(rows[300:]).rstrip()
    data = lines if name == "a.jsonl" else samples.parquet(rows, row_group_size=50)
    pieces = plan_pieces(io.BytesIO(data), name, 20_000)
    assert len(pieces) > 4
    assert [row for piece in pieces for row in read(name, data, piece)] == read(name, data)


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.json", "a.csv", "a.tar"])
def test_a_file_that_cannot_be_entered_is_one_piece(name):
    (piece,) = plan_pieces(io.BytesIO(FILES[name]), name, 10)
    assert texts(read(name, FILES[name], piece)) == TEXTS

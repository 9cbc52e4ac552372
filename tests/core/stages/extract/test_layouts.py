"""Tables, crawls and archives as other people's tools write them."""

import gzip
import io
import json
import tarfile
import zlib
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest
import zstandard

from lake_core.landing import copies
from tests.core.stages.extract import papers, samples
from tests.core.stages.extract.samples import ROWS, TEXTS, jsonl, read, reasons, texts
from tests.support.erasing import erase, problems, reproduced
from tests.support.traces import files_holding

PAGE = samples.page("The kiln is fired twice a month.").encode()
LONG = "The potters keep a careful record of every load. " * 40


@pytest.mark.parametrize(
    "cells",
    [
        ['"It will not fit, she said.', "The shelf had warped.", 'So we ground it."', '"Well done"', "The end."],
        ['"It was 12 wide', "Nothing odd", 'A plate of 10"', "Last row"],
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("more", ["", "\t0"])
def test_a_tsv_without_quoting_keeps_its_rows_and_its_quotes(cells, ending, more):
    lines = ["id\ttext" + "\tlabel" * bool(more), *(f"row\t{cell}{more}" for cell in cells)]
    assert texts(read("a.tsv", ending.join(lines).encode())) == cells


def test_stray_quotes_never_join_rows():
    late = b"id\ttext\n" + b"a\tplain\n" * 10_000 + b'b\t"one\nc\ttwo"\n'
    assert texts(read("a.tsv", late))[-2:] == ['"one', 'two"']
    rows = read("a.csv", b'id,text\nq1,"12 wide\nq2,plain\nq3,10"\nq4,"Dear Sir\nyes, we can"\n')
    assert reasons(rows) == ["unreadable", None, None, None] and rows[3]["text"] == "Dear Sir\nyes, we can"


@pytest.mark.parametrize("inside", ["\r\n", "\n"])
def test_a_line_break_in_a_cell_stays_as_written(inside):
    assert texts(read("a.csv", f'id,text\r\n1,"one{inside}two"\r\n'.encode())) == [f"one{inside}two"]


@pytest.mark.parametrize("columns", [["text"], ["text", "url"]])
@pytest.mark.parametrize("index", [None, ["x", "y", "z"]])
@pytest.mark.parametrize("layout", ["columns", "index", "split", "table", "records", "csv"])
def test_what_pandas_saves(layout, index, columns):
    frame = pd.DataFrame(ROWS, index)[columns]
    saved = frame.to_csv() if layout == "csv" else frame.to_json(orient=layout)
    rows = read("a.csv" if layout == "csv" else "a.json", saved.encode())
    if (layout, len(columns), bool(index)) == ("columns", 1, True):  # or one text in three languages
        assert reasons(rows) == ["no_field"]
    else:
        assert texts(rows) == TEXTS


def test_sparks_times_reach_beyond_nanoseconds():
    days = [datetime(9999, 12, 31), datetime(1500, 1, 2, 3, 4, 5, 6)]
    data = samples.parquet(pa.table({"until": days}), use_deprecated_int96_timestamps=True, store_schema=False)
    assert [json.loads(row["metadata"])["until"] for row in read("a", data, modality="table")] == [
        day.isoformat() for day in days
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {"warc_headers": {"warc-target-uri": "http://a.example/x"}},
        {"meta": "{'url': 'http://a.example/x', 'language': 'en'}"},
        {"meta": {"url": "http://a.example/x"}, "metadata": {"url": "http://a.example/x"}},
        {"id": "http://a.example/x", "url": None},
    ],
)
def test_the_url_is_found_where_crawl_corpora_keep_it(fields):
    assert read("a.jsonl", jsonl([{"text": "Words"} | fields]))[0]["url"] == "http://a.example/x"


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gb18030", "我們的陶窯 𠀀"),
        ("Shift_JIS", "cp932", "手順①は髙い"),
        ("euc-kr", "cp949", "똠방각하"),
        ("iso-8859-1", "cp1252", "“€5”"),
        ("us-ascii", "cp1252", "café’s"),
        ("iso-8859-9", "cp1254", "“ş”"),
        ("tis-620", "cp874", "“ไทย”"),
        ("x-mac-cyrillic", "mac-cyrillic", "Печь"),
        ("iso-2022-jp", "iso2022_jp", "窯の温度"),
    ],
)
def test_a_label_means_what_it_means_to_a_browser(label, codec, text):
    page = f'<!doctype html><meta charset="{label}"><article><p>{text}</p></article>'
    assert texts(read("a.html", page.encode(codec))) == [text]


def chunked(body):
    return b"".join(
        b"%x\r\n%b\r\n" % (len(body[at : at + 300]), body[at : at + 300]) for at in range(0, len(body), 300)
    )


@pytest.mark.parametrize(
    ("header", "encode"),
    [
        ("Content-Encoding: x-gzip", gzip.compress),
        ("Content-Encoding: deflate", zlib.compress),
        ("Content-Encoding: deflate", lambda body: zlib.compress(body, wbits=-15)),
        ("Content-Encoding: br", lambda body: pa.compress(body, "brotli", asbytes=True)),
        ("Content-Encoding: zstd", zstandard.compress),
        ("Content-Encoding: br", bytes),
        ("Content-Encoding: deflate", bytes),
        ("Transfer-Encoding: chunked", lambda body: chunked(body + b" " * 99)[:-50]),
        ("Transfer-Encoding: chunked\r\nContent-Encoding: gzip", lambda body: chunked(gzip.compress(body)[:-4])),
    ],
)
def test_http_encodings(header, encode):
    entry = samples.response("http://a.example/", encode(LONG.encode()), f"Content-Type: text/plain\r\n{header}")
    assert texts(read("a.warc", entry)) == [LONG.strip()]


@pytest.mark.parametrize("pack", [bytes, zstandard.compress])
def test_a_warc_with_a_zstd_dictionary(pack):
    entries = [samples.response(f"http://a.example/{n}", samples.page(f"Page {n}").encode()) for n in range(200)]
    dictionary = zstandard.train_dictionary(1000, entries)
    stored, compress = pack(dictionary.as_bytes()), zstandard.ZstdCompressor(dict_data=dictionary).compress
    data = b"\x5d\x2a\x4d\x18" + len(stored).to_bytes(4, "little") + stored + b"".join(map(compress, entries))
    assert texts(read("a.warc.zst", data)) == [f"Page {n}" for n in range(200)]


def test_a_crawlers_log_is_no_page():
    log = samples.warc_entry("resource", "<metadata://gnu.org/software/wget/warc/wget_arguments.txt>", b"--password=x")
    assert reasons(read("a.warc", samples.response("<http://a.example/>", PAGE) + log)) == [None, "not_a_page"]


@pytest.mark.parametrize("miscounted", [0, 1, -1])
def test_arc(miscounted):
    about, capture = (
        b"1 0 Test\nURL IP-address Archive-date Content-type Archive-length\n",
        b"HTTP/1.0 200 OK\r\n\r\n" + PAGE,
    )
    entries = [b"filedesc://a.arc 0.0.0.0 20080102030405 text/plain %d\n%b\n" % (len(about) + miscounted, about)]
    entries += [
        b"http://a.example/%d 192.0.2.1 20080102030405 text/html %d\n%b\n" % (n, len(capture), capture) for n in (1, 2)
    ]
    rows = read("a.arc.gz", b"".join(map(gzip.compress, entries)), extra_fields=["date"])
    assert reasons(rows) == ["not_a_page", None, None] and rows[2]["text"] == "The kiln is fired twice a month."
    assert (rows[2]["url"], rows[2]["metadata"]) == ("http://a.example/2", '{"date":"2008-01-02T03:04:05Z"}')


def test_a_tar_gives_its_links_content():
    with tarfile.open(fileobj=(out := io.BytesIO(samples.tar({"d/a.txt": b"one"}))), mode="a") as archive:
        for name, kind, target in [
            ("b.txt", tarfile.LNKTYPE, "d/a.txt"),
            ("d/c.txt", tarfile.SYMTYPE, "a.txt"),
            ("e.txt", tarfile.SYMTYPE, "/etc/hostname"),
        ]:
            header = tarfile.TarInfo(name)
            header.type, header.linkname = kind, target
            archive.addfile(header)
    rows = read("a.tar", out.getvalue())
    assert texts(rows) == ["one"] * 3 and "it is a link" in rows[3]["detail"]


def test_a_v7_tar():
    data = bytearray(samples.tar({"a.txt": b"one"}, format=tarfile.USTAR_FORMAT))
    data[257:265], data[148:156] = bytes(8), b" " * 8
    data[148:156] = b"%06o\0 " % sum(data[:512])
    assert texts(read("old", bytes(data))) == ["one"]


@pytest.mark.parametrize(
    "text", ['{"a": 1} is an object.', '{"name": "kiln"}', '{"Quoted": so began the note', "{ Notes }"]
)
def test_a_txt_that_begins_with_a_brace_is_text(text):
    assert texts(read("a.txt", text.encode())) == [text]


def test_a_file_that_landed_before_its_format_was_read_keeps_its_records(box, tmp_path, monkeypatch):
    letters = papers.mbox(tmp_path, papers.message("One", "For Zephyrine."), papers.message("Two", "Kept."))
    files = {"a.tar": samples.tar({"1.mbox": letters, "2.txt": b"Second file.", "3.txt": b"By Quillfeather."})}
    box.configure({"old": {"quality": "none"}, "new": {"quality": "none"}}, over=["old"])
    with monkeypatch.context() as earlier:
        earlier.setattr(copies, "EDITION", 1)
        box.land("old", files=files)
    box.land("new", files=files)
    assert box.build().name == "web@1" and len(box.texts()) == 3
    erase(box, containing="Quillfeather")
    erase(box, containing="Zephyrine")
    assert box.texts() == ["Second file."] and not problems(box, "web") and reproduced(box, "web")["same"]
    box.configure({"old": {"quality": "none"}, "new": {"quality": "none"}}, over=["new"]).build()
    assert box.texts() == ["Second file.", "Two\n\nKept."] and not files_holding(box.folder, "Quillfeather")

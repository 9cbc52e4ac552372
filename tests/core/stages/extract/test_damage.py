import gzip
import io
import zipfile

import pyarrow as pa
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from lake_core.stages.extract.contract import UNREADABLE
from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.records import MAX_RECORD_BYTES
from lake_core.stages.extract.search_text import searchable
from lake_core.stages.extract.survivors import write_survivors
from lake_format.errors import StorageError
from tests.core.stages.extract import samples
from tests.core.stages.extract.samples import COMPRESSORS, ROWS, jsonl, read, reasons, texts
from tests.support import need_module

FILES = samples.every_format() | {
    "a.warc": samples.request("http://a.example/") + samples.response("http://a.example/", samples.page("Hi").encode()),
    "a.html": samples.page("Grüße").encode(),
    "a.txt": "Grüße aus Köln".encode("utf-16"),
    "b.tar": samples.tar({"1.jpg": samples.picture("JPEG"), "1.json": b'{"caption": "x", "n": 1.10}'}),
}
EDITS = st.lists(st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 1, 9, 10**6]), st.binary(max_size=3)), max_size=4)


def unreadable_share(rows, data):
    return sum(row["raw_bytes"] for row in rows if row["reason"] in UNREADABLE) / len(data)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=40)
@given(edits=EDITS, source=st.sampled_from([{}, {"kind": "chat"}, {"modality": "table"}, {"modality": "image"}]))
def test_a_damaged_file_is_accounted_for_and_survives_a_rewrite(name, edits, source):
    data = FILES[name]
    for share, removed, added in edits:
        at = int(share * len(data))
        data = data[:at] + added + data[at + removed :]
    rows = read(name, data, **source)
    assert rows and [row["record"] for row in rows] == list(range(len(rows)))
    assert all(row["text"] is not None if row["reason"] is None else row["detail"] for row in rows)
    assert all(row["raw_bytes"] >= 0 for row in rows) and sum(row["raw_bytes"] for row in rows) <= len(data)
    assert all(
        record.reason or searchable(record).text or not record.body for record in read_records(io.BytesIO(data), name)
    )
    write_survivors(io.BytesIO(data), name, [], out := io.BytesIO())
    assert read(name, out.getvalue(), **source) == rows


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_file_cut_short_keeps_what_came_before(suffix):
    whole = samples.noisy_rows(6000)
    data = COMPRESSORS[suffix](jsonl(whole))
    *kept, lost = read("a", data[: len(data) * 9 // 10])
    assert len(kept) > 3000 and texts(kept) == [row["text"] for row in whole[: len(kept)]]
    assert lost["reason"] == "unreadable" and "cut short near byte" in lost["detail"]


def test_a_bad_checksum_keeps_the_records_and_is_reported():
    data = gzip.compress(jsonl(ROWS))
    rows = read("a.gz", data[:-8] + b"\0\0\0\0" + data[-4:])
    assert reasons(rows) == [None, None, None, "unreadable"] and "checksum" in rows[-1]["detail"]


def test_the_tail_after_damage_counts_at_its_size():
    part = gzip.compress(jsonl(samples.noisy_rows(1000)))
    data = part + b"junk" + part * 3
    assert unreadable_share(read("a.gz", data), data) == pytest.approx(0.75, abs=0.03)


def test_broken_lines_count_at_their_share_of_a_compressed_file():
    lines = jsonl(samples.noisy_rows(5000, 2000)).splitlines(keepends=True)
    data = gzip.compress(b"".join(line[5:] if n % 5 == 4 else line for n, line in enumerate(lines)), 1)
    rows = read("a.jsonl.gz", data)
    assert unreadable_share(rows, data) == pytest.approx(0.2, abs=0.01)
    assert rows[4]["detail"].startswith("line 5 is not valid JSON")


@pytest.mark.parametrize("name", ["a.json", "a.parquet", "a.tar", "a.zip", "a.wet"])
def test_a_cut_in_any_container_is_reported(name):
    data = FILES[name]
    assert "unreadable" in reasons(read(name, data[: len(data.rstrip(b"\0")) - 10]))


def test_a_text_cut_short_is_never_a_document():
    data = gzip.compress(samples.noisy_rows(1, 200_000)[0]["text"].encode())
    assert reasons(read("a.txt.gz", data[:-500])) == ["unreadable"]


def test_damage_costs_only_its_own_member_entry_or_row_group():
    archive = samples.tar({"1.txt.gz": gzip.compress(b"one")[:-9], "2.txt": b"two"})
    assert reasons(read("a.tar", archive)) == ["unreadable", None]
    crawl = FILES["a.wet"].replace(b"Content-Length", b"Content-Lenxth", 1)
    assert reasons(read("a.wet", crawl)) == ["unreadable", None, None]
    table = samples.parquet(ROWS, row_group_size=2, compression="none", write_page_checksum=True)
    assert reasons(read("a.parquet", table.replace(b"Garc", b"Gxrc", 1))) == ["unreadable", "unreadable", None]


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.parquet", "a.zip"])
def test_failing_storage_is_an_error_and_not_damage(name):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell():
                raise OSError(5, "Input/output error")
            return super().read(size)

    data = samples.every_format([row | {"url": "u"} for row in samples.noisy_rows(3, 100_000)])[name]
    with pytest.raises(StorageError, match="Input/output"):
        list(read_records(Failing(data), name))


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.jsonl", b'{"text": "', b'"}\n{"text": "next"}\n'),
        ("a.json", b'[{"text": "', b'"}, {"text": "next"}]'),
        ("a.csv", b"id,text\n0,\n1,", b"\n2,next\n"),
    ],
)
def test_an_oversized_record_is_refused_and_the_next_is_read(name, before, after):
    rows = read(name, before + b"x" * MAX_RECORD_BYTES + after)
    assert reasons(rows)[-2:] == ["too_large", None] and texts(rows) == ["next"]
    assert "32 MiB" in rows[-2]["detail"]


def test_a_file_that_expands_a_thousandfold_is_refused():
    block = b"a" * (1 << 20)
    for data in (gzip.compress(block) * 1000, zstandard.compress(block) * 1000):
        assert "400-fold" in read("a.txt", data)[-1]["detail"]
    nested = samples.zipped(
        {f"{n}.zip": samples.zipped({"a.txt": block}) for n in range(3)} | {"z": gzip.compress(block) * 300}
    )
    assert "400-fold" in read("a.zip", nested)[-1]["detail"]


def test_one_large_parquet_value_in_every_row_is_refused_too():
    column = pa.DictionaryArray.from_arrays([0] * 3000, ["ab " * 1_000_000])
    data = samples.parquet(pa.table({"text": column}), store_schema=False, compression="zstd")
    details = [record.detail for record in read_records(io.BytesIO(data), "a.parquet")]
    assert len(details) < 1000 and "400-fold" in details[-1]


def test_nesting_has_limits():
    data = b"text"
    for _ in range(7):
        data = samples.zipped({"a.zip": data}, zipfile.ZIP_STORED)
    assert "layers deep" in read("a.zip", data)[0]["detail"]
    for depth in (300, 100_000):
        line = b'{"text": "x", "deep": %b%b}\n' % (b"[" * depth, b"]" * depth)
        assert "levels deep" in read("a.jsonl", line, extra_fields=["deep"])[0]["detail"]


@pytest.mark.parametrize("extractor", ["lake", "resiliparse", "trafilatura"])
def test_pages_built_to_be_slow(extractor):
    need_module("selectolax" if extractor == "lake" else extractor)
    (nested,) = read("a.html", samples.page("<div>" * 100_000 + "x").encode(), extractor=extractor)
    assert nested["reason"] == "too_large" and "4,000 deep" in nested["detail"]
    masked = samples.page("<p>Text</p>" * 1000 + "<\0div>" * 5000).encode()  # the parser gets it without the zeros
    assert read("a.html", masked, extractor=extractor)[0]["reason"] == "too_large"
    words = "A cell with enough words to be taken for the main text of this page."
    for inner in (f'<table><tr><td colspan="999999999">{words}</td></tr></table>', f"<p>{words}</p>" + "<div>" * 3900):
        (row,) = read("a.html", samples.page(inner).encode(), extractor=extractor)
        assert words in row["text"] and len(row["text"]) < 1000

import gzip
import io
import json
from decimal import Decimal

import pytest
import zstandard
from PIL import Image, PngImagePlugin

from lake_core.stages.extract.files import plan_pieces, read_records
from lake_core.stages.extract.search_text import searchable
from lake_core.stages.extract.survivors import write_survivors
from lake_format.errors import DamagedError, NewerFormatError
from tests.core.stages.extract import samples
from tests.core.stages.extract.samples import ROWS, jsonl, picture, read, reasons

MARKER = "zoë@marker.example"


def rewritten(name, data, erased):
    write_survivors(io.BytesIO(data), name, erased, out := io.BytesIO())
    return out.getvalue()


def holding(name, data):
    return [record.number for record in read_records(io.BytesIO(data), name) if MARKER in searchable(record).text]


def unpacked(data):
    return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()


def png_with_packed_text():
    info = PngImagePlugin.PngInfo()
    info.add_itxt("Author", MARKER * 9, zip=True)
    return picture(pnginfo=info)


def jpeg_with_wide_text():
    exif = Image.Exif()
    exif[0x9C9D] = MARKER.encode("utf-16-le")
    return picture("JPEG", exif=exif)


def crawl(*entries):
    return b"".join([*entries, samples.response("http://other.example/", samples.page("Other").encode())])


PLANTED = samples.every_format([ROWS[0], ROWS[1] | {"text": f"Write to {MARKER}"}, ROWS[2]]) | {
    "other-field.jsonl": jsonl([ROWS[0], {"text": "x", "meta": {"by": [MARKER]}}]),
    "broken-line.jsonl": jsonl(ROWS) + json.dumps({"text": MARKER}).encode()[:-1],
    "cut.jsonl.gz": gzip.compress(jsonl([*ROWS, {"text": MARKER + " and much more"}]), 0)[:-14],
    "title.csv": f"Export for {MARKER}\n".encode() + samples.table(ROWS),
    "member-name.zip": samples.zipped({f"{MARKER}/a.txt": b"text", "b.txt": b"other"}),
    "litter.tar": samples.tar({".notes": MARKER.encode(), "b.txt": b"other"}),
    "caption.tar": samples.tar({"1.png": picture(), "2.png": picture(seed=1), "1.txt": MARKER.encode()}),
    "metadata.tar": samples.tar({"1.png": png_with_packed_text(), "2.png": picture()}),
    "exif.parquet": samples.parquet([{"image": jpeg_with_wide_text()}, {"image": picture()}]),
    "request.warc": crawl(samples.request("http://a.example/", MARKER), samples.response("http://a.example/", b"x")),
    "url.warc": crawl(samples.response("http://a.example/?to=zo%C3%AB%40marker.example", b"x")),
    "entities.warc": crawl(samples.response("http://a.example/", b"<p>zo&euml;&#64;<b>marker</b>.example</p>")),
    "script.warc": crawl(samples.response("http://a.example/", MARKER.encode(), "Content-Type: text/javascript")),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_marker_is_found_and_erased_and_the_rest_is_unchanged(name):
    data = PLANTED[name]
    (found,) = holding(name, data)
    survivors = rewritten(name, data, [found])
    assert holding(name, survivors) == [] and b"marker" not in unpacked(survivors)
    for source in [{}, {"kind": "code"}, {"modality": "image"}, {"modality": "table"}, {"text_field": "id"}]:
        before, after = read(name, data, **source), read(name, survivors, **source)
        erased = after.pop(found)
        assert after == before[:found] + before[found + 1 :] != []
        assert {column: value for column, value in erased.items() if value and column != "record"} == {
            "reason": "erased"
        }


def test_a_pages_request_goes_with_it_even_when_captures_interleave():
    urls = ["http://gone.example/", "http://stays.example/"]
    data = b"".join([*map(samples.request, urls), *(samples.response(url, b"<p>x</p>") for url in urls)])
    content = unpacked(rewritten("a.warc", data, [0]))
    assert b"gone.example" not in content and b"stays.example" in content


def test_rewriting_in_steps_or_twice_gives_the_same_bytes():
    rows = [{"text": str(n), "more": {"price": Decimal("1.50"), "blob": b"\xff", "list": ["bytes"]}} for n in range(3)]
    data = samples.parquet(rows)
    at_once = rewritten("a", data, [0, 2])
    assert rewritten("a", rewritten("a", data, [2]), [0]) == at_once == rewritten("a", at_once, [0])
    assert list(read_records(io.BytesIO(at_once), "a"))[1].fields == rows[1]


@pytest.mark.parametrize("write", [jsonl, lambda rows: samples.parquet(rows, row_group_size=40)])
def test_pieces_of_the_original_work_on_its_survivors(write):
    data = write(samples.noisy_rows(400))
    pieces = plan_pieces(io.BytesIO(data), "a", 15_000)
    survivors = rewritten("a", data, [0, 399])
    assert len(pieces) > 3
    for piece in pieces:
        before, after = read("a", data, piece), read("a", survivors, piece)
        assert [row["record"] for row in after] == [row["record"] for row in before]
        assert [row for row in after if not row["reason"]] == [row for row in before if 0 < row["record"] < 399]


def test_parts_that_cannot_be_searched_say_so():
    data = samples.tar({"a.txt": b"text", "b.png": picture(), "c.pdf": b"%PDF-1.7", "d.gz": gzip.compress(b"x")[:-9]})
    assert [searchable(record).complete for record in read_records(io.BytesIO(data), "a")] == [True, True, False, False]


def test_a_newer_or_damaged_survivors_file_is_an_error():
    survivors = rewritten("a.jsonl", jsonl(ROWS), [1])
    assert reasons(read("any.name", survivors)) == [None, "erased", None]
    with pytest.raises(NewerFormatError):
        read("a.jsonl", survivors.replace(b"survivors 0001", b"survivors 0002"))
    with pytest.raises(DamagedError):
        read("a.jsonl", survivors[:-6])

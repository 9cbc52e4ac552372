import gzip

import pytest

from lake_core.catalog.drops import drops_of
from lake_core.landing.aside import set_aside
from tests.core.stages.extract import samples
from tests.support.erasing import MARKER, erase, erase_held, problems, train
from tests.support.lakes import articles, jsonl
from tests.support.pictures import photo
from tests.support.traces import files_holding

pytestmark = pytest.mark.slow

TEXTS = articles(40)


def rows(first):
    found = [{"id": f"r{n}", "text": TEXTS[n]} for n in range(first, first + 3)]
    found[1]["text"] += f" Ask {MARKER} about it."
    return found


def land_everything(box):
    pages = [samples.response(f"https://a.example/{row['id']}", samples.page(row["text"]).encode()) for row in rows(3)]
    files = {
        "a.jsonl.gz": gzip.compress(jsonl([*rows(0), f"Too short, {MARKER}."]) + b'{"text": "cut ' + MARKER.encode()),
        "b.warc.gz": b"".join(map(gzip.compress, pages)),
        "c.csv": samples.table(rows(6)),
        "d.parquet": samples.parquet(rows(9), compression="zstd"),
        "e.zip": samples.zipped({"in.jsonl": jsonl(rows(12)), f"{MARKER}.txt": TEXTS[15].encode()}),
        "f.tar.gz": gzip.compress(samples.tar({"in.csv": samples.table(rows(16))})),
        f"{MARKER}/letter.txt": TEXTS[19].encode(),
        "g.jsonl": jsonl(
            [
                {"id": "r20", "text": f"{TEXTS[20]} Write to {MARKER}@example.com."},
                f"{TEXTS[30]} {MARKER} has ann@example.com.",
            ]
        ),
        "aside.jsonl": jsonl(rows(21)),
    }
    box.land("news", files=files)
    set_aside(box.lake, "news", "d1", ["aside.jsonl"])
    loose = {"1.jpg": photo(1), "1.txt": f"{MARKER} at home".encode(), "2.jpg": photo(2), "2.txt": b"A field"}
    packed = samples.tar({"3.jpg": photo(3), "3.txt": MARKER.encode(), "4.jpg": photo(4), "4.txt": b"A hill"})
    box.land("photos", files=loose | {"more.tar": packed})
    box.land("ratings", files={"r.csv": f"id,note\nr0,rated by {MARKER}\nr1,good\nr2,fine\n".encode()})


def configure(box, **web):
    sources = {"photos": {"modality": "image"}, "ratings": {"modality": "table"}, "news": web.pop("news", {})}
    web |= {"sources": ["news"], "labels": [{"source": "ratings"}]}
    box.configure(sources, {"web": web, "pictures": {"sources": ["photos"]}}, {"mixes": {"prod": {"web": 1}}})


def test_no_file_under_the_lake_holds_a_trace(box):
    configure(box)
    land_everything(box)
    for name in ("web", "pictures", "prod"):
        box.build(name)
    train(box, "prod@1", "tiny")
    configure(box, news={"quality": "none", "extra_fields": ["id"]}, shard_size="4KB")
    assert box.cli("build", "--workers", "1").status == 0
    (waiting := box.folder / "inbox/news/d2").mkdir(parents=True)
    (waiting / "late.jsonl").write_bytes(jsonl(rows(24)))
    (waiting / f".{MARKER}.swp").write_text(MARKER)
    for leftover in (
        "curated/scratch/1/rows",
        "published/web/shards/.lake-partial-1",
        "raw/00/00",
        "published/web/shards/0.parquet",
    ):
        (box.folder / leftover).parent.mkdir(parents=True, exist_ok=True)
        (box.folder / leftover).write_text(f"Left by a crash: {MARKER} {leftover}")
    before, others = files_holding(box.folder, MARKER), box.rows("web", ["source_id", "text"])
    for place in (
        "inbox/",
        "raw/",
        "files.listing",
        "extracted-",
        "screened-",
        "ledger-",
        "/labels/",
        "pictures/shards",
    ):
        assert any(place in path for path in before), place

    arguments = ("--containing", MARKER.upper(), "--reason", f"{MARKER} asked", "--workers", "1")
    receipt = box.cli("erase", *arguments, "--yes", "--json").json

    assert files_holding(box.folder, MARKER) == []
    assert receipt["reason"] == "[withheld] asked"
    assert set(receipt["withdrawn"]) == {"web@1", "web@2", "pictures@1", "prod@1", "prod@2"}
    assert receipt["models"] == ["tiny"]
    left = [row for row in others if MARKER not in str(row) and row["source_id"] != "r20"]
    assert box.rows("web", ["source_id", "text"]) == left
    assert box.texts("pictures") == ["A field", "A hill"]
    assert {row["source_id"]: row["note"] for row in box.rows("web", ["source_id", "note"]) if row["note"]} == {
        "r2": "fine"
    }
    assert [problems(box, name) for name in receipt["published"]] == [[]] * 5

    assert box.cli("build", "web", "--workers", "1").status == 0
    assert box.texts() == sorted([*(row["text"] for row in left), TEXTS[24], TEXTS[26]])
    assert files_holding(box.folder, MARKER) == []


def test_a_recompressed_copy_of_a_picture_goes_and_stays_out_but_an_equal_caption_stays(box):
    box.configure({"photos": {"modality": "image"}}, over=["photos"])
    files = {"1.jpg": photo(1), "1.txt": b"A garden", "2.jpg": photo(2), "2.txt": b"A garden", "3.jpg": photo(1, 60)}
    box.land("photos", files=files)
    box.build()
    [id] = [row["id"] for row in box.rows() if row["source_id"] != "2.jpg"]
    assert erase(box, id=id)["documents"] == 2
    box.land("photos", drop="d2", files={"9.jpg": photo(1, 70), "5.jpg": photo(5), "5.txt": b"A garden"})
    box.configure({"photos": {"modality": "image", "extra_fields": ["anew"]}}, over=["photos"]).build()
    assert sorted((row["source_id"], row["text"]) for row in box.rows()) == [
        ("2.jpg", "A garden"),
        ("5.jpg", "A garden"),
    ]
    assert len(erase_held(box)) == 1
    assert [drop.revision for drop in drops_of(box.lake.catalog, "photos")] == [1, 1]


def test_notes_on_an_erased_record_lose_its_field_names(box):
    box.configure({"news": {"max_unreadable": 1}}).land("news", [*TEXTS[:3], {MARKER: "a field that is a name"}])
    box.build()
    assert "catalog.db" in files_holding(box.folder, MARKER)
    assert erase(box, substring=MARKER)["withdrawn"] == []
    assert files_holding(box.folder, MARKER) == []

"""`lake ingest --dry-run`."""

import gzip
import os

from PIL import Image

from tests.support.lakes import jsonl
from tests.support.pictures import encoded


def test_it_shows_the_first_records_of_each_kind_and_writes_nothing(box, folder):
    records = [{"id": n, "url": f"https://example.com/{n}", "body": f"Text {n}. " * 100} for n in range(5)]
    data = folder(
        {
            "README.md": "---\nlicense: mit\n---\n",
            "train-0.jsonl": jsonl(records),
            "train-1.jsonl": jsonl(records),
            "test.jsonl.gz": gzip.compress(b'{"body": "Held out."}\n{"body": broken\n'),
        }
    )
    box.configure({"a": {"text_field": "body"}}).lake.history.drops()
    before = sorted(box.folder.rglob("*"))
    found = box.cli("ingest", "a", data, "--dry-run", "--json").json
    assert sorted(box.folder.rglob("*")) == before and not box.lake.history.drops()
    kinds = [(kind["suffix"], kind["split"], kind["files"]) for kind in found["kinds"]]
    assert kinds == [(".jsonl", "train", 2), (".jsonl.gz", "test", 1), (".md", None, 1)]
    train, test, _ = found["kinds"]
    shown = [(one["id"], one["url"], one["text"]) for one in train["records"]]
    assert shown == [(str(one["id"]), one["url"], one["body"][:200]) for one in records[:3]]
    assert [one["reason"] for one in test["records"]] == [None, "unreadable"] and test["refused"] == {"unreadable": 1}
    out = box.cli("ingest", "a", data, "--dry-run").out
    assert ".jsonl, split train: 2 files" in out and "refused as unreadable: " in out and "Nothing has landed" in out


def test_texts_and_names_do_not_drive_the_terminal(box, folder):
    data = folder({"a\x1b[2J.jsonl": jsonl([{"id": "\x1b]0;x\x07", "text": "[red]One[/red]\x1b[31m\nerror: two"}])})
    (data / os.fsdecode(b"caf\xe9.txt")).write_text("Words.")
    out = box.cli("ingest", "a", data, "--dry-run").out
    assert "[red]One[/red]\ufffd[31m error: two" in out and "\x1b" not in out and "\x07" not in out
    assert box.cli("ingest", "a", data, "--dry-run", "--json").json["kinds"][1]["first"] == "caf\\xe9.txt"


def test_an_image_is_shown_with_the_caption_beside_it(box, folder):
    data = folder({"1.png": encoded(Image.effect_noise((128, 128), 50), "PNG"), "1.txt": "A red kite."})
    images, captions = (
        box.configure({"a": {"modality": "image"}}).cli("ingest", "a", data, "--dry-run", "--json").json["kinds"]
    )
    assert images["records"][0]["text"] == "A red kite." and images["records"][0]["image_bytes"]
    assert captions["refused"] == {"caption": 1}


def test_it_refuses_what_landing_would(box, folder):
    box.configure({"b": {"from": "a"}})
    assert "is derived from" in box.cli("ingest", "b", folder({"x.txt": "Words."}), "--dry-run").err

"""Conversations with pictures."""

import base64
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.support.erasing import problems, reproduced
from tests.support.lakes import jsonl
from tests.support.pictures import encoded, has_gps, photo
from tests.support.screening import is_blacked_out, note, written_on
from tests.support.traces import files_holding

A, B = photo(1), photo(2)
PLACE, ASKED = {"type": "image"}, {"type": "text", "text": "What is this?"}
ANSWER = {"role": "assistant", "content": "A blur of colours."}


def llava(image, question="<image>\nWhat is this?", answer=ANSWER["content"]):
    return {"image": image, "conversations": [{"from": "human", "value": question}, {"from": "gpt", "value": answer}]}


def asking(*parts, **fields):
    return {"messages": [{"role": "user", "content": [*parts]}, ANSWER], **fields}


def parquet(record):
    pq.write_table(pa.Table.from_pylist([record]), out := io.BytesIO())
    return out.getvalue()


def built(box, files, **source):
    box.configure({"talk": {"kind": "chat"} | source}, over=["talk"])
    box.land("talk", files=files)
    box.build()
    return box.rows()


INLINE = base64.b64encode(A).decode()
NO_TEXT = {"type": "image", "text": None, "index": 0}
LAYOUTS = {
    "llava": {"d.json": json.dumps([llava("coco/a.jpg")]).encode(), "images/coco/a.jpg": A, "images/gqa/a.jpg": B},
    "no marker": {"d.jsonl": jsonl([llava("C:\\data\\a.jpg", "What is this?")]), "pictures/a.jpg": A},
    "sharegpt": {
        "set/d.jsonl": jsonl(
            [{"messages": [{"role": "user", "content": "<image>What is this?"}, ANSWER], "images": ["a.jpg"]}]
        ),
        "set/a.jpg": A,
        "a.jpg": B,
    },
    "trl": {
        "d.parquet": parquet(
            {
                "messages": [
                    {"role": "user", "content": [NO_TEXT, ASKED]},
                    {"role": "assistant", "content": [{"type": "text", "text": ANSWER["content"]}]},
                ],
                "images": [{"bytes": A, "path": "a.jpg"}],
            }
        )
    },
    "openai": {
        "d.jsonl": jsonl(
            [asking({"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{INLINE}"}}, ASKED)]
        )
    },
    "anthropic": {"d.jsonl": jsonl([asking({"type": "image", "source": {"type": "base64", "data": INLINE}}, ASKED)])},
    "path in a part": {"d.jsonl": jsonl([asking({"type": "image", "image": "a.jpg"}, ASKED)]), "a.jpg": A},
    "ollama": {
        "d.jsonl": jsonl([{"messages": [{"role": "user", "content": "What is this?", "images": [INLINE]}, ANSWER]}])
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_record(box, layout):
    [row] = built(box, LAYOUTS[layout])
    assert json.loads(row["messages"]) == asking(PLACE, ASKED)["messages"] and row["images"] == [A]


def test_pictures_are_screened_and_tell_conversations_apart(box):
    sign, mask = written_on(Image.new("RGB", (400, 200), "khaki"), "Tel. (415) 682-4417", "(415) 682-4417")
    where = Image.Exif()
    where.get_ifd(0x8825)[2] = (48.0, 8.0, 1.0)
    Image.open(io.BytesIO(B)).save(located := io.BytesIO(), "JPEG", exif=where)
    files = {
        "a.jpg": A,
        "copy.jpg": A,
        "b.jpg": located.getvalue(),
        "sign.png": encoded(sign, "PNG"),
        "bad.jpg": A[:900],
    }
    records = [llava(name) | {"id": name} for name in (*files, "lost.jpg")]
    records += [
        llava(["b.jpg", "a.jpg"]) | {"id": "one place"},
        llava(None, "What does <image> do in SVG?") | {"id": "text"},
    ]
    rows = {row["source_id"]: row for row in built(box, files | {"d.jsonl": jsonl(records)})}

    assert set(rows) == {"a.jpg", "b.jpg", "sign.png", "text"} and len({row["id"] for row in rows.values()}) == 4
    assert has_gps(files["b.jpg"]) and not has_gps(rows["b.jpg"]["images"][0])
    assert is_blacked_out(rows["sign.png"]["images"][0], mask)
    assert rows["text"]["images"] is None and "<image>" in rows["text"]["text"]
    reasons = [json.loads(line)["reason"] for line in box.cli("ledger", "web", "--json").out.splitlines()]
    assert (reasons.count("extracted:no_picture"), reasons.count("screened:undecodable_picture")) == (2, 1)
    for form in ("jsonl", "parquet", "webdataset", "mds", "tfrecord"):
        assert box.cli("export", "web", box.folder.parent / form, "--format", form).status == 0
    [exported] = (box.folder.parent / "jsonl").rglob("*.jsonl*")
    assert files_holding(exported.parent, INLINE[:200]) and reproduced(box, "web")["same"]


def test_a_conversation_and_its_pictures_are_erased_as_one(box):
    card, own = note("Ask for Ida Brenner"), photo(3)
    records = [
        llava("card.png"),
        llava(["own.jpg", "a.jpg"], "<image><image>Did Omar Haddad paint these?"),
        llava("a.jpg", "<image>Which colours are there?"),
        llava("b.jpg", "<image>Is it a sunset?"),
        llava(f"data:image/png;base64,{base64.b64encode(note('By Ida Brenner', ground='pink')).decode()}"),
    ]
    files = {"d.jsonl": jsonl(records), "card.png": card, "own.jpg": own, "a.jpg": A, "b.jpg": B}
    assert len(built(box, files)) == 5
    (given := box.folder.parent / "given.jpg").write_bytes(B)

    for selector in (("--containing", "Ida Brenner"), ("--containing", "Omar Haddad"), ("--image", given)):
        assert box.cli("erase", *selector, "--reason", "T-1", "--yes").status == 0
    assert [row["images"] for row in box.rows()] == [[A]]
    assert not any(files_holding(box.folder, gone) for gone in (card, own, B, "Brenner", "sunset"))
    assert not problems(box, "web") and reproduced(box, "web")["same"]


def test_what_is_made_from_a_conversation_keeps_its_pictures_while_it_has_a_place_for_them(box):
    (box.folder / "mine.py").write_text(
        "from lake_core.plugins import stage\n\n@stage\ndef again(document):\n"
        "    asked = document.messages[0]\n"
        "    return [{'messages': [turn, {'role': 'assistant', 'content': 'Hard to say.'}]}"
        " for turn in (asked, {'role': 'user', 'content': 'What is art?'})]\n"
    )
    sources = {"talk": {"kind": "chat"}, "made": {"from_dataset": "web", "stages": ["mine.py:again"]}}
    box.configure(sources, {"web": {"sources": ["talk"]}, "more": {"sources": ["made"]}})
    box.land("talk", files={"d.jsonl": jsonl([llava("a.jpg")]), "a.jpg": A})
    assert box.cli("build").status == 0
    assert {"art" in row["text"]: row["images"] for row in box.rows("more")} == {False: [A], True: None}

"""Images, conversations and code go through the same stages, ledger and reader as prose."""

import io
import json
import textwrap
from pathlib import Path

from PIL import Image

from tests.support import public_data
from tests.support.erasing import problems
from tests.support.pictures import has_gps, pictures_with_copies


def test_one_of_each_picture_is_published_with_no_gps_tag_and_its_caption_screened(box):
    files = pictures_with_copies(public_data("images"), [(0.5, "JPEG", 60)])
    pictures = sorted({name.split("+")[0] for name in files})
    captions = {f"{name.rpartition('.')[0]}.txt": b"Taken by ann@example.com" for name in files}
    box.configure({"photos": {"modality": "image"}}, over=["photos"]).land("photos", files=files | captions)
    assert box.build().modality == "image"
    rows = box.rows()
    assert sorted(row["source_id"].split("+")[0] for row in rows) == pictures
    assert not [row["source_id"] for row in rows if row["source_id"].endswith("+0.jpeg")], "the larger one stays"
    assert {row["text"] for row in rows} == {"Taken by <EMAIL_ADDRESS>"}
    assert any(map(has_gps, files.values()))
    for row in rows:
        assert not has_gps(row["image"])
        assert sorted(Image.open(io.BytesIO(row["image"])).size) == sorted((row["width"], row["height"]))
    assert len(box.ledger()) == len(files) + len(captions)
    assert problems(box, "web") == []


def test_a_conversation_is_published_intact_screened_and_once(box):
    def conversation(address):
        call = {"type": "function", "function": {"name": "send", "arguments": {"to": address, "copies": 2}}}
        asked = {"role": "user", "content": "Please send the minutes of the meeting to my colleague."}
        return [asked, {"role": "assistant", "content": "I have sent them.", "tool_calls": [call]}]

    box.configure({"chats": {"kind": "chat"}})
    box.land("chats", [{"messages": conversation(address)} for address in ("ann@example.com", "bob@example.com")])
    box.build()
    [row] = box.rows()
    assert json.loads(row["messages"]) == conversation("<EMAIL_ADDRESS>")
    assert row["text"].startswith("user: Please send")


def test_code_keeps_its_whitespace(box):
    source = Path(textwrap.__file__).read_text().partition("__all__")[2]
    box.configure({"code": {"kind": "code"}}).land("code", files={"lib/wrap.py": source.encode()})
    box.build()
    assert [(row["source_id"], row["text"]) for row in box.rows()] == [("lib/wrap.py", source)]

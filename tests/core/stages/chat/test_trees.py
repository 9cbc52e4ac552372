"""Message trees, nested and as tables."""

import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lake_core.erasure.selectors import Choices
from lake_core.landing import copies
from lake_core.stages.extract.detection import HEAD
from lake_core.stages.extract.files import plan_pieces
from tests.core.stages.chat.test_builds import CHAT, learned
from tests.core.stages.extract.samples import read
from tests.support.erasing import erase, problems
from tests.support.lakes import jsonl
from tests.support.traces import files_holding

TEXTS = {
    "q": "Why is the sea salty?",
    "a1": "Rivers carry salts from rocks, says Zyxquorble.",
    "f1": "And why are lakes fresh?",
    "a11": "Their water flows on.",
    "a12": "Most have an outlet.",
    "f2": "Thank you, Wobblethorpe.",
    "a2": "Because of the fish.",
}


def message(id, *replies, **more):
    role = "assistant" if id[0] == "a" else "prompter"
    return {"message_id": id, "user_id": f"user-{id}", "role": role, "text": TEXTS[id], "replies": replies, **more}


def tree(**second):
    first = message("a1", message("f1", message("a11", rank=1), message("a12", rank=0)), message("f2"), rank=0)
    return {"message_tree_id": "t", "prompt": message("q", first, message("a2", rank=1, **second))}


def table(one, parent=None):
    yield {"parent_id": parent, "rank": None} | {key: value for key, value in one.items() if key != "replies"}
    for reply in one["replies"]:
        yield from table(reply, one["message_id"])


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO(), row_group_size=2)
    return file.getvalue()


MESSAGES = list(table(tree()["prompt"]))
FILES = {
    "a.trees.jsonl": jsonl([tree()]),
    "a.jsonl.gz": gzip.compress(jsonl([tree()])),
    "a.json": json.dumps([tree()["prompt"]]).encode(),
    "a.messages.jsonl": jsonl(MESSAGES),
    "a.parquet": parquet(MESSAGES),
    "a.trees.parquet": parquet([tree()]),
}
PATHS = {"a1": ["q", "a1"], "a11": ["q", "a1", "f1", "a11"], "a12": ["q", "a1", "f1", "a12"], "a2": ["q", "a2"]}


def paths(rows):
    ids = {text: id for id, text in TEXTS.items()}
    kept = (row for row in rows if row["messages"])
    return {row["source_id"]: [ids[turn["content"]] for turn in json.loads(row["messages"])] for row in kept}


@pytest.mark.parametrize("name", FILES)
def test_each_path_to_an_answer_is_a_conversation(name):
    rows = read(name, FILES[name], kind="chat", extra_fields=["rank"])
    assert paths(rows) == PATHS
    assert sum(row["raw_bytes"] for row in rows) == pytest.approx(len(FILES[name]), abs=4)  # row groups round down
    assert [json.loads(row["metadata"])["rank"] for row in rows if row["messages"]] == [0, 1, 0, 1]
    assert len({row["key"] for row in rows if row["messages"]}) == 1


def test_a_build_learns_each_answer_once(box):
    box.configure(CHAT).land("talk", [tree()])
    assert box.cli("build", "--workers", 1).status == 0
    assert paths(box.rows()) == PATHS and learned(box) == sorted(f"{TEXTS[id]}$" for id in PATHS)
    assert "user-" not in str(box.rows())
    assert [row["reason"] for row in box.ledger() if row["reason"]] == ["extracted:skipped"]


@pytest.mark.parametrize("name", ["a.trees.jsonl", "a.parquet"])
@pytest.mark.parametrize("by", ["containing", "id"])
def test_erasing_a_message_takes_every_path_that_has_it(box, name, by):
    box.configure(CHAT).land("talk", files={name: FILES[name]})
    box.build()
    ids = {row["source_id"]: row["id"] for row in box.rows()}
    erase(box, Choices(), containing="Wobblethorpe")
    assert paths(box.rows()) == PATHS and not files_holding(box.folder, "Wobblethorpe")
    erase(box, Choices(), **{by: ids["a1"] if by == "id" else "Zyxquorble"})
    assert paths(box.rows()) == {"a2": PATHS["a2"]} and not problems(box, "web")
    assert not files_holding(box.folder, "Zyxquorble")
    box.configure({"talk": {"kind": "chat", "extra_fields": ["rank"]}}).build()
    assert paths(box.rows()) == {"a2": PATHS["a2"]}


def test_a_question_whose_only_answer_is_erased_is_not_published_alone(box):
    lone = message("f1", message("a11"))
    box.configure(CHAT).land("talk", [*table(lone), *table(message("q", message("a2")))])
    box.build()
    erase(box, Choices(expect=1), id=next(row["id"] for row in box.rows() if row["source_id"] == "a11"))
    box.configure({"talk": {"kind": "chat", "extra_fields": ["rank"]}}).build()
    assert [row["source_id"] for row in box.rows()] == ["a2"] and not files_holding(box.folder, TEXTS["a11"])


def test_a_drop_that_landed_earlier_keeps_its_record_numbers(box, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(copies, "EDITION", 2)
        box.configure(CHAT).land("talk", [tree(), {"id": "other", "question": TEXTS["f1"], "answer": TEXTS["a11"]}])
    said = " ".join(box.cli("build", "--workers", 1).err.split())
    assert [(row["record"], row["source_id"]) for row in box.ledger()] == [(0, "a12"), (1, "other")]
    assert paths(box.rows())["a12"] == PATHS["a12"] and "only the best-ranked path" in said


@pytest.mark.parametrize("edition", [1, 2])
def test_in_earlier_editions_each_line_or_row_is_one_record(edition):
    lines = jsonl([tree()] * 150) + b"{broken\n" + jsonl([*MESSAGES, tree()])
    assert len(lines) > HEAD
    assert [row["record"] for row in read("a.jsonl", lines, edition=edition, kind="chat")] == [*range(159)]
    assert len(read("a.parquet", parquet([tree()] * 3), edition=edition, kind="chat")) == 3


def test_large_files_of_threads_are_not_cut_into_pieces():
    many = jsonl([tree()] * 300)
    assert len(plan_pieces(io.BytesIO(many), "a.jsonl", 1000)) == 1 and len(read("a.jsonl", many, kind="chat")) == 1500
    assert len(plan_pieces(io.BytesIO(FILES["a.parquet"]), "a.parquet", 10)) == 1
    assert len(plan_pieces(io.BytesIO(parquet([tree()] * 6)), "a.parquet", 10)) == 1


def test_what_cannot_be_a_conversation_has_its_reason():
    assert read("a.jsonl", jsonl([tree(deleted=True)]), kind="chat")[-1]["reason"] == "deleted"
    assert read("a.jsonl", jsonl(MESSAGES[1:]), kind="chat")[0]["reason"] == "no_field"
    deep = message("a1")
    for id in ("f1", "a1") * 40:
        deep = message(id, deep)
    assert [row["reason"] for row in read("a.jsonl", jsonl([{"prompt": deep}]), kind="chat")] == ["too_large"]
    assert paths(read("a.jsonl", jsonl([{"prompt": message("q")}]), kind="chat")) == {"q": ["q"]}


def test_a_table_of_messages_is_still_a_source_of_texts():
    assert [row["text"] for row in read("a.parquet", FILES["a.parquet"])] == [one["text"] for one in MESSAGES]

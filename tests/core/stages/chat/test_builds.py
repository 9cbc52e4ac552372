"""Conversations through the stages."""

import json

import numpy as np
import pytest

from lake_core.audit.reproduce import reproduce
from lake_core.base.tasks import InlineEngine
from lake_format.errors import SettingsError
from lake_reader import open_version
from tests.core.stages.chat.test_layouts import ANSWER, ASKED, CALL, TOOL, turn
from tests.support.lakes import articles, jsonl

pytestmark = pytest.mark.slow

CHAT = {"talk": {"kind": "chat"}}
LONG, OTHER, THIRD = articles(3)
TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('No system role.') }}{% endif %}"
    "[{{ m.role }}] {{ m.content }}{{ eos_token }}\n{% endfor %}"
)


def learned(box, ref="web"):
    rows = box.rows(ref)
    kept = (np.frombuffer(row["tokens"], "<u2")[np.frombuffer(row["loss_mask"], bool)] for row in rows)
    return sorted("".join(map(chr, ids)).replace(chr(256), "$") for ids in kept)


def test_all_parts_are_screened_and_make_the_id(box):
    mail = "ann.lee@fastmail.com"
    call = CALL | {"function": {"name": "tide", "arguments": {"to": mail}}}
    pair = {"messages": [ASKED, ANSWER | {"reasoning_content": mail, "tool_calls": [call]}], "rejected": f"Ask {mail}."}
    box.configure(CHAT).land(
        "talk", [pair | {"tools": [TOOL | {"description": mail}]}, pair, pair | {"rejected": "No."}]
    )
    box.build()
    rows = box.rows()
    assert len({row["id"] for row in rows}) == 3 and "fastmail" not in str(rows)
    assert json.loads(rows[0]["messages"])[1]["tool_calls"][0]["function"]["arguments"] == {"to": "<EMAIL_ADDRESS>"}


def test_near_dedup_compares_the_turns_and_tells_answers_apart(box):
    def ask(question, answer, **more):
        return {"prompt": question, "completion": answer, **more}

    distinct = [
        *(ask(f"Is berth {n} free today?", f"Berth {n} is taken.", system=LONG) for n in range(3)),
        *(ask("Tell me of the sea.", OTHER, system=system) for system in ("Be brief.", "Be kind.")),
        *({"prompt": LONG, "chosen": a, "rejected": b} for a, b in ("xy", "yx", "xz")),
        *(ask(THIRD, "It is about tides.", label=label) for label in (True, False)),
        *(ask(f"{OTHER} Who wrote it?", name) for name in ("The pilot.", "The cook.")),
        ask("Tell me more.", THIRD),
        ask("Tell me more.", [turn("assistant", THIRD, weight=0)]),
    ]
    copies = [
        ask("Tell me more.", f"{THIRD} That is all."),
        {"prompt": f"{LONG} Well?", "chosen": "x", "rejected": "y"},
    ]
    box.configure(CHAT | {"news": {"quality": "none"}}).land("talk", distinct)
    box.land("talk", copies, "d2")
    box.land("news", articles(2, seed=5))
    box.build()
    assert [(row["drop"], row["reason"]) for row in box.ledger() if row["reason"]] == [("d2", "near_dedup")] * 2


def test_decontamination_reads_rejected_answers_and_splits_follow_the_prompt(box):
    (box.folder / "eval.jsonl").write_bytes(jsonl([LONG[:300]]))
    records = [
        {"prompt": f"What of ship {n // 3}?", "chosen": f"Answer {n}.", "rejected": "No.", "url": f"u{n}"}
        for n in range(60)
    ]
    box.configure(CHAT, splits={"validation": 0.5}, decontaminate=["eval.jsonl"])
    box.land("talk", [*records, records[0] | {"rejected": LONG}])
    box.build()
    places = {(json.loads(row["messages"])[0]["content"], row["split"]) for row in box.rows()}
    assert len(places) == 20 and len({split for _, split in places}) == 2
    assert [row["reason"] for row in box.ledger() if row["reason"]] == ["decontaminated:eval"]


RECORDS = [
    {"messages": [ASKED, turn("assistant", "Skip me.", weight=0), turn("user", "And <|endoftext|>?"), ANSWER]},
    {"prompt": "Is it deep?", "completion": "It is purple.", "label": False, "topic": "depth"},
    {"system": "Be brief.", "prompt": "Where to?", "completion": "North.", "tools": [TOOL]},
    {"prompt": "How far?", "chosen": "Two miles.", "rejected": "Blue.", "tools": [TOOL]},
]


def test_without_a_template_the_answers_of_the_plain_text_are_learned(box):
    box.configure(CHAT).land("talk", RECORDS)
    box.build()
    assert learned(box) == ["", f"{ANSWER['content']}$", "North.$", "Two miles.$"]


def test_a_template_from_lake_yaml_to_labels_and_through_an_erasure(box):
    (box.folder / "own.jinja").write_text(TEMPLATE)
    box.configure(CHAT, chat_template="own.jinja", where="token_count > 3").land("talk", RECORDS)
    said = box.cli("build").err
    assert all(
        part in said for part in ("`topic` in 1", "extra_fields: [topic]", "1 as templated:refused", "tools of 1")
    )
    assert learned(box) == ["", f"{ANSWER['content']}$", "Two miles.$"]
    assert [row["detail"] for row in box.ledger() if row["reason"]] == ["the template says: No system role."]
    assert "[assistant] ⟦Two miles.<|endoftext|>⟧" in box.cli("explain", "web", "--text", "Blue.").out
    assert box.cli("show", "web", "--json").json["chat_template"] == box.lake.artifacts().pin("own.jinja", "").sha256

    def labels(ref):
        [batch] = open_version(ref, box.folder).tokens(512, 1, packing="best_fit", as_dict=True)
        return "".join(map(chr, batch["labels"][batch["labels"] >= 0])), int((batch["labels"] == 256).sum())

    assert "Two miles." in labels("web@1")[0] and labels("web@1")[1] == 2
    (box.folder / "own.jinja").write_text("{{ messages }}")
    assert box.cli("erase", "--containing", "Blue", "--reason", "asked", "--yes").status == 0
    assert labels("web@2") == (ANSWER["content"] + chr(256), 1) and box.cli("verify", "web@2").status == 0
    assert reproduce(box.lake, InlineEngine(), "web@2")[0]["same_bytes"]
    for format in ("jsonl", "mds", "webdataset"):
        assert box.cli("export", "web@2", box.folder / format, "--format", format).status == 0
    assert box.cli("sql", "select count(loss_mask) as n from web where not label", "--json").json == [{"n": 1}]


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("{{ messages | tojson }}", "cannot be located"),
        ("{% for m in messages %}{{ m.content | upper }}{% endfor %}", "cannot be located"),
        ("{{ messages[-1].content }}", "cannot be located"),
        ("{% for m in messages %}", "in line 1"),
        ("{{ strftime_now('%Y') }}", "date: 2026"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        (None, "has no chat template"),
    ],
)
def test_a_template_that_cannot_be_used_is_an_error(box, template, said):
    (box.folder / "own.jinja").write_text(template or "")
    box.configure(CHAT, chat_template="own.jinja" if template else "tokenizer").land("talk", RECORDS)
    with pytest.raises(SettingsError, match=said):
        box.build()

"""Every layout of a conversation becomes the one form."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.core.stages.extract.samples import read
from tests.support.lakes import jsonl

Q, A, WORSE, SYSTEM = "When is high tide?", "At ten past four.", "On Tuesdays.", "You know the harbour."


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


ASKED, ANSWER, OPENING = turn("user", Q), turn("assistant", A), turn("system", SYSTEM)
CALL = {"type": "function", "function": {"name": "tide", "arguments": {"port": "Leith", "day": 2}}}
CALLING = [ASKED, turn("assistant", "", tool_calls=[CALL]), turn("tool", '{"at": 16}'), ANSWER]
TOOL = {"name": "tide", "parameters": {"type": "object"}}


def converted(record, **chat):
    [row] = read("a.jsonl", jsonl([record]), kind="chat", chat=chat)
    return row | {name: json.loads(row[name] or "null") for name in ("messages", "tools", "rejected")}


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [ASKED, ANSWER], "prompt": Q, "prompt_id": "f00d"},
        {"conversations": [{"from": "human", "value": Q}, {"from": "gpt", "value": A}]},
        {"Conversation": json.dumps([{"author": "USER", "text": Q}, {"author": "bot", "text": A}])},
        {"contents": [{"role": "user", "parts": [{"text": Q}]}, {"role": "model", "parts": [{"text": A}]}]},
        {"messages": [turn("user", [{"type": "text", "value": Q}]), turn("assistant", [{"type": "text", "text": A}])]},
        {"messages": {"role": ["user", "assistant"], "content": [Q, A]}},
        {"conversation": [{"input": Q, "output": A}]},
        {"dialog": [Q, A]},
        {"chat": [[Q, A]]},
        {"chat": f"Human: {Q}\n\nAssistant: {A}"},
        {"prompt": [ASKED], "completion": [ANSWER]},
        {"instruction": Q, "input": "", "output": A, "system": None},
        {"input": Q, "output": A},
        {"chat": f"USER: {Q}\n\n\nASSISTANT: {A}"},
        {"chat": f"### Human: {Q}### Assistant: {A}"},
        {"messages": [turn("system", ""), ASKED], "response": A},
    ],
)
def test_a_question_with_its_answer(record):
    row = converted(record)
    assert (row["messages"], row["text"]) == ([ASKED, ANSWER], f"user: {Q}\n\nassistant: {A}")
    assert not any(row[name] for name in ("tools", "rejected", "label", "remarks"))


@pytest.mark.parametrize(
    ("record", "due"),
    [
        ({"system_prompt": SYSTEM, "question": Q, "response": A}, [OPENING, ASKED, ANSWER]),
        ({"system": SYSTEM, "messages": [OPENING, ASKED, ANSWER]}, [OPENING, ASKED, ANSWER]),
        ({"conversation": [{"system": SYSTEM, "input": Q, "output": A}]}, [OPENING, ASKED, ANSWER]),
        ({"question": Q, "answer": 0}, [ASKED, turn("assistant", "0")]),
        ({"question": Q, "answer": "[1, 2]"}, [ASKED, turn("assistant", "[1, 2]")]),
        (
            {"instruction": Q, "context": "See the table.", "response": A},
            [turn("user", f"{Q}\n\nSee the table."), ANSWER],
        ),
        ({"history": [[Q, A]], "instruction": Q, "output": A}, [ASKED, ANSWER] * 2),
        ({"history": str(np.array([np.array([Q, A]), None], object)[[0, 0]])}, [ASKED, ANSWER] * 2),
        ({"input": [ASKED], "output": A, "reasoning": "on"}, [ASKED, ANSWER]),
        ({"dialog": [Q, A, "Thanks."]}, [ASKED, ANSWER, turn("user", "Thanks.")]),
        ({"messages": [ASKED, ANSWER | {"thinking": "Hm."}]}, [ASKED, ANSWER | {"reasoning_content": "Hm."}]),
        ({"problem": Q, "reasoning": "Hm.", "answer": A}, [ASKED, ANSWER | {"reasoning_content": "Hm."}]),
        (
            {"messages": [ASKED, ANSWER | {"loss_weight": 0.5, "name": "pilot"}]},
            [ASKED, ANSWER | {"weight": 0.5, "name": "pilot"}],
        ),
    ],
)
def test_other_parts_are_kept(record, due):
    assert converted(record)["messages"] == due


@pytest.mark.parametrize(
    "middle",
    [
        [
            {"from": "function_call", "value": json.dumps(CALL["function"])},
            {"from": "observation", "value": '{"at": 16}'},
        ],
        [
            turn("assistant", None, function_call={"name": "tide", "arguments": '{"port": "Leith", "day": 2}'}),
            turn("function", '{"at": 16}'),
        ],
        [turn("assistant", [{"type": "tool_call", "value": json.dumps(CALL["function"])}]), CALLING[2]],
        [
            turn("assistant", [{"type": "tool_use", "name": "tide", "input": CALL["function"]["arguments"]}]),
            turn("user", [{"type": "tool_result", "content": '{"at": 16}'}]),
        ],
    ],
)
def test_tools_and_calls(middle):
    row = converted({"messages": [ASKED, *middle, ANSWER], "tools": json.dumps([TOOL])})
    assert (row["messages"], row["tools"]) == (CALLING, [{"type": "function", "function": TOOL}])


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": Q, "chosen": A, "rejected": WORSE},
        {"conversations": [ASKED], "chosen": {"from": "gpt", "value": A}, "rejected": {"from": "gpt", "value": WORSE}},
        {
            "prompt": Q,
            "messages": [ASKED, ANSWER],
            "chosen": [ASKED, ANSWER],
            "rejected": [ASKED, turn("assistant", WORSE)],
        },
        {"chosen": f"\n\nHuman: {Q}\n\nAssistant: {A}", "rejected": f"\n\nHuman: {Q}\n\nAssistant: {WORSE}"},
        {"input": {"messages": [ASKED]}, "preferred_output": [ANSWER], "non_preferred_output": WORSE},
        {"messages": [ASKED, ANSWER], "rejected_response": WORSE},
    ],
)
def test_pairs(record):
    row = converted(record)
    assert (row["messages"], row["rejected"], row["remarks"]) == ([ASKED, ANSWER], [turn("assistant", WORSE)], None)


def test_a_chosen_answer_of_several_turns_is_marked_where_it_begins():
    row = converted({"prompt": [ASKED], "chosen": CALLING[1:], "rejected": WORSE})
    assert [one.get("chosen") for one in row["messages"]] == [None, True, None, None]


@pytest.mark.parametrize(
    ("given", "due", "said"),
    [
        (False, False, []),
        ("True", True, []),
        (0, False, ["numeric_labels"]),
        (-1, None, ["unused_field:label"]),
        ("calm", None, ["unused_field:label"]),
    ],
)
def test_labels(given, due, said):
    row = converted({"prompt": Q, "completion": A, "label": given})
    assert (row["label"], row["remarks"]) == (due, said or None)


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"messages": [ASKED, turn("pilot", A)]}, "no_answer"),
        ({"messages": [ASKED, turn("assistant", " ")]}, "empty_turn"),
        ({"prompt": Q, "chosen": A, "rejected": ""}, "empty_turn"),
        ({"messages": [ASKED, CALLING[2], ANSWER]}, "result_without_call"),
        ({"prompt": Q, "chosen": A, "rejected": A}, "same_answers"),
        ({"messages": [ASKED, turn("function_call", "{name")]}, "bad_tool_call"),
        ({"chosen": [ASKED, ANSWER], "rejected": [turn("user", "Hi."), ANSWER]}, "unpaired"),
        ({"question": Q, "output": [A, WORSE]}, "no_field"),
        ({"messages": "__import__('os').getcwd()"}, "no_field"),
        ({"messages": []}, "no_text"),
        ({"text": Q}, "no_field"),
        ({"instruction": {"0": Q, "1": Q}, "output": {"0": A, "1": A}}, "no_field"),
    ],
)
def test_broken_ones_have_reasons(record, reason):
    assert converted(record)["reason"] == reason


def test_settings_map_any_other_layout():
    record = {"log": {"q": Q}, "notes": "Spring tide.", "replies": [A, WORSE], "topic": "sea", "mood": "calm"}
    row = converted(record, prompt="log.q", context="notes", chosen="replies.0", rejected="replies.1", ignore="mood")
    assert row["messages"] == [turn("user", f"{Q}\n\nSpring tide."), ANSWER] and row["remarks"] == [
        "unused_field:topic"
    ]
    record = {"chat": [{"who": "Desk", "said": A}, {"who": "Guest", "said": Q}]}
    keys = {"role": "who", "content": "said"}
    assert converted(record, **keys, roles={"desk": "assistant", "guest": "user"})["messages"] == [ANSWER, ASKED]
    assert converted(record, **keys)["remarks"] == ["guessed_roles"]
    assert converted({"question": Q, "a": str({"text": [A]})}, answer="a.text.0")["messages"] == [ASKED, ANSWER]
    assert converted({"messages": [OPENING]}, allow="no_answer")["messages"] == [OPENING]


def test_tables_give_what_json_gives():
    quoted = [turn("user", 'It\'s "high" at }\n {four}, array(1)?'), ANSWER]
    printed = [
        str(quoted),
        str(np.array(quoted)),
        repr(np.array(quoted)),
        str(np.array([one["content"] for one in quoted])),
    ]
    csv.writer(table := io.StringIO()).writerows([["messages"], *([one] for one in printed)])
    assert [json.loads(row["messages"]) for row in read("a.csv", table.getvalue().encode(), kind="chat")] == [
        quoted
    ] * 4
    pq.write_table(pa.Table.from_pylist([{"messages": CALLING}]), file := io.BytesIO())
    assert json.loads(read("a.parquet", file.getvalue(), kind="chat")[0]["messages"]) == CALLING


@pytest.mark.parametrize("name", ["messages", "history"])
def test_one_column_beside_the_row_numbers_of_pandas(name):
    csv.writer(table := io.StringIO()).writerows([["", name], *enumerate([[ASKED, ANSWER]] * 3)])
    rows = read("a.csv", table.getvalue().encode(), kind="chat")
    assert [(json.loads(row["messages"]), row["remarks"]) for row in rows] == [([ASKED, ANSWER], None)] * 3

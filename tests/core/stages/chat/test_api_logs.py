"""Logs of the models' interfaces, the parts of their turns, and Glaive's markup."""

import json

import pytest

from tests.core.stages.chat.test_layouts import ANSWER, ASKED, CALL, OPENING, SYSTEM, TOOL, A, Q, converted, turn

THOUGHT, ARGUMENTS = "The table has it.", CALL["function"]["arguments"]
THINKING = ANSWER | {"reasoning_content": THOUGHT}
CALLS = turn("assistant", "", tool_calls=[{"id": "c1"} | CALL])
RESULT = turn("tool", '{"at":16}', tool_call_id="c1")
DECLARED = [{"type": "function", "function": TOOL}]


def text(said, kind="text"):
    return {"type": kind, "text": said}


def openai(message, stop="stop"):
    message = {"role": "assistant", "content": None, "refusal": None, "annotations": []} | message
    return {"id": "x", "object": "chat.completion", "choices": [{"message": message, "finish_reason": stop}]}


def responses(*items, status="completed"):
    return {"id": "r", "object": "response", "status": status, "error": None, "output": list(items)}


def anthropic(*parts, stop="end_turn"):
    return {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": parts, "stop_reason": stop}


def gemini(*parts, stop="STOP"):
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": stop}], "usageMetadata": {}}


def bedrock(*parts, stop="end_turn"):
    return {"output": {"message": {"role": "assistant", "content": parts}}, "stopReason": stop, "usage": {}}


SAID = {"id": "m", "type": "message", "status": "completed", "role": "assistant", "content": [text(A, "output_text")]}
REASONED = {"id": "r", "type": "reasoning", "summary": [text(THOUGHT, "summary_text")], "encrypted_content": "x"}
CALLED = {"type": "function_call", "id": "f", "call_id": "c1", "name": "tide", "arguments": json.dumps(ARGUMENTS)}
TO_OPENAI = {"messages": [OPENING, ASKED], "reasoning": {"effort": "low"}}
TO_RESPONSES = {"instructions": SYSTEM, "input": Q, "reasoning": {"effort": "low"}}
TO_ANTHROPIC = {"system": [text(SYSTEM)], "messages": [ASKED], "thinking": {"type": "enabled"}}
TO_GEMINI = {"systemInstruction": {"parts": [{"text": SYSTEM}]}, "contents": [{"role": "user", "parts": [{"text": Q}]}]}
TO_BEDROCK = {
    "system": [{"text": SYSTEM}, {"cachePoint": {"type": "default"}}],
    "messages": [turn("user", [{"text": Q}])],
}
EXCHANGES = [
    (TO_OPENAI, openai({"content": A, "reasoning_content": THOUGHT})),
    (TO_OPENAI, openai({"content": A, "reasoning": THOUGHT, "reasoning_details": [text(THOUGHT)]})),
    (TO_OPENAI, openai({"content": A, "reasoning_details": [text(THOUGHT, "reasoning.text")]})),
    (TO_OPENAI, openai({"content": A, "thinking_blocks": [{"type": "thinking", "thinking": THOUGHT}]})),
    (TO_OPENAI, {"message": ANSWER | {"tool_plan": THOUGHT}, "finish_reason": "COMPLETE"}),
    ({"system": SYSTEM, "prompt": Q}, {"model": "m", "response": A, "thinking": THOUGHT, "done": True}),
    (TO_OPENAI, {"message": THINKING, "done": True, "done_reason": "stop"}),
    (TO_RESPONSES, responses(REASONED, SAID)),
    (TO_ANTHROPIC, anthropic({"type": "thinking", "thinking": THOUGHT, "signature": "x"}, text(A))),
    (TO_GEMINI, gemini({"text": THOUGHT, "thought": True}, {"text": A, "thoughtSignature": "x", "inline_data": None})),
    (
        {"contents": Q, "config": {"system_instruction": SYSTEM}},
        gemini({"text": THOUGHT, "thought": True}, {"text": A}),
    ),
    (TO_BEDROCK, bedrock({"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "x"}}}, {"text": A})),
]
LOGS = {
    "flat": lambda asked, reply: asked | {"response": reply},
    "nested": lambda asked, reply: {"request": asked, "response": reply},
    "cells": lambda asked, reply: {"request": json.dumps(asked), "response": json.dumps(reply)},
    "openai batch": lambda asked, reply: {
        "body": asked,
        "response": {"status_code": 200, "body": reply},
        "error": None,
    },
    "anthropic batch": lambda asked, reply: {"params": asked, "result": {"type": "succeeded", "response": reply}},
    "bedrock batch": lambda asked, reply: {"recordId": "1", "modelInput": asked, "modelOutput": reply},
    "bedrock log": lambda asked, reply: {
        "input": {"inputContentType": "application/json", "inputBodyJson": asked},
        "output": {"outputBodyJson": reply},
    },
}


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize(("asked", "reply"), EXCHANGES)
def test_a_reply_loses_its_envelope_and_keeps_its_reasoning(log, asked, reply):
    assert converted(LOGS[log](asked, reply))["messages"] == [OPENING, ASKED, THINKING]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [ASKED]} | openai({"content": A}),
        {"input": Q} | responses(SAID),
        {"input": [ASKED], "output": [SAID]},
        {"params": {"messages": [ASKED]}, "result": {"type": "succeeded", "message": anthropic(text(A))}},
        {"messages": [ASKED, anthropic(text(A))]},
        {"messages": [ASKED, ANSWER], "response": openai({"content": A})},
        {"messages": [ASKED, turn("assistant", A[:6])], "response": anthropic(text(A[6:]))},
        {"messages": [ASKED], "response": anthropic(text(A[:7]), text(A[7:]) | {"citations": [{"url": "u"}]})},
        {"messages": [ASKED], "response": openai({"refusal": A})},
        {"prompt": Q, "response": {"choices": [{"text": A, "finish_reason": "stop"}]}},
        {"modelInput": {"inputText": Q}, "modelOutput": {"results": [{"outputText": A, "completionReason": "FINISH"}]}},
        {"modelInput": {"prompt": Q}, "modelOutput": {"generation": A, "stop_reason": "stop"}},
        {"prompt": Q, "response": {"object": "text_completion", "choices": [{"text": A, "finish_reason": None}]}},
        {"messages": [ASKED], "response": {"content": [text(A)], "stop_reason": "end_turn"}},
        {"messages": [ASKED], "judge_response": openai({"content": "Good."}), "api_response": openai({"content": A})},
        {"messages": [ASKED], "response": openai({"audio": {"data": "QUJD", "transcript": A}})},
        {"messages": [ASKED], "message": ANSWER, "done": True},
        {"messages": [ASKED, openai({"content": A})]},
        {"messages": [ASKED, turn("assistant", gemini({"text": A}))]},
        {"message": Q, "chat_history": [], "response": {"text": A, "finish_reason": "COMPLETE"}},
        {"messages": [ASKED, turn("assistant", [A, {"type": "hologram"}])]},
    ],
)
def test_other_logs(record):
    assert converted(record)["messages"] == [ASKED, ANSWER]


@pytest.mark.parametrize(
    "record",
    [
        {
            "input": [ASKED, CALLED, {"type": "function_call_output", "call_id": "c1", "output": '{"at":16}'}],
            "tools": [{"type": "function"} | TOOL],
            "response": responses(SAID),
        },
        {
            "messages": [
                ASKED,
                turn("assistant", [{"toolUse": {"toolUseId": "c1", "name": "tide", "input": ARGUMENTS}}]),
                turn("user", [{"toolResult": {"toolUseId": "c1", "content": [{"json": {"at": 16}}]}}]),
            ],
            "toolConfig": {"tools": [{"toolSpec": {"name": "tide", "inputSchema": {"json": TOOL["parameters"]}}}]},
            "response": bedrock({"text": A}),
        },
        {
            "contents": [
                {"role": "user", "parts": [{"text": Q}]},
                {"role": "model", "parts": [{"functionCall": {"id": "c1", "name": "tide", "args": ARGUMENTS}}]},
                {"role": "user", "parts": [{"functionResponse": {"id": "c1", "response": {"at": 16}}}]},
            ],
            "tools": [{"functionDeclarations": [TOOL]}],
            "response": gemini({"text": A}),
        },
    ],
)
def test_calls_and_results(record):
    row = converted(record)
    assert (row["messages"], row["tools"]) == ([ASKED, CALLS, RESULT, ANSWER], DECLARED)


@pytest.mark.parametrize(
    "reply",
    [
        openai({"tool_calls": CALLS["tool_calls"]}, "tool_calls"),
        responses(CALLED),
        anthropic({"type": "tool_use", "id": "c1", "name": "tide", "input": ARGUMENTS}),
    ],
)
def test_a_reply_that_only_calls(reply):
    assert converted({"messages": [ASKED], "response": reply})["messages"] == [ASKED, CALLS]


@pytest.mark.parametrize("wrap", [dict, lambda one: {"type": one["type"], "data": one}, lambda one: {"kwargs": one}])
def test_langchains_messages_have_their_roles(wrap):
    more = {"additional_kwargs": {"reasoning_content": THOUGHT}, "response_metadata": {}, "tool_calls": [], "id": "r"}
    turns = [
        {"type": "system", "content": SYSTEM},
        {"type": "human", "content": Q},
        {"type": "ai", "content": A} | more,
    ]
    assert converted({"messages": [*map(wrap, turns)]})["messages"] == [OPENING, ASKED, THINKING]


def test_results_that_are_parts_give_their_words():
    names = {"toolCallId": "c1", "toolName": "tide"}
    call = turn("assistant", [{"type": "tool-call", "input": ARGUMENTS} | names])
    result = turn("tool", [{"type": "tool-result", "output": {"type": "json", "value": {"at": 16}}} | names])
    assert converted({"messages": [ASKED, call, result]})["messages"][1:] == [CALLS, RESULT | {"name": "tide"}]
    found = {"type": "search_result", "source": "tables", "content": [text("16")]}
    result = turn("user", [{"type": "tool_result", "tool_use_id": "c1", "content": [found]}])
    assert converted({"messages": [ASKED, CALLS, result]})["messages"][2] == RESULT | {"content": "16"}


def test_parallel_calls_are_one_turn():
    results = [{"type": "function_call_output", "call_id": id, "output": "16"} for id in ("c1", "c2")]
    row = converted({"input": [ASKED, REASONED, CALLED, CALLED | {"call_id": "c2"}, *results], "output": [SAID]})
    assert [(one["role"], len(one.get("tool_calls", ()))) for one in row["messages"][1:3]] == [
        ("assistant", 2),
        ("tool", 0),
    ]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (openai({"content": "At ten"}, "length"), "cut_short"),
        (anthropic(text("At ten"), stop="max_tokens"), "cut_short"),
        (responses(REASONED, status="incomplete"), "cut_short"),
        ({"candidates": [{"finishReason": "SAFETY"}]}, "cut_short"),
        ({"status_code": 429, "body": {"error": {"message": "Slow down.", "type": "rate_limit"}}}, "no_answer"),
        ({"type": "errored", "error": {"type": "error", "error": {"message": "Overloaded"}}}, "no_answer"),
        ({"promptFeedback": {"blockReason": "SAFETY"}}, "no_answer"),
        ([{"object": "chat.completion.chunk", "choices": [{"delta": {"content": "At"}}]}] * 2, "no_field"),
        ([gemini({"text": "At"})] * 2, "no_field"),
    ],
)
def test_a_reply_that_is_no_whole_answer_is_not_learned(reply, reason):
    assert converted({"messages": [ASKED], "response": reply})["reason"] == reason


def test_what_is_missing_from_a_log_is_said():
    alone = converted({"custom_id": "1", "response": {"status_code": 200, "body": openai({"content": A})}})
    assert alone["reason"] == "no_field" and "join the two files" in alone["detail"]
    assert converted({"body": TO_OPENAI, "response": None, "error": {"message": "Expired."}})["reason"] == "no_answer"
    several = {"choices": [*openai({"content": A})["choices"], *openai({"content": "No."})["choices"]]}
    assert converted({"messages": [ASKED], "response": several})["remarks"] == ["other_choices"]


@pytest.mark.parametrize(
    "data",
    [
        {"error": {"code": 404, "message": "No such port."}},
        {"choices": [{"text": "Leith", "label": "A"}]},
        [{"type": "place", "text": "Leith"}],
        [{"type": "text", "name": "port"}, {"type": "number", "name": "day"}],
    ],
)
def test_an_answer_that_is_data_stays_data(data):
    assert json.loads(converted({"instruction": Q, "output": data})["messages"][1]["content"]) == data


def test_a_result_that_lists_files_stays_data():
    files = [{"type": "file", "name": "tides.csv"}, {"type": "folder", "name": "old"}]
    assert json.loads(converted({"messages": [ASKED, CALLS, turn("tool", files)]})["messages"][2]["content"]) == files


def test_bytes_stay_out_of_the_text():
    parts = [
        {"inlineData": {"mimeType": "image/png", "data": "QUJD"}},
        {"image": {"format": "png", "source": {"bytes": "QUJD"}}},
        {"type": "document", "source": {"type": "base64", "data": "QUJD"}},
        {"type": "document", "source": {"type": "text", "data": Q}},
    ]
    row = converted({"messages": [turn("user", parts), ANSWER]})
    assert row["text"] == f"user: {Q}\n\nassistant: {A}" and json.dumps(row["messages"]).count("QUJD") == 1
    assert row["images"] == [b"ABC", b"ABC"]


def built(box, records):
    box.configure({"talk": {"kind": "chat"}}).land("talk", [one | {"id": n} for n, one in enumerate(records)])
    said = box.cli("build", "--workers", 1)
    assert said.status == 0, said.err
    return " ".join(said.err.split()), sorted(box.rows(), key=lambda row: row["source_id"])


def test_a_build_publishes_the_answers_and_names_the_parts_that_it_leaves_out(box):
    search = [{"type": "server_tool_use", "id": "s", "name": "web", "input": {}}, {"type": "web_search_tool_result"}]
    endings = [
        {"response": openai({"content": A})},
        {"response": gemini({"executableCode": {"code": "1"}}, {"text": A})},
        [turn("assistant", [{"type": "redacted_thinking", "data": "x"}, text(A)])],
        [turn("assistant", search), turn("assistant", [text(A)])],
        [turn("assistant", [{"type": "refusal", "refusal": A}])],
    ]
    questions = [turn("user", f"When is high tide at {port}?") for port in ("Leith", "Oban", "Wick", "Ayr", "Hull")]
    said, rows = built(
        box,
        [
            {"messages": [asked, *end]} if isinstance(end, list) else {"messages": [asked]} | end
            for asked, end in zip(questions, endings, strict=True)
        ],
    )
    assert [json.loads(row["messages"]) for row in rows] == [[asked, ANSWER] for asked in questions]
    kinds = ("executableCode", "redacted_thinking", "server_tool_use", "web_search_tool_result")
    assert all(f"`{kind}` in 1" in said for kind in kinds)


WRITTEN = """<functioncall> {"name": "tide", "arguments": '{"port": "St Mary's", "day": 2}'}"""
PARSED = [{"type": "function", "function": {"name": "tide", "arguments": {"port": "St Mary's", "day": 2}}}]
DEFINED = f"SYSTEM: You have these functions -\n{json.dumps(TOOL, indent=4)}\n\n{json.dumps(TOOL | {'name': 'wind'})}\n"
SPEECH = [f"USER: {Q}", f"ASSISTANT: {WRITTEN} <|endoftext|>", "FUNCTION RESPONSE: 16", f"ASSISTANT: {A} <|endoftext|>"]
GLAIVE = [
    turn("system", "You have these functions"),
    ASKED,
    turn("assistant", "", tool_calls=PARSED),
    turn("tool", "16"),
    ANSWER,
]


def test_a_build_reads_glaives_calls_and_tools(box):
    _, [row] = built(box, [{"system": DEFINED, "chat": "\n\n\n".join(SPEECH) + "\n\n\n"}])
    assert json.loads(row["messages"]) == GLAIVE
    assert [tool["function"]["name"] for tool in json.loads(row["tools"])] == ["tide", "wind"]


@pytest.mark.parametrize(
    "record",
    [
        {"chat": "\n".join([DEFINED, *SPEECH])},
        {"sample": "\n".join([DEFINED, *SPEECH])},
        {"system": DEFINED, "chat": "\n\n".join(SPEECH).replace("|>\n\n", "|> ")},
        {"system": DEFINED, "messages": [ASKED, turn("gpt", f"{WRITTEN} <|endoftext|>"), turn("tool", "16"), ANSWER]},
        {"system": DEFINED, "messages": [ASKED, turn("function-call", WRITTEN[15:]), turn("tool", "16"), ANSWER]},
    ],
)
def test_other_copies_of_glaive(record):
    assert converted(record)["messages"] == GLAIVE


def test_words_before_a_call_join_it_and_talk_of_the_markup_stays():
    chat = "\n\n\n".join([SPEECH[0], "ASSISTANT: Let me look. <|endoftext|>", *SPEECH[1:]])
    assert converted({"chat": chat})["messages"][1] == turn("assistant", "Let me look.", tool_calls=PARSED)
    assert converted({"messages": [ASKED, turn("gpt", f"{A} <|endoftext|>")]})["messages"] == [ASKED, ANSWER]
    talk = [ASKED, turn("assistant", "Write <functioncall> {name} and then <|endoftext|>.")]
    assert converted({"messages": talk})["messages"] == talk
    assert converted({"chat": chat.replace('"day": 2', '"day": ')})["reason"] == "bad_tool_call"

"""Glaive's way to write tools, calls and the ends of answers into the turns' text."""

import json
import re
from contextlib import suppress
from typing import Any

from lake_core.stages.chat.parts import calls_in
from lake_core.stages.chat.turns import Turn
from lake_core.stages.extract.conversion import Refused

_SYSTEM, _CALL, _END = "SYSTEM: ", "<functioncall>", "<|endoftext|>"
_WRITTEN_CALL = re.compile(rf"{_CALL}\s*(?=\{{)")
_DEFINITION = re.compile(r'\{\s*"name"\s*:')
_DECODER = json.JSONDecoder(strict=False)


def is_glaive(turns: list[Turn]) -> bool:
    texts = [(turn["role"], turn["content"]) for turn in turns if isinstance(turn["content"], str)]
    answers = [text for role, text in texts if role == "assistant" and text]
    has_call = any(
        _WRITTEN_CALL.search(text) and text.rstrip().removesuffix(_END).rstrip().endswith("}") for text in answers
    )
    has_ends = bool(answers) and all(text.rstrip().endswith(f" {_END}") for text in answers)
    return has_call or has_ends or any(role == "system" and text.startswith(_SYSTEM) for role, text in texts)


def without_markup(turns: list[Turn]) -> tuple[list[Turn], list[Any]]:
    """The turns, and the tools that the system prompt defined."""
    tidy: list[Turn] = []
    tools: list[Any] = []
    for turn in turns:
        said = turn["content"]
        if isinstance(said, str) and turn["role"] == "system":
            said, tools = _definitions(said.removeprefix(_SYSTEM))
            tidy += [turn | {"content": said}] if said else []
        elif isinstance(said, str) and turn["role"] == "assistant":
            turn = turn | _answer(said.strip().removesuffix(_END))
            announced = tidy and tidy[-1]["role"] == "assistant" and "tool_calls" not in tidy[-1]
            if announced and "tool_calls" in turn and not turn["content"]:
                turn["content"] = tidy.pop()["content"]
            tidy.append(turn)
        else:
            tidy.append(turn)
    return tidy, tools


def _answer(said: str) -> Turn:
    words, *calls = _WRITTEN_CALL.split(said)
    if words.startswith(_CALL):
        raise Refused("bad_tool_call", "a tool call is not a JSON object with a `name`")
    parsed = [call for written in calls for call in calls_in(written.strip().removesuffix("</functioncall>"))]
    return {"content": words.replace(_END, "").strip()} | ({"tool_calls": parsed} if parsed else {})


def _definitions(prompt: str) -> tuple[str, list[Any]]:
    """They follow its words, one JSON object after another. If any is broken, the prompt stays whole."""
    first, tools = _DEFINITION.search(prompt), []
    if first and "function" in prompt[: first.start()]:
        rest = prompt[first.start() :]
        with suppress(ValueError, RecursionError):
            while rest.startswith("{"):
                tool, end = _DECODER.raw_decode(rest)
                tools.append(tool)
                rest = rest[end:].lstrip(", \r\n")
            return "\n\n".join(filter(None, [prompt[: first.start()].rstrip(" -:\r\n"), rest.strip()])), tools
    return prompt.strip(), []

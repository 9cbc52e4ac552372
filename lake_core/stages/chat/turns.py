"""Turns in any spelling, as the `role` and `content` that transformers and TRL take."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from lake_core.settings.chat import ChatSettings
from lake_core.stages.chat.plain import REASONING
from lake_core.stages.chat.printed import structure
from lake_core.stages.chat.remarks import GUESSED_ROLES, UNKNOWN_ROLES
from lake_core.stages.extract.conversion import Refused
from lake_core.stages.extract.fields import fold
from lake_core.stages.extract.values import as_text

Turn = dict[str, Any]

ROLES = ("system", "user", "assistant", "tool")
_CALL = "call"
_NAMES = {
    "system": "system developer",
    "user": "user human prompter customer client usr question",
    "assistant": "assistant gpt bot model ai chatgpt chatbot agent bard bing answer",
    "tool": "tool observation function ipython tool_response tool_result function_response",
    _CALL: "function_call tool_call",
}
_ROLE_OF = {name: role for role, names in _NAMES.items() for name in names.split()}
_ROLE_KEYS = ("role", "from", "author", "speaker", "sender")
_CONTENT_KEYS = ("content", "value", "text", "parts", "message", "utterance")
_REASONING_KEYS = (REASONING, "reasoning", "thinking", "thought")
_WEIGHT_KEYS = ("weight", "loss_weight", "loss", "train", "training")
# The keys of an item that holds a question with its answer.
_EXCHANGES = (
    ("input", "output"),
    ("user", "assistant"),
    ("human", "assistant"),
    ("user", "bot"),
    ("question", "answer"),
    ("prompt", "response"),
    ("query", "response"),
    ("instruction", "output"),
)
_TEXT_PARTS = (None, "text", "input_text", "output_text")


def text_of(value: Any) -> str:
    return "" if value is None else as_text(value).replace("\0", "")


def is_turn(value: Any, settings: ChatSettings) -> bool:
    keys = {fold(key) for key in value} if isinstance(value, dict) else set()
    return not keys.isdisjoint([fold(settings.role)] if settings.role else _ROLE_KEYS)


class TurnReader:
    """For one record. `remarks` gathers what a person should hear of."""

    def __init__(self, settings: ChatSettings) -> None:
        self._settings = settings
        self._roles = _ROLE_OF | {fold(name): role for name, role in settings.roles.items()}
        self.remarks: set[str] = set()

    def read(self, items: Iterable[Any]) -> list[Turn]:
        turns: list[Turn] = []
        for single in (single for item in items for single in self._singles(item)):
            spoken = next((turn["role"] for turn in reversed(turns) if turn["role"] != "system"), None)
            turns += self._turns(single, "assistant" if spoken in ("user", "tool") else "user")
        speakers = list(dict.fromkeys(turn["role"] for turn in turns if turn["role"] != "system"))
        if len(speakers) == 2 and not set(speakers) & set(ROLES):
            self.remarks.add(GUESSED_ROLES)
            named = dict(zip(speakers, ("user", "assistant"), strict=True))
            turns = [t | {"role": named[t["role"]], "name": t["role"]} if t["role"] in named else t for t in turns]
        elif not set(speakers) <= set(ROLES):
            self.remarks.add(UNKNOWN_ROLES)
        return [turn for turn in turns if turn["role"] != "system" or not is_blank(turn)]

    def _singles(self, item: Any) -> Iterator[Turn]:
        if isinstance(item, list):
            if len(item) != 2 or not all(isinstance(one, str) for one in item):
                raise Refused("no_field", "a turn is a list, and not of a question and an answer; flatten it")
            yield from ({"role": role, "content": said} for role, said in zip(ROLES[1:3], item, strict=True))
        elif not isinstance(item, dict):
            yield {"content": item}
        elif item.get("type") == "function_call" and not is_turn(item, self._settings):
            yield {self._settings.role or "role": "assistant", "tool_calls": [item | {"id": item.get("call_id")}]}
        elif item.get("type") == "function_call_output":
            names = self._settings.role or "role", self._settings.content or "content", "tool_call_id"
            yield dict(zip(names, ("tool", item.get("output"), item.get("call_id")), strict=True))
        else:
            given = {key: value for key, value in item.items() if value is not None}  # a table's rows have every key
            keys = {fold(key) for key in item}
            pair = next((pair for pair in _EXCHANGES if keys.issuperset(pair)), None)
            if pair is None or is_turn(given, self._settings):
                yield given
                return
            yield {"role": "system", "content": _pop(given, ["system"])}
            yield {"role": "user", "content": _pop(given, pair[:1])}
            yield {"role": "assistant", "content": _pop(given, pair[1:])} | given

    def _turns(self, given: Turn, next_role: str) -> list[Turn]:
        """One, but for a turn whose parts are tools' results."""
        settings = self._settings
        speaker = _pop(given, [settings.role] if settings.role else _ROLE_KEYS)
        name = text_of(speaker.get("role") if isinstance(speaker, dict) else speaker)
        role = self._roles.get(fold(name), name or next_role)
        content = _pop(given, [settings.content] if settings.content else _CONTENT_KEYS)
        parts = _Parts()
        if role == _CALL:
            role, parts.calls = "assistant", _calls(content)
        else:
            parts.add(content, role)
        parts.thoughts += filter(None, [text_of(_pop(given, _REASONING_KEYS))])
        parts.calls += _calls(_pop(given, ("tool_calls", "function_call")) or [])
        turn: Turn = {"role": role, "content": parts.content()}
        turn |= {REASONING: "\n".join(parts.thoughts)} if parts.thoughts else {}
        turn |= {"tool_calls": parts.calls} if parts.calls else {}
        if (weight := _pop(given, _WEIGHT_KEYS)) is not None:
            turn["weight"] = _weight(weight)
        elif given.get("masked") is True:
            turn["weight"] = 0
        turn |= {key: given[key] for key in sorted(given) if key not in turn}
        return parts.results if parts.results and is_blank(turn) else [*parts.results, turn]


class _Parts:
    def __init__(self) -> None:
        self.said: list[str | dict[str, Any]] = []
        self.thoughts: list[str] = []
        self.calls: list[dict[str, Any]] = []
        self.results: list[Turn] = []

    def add(self, content: Any, role: str) -> None:
        if isinstance(content, dict) and isinstance(content.get("parts"), list):
            content = content["parts"]
        is_list = isinstance(content, list)
        parts = content if is_list else [content]
        if all(_is_part(part) or (isinstance(part, str) and not (is_list and role == "tool")) for part in parts):
            for part in parts:
                self._add_part(part if isinstance(part, dict) else {"text": part})
        else:
            self.said.append(text_of(content))  # data, such as a tool's result

    def content(self) -> str | list[dict[str, Any]]:
        """A string, unless it has pictures or other parts that are no text."""
        if len(texts := [part for part in self.said if isinstance(part, str)]) == len(self.said):
            return "\n".join(filter(None, texts))
        return [{"type": "text", "text": part} if isinstance(part, str) else part for part in self.said]

    def _add_part(self, given: dict[str, Any]) -> None:
        part = {key: value for key, value in given.items() if value is not None}
        kind, said = part.get("type"), _pop(dict(part), ("text", "value", "content", "thinking"))
        if call := _pop(dict(part), ("functionCall", "function_call")):
            self.calls += _calls(call)
        elif isinstance(result := _pop(dict(part), ("functionResponse", "function_response")), dict):
            self._add_result(result.get("response", result), name=result.get("name"))
        elif kind in ("tool_call", "tool_use", "function_call"):
            self.calls += _calls(part if said is None else said)
        elif kind == "tool_result":
            self._add_result(said, tool_call_id=part.get("tool_use_id"), is_error=part.get("is_error"))
        elif kind in ("thinking", "reasoning") or part.get("thought") is True:
            self.thoughts.append(text_of(said))
        else:
            self.said.append(text_of(said) if kind in _TEXT_PARTS and (kind or said is not None) else part)

    def _add_result(self, content: Any, **keys: Any) -> None:
        inner = _Parts()
        inner.add(content, "tool")
        self.results.append({"role": "tool", "content": inner.content()} | {k: v for k, v in keys.items() if v})


def is_blank(turn: Turn) -> bool:
    return isinstance(turn["content"], str) and not turn["content"].strip() and "tool_calls" not in turn


def _is_part(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    keys = {fold(key).replace("_", "") for key, held in value.items() if held is not None}
    kinds = ("text", "input_", "output_", "image", "audio", "video", "file", "tool_", "function_", "think", "reason")
    alone = {"text", "thought", "thoughtsignature", "functioncall", "functionresponse", "inlinedata", "filedata"}
    return str(value.get("type")).startswith(kinds) or bool(keys and keys <= alone)


def _pop(given: dict[str, Any], names: Iterable[str]) -> Any:
    """Takes out the first of these keys that it has, in any case."""
    keys = {fold(key): key for key in given}
    return next((given.pop(keys[name]) for name in map(fold, names) if name in keys), None)


def _weight(value: Any) -> int | float:
    if isinstance(value, str):
        value = {"true": 1, "false": 0, "1": 1, "0": 0}.get(value.lower())
    if not isinstance(value, int | float | Decimal) or value < 0:
        raise Refused("no_field", "a turn's weight is not a number from 0 up, nor true or false")
    return int(value) if value == int(value) else float(value)


def _calls(value: Any) -> list[dict[str, Any]]:
    calls = structure(value)
    return [_call(structure(call)) for call in (calls if isinstance(calls, list) else [calls])]


def _call(call: Any) -> dict[str, Any]:
    function = (call.get("function") or call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise Refused("bad_tool_call", "a tool call is not a JSON object with a `name`")
    arguments = structure(_pop(dict(function), ("arguments", "args", "input", "parameters")) or {})
    if not isinstance(arguments, dict):
        raise Refused("bad_tool_call", "a tool call's arguments are not a JSON object")
    named = {"id": call["id"]} if call.get("id") else {}
    return named | {"type": "function", "function": {"name": function["name"], "arguments": arguments}}

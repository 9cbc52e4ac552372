"""Turns in any spelling, as the `role` and `content` that transformers and TRL take."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import groupby
from typing import Any

from lake_core.settings.chat import ChatSettings
from lake_core.stages.chat.parts import Parts, calls_in, pop, text_of
from lake_core.stages.chat.plain import REASONING
from lake_core.stages.extract.conversion import Refused
from lake_core.stages.extract.fields import fold
from lake_core.stages.extract.remarks import GUESSED_ROLES, UNKNOWN_ROLES, left_out_part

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
_REASONING_KEYS = (REASONING, "reasoning", "thinking", "thought", "tool_plan")
_THOUGHT_LISTS = ("reasoning_details", "thinking_blocks")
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
# What an interface says about a message, and not in it.
_ENVELOPE = ("type", "id", "status", "model", "usage", "stop_reason", "stop_sequence")
_LANGCHAIN_TYPES = ("system", "human", "ai", "tool")
_LANGCHAIN_ENVELOPE = ("type", "id", "example", "additional_kwargs", "response_metadata", "usage_metadata")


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
        for single in (single for item in self._gathered(items) for single in self._singles(item)):
            spoken = next((turn["role"] for turn in reversed(turns) if turn["role"] != "system"), None)
            new = self._turns(single, "assistant" if spoken in ("user", "tool") else "user")
            if turns[-1:] == [{"role": "assistant", "content": ""}] and new[0]["role"] == "assistant":
                turns.pop()  # all of its parts were left out, as when a search on the server pauses an answer
            turns += new
        speakers = list(dict.fromkeys(turn["role"] for turn in turns if turn["role"] != "system"))
        if len(speakers) == 2 and not set(speakers) & set(ROLES):
            self.remarks.add(GUESSED_ROLES)
            named = dict(zip(speakers, ("user", "assistant"), strict=True))
            turns = [t | {"role": named[t["role"]], "name": t["role"]} if t["role"] in named else t for t in turns]
        elif not set(speakers) <= set(ROLES):
            self.remarks.add(UNKNOWN_ROLES)
        return [turn for turn in turns if turn["role"] != "system" or not is_blank(turn)]

    def _gathered(self, items: Iterable[Any]) -> Iterator[Any]:
        """OpenAI's Responses interface lists one turn's reasoning, words and calls as items of their own."""

        def is_part(item: Any) -> bool:
            kind = str(item.get("type")) if isinstance(item, dict) else ""
            is_models = kind == "reasoning" or kind.endswith("_call") or kind.startswith("mcp_")
            return is_models and not is_turn(item, self._settings)

        def is_assistants(item: Any) -> bool:
            return is_part(item) or (isinstance(item, dict) and item.get("role") == "assistant")

        for _, group in groupby(items, is_assistants):
            run = list(group)
            if any(map(is_part, run)):
                held = (item if is_part(item) else item.get("content") for item in run)
                parts = [part for one in held for part in (one if isinstance(one, list) else [one])]
                yield {"role": "assistant", "content": {"parts": parts}}
            else:
                yield from run

    def _singles(self, item: Any) -> Iterator[Turn]:
        if isinstance(item, list):
            if len(item) != 2 or not all(isinstance(one, str) for one in item):
                raise Refused("no_field", "a turn is a list, and not of a question and an answer; flatten it")
            yield from ({"role": role, "content": said} for role, said in zip(ROLES[1:3], item, strict=True))
        elif not isinstance(item, dict):
            yield {"content": item}
        elif str(item.get("type")).endswith("_call_output") and not is_turn(item, self._settings):
            if item["type"] in ("function_call_output", "custom_tool_call_output"):
                yield {"role": "tool", "content": item.get("output"), "tool_call_id": item.get("call_id")}
            else:
                self.remarks.add(left_out_part(item["type"]))
        elif not is_turn(item, self._settings) and (turn := _from_langchain(item)):
            yield turn
        else:
            given = {key: value for key, value in item.items() if value is not None}  # a table's rows have every key
            keys = {fold(key) for key in item}
            pair = next((pair for pair in _EXCHANGES if keys.issuperset(pair)), None)
            if pair is None or is_turn(given, self._settings):
                yield given
                return
            yield {"role": "system", "content": pop(given, ["system"])}
            yield {"role": "user", "content": pop(given, pair[:1])}
            yield {"role": "assistant", "content": pop(given, pair[1:])} | given

    def _turns(self, given: Turn, next_role: str) -> list[Turn]:
        """One, but for a turn whose parts are tools' results."""
        settings = self._settings
        speaker = pop(given, [settings.role, "role"] if settings.role else _ROLE_KEYS)
        name = text_of(speaker.get("role") if isinstance(speaker, dict) else speaker)
        role = self._roles.get(fold(name), name or next_role)
        if given.get("type") == "message":
            given = {key: value for key, value in given.items() if key not in _ENVELOPE}
        if isinstance(given.get("parts"), list):
            given["parts"] = {"parts": given["parts"]}  # so that none is taken for data
        content = pop(given, [settings.content, "content"] if settings.content else _CONTENT_KEYS)
        parts = Parts()
        if role == _CALL:
            role, parts.calls = "assistant", calls_in(content)
        else:
            parts.add(content, is_result=role == "tool")
        if isinstance(given.get("refusal"), str):
            parts.add(given.pop("refusal"))
        parts.thoughts += filter(None, [text_of(pop(given, _REASONING_KEYS))])
        for blocks in filter(None, [given.pop(key, None) for key in _THOUGHT_LISTS]):
            if not parts.thoughts:  # else they say the same again, with signatures
                parts.add_thoughts(blocks)
        self.remarks.update(map(left_out_part, parts.left_out))
        parts.calls += calls_in(pop(given, ("tool_calls", "function_call")) or [])
        turn: Turn = {"role": role, "content": parts.content()}
        turn |= {REASONING: "\n".join(parts.thoughts)} if parts.thoughts else {}
        turn |= {"tool_calls": parts.calls} if parts.calls else {}
        if (weight := pop(given, _WEIGHT_KEYS)) is not None:
            turn["weight"] = _weight(weight)
        elif given.get("masked") is True:
            turn["weight"] = 0
        turn |= {key: given[key] for key in sorted(given) if key not in turn and given[key] not in (None, [])}
        return parts.results if parts.results and is_blank(turn) else [*parts.results, turn]


def is_blank(turn: Turn) -> bool:
    return isinstance(turn["content"], str) and not turn["content"].strip() and "tool_calls" not in turn


def _from_langchain(item: Turn) -> Turn | None:
    """Its messages have the role as their `type`, and may lie under `data` or `kwargs`."""
    inner = next((item[key] for key in ("data", "kwargs") if isinstance(item.get(key), dict)), item)
    role = inner.get("type") or item.get("type")
    if role not in _LANGCHAIN_TYPES or "content" not in inner:
        return None
    more = inner.get("additional_kwargs")
    own = {key: value for key, value in inner.items() if key not in _LANGCHAIN_ENVELOPE and value not in (None, [])}
    return (more if isinstance(more, dict) else {}) | own | {"role": role}


def _weight(value: Any) -> int | float:
    if isinstance(value, str):
        value = {"true": 1, "false": 0, "1": 1, "0": 0}.get(value.lower())
    if not isinstance(value, int | float | Decimal) or value < 0:
        raise Refused("no_field", "a turn's weight is not a number from 0 up, nor true or false")
    return int(value) if value == int(value) else float(value)

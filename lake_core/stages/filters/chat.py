"""Measures of a conversation's turns."""

from typing import Any

import numpy as np
import numpy.typing as npt
import orjson
import pyarrow as pa

MEASURES = ("turns", "empty_turns", "repeated_turns")

# Real conversations have empty system prompts and tools that return nothing, so these are not turns.
_NOT_SPEAKERS = ("system", "developer", "tool", "function")
_NOT_CONTENT = frozenset({"role", "from", "name", "id", "type", "weight"})


def measure_chat(messages: pa.Array) -> dict[str, npt.NDArray[np.float64]]:
    values = np.array([_measure(orjson.loads(text or "[]")) for text in messages.to_pylist()], np.float64)
    return dict(zip(MEASURES, values.reshape(-1, len(MEASURES)).T, strict=True))


def _measure(messages: list[dict[str, Any]]) -> tuple[float, float, float]:
    spoken = [turn for turn in messages if turn.get("role", turn.get("from")) not in _NOT_SPEAKERS]
    turns = [_said(turn) for turn in spoken]
    answers_nothing = [turn.get("role") for turn in spoken] == ["assistant"]
    return 0 if answers_nothing else len(turns), turns.count(()), (len(turns) - len(set(turns))) / max(len(turns), 1)


def _said(turn: dict[str, Any]) -> tuple[str, ...]:
    """What a turn holds, be it text, a list of parts or a call to a tool."""
    said = []
    waiting: list[Any] = [value for key, value in turn.items() if key not in _NOT_CONTENT]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            if value.get("type") == "text":
                waiting.append(value.get("text"))
            else:
                waiting += value.values()
        elif isinstance(value, list):
            waiting += value
        elif value is not None and (text := str(value).strip()):
            said.append(text)
    return tuple(said)

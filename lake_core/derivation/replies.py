"""`generate`: from a model's stored replies to documents or columns."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import orjson
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from lake_core.derivation.prompts import STAGE, Prompt
from lake_core.derivation.rows import Row, changed, numbered, removed
from lake_core.runtime.answers import Answers
from lake_core.settings.derived import GenerateSettings
from lake_core.stages.chat.plain import REASONING
from lake_format.errors import LakeError

# A reply is stored as JSON: its `content`, `reasoning` and `finish`; or else a `failure`, which is a rule.
CUT_OFF, REFUSED, MALFORMED, EMPTY = "cut_off", "refused", "malformed", "empty"
REJECTED, UNANSWERED, SUPPRESSED = "rejected", "unanswered", "suppressed"

_SCALARS: dict[str, Any] = {
    "str": str,
    "int": Annotated[int, Field(ge=-(2**63), lt=2**63)],
    "float": float,
    "bool": bool,
}
_PYTHON_TYPES = _SCALARS | {f"list[{name}]": list[kind] for name, kind in _SCALARS.items()}  # type: ignore[valid-type]
# Some chat templates put the opening tag into the prompt. The closing one then has a line to itself.
_THOUGHT = re.compile(r"\A\s*<think>(.*?)</think>|\A((?:(?!<think>).)*?)^</think>$", re.DOTALL | re.MULTILINE)
_REFUSAL = re.compile(
    r"(?:(?:i'm|i am) (?:\w+ )?sorry|sorry|i apologi[sz]e|unfortunately)?[,.]? ?(?:but )?(?:as an ai[\w ]*, )?"
    r"(?:i (?:can't|cannot|can not|won't|will not|am (?:unable|not able) to)|i'm (?:unable|not able) to) "
    r"(?:help|assist|comply|fulfil+|provide|do that|generate|create|write|rewrite|answer|continue)\b"
)
_LONGEST_REFUSAL = 400


@dataclass(frozen=True)
class Replies:
    prompt: Prompt
    is_chat: bool
    stored: Answers
    failures: Answers  # of this build. The next one asks again

    def applied(self, rows: Sequence[Row]) -> Iterator[Row]:
        requests = [[] if row["reason"] else list(self.prompt.requests(row)) for row in rows]
        keys = {request.key for own in requests for request in own}
        found = self.stored.find(keys, just_stored=True)
        if len(found) < len(keys):
            found |= self.failures.find(keys - found.keys(), just_stored=True)
        if len(found) < len(keys):
            raise LakeError(f"Answers under {self.stored.store.url()} were lost. Build again, which asks for them.")
        for row, own in zip(rows, requests, strict=True):
            if row["reason"]:
                yield row
            for number, request in enumerate(own):
                child = numbered(row, number) if len(own) > 1 else row
                yield self._made(child, request.body["messages"], json.loads(found[request.key]))

    def _made(self, row: Row, asked: list[dict[str, Any]], reply: Mapping[str, Any]) -> Row:
        settings = self.prompt.settings
        content, thought = reply.get("content") or "", reply.get("reasoning")
        if found := _THOUGHT.match(content):
            content, thought = content[found.end() :], (found[1] or found[2] or "").strip()
        content = content.strip()
        if rule := reply.get("failure") or _fault(settings, content, reply["finish"]):
            return removed(row, f"{STAGE}:{rule}", reply.get("detail"))
        if settings.columns:
            values = _columns_in(content, settings)
            if values is None:
                rule = REFUSED if _is_refusal(content) else MALFORMED
                return removed(
                    row, f"{STAGE}:{rule}", f"one of {', '.join(settings.columns)} is missing, or of another type"
                )
            return row | values
        if not self.is_chat:  # in a conversation, a refusal may be the very thing to learn
            return removed(row, f"{STAGE}:{REFUSED}") if _is_refusal(content) else changed(row, {"text": content})
        answer = {"role": "assistant", "content": content} | ({REASONING: thought} if thought else {})
        turns = asked[1:] if settings.system else asked
        unjudged = row | {"rejected": None, "label": None}
        return changed(unjudged, {"messages": orjson.dumps([*turns, answer]).decode()})


def _fault(settings: GenerateSettings, content: str, finish: str | None) -> str | None:
    if finish in ("content_filter", REFUSED):
        return REFUSED
    if (finish == "length" and not settings.keep_cut_off) or content.startswith("<think>"):
        return CUT_OFF
    return None if content else EMPTY


def _is_refusal(content: str) -> bool:
    return len(content) <= _LONGEST_REFUSAL and bool(_REFUSAL.match(content.lower().replace("’", "'")))


def _columns_in(content: str, settings: GenerateSettings) -> dict[str, Any] | None:
    """The last that fit, since a model that reasons ends with its verdict."""
    if settings.pattern:
        candidates = [found.groupdict() for found in re.finditer(settings.pattern, content)]
    else:
        candidates = [*_bare_value(content, settings.columns), *_json_objects(content)]
    for values in reversed(candidates):
        with suppress(KeyError, ValidationError):
            return {name: _typed(kind, values[name]) for name, kind in settings.columns.items()}
    return None


def _json_objects(content: str) -> Iterator[dict[str, Any]]:
    decoder, end = json.JSONDecoder(), 0
    for start in (found.start() for found in re.finditer(r'\{\s*"', content)):
        if start >= end:
            with suppress(ValueError, RecursionError):
                values, end = decoder.raw_decode(content, start)
                yield values


def _bare_value(content: str, columns: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """For a single column: `4`, `Score: 4` or a JSON list, with nothing else."""
    if len(columns) > 1:
        return
    [(name, kind)] = columns.items()
    value = re.sub(rf"\A\W*{name}\W*[:=]", "", content, flags=re.IGNORECASE).strip()
    if kind.startswith("list"):
        with suppress(ValueError, RecursionError):
            yield {name: json.loads(value.removeprefix("```json").strip("`"))}
    elif kind != "str":
        yield {name: value.strip("*` ").removesuffix(".")}
    elif "{" not in value:
        yield {name: value}


def _typed(kind: str, value: object) -> object:
    is_truth_for_a_number = isinstance(value, bool) and kind in ("int", "float")
    return _adapter(kind).validate_python(None if is_truth_for_a_number else value)


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_PYTHON_TYPES[kind], config=ConfigDict(allow_inf_nan=False))

"""Logs of calls to a model's API: the request and the reply, without the envelopes round them."""

import re
from dataclasses import dataclass
from typing import Any

from lake_core.stages.chat.parts import bare, by_bare_name
from lake_core.stages.chat.printed import structure
from lake_core.stages.extract.conversion import Refused

# The keys that they lie under, as `bare` spells them.
_REQUESTS = {"request", "requestbody", "body", "params", "payload", "modelinput", "inputbodyjson", "input"}
_OPTIONS = {"config", "toolconfig"}
_REPLIES = ("response", "responsebody", "body", "result", "modeloutput", "output", "outputbodyjson", "completion")
# Not any name that ends so: a `judge_response` is about the answer.
_OTHER_REPLIES = re.compile(
    r"(?:api|raw|full|http|llm|model|chat|openai|anthropic|claude|gemini|bedrock)*"
    r"(?:response|resp|reply|result|output|completion)(?:json|raw)?"
)

_ITEMS = ("message", "reasoning", "function_call", "custom_tool_call")  # of OpenAI's Responses interface
_THOUGHTS = ("reasoning_content", "reasoning", "thinking", "reasoning_details", "thinking_blocks", "tool_plan")
_OF_A_MESSAGE = ("content", "parts", "refusal", "tool_calls", "function_call", *_THOUGHTS)
_STOPS = ("finishreason", "stopreason", "donereason", "completionreason")
_CUT = {"length", "maxtokens", "maxoutputtokens", "contentfilter", "contentfiltered", "safety", "recitation"}
_CUT |= {"modelcontextwindowexceeded", "incomplete"}
_EVENTS = ("message_start", "response.created")
_DEPTH = 4


@dataclass(frozen=True)
class Reply:
    items: list[Any]  # turns, or the items of OpenAI's Responses interface
    stop: Any  # why the model stopped
    has_others: bool = False  # the request asked for several answers
    continues: bool = False  # its interface goes on from an answer that the request began

    @property
    def is_cut_short(self) -> bool:
        return bare(str(self.stop).rpartition(".")[2]) in _CUT


def with_request(fields: dict[str, Any], depth: int = _DEPTH) -> dict[str, Any]:
    """With the fields of the request in place of the field that holds it."""
    for key, value in fields.items() if depth else ():
        name = bare(key)
        inner = structure(value) if name in _REQUESTS or name in _OPTIONS else None
        if not isinstance(inner, dict):
            continue
        inner = with_request(inner, depth - 1)
        if not by_bare_name(inner).keys().isdisjoint(_signs_of(name)):
            rest = {other: held for other, held in fields.items() if other != key and held is not None}
            return with_request(inner | rest, depth - 1)
    return fields


def _signs_of(name: str) -> tuple[str, ...]:
    if name in _OPTIONS:
        return ("tools", "systeminstruction")
    # Any data may be an `input`, so that one must have turns, or be Bedrock's.
    others = ("inputcontenttype",) if name == "input" else ("input", "prompt", "inputtext")
    return ("messages", "contents", *others)


def reply_among(fields: dict[str, Any], *, is_log: bool) -> tuple[list[str], Reply] | None:
    """A record's reply, with the fields that hold it."""
    own = {key: value for key, value in fields.items() if key in ("choices", "candidates", "output")}
    if own and (reply := _reply_of(by_bare_name(fields))):
        return list(own), reply
    if "done" in fields and _is_answer(fields.get("message")):  # Ollama's, among the fields of its request
        return ["message", "done"], Reply([_message(fields["message"])], _stop(by_bare_name(fields)))
    for key, value in fields.items():
        is_reply = bare(key) in _REPLIES or _OTHER_REPLIES.fullmatch(bare(key))
        if is_reply and (reply := reply_in(value, is_log=is_log)):
            return [key], reply
    return None


def reply_in(value: Any, *, is_log: bool, depth: int = _DEPTH) -> Reply | None:
    """None for anything that is not an interface's envelope. Outside a log, an error may be the answer to learn."""
    value = structure(value)
    if _is_stream(value):
        raise Refused("no_field", "the response is in the chunks of a stream; log the assembled response")
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict) or not depth:
        return None
    envelope = by_bare_name(value)
    if is_log:
        check_not_failed(value)
    inner = (reply_in(envelope[key], is_log=is_log, depth=depth - 1) for key in _REPLIES if key in envelope)
    return _reply_of(envelope) or _lone_reply(value, envelope) or next(filter(None, inner), None)


def check_not_failed(fields: dict[str, Any]) -> None:
    envelope = by_bare_name(fields)
    error, feedback, status = envelope.get("error"), envelope.get("promptfeedback"), envelope.get("statuscode")
    if (
        (isinstance(error, dict) and not by_bare_name(error).keys().isdisjoint(("message", "error", "errormessage")))
        or (isinstance(feedback, dict) and "blockreason" in by_bare_name(feedback))
        or (isinstance(status, int) and status >= 400 and "body" in envelope)
        or (envelope.get("type") in ("expired", "canceled") and len(envelope) == 1)
    ):
        raise Refused("no_answer", "the request failed or was blocked")


def _reply_of(envelope: dict[str, Any]) -> Reply | None:
    """By the keys that only an envelope has."""
    for key in ("choices", "candidates", "results", "outputs"):
        choices = structure(envelope.get(key))
        if isinstance(choices, list) and choices and isinstance(choices[0], dict):
            first = by_bare_name(choices[0])
            said = first.get("message", first.get("content"))
            if isinstance(said, dict) and not said.keys().isdisjoint(("role", "parts", "content")):
                return Reply([_message(said)], _stop(first), len(choices) > 1)
            if _stop(first) or envelope.get("object") == "text_completion":
                return Reply([_message({"content": first.get("text") or first.get("outputtext")})], _stop(first))
    output = structure(envelope.get("output"))
    if isinstance(output, list) and (envelope.get("object") == "response" or any(map(_is_item, output))):
        return Reply(output or [_message({})], envelope.get("status") or _stop(envelope))
    if isinstance(output, dict) and _is_answer(output.get("message")):
        return Reply([_message(output["message"])], _stop(envelope), continues=True)
    return None


def _lone_reply(value: dict[str, Any], envelope: dict[str, Any]) -> Reply | None:
    stop = _stop(envelope)
    is_message = _is_answer(value) and value.get("type") == "message"
    if is_message or (stop and (_is_answer(value) or "content" in envelope)):
        return Reply([_message(value)], stop, continues=True)
    message: Any = envelope.get("message")
    if _is_answer(message):
        return Reply([_message(message)], stop or message.get("stop_reason"), continues=True)
    texts = [envelope[key] for key in ("generation", "completion", "response", "text") if key in envelope]
    has_ended = stop or (envelope.get("done") is True and "model" in envelope)
    if has_ended and texts and isinstance(texts[0], str):
        return Reply([_message(value | {"content": texts[0]})], stop)
    return None


def _message(given: dict[str, Any]) -> dict[str, Any]:
    message = {"role": "assistant"} | {key: given[key] for key in _OF_A_MESSAGE if key in given}
    if isinstance(given.get("audio"), dict) and not given.get("content"):
        message["content"] = given["audio"].get("transcript")
    return message


def _stop(envelope: dict[str, Any]) -> Any:
    return next((envelope[key] for key in _STOPS if key in envelope), None)


def _is_answer(value: Any) -> bool:
    return isinstance(value, dict) and value.get("role") == "assistant"


def _is_item(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") in _ITEMS


def _is_stream(value: Any) -> bool:
    if isinstance(value, str):
        return value.startswith(('data: {"id":', 'data: {"candidates"', *(f"event: {name}" for name in _EVENTS)))
    first = value[0] if isinstance(value, list) and value else value
    if not isinstance(first, dict):
        return False
    is_one_of_several = first is not value and len(value) > 1 and "candidates" in first
    is_event = first.get("type") in _EVENTS or "messageStart" in first
    return is_one_of_several or is_event or first.get("object") == "chat.completion.chunk"

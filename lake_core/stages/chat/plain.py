"""The plain rendering of a conversation."""

import json
from collections.abc import Iterator
from typing import Any

REASONING = "reasoning_content"
BETWEEN = "\n\n"
_ROLE_KEYS = ("role", "from", "speaker")
_CONTENT_KEYS = ("content", "value", "text")


def render(messages: list[Any], *, reasoning: bool = False) -> str:
    """One `role: content` paragraph per message. Tool calls follow the content, as JSON."""
    return BETWEEN.join(head + said for head, said in paragraphs(messages, reasoning=reasoning))


def paragraphs(messages: list[Any], *, reasoning: bool) -> Iterator[tuple[str, str]]:
    for message in messages:
        role, said = turn(message)
        if reasoning and isinstance(message, dict) and (thought := _plain(message.get(REASONING))):
            said = f"<think>\n{thought}\n</think>\n{said}"
        yield role and f"{role}: ", said


def is_learned(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") == "assistant" and message.get("weight") != 0


def turn(message: Any) -> tuple[str, str]:
    """A message's role and what it says, either of which may be empty."""
    if not isinstance(message, dict):
        return "", _plain(message)
    said = (_first(message, _CONTENT_KEYS), message.get("tool_calls") or message.get("function_call"))
    return _plain(_first(message, _ROLE_KEYS)), "\n".join(filter(None, map(_plain, said)))


def _first(message: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((message[key] for key in keys if message.get(key) is not None), None)


def _plain(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_plain, content)))
    if isinstance(content, dict):
        if isinstance(content.get("text"), str):
            return str(content["text"])
        if str(content.get("type")).startswith(("image", "input_image", "audio", "input_audio", "file")):
            return ""  # often megabytes of base64
    return json.dumps(content, ensure_ascii=False, default=str)

"""A conversation's pictures: each becomes a part of the type `image`, and its file or path goes into a list."""

import base64
import binascii
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from lake_core.stages.chat.layouts import Conversation
from lake_core.stages.chat.parts import bare, by_bare_name
from lake_core.stages.chat.printed import structure
from lake_core.stages.chat.turns import Turn
from lake_core.stages.extract.contract import NO_PICTURE
from lake_core.stages.extract.conversion import Refused
from lake_core.stages.extract.detection import signature_of

Picture = bytes | str  # a file's content, or its path

FIELDS = ("images", "image", "image_paths", "image_path", "image_files", "image_file", "img")
_MARKER = "<image>"
_TYPES = {"image", "imageurl", "inputimage"}
_HOLDERS = ("bytes", "data", "base64", "image", "imageurl", "inlinedata", "source", "url", "path")
_SHORTEST_BASE64 = 64


def with_pictures(conversation: Conversation, field: Any) -> tuple[Conversation, list[Picture]]:
    """`field` is the value of the record's own field for pictures."""
    field = structure(field) if isinstance(field, str) and field.startswith("[") else field
    listed = [one for one in map(_picture_in, field if isinstance(field, list) else [field]) if one]
    turns = [*conversation.messages, *(conversation.rejected or ())]
    if not listed and all(isinstance(turn["content"], str) and "images" not in turn for turn in turns):
        return conversation, []
    turns = [_with_parts(turn, split=bool(listed)) for turn in turns]
    if listed and not any(_is_picture(part) for turn in turns for part in _parts(turn)):
        at = next((at for at, turn in enumerate(turns) if turn["role"] == "user"), 0)
        turns[at] = turns[at] | {"content": [*({"type": "image"} for _ in listed), *_parts(turns[at])]}

    pictures: list[Picture] = []
    placed: list[int] = []  # positions in `listed`
    for at, turn in enumerate(turns):
        parts = _parts(turn)
        for number, part in enumerate(parts):
            picture = _picture_in(part) if _is_picture(part) else None
            if not _is_picture(part) or (_is_remote(picture) and not listed) or "fileid" in by_bare_name(part):
                continue
            if picture is None:
                placed.append(part["index"] if type(part.get("index")) is int else len(placed))
                if placed[-1] not in range(len(listed)):
                    raise Refused(NO_PICTURE, f"it has more places for pictures than the {len(listed)} that it lists")
            elif picture in listed:
                placed.append(listed.index(picture))
            pictures.append(picture or listed[placed[-1]])
            parts[number] = {"type": "image"}
            turns[at] = turn | {"content": parts}
    if len(set(placed)) < len(listed):
        raise Refused(NO_PICTURE, f"it lists {len(listed)} pictures, and has places for {len(set(placed))}")
    count = len(conversation.messages)
    return replace(conversation, messages=turns[:count], rejected=turns[count:] or None), pictures


def _parts(turn: Turn) -> list[dict[str, Any]]:
    content = turn["content"]
    return [{"type": "text", "text": content}] * bool(content) if isinstance(content, str) else list(content)


def _with_parts(turn: Turn, *, split: bool) -> Turn:
    """With a part for each marker in its text, and for each picture that the turn lists, as Ollama's do."""
    own = turn.get("images") if isinstance(turn.get("images"), list) else None
    parts = [new for part in _parts(turn) for new in (_split(part) if split else [part])]
    parts = [*({"type": "image", "image": one} for one in own or ()), *parts]
    turn = {key: value for key, value in turn.items() if key != "images" or own is None}
    return turn | {"content": parts} if any(map(_is_picture, parts)) else turn


def _split(part: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if part["type"] != "text" or _MARKER not in part["text"]:
        yield part
        return
    for at, text in enumerate(part["text"].split(_MARKER)):
        if at:
            yield {"type": "image"}
        if text.strip():
            yield {"type": "text", "text": text.strip("\n")}


def _is_picture(part: dict[str, Any]) -> bool:
    return bare(str(part.get("type"))) in _TYPES


def _is_remote(picture: Picture | None) -> bool:
    return isinstance(picture, str) and "://" in picture[:12]


def _picture_in(value: Any) -> Picture | None:
    if isinstance(value, dict):
        own = by_bare_name(value)
        for key in (key for key in _HOLDERS[:3] if isinstance(own.get(key), str) and not own[key].startswith("data:")):
            own[key] = own[key] and f"data:,{own[key]}"  # these hold nothing but base64
        return next(filter(None, (_picture_in(own.get(key)) for key in _HOLDERS)), None)
    if not isinstance(value, str):
        return value if isinstance(value, bytes) else None
    is_inline = value.startswith("data:")
    if is_inline or len(value) >= _SHORTEST_BASE64:
        with suppress(binascii.Error, ValueError):
            data = base64.b64decode(unquote(value.partition(",")[2]) if is_inline else value)
            if is_inline or signature_of(data[:512]) == "image":
                return data
    return unquote(value.removeprefix("file://")) if value.startswith("file://") else value.strip()

"""The parts of a turn's content, as OpenAI's, Anthropic's, Gemini's and Bedrock's interfaces spell them."""

import re
from collections.abc import Iterable
from typing import Any

from lake_core.stages.chat.printed import structure, written_call
from lake_core.stages.extract.conversion import Refused
from lake_core.stages.extract.fields import fold
from lake_core.stages.extract.values import as_text

# Kinds of part, as `bare` spells their `type`, or their only key if they have no type.
_TEXTS = {"text", "inputtext", "outputtext", "summarytext", "refusal"}
_THOUGHTS = {"thinking", "reasoning", "reasoningtext", "reasoningcontent"}
_CALLS = {"toolcall", "tooluse", "functioncall", "customtoolcall"}
_RESULTS = {"toolresult", "functionresponse"}
_MEDIA = {"image", "imageurl", "inputimage", "audio", "audiourl", "inputaudio", "video", "videourl", "inputvideo"}
_FILES = {"file", "inputfile", "document", "inlinedata", "filedata"}
_HOLDERS = {"guardcontent", "citationscontent", "searchresult"}  # of further text
_KNOWN = _TEXTS | _THOUGHTS | _CALLS | _RESULTS | _MEDIA | _FILES | _HOLDERS
_ABOUT_A_PART = {"thought", "thoughtsignature", "videometadata", "mediaresolution", "cachepoint", "cachecontrol"}
_TYPE = re.compile(r"[a-z][a-z0-9_]*")


def text_of(value: Any) -> str:
    return "" if value is None else as_text(value).replace("\0", "")


def bare(name: str) -> str:
    """The same for `tool_use` and `toolUse`."""
    return fold(name).replace("_", "")


def by_bare_name(value: dict[str, Any]) -> dict[str, Any]:
    """Without nulls, since a table's rows and an SDK's objects have every key."""
    return {bare(key): item for key, item in value.items() if item is not None}


def pop(given: dict[str, Any], names: Iterable[str]) -> Any:
    """Takes out the first of these keys that it has, in any case."""
    keys = {fold(key): key for key in given}
    return next((given.pop(keys[name]) for name in map(fold, names) if name in keys), None)


def are_parts(content: Any) -> bool:
    """As opposed to data, such as a structured answer."""
    if isinstance(content, dict) and isinstance(content.get("parts"), list):
        return True
    items = content if isinstance(content, list) else [content]
    if not all(isinstance(item, dict | str) for item in items):
        return False
    return all(isinstance(item, str) for item in items) or any(map(_is_known, items))


class Parts:
    def __init__(self) -> None:
        self.said: list[str | dict[str, Any]] = []
        self.thoughts: list[str] = []
        self.calls: list[dict[str, Any]] = []
        self.results: list[dict[str, Any]] = []
        self.left_out: set[str] = set()  # the kinds that have no place in a conversation
        self._between = "\n"

    def add(self, content: Any, *, is_result: bool = False) -> None:
        if isinstance(content, dict) and isinstance(content.get("parts"), list):
            items, is_data = content["parts"], False
        elif is_result:
            items = content if isinstance(content, list) else [content]
            is_data = not isinstance(content, str) and not any(map(_is_in_results, items))
        else:
            items = content if isinstance(content, list) else [content]
            is_data = not are_parts(content) and not (isinstance(content, list) and all(map(_is_tagged, items)))
        if is_data and items:
            self.said.append(text_of(content))
            return
        for item in items:
            self._add_part(item if isinstance(item, dict) else {"text": item})

    def add_thoughts(self, blocks: Any) -> None:
        """Those that a gateway lists beside the content."""
        for block in blocks if isinstance(blocks, list) else [blocks]:
            if thought := _words_in(block) or (isinstance(block, dict) and _words_in(block.get("summary"))):
                self.thoughts.append(thought)
            elif isinstance(block, dict):
                self.left_out.add(_kind_of(block))

    def content(self) -> str | list[dict[str, Any]]:
        """A string, unless it has pictures or other parts that are no text."""
        texts = [part for part in self.said if isinstance(part, str)]
        if len(texts) == len(self.said):
            return self._between.join(filter(None, texts))
        return [{"type": "text", "text": part} if isinstance(part, str) else part for part in self.said]

    def _add_part(self, given: dict[str, Any]) -> None:
        part, name = by_bare_name(given), _kind_of(given)
        kind = bare(name)
        # An untyped part has all under the key that names it.
        body = part[kind] if "type" not in part and isinstance(part.get(kind), dict) else given
        if part.get("citations") is not None or kind == "citationscontent":
            self._between = ""  # a citation cuts a sentence into parts
        if kind in _THOUGHTS or part.get("thought") is True:
            self._add_thought(by_bare_name(body), name)
        elif kind in _TEXTS or kind in _HOLDERS:
            self.said.append(_words_in(body))
        elif kind in _CALLS:
            self.calls += calls_in(part.get("value") or part.get("text") or part.get("content") or body)
        elif kind in _RESULTS:
            self._add_result(body)
        elif kind == "json":
            self.said.append(text_of(part.get("json", given)))
        elif kind in _MEDIA or kind in _FILES:
            self.said.append(_attachment(kind, {key: value for key, value in given.items() if value is not None}))
        elif kind:
            self.left_out.add(name)

    def _add_thought(self, part: dict[str, Any], name: str) -> None:
        if thought := _words_in(part) or _words_in(part.get("summary")):
            self.thoughts.append(thought)
        elif part.get("encryptedcontent") or part.get("redactedcontent"):
            self.left_out.add(name)

    def _add_result(self, given: dict[str, Any]) -> None:
        part, inner = by_bare_name(given), Parts()
        result = next(
            (part[key] for key in ("response", "content", "value", "text", "output", "result") if key in part), ""
        )
        if "toolcallid" in part and isinstance(result, dict) and result.keys() == {"type", "value"}:
            result = result["value"]  # as Vercel's library wraps it
        inner.add(result, is_result=True)
        keys = {
            "name": part.get("name") or part.get("toolname"),
            "tool_call_id": part.get("tooluseid") or part.get("toolcallid") or part.get("id"),
            "is_error": part.get("iserror") or part.get("status") == "error",
        }
        self.results.append({"role": "tool", "content": inner.content()} | {k: v for k, v in keys.items() if v})
        self.left_out |= inner.left_out


def _kind_of(part: dict[str, Any]) -> str:
    if isinstance(part.get("type"), str):
        return str(part["type"])
    names = [key for key, value in part.items() if value is not None and bare(key) not in _ABOUT_A_PART]
    return next((name for name in names if bare(name) in _KNOWN), names[0] if names else "")


def _is_known(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    part, kind = by_bare_name(item), bare(_kind_of(item))
    if "type" in part:
        has_words = not part.keys().isdisjoint(("text", "value", "content", kind))
        return kind in _KNOWN and (has_words or kind not in _TEXTS | _HOLDERS)
    is_alone = len(part.keys() - _ABOUT_A_PART) == 1
    return is_alone and kind in _KNOWN and isinstance(part[kind], str if kind == "text" else dict)


def _is_in_results(item: Any) -> bool:
    """A tool's data may well list files or documents."""
    is_json = isinstance(item, dict) and by_bare_name(item).keys() == {"json"}
    if not _is_known(item):
        return is_json
    kind = bare(_kind_of(item))
    is_passage = kind == "searchresult" and isinstance(item.get("content"), list)
    is_document = kind == "document" and isinstance(item.get("source"), dict)
    return kind in _TEXTS | _MEDIA | _RESULTS or is_passage or is_document


def _is_tagged(item: Any) -> bool:
    """Whether it has the shape of a part, of whatever kind."""
    if not isinstance(item, dict):
        return isinstance(item, str)
    held = [value for key, value in by_bare_name(item).items() if key not in _ABOUT_A_PART]
    return bool(_TYPE.fullmatch(str(item.get("type") or ""))) or [type(value) for value in held] in ([], [dict])


def _words_in(value: Any) -> str:
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(_words_in, value)))
    if not isinstance(value, dict):
        return text_of(value)
    part = by_bare_name(value)
    keys = ("text", "value", "content", "thinking", "reasoning", "refusal", "reasoningtext")
    return _words_in(next((part[key] for key in keys if key in part), None))


def _attachment(kind: str, part: dict[str, Any]) -> str | dict[str, Any]:
    """With a `type` by which the plain text leaves its bytes out."""
    source = part.get("source")
    if isinstance(source, dict) and source.get("type") in ("text", "content"):
        return _words_in(source.get("data") or source.get("content"))
    if "type" in part:
        return {"type": "file", "file": part} if kind in ("inputfile", "document") else part
    about = next((by_bare_name(value) for value in part.values() if isinstance(value, dict)), {})
    is_picture = kind == "image" or str(about.get("mimetype")).startswith("image")
    return {"type": "image" if is_picture else "file"} | part


def calls_in(value: Any) -> list[dict[str, Any]]:
    calls = written_call(value)
    return [_call(structure(call)) for call in (calls if isinstance(calls, list) else [calls])]


def _call(call: Any) -> dict[str, Any]:
    function = (call.get("function") or call.get("custom") or call) if isinstance(call, dict) else None
    name = (function.get("name") or function.get("toolName")) if isinstance(function, dict) else None
    if not isinstance(function, dict) or not isinstance(name, str):
        raise Refused("bad_tool_call", "a tool call is not a JSON object with a `name`")
    if str(call.get("type")).startswith("custom"):  # such a tool takes free text
        arguments = {"input": function.get("input")}
    else:
        given = {key: value for key, value in function.items() if value is not None}
        arguments = structure(pop(given, ("arguments", "args", "input", "parameters")) or {})
    if not isinstance(arguments, dict):
        raise Refused("bad_tool_call", "a tool call's arguments are not a JSON object")
    id = call.get("call_id") or call.get("toolUseId") or call.get("toolCallId") or call.get("id")
    named = {"id": id} if id else {}
    return named | {"type": "function", "function": {"name": name, "arguments": arguments}}

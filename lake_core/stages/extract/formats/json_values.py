"""JSON laid out freely: an array of records, objects one after another, or an object that wraps the array."""

import re
from collections.abc import Iterator
from contextlib import suppress

from lake_core.stages.extract.fields import CONTENT_NAMES, fold
from lake_core.stages.extract.formats.frames import records_in
from lake_core.stages.extract.formats.jsonl import json_record
from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord, skipped, too_large, unreadable
from lake_core.stages.extract.streams import CHUNK, MAX_DOCUMENT_BYTES, Damage, Stream
from lake_core.stages.extract.values import TooDeep, parse_exactly

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|' + _STRING + rb")*+", re.DOTALL)
_STRING_REST = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_SCALAR = re.compile(_STRING + rb'|(?://|#|```)[^\n]*+|[^\s"\[\]{},][^\n"\[\]{},]*+', re.DOTALL)
_GAP = re.compile(rb"(?:[\s,\x1a\x1e\0]++|\xef\xbb\xbf)*+")
_SIMPLE = rb"(?:" + _STRING + rb"|[-+.\w]++|[\[{](?:[^\"\[\]{}]++|" + _STRING + rb")*+[\]}])"
_KEY = re.compile(rb'[\s,]*+"([^"\\]*+)"\s*+:\s*+')
_SIMPLE_VALUE = re.compile(_SIMPLE, re.DOTALL)
_RECORDS = re.compile(rb"\[\s*+\{")
_WRAPPERS = frozenset({"data", "records", "rows", "items", "documents", "docs", "results", "examples", "articles"})
_FIRST_WINDOW = 1 << 12


def read(stream: Stream, encoding: str | None, *, frames: bool = True) -> Iterator[RawRecord]:
    """With `frames`, an object that stands first and holds a whole table gives its rows."""
    wrapper = stream.read(_wrapper_length(stream.peek(CHUNK)))
    in_array = bool(wrapper)
    count = 0
    seen_object = False
    while first := _skip_gap(stream):
        if first == (b"]" if in_array else b"["):
            stream.read(1)
            in_array = not in_array
            if wrapper:
                yield from _rest_of_wrapper(stream, wrapper)
                wrapper = b""
            continue
        count += 1
        may_be_frame = frames and count == 1 and first == b"{" and not in_array
        source = _next_value(stream, limit=MAX_DOCUMENT_BYTES if may_be_frame else MAX_RECORD_BYTES)
        place = f"JSON value {count:,}"
        seen_object |= first == b"{"
        if isinstance(source, int):
            yield too_large(place, source)
        elif may_be_frame:
            yield from _frame_or_record(source, encoding, place)
        elif seen_object and first == b'"':
            yield unreadable(f"{place} is a loose string among objects; mend the brackets before it", source)
        else:
            yield json_record(source, encoding, place)
    if in_array:
        yield unreadable("the JSON array is not closed, so the file was probably cut short; copy it again", wrapper)


def _frame_or_record(source: bytes, encoding: str | None, place: str) -> list[RawRecord]:
    record = json_record(source, encoding, place)
    with suppress(TooDeep):
        if record.fields and records_in(record.fields, 0):
            return records_in(parse_exactly(record.body.decode()), len(source)) or []  # no number is rounded
    return [record if len(source) <= MAX_RECORD_BYTES else too_large(place, len(source))]


def _wrapper_length(head: bytes) -> int:
    """The length of an opening such as `{"version": 1, "data": [`, or 0 if the first object is itself a record."""
    at = len(head) - len(head.lstrip()) + 1
    if head[at - 1 : at] != b"{":
        return 0
    while (key := _KEY.match(head, at)) and (name := fold(key[1].decode(errors="replace"))) not in CONTENT_NAMES:
        if _RECORDS.match(head, key.end()):
            holds_content = re.match(rb'[^}]*?"(?i:text|content|messages)"\s*:', head[key.end() :])
            only_key = not head[:at].strip(b"{ \t\r\n")
            return key.end() + 1 if name in _WRAPPERS or (only_key and holds_content and b'"role"' not in head) else 0
        if not (value := _SIMPLE_VALUE.match(head, key.end())):
            break
        at = value.end()
    return 0


def _rest_of_wrapper(stream: Stream, opening: bytes) -> Iterator[RawRecord]:
    rest = _next_value(stream, depth=1)
    if isinstance(rest, int):
        yield too_large("what follows the array of records", rest)
    elif _RECORDS.search(rest):
        yield unreadable("the JSON object holds several arrays of records; save each as a file", opening + rest)
    elif (opening + rest).count(b'"') > 2:
        yield skipped("the fields around the array of records", opening + rest)


def _skip_gap(stream: Stream) -> bytes:
    """Pass over what separates values, and give the next byte."""
    while True:
        window = stream.peek(256) or stream.read(1)
        gap = _GAP.match(window).end()  # type: ignore[union-attr]
        stream.read(gap)
        if gap < len(window) or not window:
            return window[gap : gap + 1]


def _next_value(stream: Stream, depth: int = 0, limit: int = MAX_RECORD_BYTES) -> bytes | int:
    """The source of the next value, found by its brackets so that a broken one costs no other. Too large: its size."""
    if not depth and stream.peek(1) not in b"{[":
        return _next_scalar(stream)
    parts: list[bytes] = []
    size, window, in_string = 0, _FIRST_WINDOW, False
    try:
        while data := stream.peek(window) or stream.read(1):
            end, depth, in_string = _scan(data, depth, in_string)
            part = stream.read(end or 1)
            size += len(part)
            if size <= limit:
                parts.append(part)
            if not depth:
                break
            window = min(window * 4, CHUNK)
    except Damage as damage:
        damage.held = b"".join(parts)
        raise
    if size > MAX_RECORD_BYTES and depth:
        raise Damage("a JSON value is never closed, so no later record could be found; mend its quotes and brackets")
    return size if size > limit else b"".join(parts)


def _scan(data: bytes, depth: int, in_string: bool) -> tuple[int, int, bool]:
    """How much of `data` belongs to the value, never ending inside an escape, and the state there."""
    at = 0
    while True:
        at = (_STRING_REST if in_string else _TO_BRACKET).match(data, at).end()  # type: ignore[union-attr]
        mark = data[at : at + 1]
        if mark in (b"", b"\\"):
            return at, depth, in_string
        at += 1
        if mark == b'"':
            in_string = not in_string
        elif not (depth := depth + (1 if mark in b"[{" else -1)):
            return at, 0, False


def _next_scalar(stream: Stream) -> bytes:
    window = _FIRST_WINDOW
    while True:
        data = stream.peek(window)
        found = _SCALAR.match(data)
        if (
            len(data) < window
            or window > MAX_RECORD_BYTES // 4
            or (found and found.end() < window)
            or data[:1] in b"]}"
        ):
            return stream.read(found.end() if found else len(data) if data[:1] == b'"' else 1)
        window *= 4

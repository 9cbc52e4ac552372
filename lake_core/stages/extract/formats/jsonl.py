"""JSON Lines: a record for each line that is not blank."""

import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from lake_core.stages.extract.contract import RecordRange
from lake_core.stages.extract.encodings import decode
from lake_core.stages.extract.records import RawRecord, skipped, too_large, unreadable
from lake_core.stages.extract.streams import Stream
from lake_core.stages.extract.values import TooDeep, parse_exactly

# What is left of an array that was written one element a line, and the marks of old editors and RFC 7464.
_FILLER = b" \t\r\n\x0b\x0c\x1a\x1e\0[],\xef\xbb\xbf\xc2\xa0"
_BRACE = ord("{")
COMMENT_MARKS = (b"//", b"#", b"```")
_LAST_COMMA = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+(?:[}\]]|$))', re.DOTALL)


def read(stream: Stream, encoding: str | None, first_line: int = 1) -> Iterator[RawRecord]:
    loads = orjson.loads
    for number, line in enumerate(stream.lines(), first_line):
        if isinstance(line, int):
            yield too_large(f"line {number:,}", line)
            continue
        if line[0] == _BRACE:
            try:
                fields = loads(line)
            except ValueError:
                pass
            else:
                yield RawRecord("json", len(line), line, fields)
                continue
        if line.strip(_FILLER):
            yield json_record(line, encoding, f"line {number:,}")


def split(stream: Stream, target_bytes: int) -> list[RecordRange]:
    """Pieces of about `target_bytes`. It counts records exactly as `read` does, without parsing them."""
    pieces = []
    start = RecordRange(first_byte=0)
    records = at = 0
    for number, line in enumerate(stream.lines(), 1):
        if isinstance(line, int) or line[0] == _BRACE or line.strip(_FILLER):
            if at - start.first_byte >= target_bytes and records > start.first_record:
                pieces.append(RecordRange(start.first_record, records, start.first_byte, at, start.first_line))
                start = RecordRange(records, None, at, None, number)
            records += 1
        at += line if isinstance(line, int) else len(line)
    return [*pieces, start]


def json_record(source: bytes, encoding: str | None, place: str) -> RawRecord:
    """One JSON value as a record, repaired if it can be."""
    if source.lstrip(_FILLER).startswith(COMMENT_MARKS):
        return skipped(f"{place} is a comment", source)
    try:
        body, fields = source, as_fields(orjson.loads(source))
    except ValueError:
        body = decode(source, encoding).strip(" \t\r\n\ufeff\xa0\x1a\x1e\0").encode()
        if body.startswith(b"{") and re.search(rb",\s*+(?:[}\]]|$)", body):
            body = _LAST_COMMA.sub(rb"\1", body)
        try:
            fields = fields_of(body)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at').lower()} at character {error.pos + 1:,}"
            return unreadable(f"{place} is not valid JSON ({cause}); mend or remove it", source)
        except TooDeep as error:
            return unreadable(f"{place} {error}; flatten it", source)
    if fields is None:
        return unreadable(f'{place} is not a JSON object; write each record as {{"text": ...}}', source)
    return RawRecord("json", len(source), body, fields)


def fields_of(body: bytes) -> dict[str, Any] | None:
    try:
        return as_fields(orjson.loads(body))
    except ValueError:
        return as_fields(parse_exactly(body.decode()))


def as_fields(value: Any) -> dict[str, Any] | None:
    """An object as it is. A bare string is a text, and a bare list of messages a conversation."""
    if isinstance(value, dict):
        return value
    if isinstance(value, str):
        return {"text": value}
    if isinstance(value, list) and value and all(isinstance(item, dict) and "role" in item for item in value):
        return {"messages": value}
    return None

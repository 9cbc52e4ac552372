"""Mail, as single messages and in mbox files: a record for each, with its subject and its body as the text."""

import email.errors
import re
from collections.abc import Iterator
from typing import Any

from lake_core.stages.extract.encodings import decode
from lake_core.stages.extract.formats.mail_body import TooLarge, content, header, parse, shown
from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord, document, too_large, unreadable
from lake_core.stages.extract.remarks import ATTACHMENTS
from lake_core.stages.extract.streams import LandedFile, Stream

_ENVELOPE = re.compile(rb"From \S+(?: at \S+)? +\w{3},? .*\d\d:\d\d.*\r?\n")
_QUOTED_FROM = re.compile(rb">+From ")
_NAMED = ("subject", "from", "to", "cc", "date")


def read(stream: Stream, landed: LandedFile) -> Iterator[RawRecord]:
    is_box = stream.peek(5) == b"From "
    for number, (lines, size) in enumerate(_messages(stream, is_box), 1):
        place = f"message {number:,}"
        record = too_large(place, size) if size > MAX_RECORD_BYTES else _record(b"".join(lines), place)
        record.path = str(number) if is_box else None
        yield record


def _messages(stream: Stream, is_box: bool) -> Iterator[tuple[list[bytes], int]]:
    lines: list[bytes] = []
    size = 0
    for line in stream.lines():
        if is_box and size and isinstance(line, bytes) and _ENVELOPE.fullmatch(line):
            yield lines, size
            lines, size = [], 0
        size += line if isinstance(line, int) else len(line)
        if isinstance(line, bytes) and size <= MAX_RECORD_BYTES:
            lines.append(line[1:] if is_box and _QUOTED_FROM.match(line) else line)
    yield lines, size


def _record(source: bytes, place: str) -> RawRecord:
    fields: dict[str, Any] = {}
    try:
        message = parse(source)
        fields |= {name: header(message, name) for name in _NAMED} | {"id": header(message, "message-id")}
        # For erasure to search: the message as it was sent, and what its encodings hide.
        fields["source"] = decode(source)
        fields["parts"] = [content(part) for part in message.walk() if not part.is_multipart()]
        body = shown(message)
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError, email.errors.MessageError):
        return unreadable(f"{place} has headers or parts that cannot be parsed; export it again", source)
    except TooLarge as error:
        return RawRecord("none", len(source), source, fields, "too_large", str(error))
    return document(body.text, fields, len(source), *[ATTACHMENTS] * body.has_attachments)

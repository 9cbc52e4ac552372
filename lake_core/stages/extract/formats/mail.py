"""Mail, as single messages and in mbox files: a record for each, with its subject and its body as the text."""

import email
import email.errors
import email.policy
import re
from collections.abc import Iterator
from email.message import EmailMessage
from typing import Any

from lake_core.stages.extract.encodings import decode, repair, unix_lines
from lake_core.stages.extract.main_text import beyond_limits, whole_text
from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord, document, too_large, unreadable
from lake_core.stages.extract.remarks import ATTACHMENTS
from lake_core.stages.extract.streams import LandedFile, Stream

_ENVELOPE = re.compile(rb"From \S+(?: at \S+)? +\w{3},? .*\d\d:\d\d.*\r?\n")
_QUOTED_FROM = re.compile(rb">+From ")
_NAMED = ("subject", "from", "to", "cc", "date")
_MAX_HEADER = 1 << 14  # parsing one takes time by the square of its length
_MAX_CONTENT_HEADER = 1 << 12  # and these are parsed again at each question about a part


class _Policy(email.policy.EmailPolicy):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        if len(value) > _MAX_CONTENT_HEADER and name.lower().startswith("content-"):
            raise ValueError
        return super().header_fetch_parse(name, value)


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
    try:
        message = email.message_from_bytes(source, policy=_Policy())
        assert isinstance(message, EmailMessage)
        body = message.get_body(("plain", "html"))
        parts = [part for part in message.walk() if not part.is_multipart()]
        fields: dict[str, Any] = {name: _header(message, name) for name in _NAMED}
        fields["id"] = _header(message, "message-id")
        # For erasure to search: the message as it was sent, and what its encodings hide.
        fields["source"] = decode(source)
        fields["parts"] = [_content(part) for part in parts if part is not body]
        text = "" if body is None else str(_content(body))
        is_page = body is not None and body.get_content_subtype() == "html"
        remarks = (ATTACHMENTS,) * any(part is not body and bool(part.get_filename()) for part in parts)
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError, email.errors.MessageError):
        return unreadable(f"{place} has headers or parts that cannot be parsed; export it again", source)
    if is_page and (cause := beyond_limits(text)):
        return RawRecord("none", len(source), source, None, "too_large", cause)
    text = (whole_text(text) if is_page else unix_lines(text)).strip()
    return document("\n\n".join(filter(None, [fields["subject"], text])), fields, len(source), *remarks)


def _header(message: EmailMessage, name: str) -> str | None:
    raw = next((value for key, value in message.raw_items() if key.lower() == name), None)
    if raw is None:
        return None
    # As a subject, which has no structure to get wrong.
    value = decode(raw[:_MAX_HEADER].encode(errors="surrogateescape"))
    return repair(str(message.policy.header_fetch_parse("subject", value))).strip()


def _content(part: Any) -> str | bytes:
    data = part.get_payload(decode=True) or b""
    return decode(data, part.get_content_charset()) if part.get_content_maintype() == "text" else data

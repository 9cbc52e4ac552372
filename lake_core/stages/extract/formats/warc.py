"""WARC and WET: a record for each capture, which is a response with its request and metadata.

Entries are cut out here, so that a damaged one is accounted for and costs no other; fastwarc parses them.
"""

import re
from collections.abc import Iterator
from typing import Any

from fastwarc.warc import WarcRecord

from lake_core.stages.extract.encodings import decode, is_binary, wide_encoding
from lake_core.stages.extract.formats.http import content
from lake_core.stages.extract.records import MAX_RECORD_BYTES, NO_TEXT_TYPE, Form, RawRecord, too_large, unreadable
from lake_core.stages.extract.streams import CHUNK, LandedFile, Stream

_HEADER = re.compile(rb"[\r\n]*+(WARC/\d\.\d+\r?\n(?:[^\r\n][^\n]*+\n)++\r?\n)")
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d{1,18})[ \t]*\r?\n", re.IGNORECASE)
_NEXT = re.compile(rb"WARC/\d\.\d+\r?\n")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CONTENT_TYPES = ("response", "resource", "conversion")
_CRAWLERS_OWN = ("dns:", "metadata:", "filedesc:", "whois:", "urn:x-wpull:", "urn:pageinfo:", "log:")
_FORMS: dict[str, Form] = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/plain": "text",
    "text/markdown": "text",
}


def read(stream: Stream, landed: LandedFile) -> Iterator[RawRecord]:
    """A record for each entry, grouped by URL under the one that has the content."""
    while head := stream.peek(4096) or stream.read(1):
        if not head.strip(b"\r\n\0"):
            stream.read(len(head))
            continue
        place = f"the WARC entry at byte {stream.position:,}"
        header = _HEADER.match(head) or _HEADER.match(stream.peek(CHUNK))
        length = header and _LENGTH.search(header[1])
        if not header or not length:
            yield unreadable(f"{place} has no valid header; copy the file again", _to_next_entry(stream))
            continue
        stream.read(header.start(1))
        size = len(header[1]) + int(length[1])
        if size > MAX_RECORD_BYTES:
            found = stream.skip(size)
            record = too_large(place, size) if found == size else _cut_short(place, b"", found)
        elif len(entry := stream.take(size)) < size:
            record = _cut_short(place, entry, len(entry))
        else:
            record = _parse(entry, place, landed)
        # The header is kept even for an entry that could not be read, so that erasure finds it by URL.
        headers = {name.title(): value for name, value in _header_lines(header[1])}
        url = headers.get("Warc-Target-Uri", "").strip("<>") or None
        known = {"id": headers.get("Warc-Record-Id"), "url": url, "date": headers.get("Warc-Date"), "warc": headers}
        record.fields = known | (record.fields or {})
        record.group, record.leads = url, headers.get("Warc-Type", "").lower() in (*_CONTENT_TYPES, "revisit")
        yield record


def _header_lines(header: bytes) -> list[tuple[str, str]]:
    pairs = (line.partition(":") for line in header.decode(errors="replace").split("\n")[1:])
    return [(name.strip(), value.strip()) for name, _, value in pairs if name.strip()]


def _cut_short(place: str, held: bytes, size: int) -> RawRecord:
    return unreadable(f"{place} is cut short; copy the file again", held, size, lost=len(held) < size)


def _to_next_entry(stream: Stream) -> bytes:
    data = stream.peek(CHUNK)
    found = _NEXT.search(data, len(data) - len(data.lstrip(b"\r\n")) + 1)
    return stream.read(found.start() if found else len(data) - 16 * (len(data) == CHUNK))


def _parse(entry: bytes, place: str, landed: LandedFile) -> RawRecord:
    try:
        record, body = _payload(entry)
        kind = (record.headers.get("WARC-Type") or "").lower()
        http = record.http_headers if record.is_http else None
        content_type = (record.headers if http is None else http).get("Content-Type") or ""
        status = None if http is None else http.status_code
        fields: dict[str, Any] = {"content_type": content_type}
        if http is not None:
            # As they were sent, for erasure to search: fastwarc takes every header for Latin-1.
            fields["http"] = decode(_http_header(entry))
    except (OSError, ValueError):
        return unreadable(f"{place} cannot be parsed; copy the file again", entry)
    landed.charge(max(0, len(body) - len(entry)))
    if len(body) > MAX_RECORD_BYTES:
        return too_large(place, len(entry))
    media = content_type.partition(";")[0].strip().lower()
    form = _FORMS.get(media) or ("html" if not media and b"<html" in body[:2048].lower() else None)
    target = (record.headers.get("WARC-Target-URI") or "").strip(" <>").lower()
    if kind not in _CONTENT_TYPES or target.startswith(_CRAWLERS_OWN):
        detail = "the crawler's own record"
    elif status is not None and not 200 <= status < 300:
        detail = f"HTTP status {status}"
    elif form is None or (is_binary(body) and not wide_encoding(body)):
        detail = NO_TEXT_TYPE
    else:
        return RawRecord(form, len(entry), body, fields)
    return RawRecord("none", len(entry), body, fields, "not_a_page", detail)


def _http_header(entry: bytes) -> bytes:
    """What lies between its first two blank lines."""
    first = _BLANK_LINE.search(entry)
    if first is None:
        return b""
    second = _BLANK_LINE.search(entry, first.end())
    return entry[first.end() : second.start() if second else None]


def _payload(entry: bytes) -> tuple[WarcRecord, bytes]:
    """The parsed entry and its content."""
    record = WarcRecord.from_bytes(entry)
    if record.is_http:
        record.parse_http(auto_decode="none", quirks_mode=True)
    body = Stream.of(record.reader.read).read(MAX_RECORD_BYTES + 1)
    if (http := record.http_headers if record.is_http else None) is not None:
        body = content(body, http.get("Transfer-Encoding") or "", http.get("Content-Encoding") or "")
    return record, body

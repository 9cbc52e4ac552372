"""Choosing the reader of a file that has no binary signature."""

import codecs
from collections.abc import Iterator
from itertools import chain

from lake_core.stages.extract import compression, detection, encodings
from lake_core.stages.extract.contract import suffix_of
from lake_core.stages.extract.detection import HEAD
from lake_core.stages.extract.formats import delimited, json_values, jsonl, registry, whole
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.remarks import GUESSED
from lake_core.stages.extract.stand_ins import stands_in
from lake_core.stages.extract.streams import LandedFile, Stream
from lake_core.stages.extract.threads import may_hold_threads


def read_text(stream: Stream, head: bytes, name: str, landed: LandedFile) -> Iterator[RawRecord]:
    suffix, is_first = _format_suffix(name), landed.is_first_edition
    if wide := encodings.wide_encoding(head):
        stream = Stream(encodings.transcoded(stream.chunks(), wide))
        head = stream.peek(HEAD)
    if head.startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
        head = stream.peek(HEAD)
    if mac_lines := _has_mac_lines(head):
        head = head.replace(b"\r", b"\n")
    if not is_first and (detail := stands_in(head, suffix)):
        return iter([whole.read(stream, "none", "unreadable", detail)])
    lines = Stream(chunk.replace(b"\r", b"\n") for chunk in stream.chunks()) if mac_lines else stream
    if not is_first and (reader := registry.text_reader(head, suffix, detection.promises_nothing(suffix))):
        return reader(lines, landed)
    found = detection.text_format(head, suffix)
    if found == "json" and suffix == "txt" and not is_first and detection.is_prose(head):
        found = "text"
    layout = None
    if found == "table" or (found == "maybe_table" and delimited.may_be_table(head)):
        layout = delimited.find_layout(head, encodings.legacy_encoding(head))
    if found == "maybe_table":
        layout = layout if layout and layout.is_unmistakable else None
        found = "table" if layout else detection.fallback_format(suffix)
    if found in ("text", "html"):
        return iter([whole.read(stream, "html" if found == "html" else "text")])
    if found == "binary" and head:
        return iter([whole.read(stream, "none", "unreadable", detection.UNKNOWN_FORMAT)])
    encoding = encodings.legacy_encoding(head)
    if found == "json":
        # In several Asian encodings the second byte of a character can look like a bracket or a backslash.
        lines = Stream(encodings.transcoded(lines.chunks(), encoding)) if encoding else lines
        records = json_values.read(lines, None, frames=not is_first)
    elif layout:
        records = delimited.read(
            lines, encoding, layout if is_first else delimited.with_quoting(layout, head), is_first
        )
    else:
        records = jsonl.read(lines, encoding)
    return with_guess_noted(records, encoding)


def with_guess_noted(records: Iterator[RawRecord], encoding: str | None) -> Iterator[RawRecord]:
    """The first record carries the remark for the whole file."""
    if encoding and (first := next(records, None)):
        first.remarks += (GUESSED + encoding,)
        return chain([first], records)
    return records


def is_plain_jsonl(head: bytes, name: str) -> bool:
    if compression.compression_of(head) or detection.signature_of(head) or encodings.wide_encoding(head):
        return False
    if may_hold_threads(head):
        return False
    text = head.removeprefix(codecs.BOM_UTF8)
    return not _has_mac_lines(head) and detection.text_format(text, _format_suffix(name)) == "jsonl"


def _has_mac_lines(head: bytes) -> bool:
    return b"\r" in head and head.count(b"\r") > 2 * head.count(b"\n")


def _format_suffix(name: str) -> str:
    while (suffix := suffix_of(name)) in compression.SUFFIXES:
        name = name.rpartition(".")[0]
    return suffix

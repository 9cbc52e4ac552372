"""All the text that a raw record holds, for finding what must be erased."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from lake_core.stages.extract.detection import signature_of
from lake_core.stages.extract.encodings import decode, is_binary, repair, wide_encoding
from lake_core.stages.extract.records import RawRecord

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/nrt]')
_SIMPLE_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_TAGS = re.compile(r"<[^<>]*+>")


@dataclass(frozen=True)
class Searchable:
    text: str  # every reading of every part, one after another
    complete: bool  # False if the file holds bytes of this record that could not be turned into text


def searchable(record: RawRecord) -> Searchable:
    """Field names and values, member paths, attached parts, image metadata and raw bytes, with escapes undone."""
    texts: list[str] = []
    complete = True
    for part in (record, *record.attached):
        complete &= not part.lost
        for value in _leaves([part.path, part.fields, part.body]):
            if isinstance(value, bytes):
                readings, understood = _from_bytes(value, part)
                complete &= understood
            else:
                readings = [value]
            for reading in readings:
                texts += _unescaped(reading)
    return Searchable("\n".join(dict.fromkeys(texts)), complete)


def _leaves(values: list[Any]) -> Iterator[str | bytes]:
    while values:
        value = values.pop()
        if isinstance(value, dict):
            values += [*value, *value.values()]
        elif isinstance(value, list):
            values += value
        elif value is not None and value != b"":
            yield value if isinstance(value, bytes) else str(value)


def _from_bytes(data: bytes, record: RawRecord) -> tuple[list[str], bool]:
    signature = signature_of(data[:512])
    if signature is None and (wide_encoding(data) or not is_binary(data)):
        declared = record.declared_encoding if record.form in ("text", "html") else None
        return [decode(data), decode(data, declared)] if declared else [decode(data)], True
    # Without its zero bytes, Latin text in UTF-16 reads like the rest.
    readings = [data.decode(errors="replace"), data.replace(b"\0", b"").decode("cp1252", "replace")]
    if signature != "image":
        return readings, False
    from lake_core.stages.images.metadata import metadata_texts

    texts, understood = metadata_texts(data)
    return readings + texts, understood


def _unescaped(text: str) -> list[str]:
    """A text, and how it reads once the escapes of JSON, URLs and HTML, and HTML's tags, are taken out."""
    readings = [text]
    if "\0" in text:
        readings.append(text.replace("\0", ""))
    if "\\" in text:
        readings.append(repair(_ESCAPES.sub(_unescape, text)))
    if "%" in text:
        readings.append(unquote(text))
    if "&" in text:
        readings.append(_without_entities(text))
    if "</" in text:
        readings += [" ".join(_without_entities(_TAGS.sub(gap, text)).split()) for gap in ("", " ")]
    return readings


def _without_entities(text: str) -> str:
    return html.unescape(re.sub(r"&#\d{100,}", "", text))  # Python refuses very long integers


def _unescape(found: re.Match[str]) -> str:
    escape = found[0]
    if escape[1] == "u":
        return "".join(chr(int(digits, 16)) for digits in escape.split("\\u")[1:])
    return _SIMPLE_ESCAPES.get(escape[1], escape[1])

"""All the text that a raw record holds, for finding what must be erased."""

import html
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import Any
from urllib.parse import unquote_to_bytes

from lake_core.stages.extract.detection import signature_of
from lake_core.stages.extract.encodings import decode, is_binary, repair, wide_encoding
from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.mime import encoded_parts
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.undecodable import repaired

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/nrt]')
_SIMPLE_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_PERCENT = re.compile(r"%[0-9a-fA-F]{2}(?:%[0-9a-fA-F]{2})*+")
_MISREAD = re.compile("Ã[^\x00-\x7f]")
_CLOSES = re.compile("</|<[bB][rR]|<wbr|<!--")
_WITHIN_WORDS = re.compile(r"</?(?:[abiu]|em|strong|span|mark|font|small|su[bp]|wbr)\b[^<>]*+>|<!--[^<>]*+>", re.I)
_PAIRS = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, parse_float=str, strict=False)
_NAME_PART = re.compile(r"(.*?)(?:(first|given|forename|vorname|fname)|last|family|surname|nachname|lname)(?:name)?")
_APART = "\n|\n"  # no name or number runs from one value into the next
_FILES_WITHIN_FILES = 3
_SHORT, _BROKEN = 2000, 100
_TAGS = re.compile(r"<[^<>]*+>")


@dataclass(frozen=True)
class Searchable:
    text: str  # every reading of every part, one after another
    complete: bool  # False if the file holds bytes of this record that could not be turned into text
    has_picture: bool = False  # whose writing is not in `text`


def searchable(record: RawRecord, *, keys: bool = False, depth: int = _FILES_WITHIN_FILES) -> Searchable:
    """Values, member paths, attached parts, image metadata and raw bytes, with escapes undone.

    With `keys`, the names of fields too. One that holds an @ is data, and always counts.
    """
    texts: list[str] = []
    complete, has_picture = True, False
    for part in (record, *record.attached):
        complete &= not part.lost
        for value in _leaves(_parts(part, keys), keys):
            if isinstance(value, bytes):
                readings, understood = _from_bytes(value, part)
                is_picture = signature_of(value[:512]) == "image"
                if not (understood or is_picture) and depth and (within := _file_within(value, keys, depth - 1)):
                    texts += [one.text for one in within]
                    understood = all(one.complete for one in within)
                    is_picture = any(one.has_picture for one in within)
                complete &= understood
                has_picture |= is_picture
            else:
                readings = [value]
            for reading in readings:
                texts += readings_of(reading)
    texts += [repaired(text) for text in texts]
    return Searchable(_APART.join(dict.fromkeys(texts)), complete, has_picture)


def _file_within(data: bytes, keys: bool, depth: int) -> list[Searchable]:
    """The records of an attachment, or of a file in a cell. Empty if no reader knows it."""
    records = read_records(io.BytesIO(data), "attached")
    return [searchable(record, keys=keys, depth=depth) for record in records if record.body != data]


def _parts(record: RawRecord, keys: bool) -> list[Any]:
    if record.form == "json" and not keys:
        fields = record.fields or {}
        if all(type(value) is str for value in fields.values()) and record.body.count(b'":') == len(fields):
            return [record.path, fields]
        # From its source, which has long numbers as they were typed, and the values of a key that comes twice.
        with suppress(ValueError, RecursionError):
            return [record.path, _PAIRS.decode(record.body.decode())]
    return [record.path, record.fields, record.body]


def _leaves(values: list[Any], keys: bool) -> Iterator[str | bytes]:
    while values:
        value = values.pop()
        if isinstance(value, dict | tuple):
            pairs = list(value.items()) if isinstance(value, dict) else value
            values += [item for _, item in pairs] + [key for key, _ in pairs if keys or "@" in key]
            values += _whole_names(pairs)
        elif isinstance(value, list):
            values += value
        elif value is not None and value != b"" and (keys or not isinstance(value, bool)):
            yield value if isinstance(value, bytes) else str(value)


def _whole_names(pairs: Iterable[tuple[str, Any]]) -> Iterator[str]:
    """Those that are spread over a list, or over two fields such as `owner_first_name` and `owner_last_name`."""
    parts: dict[tuple[str, bool], str] = {}
    for key, item in pairs:
        if isinstance(item, list) and key.lower() == "name":
            yield " ".join(part for part in item if isinstance(part, str))
        elif isinstance(item, str) and (found := _name_part(key)):
            parts[found] = item
    yield from (
        f"{first} {parts[who, False]}" for (who, is_first), first in parts.items() if is_first and (who, False) in parts
    )


@lru_cache(maxsize=1024)
def _name_part(key: str) -> tuple[str, bool] | None:
    """Whose name the field has a part of, and whether that is the first."""
    found = _NAME_PART.fullmatch(re.sub(r"[\W_]", "", key.lower()))
    return (found[1], bool(found[2])) if found else None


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


def readings_of(text: str, depth: int = 3) -> list[str]:
    """A text, and how it reads without the escapes of JSON, URLs, HTML and mail, or without markup."""
    found = [text.replace("\0", "")] if "\0" in text else []
    for mark, read in _READERS.items():
        if mark in text and (own := read(near := _lines_with(text, mark))) != near:
            found.append(own)
    if "<" in text and _CLOSES.search(text):
        found.append(_without_entities(_TAGS.sub(" ", _WITHIN_WORDS.sub("", text))))
    found += encoded_parts(text)
    others = dict.fromkeys(one for one in found if one != text)
    # Escapes within escapes are rare, and following all of them in a page would cost more than the search.
    deeper = (readings_of(one, depth - 1) if depth > 1 and len(one) < _SHORT else [one] for one in others)
    return [text, *chain.from_iterable(deeper)]


def _without_entities(text: str) -> str:
    return html.unescape(re.sub(r"&#\d{100,}", "", text))  # Python refuses very long integers


def _unescape(found: re.Match[str]) -> str:
    escape = found[0]
    if escape[1] == "u":
        return "".join(chr(int(digits, 16)) for digits in escape.split("\\u")[1:])
    return _SIMPLE_ESCAPES.get(escape[1], escape[1])


def _as_text(data: bytes) -> str:
    """A few escaped bytes are too few to tell an encoding by. Old links have Latin-1."""
    text = data.decode(errors="replace")
    return data.decode("latin-1") if "\ufffd" in text else text


def _lines_with(text: str, mark: str) -> str:
    """With those before and after, since a name may be broken over two. Most of a page has no escape."""
    if len(text) < _SHORT:
        return text
    spans: list[list[int]] = []
    at = text.find(mark)
    while at >= 0:
        start = text.rfind("\n", 0, max(0, at - _BROKEN)) + 1
        end = text.find("\n", at + _BROKEN) % (len(text) + 1)
        if spans and start <= spans[-1][1]:
            spans[-1][1] = end
        else:
            spans.append([start, end])
        at = text.find(mark, max(at + 1, end - _BROKEN)) if end < len(text) else -1
    return _APART.join(text[start:end] for start, end in spans)


_READERS: dict[str, Callable[[str], str]] = {
    "\\": lambda text: repair(_ESCAPES.sub(_unescape, text)),
    "%": partial(_PERCENT.sub, lambda run: _as_text(unquote_to_bytes(run[0]))),
    "&": _without_entities,
    "Ã": partial(_MISREAD.sub, lambda run: decode(run[0].encode("cp1252", "ignore"))),  # UTF-8, once read as Latin-1
}

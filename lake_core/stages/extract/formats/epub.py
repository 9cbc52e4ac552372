"""EPUB: a book's chapters, in reading order, as one text."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote
from zipfile import ZipFile

from lake_core.stages.extract.encodings import decode, is_binary, wide_encoding
from lake_core.stages.extract.formats.package import for_search, parse_xml, parts_of
from lake_core.stages.extract.main_text import beyond_limits, whole_text
from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord, document
from lake_core.stages.extract.signals import RESERVATION
from lake_core.stages.extract.streams import Damage, LandedFile


def read(archive: ZipFile, landed: LandedFile) -> Iterator[RawRecord]:
    parts = parts_of(archive, landed)
    fields, chapters = _contents(parts)
    if not parts.keys() >= set(chapters):
        raise Damage("the book lacks a chapter that it lists; copy it again")
    texts: list[str] = []
    size = 0
    for name in chapters:
        if size <= MAX_RECORD_BYTES:  # past it the book is refused
            texts.append(_chapter(parts[name]))
            size += len(texts[-1])
    text = "\n\n".join(filter(None, texts))
    yield document(text, fields | {"parts": for_search(parts, parts)}, sum(map(len, parts.values())))


def _contents(parts: Mapping[str, bytes]) -> tuple[dict[str, Any], list[str]]:
    """Its title and any reservation, and the chapters: as it lists them, or else in the order of their names."""
    roots = parse_xml(parts["META-INF/container.xml"]).iter("{*}rootfile")
    path = next((root.get("full-path") for root in roots), "")
    if path not in parts:
        return {"title": None}, [name for name in parts if name.lower().endswith((".xhtml", ".html", ".htm"))]
    package = parse_xml(parts[path])
    pages = {
        item.get("id"): posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(item.get("href", ""))))
        for item in package.iter("{*}item")
        if "html" in item.get("media-type", "html") and "nav" not in item.get("properties", "").split()
    }
    order = dict.fromkeys(entry.get("idref") for entry in package.iter("{*}itemref"))
    fields = {"title": package.findtext(".//{*}title")}
    for tag in package.iter("{*}meta"):
        if RESERVATION in (tag.get("property"), tag.get("name")):  # EPUB 3 and EPUB 2
            fields[RESERVATION] = tag.get("content") or tag.text
    return fields, [pages[name] for name in order if name in pages]


def _chapter(data: bytes) -> str:
    if is_binary(data) and not wide_encoding(data):
        raise Damage("the book is encrypted; land a copy without DRM")
    page = decode(data, RawRecord("html", 0, data).declared_encoding)
    if cause := beyond_limits(page):
        raise Damage(cause)
    return whole_text(page)

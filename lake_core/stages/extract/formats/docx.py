"""Word documents: the body and its notes as one text."""

import email
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from zipfile import ZipFile

from striprtf.striprtf import rtf_to_text

from lake_core.stages.extract.confined import OverLimit, confined
from lake_core.stages.extract.encodings import decode, is_binary, unix_lines, wide_encoding
from lake_core.stages.extract.formats.archives import open_zip
from lake_core.stages.extract.formats.package import for_search, local_name, parse_xml, parts_of, related
from lake_core.stages.extract.main_text import beyond_limits, whole_text
from lake_core.stages.extract.records import RawRecord, document
from lake_core.stages.extract.remarks import EMBEDDED_OBJECTS
from lake_core.stages.extract.streams import Damage, LandedFile, Overexpansion
from lake_core.stages.extract.word.body import Body, drawing_lines
from lake_core.stages.extract.word.numbering import Numbering
from lake_core.stages.extract.word.styles import Styles

_READ = ("word/document.xml", "word/document2.xml", "word/footnotes.xml", "word/endnotes.xml")
_DEEPEST = 3  # documents within documents
_RTF_SECONDS, _RTF_SECONDS_A_MB = 2, 4


def read(archive: ZipFile, landed: LandedFile) -> Iterator[RawRecord]:
    parts = parts_of(archive, landed)
    reader = _Reader(landed)
    try:
        text = reader.text(parts, 0)
    except RecursionError:
        raise Damage("its XML is nested too deeply; save the document again") from None
    title = parse_xml(parts.get("docProps/core.xml", b"<none/>")).findtext("{*}title")
    fields = {"title": title, "parts": for_search(parts, parts)}
    yield document(text, fields, sum(map(len, parts.values())), *[EMBEDDED_OBJECTS] * reader.has_objects)


class _Reader:
    def __init__(self, landed: LandedFile) -> None:
        self._landed = landed
        self.has_objects = False  # that are left out

    def text(self, parts: Mapping[str, bytes], depth: int) -> str:
        styles = Styles(_optional(parts, "word/styles.xml"))
        numbering = Numbering(_optional(parts, "word/numbering.xml"), styles)
        lines: list[str] = []
        texts: dict[str, str | None] = {}
        for name in filter(parts.__contains__, _READ):
            body = Body(styles, numbering, partial(self._linked, parts, related(parts, name), texts, depth))
            lines += body.lines(parse_xml(parts[name]))
            self.has_objects |= body.has_objects
        return "\n".join(lines).strip()

    def _linked(
        self,
        parts: Mapping[str, bytes],
        targets: Mapping[str, str],
        texts: dict[str, str | None],
        depth: int,
        link: str,
    ) -> str | None:
        if (name := targets.get(link, "")) not in parts:
            return None
        if name in texts:
            self._landed.charge(len(texts[name] or ""))
            return texts[name]
        try:
            texts[name] = self._imported(name, parts[name], depth)
        except Overexpansion:
            raise
        except (Damage, OverLimit):
            texts[name] = None
        return texts[name]

    def _imported(self, name: str, data: bytes, depth: int) -> str | None:
        """A diagram, or a file that a program put in whole, which Word converts when it opens the document."""
        if data.startswith(b"PK"):
            with open_zip(io.BytesIO(data)) as archive:
                return self.text(parts_of(archive, self._landed), depth + 1) or None if depth < _DEEPEST else None
        if data.lstrip().startswith(b"{\\rtf"):
            return confined(_rtf_text, data, seconds=_RTF_SECONDS + _RTF_SECONDS_A_MB * len(data) / 1e6)
        if is_binary(data) and not wide_encoding(data):
            return None
        if re.match(rb"(?i)\s*(?:[\w-]+:.*\n){0,8}(?:mime-version|content-type):", data):
            return _web_archive_text(data)
        text = decode(data, RawRecord("html", 0, data).declared_encoding)
        if name.lower().endswith(".txt") or "<" not in text:
            return unix_lines(text).strip()
        if re.search(r"<(?:\w+:)?(?:dataModel|wordDocument|package|document)\b", text[:2000]):
            return self._xml_text(parse_xml(data))
        return _page_text(text)

    def _xml_text(self, root: Any) -> str:
        """A diagram's data, or a document that is saved as one XML file."""
        if local_name(root) == "dataModel":
            return "\n".join(filter(str.strip, drawing_lines(root)))
        styles = Styles(next(root.iter("{*}styles"), root))
        body = Body(styles, Numbering(next(root.iter("{*}numbering"), root), styles), lambda link: None)
        lines = body.lines(next(root.iter("{*}body"), root))
        self.has_objects |= body.has_objects
        return "\n".join(lines)


def _optional(parts: Mapping[str, bytes], name: str) -> Any:
    """The words can be read without it."""
    with suppress(KeyError, Damage):
        return parse_xml(parts[name])
    return parse_xml(b"<none/>")


def _page_text(page: str) -> str | None:
    return None if beyond_limits(page) else whole_text(page)


def _web_archive_text(data: bytes) -> str | None:
    with suppress(ValueError, LookupError):
        for part in email.message_from_bytes(data.lstrip()).walk():
            if part.get_content_type() == "text/html" and isinstance(page := part.get_payload(decode=True), bytes):
                return _page_text(decode(page, part.get_content_charset()))
    return None


def _rtf_text(data: bytes) -> str | None:
    with suppress(ValueError, LookupError, ArithmeticError, TypeError):
        return rtf_to_text(decode(data), errors="replace").strip()
    return None

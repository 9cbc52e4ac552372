"""The formats that are told by how they begin, each with the function that reads it.

A module is imported when its format is met, so that a build of JSONL loads no PDF library.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.streams import LandedFile

Reader = Callable[[Any, LandedFile], Iterator[RawRecord]]

_HEADER_LINE = rb"[!-9;-~]+:[^\n]*\n(?:[ \t][^\n]*\n)*+"
_HEADERS = rb"(?:" + _HEADER_LINE + rb")*?"


@dataclass(frozen=True)
class Format:
    reader: str  # a module of this package, and a function in it
    start: bytes  # a pattern
    suffixes: tuple[str, ...] = ()  # beside those that promise nothing. A `.patch` or a `.py` is never mail


_BINARY = (
    Format("pdf.read", rb"(?:\xef\xbb\xbf)?\s*%PDF-\d"),
    Format("arrow.read", rb"ARROW1\0\0|\xff\xff\xff\xff(?s:...)\0[\x04-\x40]\0\0\0"),
    Format("arc.read", rb"filedesc://"),
    Format("sheets.read_binary", rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
)
_TEXT = (
    Format("wiki.read", rb"\s*(?:<\?xml[^>]*>\s*)?<mediawiki[\s>]", ("xml",)),
    Format("notebook.read", rb'\s*\{\s*"cells"\s*:\s*\[\s*\{(?s:.*)"cell_type"', ("ipynb",)),
    Format("mail.read", rb"From \S+[^\n]*\d\d:\d\d[^\n]*\n" + _HEADER_LINE, ("mbox", "mbx", "eml")),
    Format("mail.read", rb"(?i)(?=%bfrom:)%b(?:message-id|mime-version|received):" % (_HEADERS, _HEADERS), ("eml",)),
)
_BY_SUFFIX = {"ipynb": "notebook.read", "eml": "mail.read"}
# Zip files, by a member that they have.
_PACKAGES = {
    "META-INF/container.xml": "epub.read",
    "word/document.xml": "docx.read",
    "word/document2.xml": "docx.read",
    "xl/workbook.xml": "sheets.read",
}


def binary_reader(head: bytes) -> Reader | None:
    return _load(next((one.reader for one in _BINARY if re.match(one.start, head)), None))


def text_reader(head: bytes, suffix: str, is_open: bool) -> Reader | None:
    """`is_open` says that the name promises nothing."""
    fitting = (one.reader for one in _TEXT if (is_open or suffix in one.suffixes) and re.match(one.start, head))
    return _load(next(fitting, _BY_SUFFIX.get(suffix) if head.strip() else None))


def package_reader(names: Collection[str], media_type: bytes) -> Reader | None:
    if media_type.endswith(b"opendocument.spreadsheet") and "content.xml" in names:
        return _load("sheets.read")
    return _load(next((reader for member, reader in _PACKAGES.items() if member in names), None))


def _load(reader: str | None) -> Reader | None:
    if reader is None:
        return None
    module, _, function = reader.partition(".")
    return getattr(import_module(f"{__package__}.{module}"), function)

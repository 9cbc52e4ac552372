"""PDF: the text layer, as one text."""

import ctypes
import io
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import pypdf
import pypdfium2 as pdfium

from lake_core.stages.extract.confined import OverLimit, confined
from lake_core.stages.extract.contract import UNDECODABLE
from lake_core.stages.extract.encodings import decode, repair
from lake_core.stages.extract.pdf.characters import LOST, Characters
from lake_core.stages.extract.pdf.fonts import Fonts
from lake_core.stages.extract.pdf.hyphens import with_words_joined
from lake_core.stages.extract.pdf.page import page_text
from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord, Scans, document, too_large
from lake_core.stages.extract.remarks import PAGES_WITHOUT_TEXT, UNDECODABLE_LINES
from lake_core.stages.extract.signals import RESERVATION
from lake_core.stages.extract.streams import LandedFile, Stream

MAX_PAGES = 10_000

_SECONDS, _SECONDS_A_MB = 5, 10
_UNPACKED, _UNPACKED_A_BYTE = 128 << 20, 20  # the most that the streams of pages and fonts may unpack to
_STREAM = re.compile(rb"(?<!end)stream\r?\n")
_RESERVATION = re.compile(r"""[<\s][\w-]+:reservation(?:\s*=\s*["']|[^<>]*>)\s*([01])""")
_LONGEST_STAMP = 100
_MOST_LOST = 0.5  # the share of a document's characters that may be in lines which cannot be decoded
_UNDECODABLE = "the PDF's text layer cannot be decoded, as its fonts have no map to Unicode; run OCR on it first"


def read(stream: Stream, landed: LandedFile) -> Iterator[RawRecord]:
    yield record_of(stream.whole("the PDF"), {})


def record_of(data: bytes, scanned: Mapping[int, str]) -> RawRecord:
    """`scanned` has the texts of pages that were read as pictures."""
    try:
        return confined(_read, data, scanned, seconds=_SECONDS + _SECONDS_A_MB * len(data) / 1e6)
    except OverLimit:
        return _unread(data, "too_large", "the PDF is past the limit on memory or time for its size; split it")


def _unpacks_too_far(data: bytes) -> bool:
    """PDFium would find this out only after seconds. It does not unpack pictures or attachments for the text."""
    room, view = _UNPACKED + _UNPACKED_A_BYTE * len(data), memoryview(data)
    for stream in _STREAM.finditer(data):
        dictionary = data[max(0, stream.start() - 1024) : stream.start()].rpartition(b" obj")[2]
        if re.search(rb"/Subtype\s*/Image|/EmbeddedFile", dictionary):
            continue
        unpacker, at = zlib.decompressobj(), stream.end()
        with suppress(zlib.error):
            while room > 0 and at < len(data) and not unpacker.eof:
                room -= len(unpacker.decompress(view[at : at + 4096]))
                at += 4096
    return room <= 0


def _read(data: bytes, scanned: Mapping[int, str]) -> RawRecord:
    if _unpacks_too_far(data):
        return _unread(data, "too_large", "the PDF unpacks to far more than the limit for its size; split it")
    try:
        with closing(pdfium.PdfDocument(data)) as pdf:
            scans: list[int] = []
            record = _record(pdf, data, scanned, scans)
            return replace(record, scans=Scans(data, tuple(scans))) if scans else record
    except (pdfium.PdfiumError, RecursionError, ctypes.ArgumentError):  # it recurses over a run of zero bytes
        return _unread(data, "unreadable", "the PDF is damaged or has a password; save it again, with none")


def _record(pdf: pdfium.PdfDocument, data: bytes, scanned: Mapping[int, str], scans: list[int]) -> RawRecord:
    """It adds the numbers of the pages that are only a picture to `scans`."""
    if len(pdf) > MAX_PAGES:
        return _unread(data, "too_large", f"the PDF has more than the limit of {MAX_PAGES:,} pages; split it")
    notes: list[str] = []
    pages, size, has_scans, fonts = [], 0, False, Fonts()
    for number, page in enumerate(pdf):
        with closing(page), closing(page.get_textpage()) as layer:
            text = page_text(Characters(page, layer), fonts)
            if number in scanned:
                text = scanned[number] or text
            elif _is_scan(page, text):
                scans.append(number)
                has_scans |= not text
            notes += _annotations(page)
        pages.append(text)
        if (size := size + len(text)) > MAX_RECORD_BYTES:
            return too_large("its text", len(data))
    remarks = (PAGES_WITHOUT_TEXT,) * has_scans
    if not size:
        return _unread(data, "no_text", "the PDF has no text layer; `ocr: true` reads scans", *remarks)
    properties = {name.lower(): repair(value) for name, value in pdf.get_metadata_dict(skip_empty=True).items()}
    fields = properties | {"annotations": notes} | _reservation(data)
    text = with_words_joined("\n\n".join(filter(None, pages)))
    if LOST not in text:
        return document(text, fields, len(data), *remarks)
    lines = text.split("\n")
    lost = [line for line in lines if _is_lost(line)]
    if sum(map(len, lost)) > _MOST_LOST * len(text):
        return replace(_unread(data, UNDECODABLE, _UNDECODABLE), fields=fields | {"lines": text})
    if lost:
        text = "\n".join(line for line in lines if not _is_lost(line))
        fields, remarks = fields | {"lines": lost}, (*remarks, UNDECODABLE_LINES)
    return document(re.sub(f"{LOST}+", LOST, text), fields, len(data), *remarks)


def _is_scan(page: pdfium.PdfPage, text: str) -> bool:
    """A scanner may stamp a few words on it."""
    if not text:
        return any(True for _ in page.get_objects())
    pictures = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]) if len(text) <= _LONGEST_STAMP else ()
    areas = ((right - left) * (top - bottom) for left, bottom, right, top in (one.get_bounds() for one in pictures))
    return any(2 * area > page.get_width() * page.get_height() for area in areas)


def _is_lost(line: str) -> bool:
    """A line with a stray character or word that cannot be decoded stays, and shows U+FFFD in its place."""
    lost, words = line.count(LOST), line.split()
    return lost * 2 > len(line) or (lost > 2 and sum(LOST in word for word in words) * 3 > len(words))


def _reservation(data: bytes) -> dict[str, str]:
    """TDMRep's, from the XMP metadata, which PDFium does not give."""
    metadata = data  # it is seldom compressed, so a file that only PDFium can mend is searched as it is
    with suppress(Exception):
        catalog: Any = pypdf.PdfReader(io.BytesIO(data)).root_object
        metadata = catalog["/Metadata"].get_data() if "/Metadata" in catalog else b""
    text = decode(metadata)
    found = _RESERVATION.findall(text) if "/tdmrep" in text else []
    return {RESERVATION: max(found)} if found else {}


def _annotations(page: pdfium.PdfPage) -> Iterator[str]:
    """Comments, their authors and the values in forms, for erasure to search."""
    for index in range(pdfium.raw.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.raw.FPDFPage_GetAnnot(page, index)
        for key in (b"Contents", b"T", b"V"):
            size = pdfium.raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
            buffer = (ctypes.c_ushort * (size // 2))()
            pdfium.raw.FPDFAnnot_GetStringValue(annotation, key, buffer, size)
            yield from filter(None, [bytes(buffer)[:-2].decode("utf-16-le", "replace")])
        pdfium.raw.FPDFPage_CloseAnnot(annotation)


def _unread(data: bytes, reason: str, detail: str, *remarks: str) -> RawRecord:
    body = data if len(data) <= MAX_RECORD_BYTES else b""
    return RawRecord("none", len(data), body, None, reason, detail, lost=not body, remarks=remarks)

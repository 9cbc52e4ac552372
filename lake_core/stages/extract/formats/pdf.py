"""PDF: the text layer, as one text."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium

from lake_core.stages.extract.encodings import repair, unix_lines
from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord, document, too_large
from lake_core.stages.extract.remarks import PAGES_WITHOUT_TEXT
from lake_core.stages.extract.streams import LandedFile, Stream

MAX_PAGES = 10_000

_ONE_AT_A_TIME = threading.Lock()  # PDFium is not safe in threads
_JOINED_HYPHENS = {0xFFFE: None, 2: None}  # its marks for a word that is broken at the end of a line


def read(stream: Stream, landed: LandedFile) -> Iterator[RawRecord]:
    data = stream.whole("the PDF")
    try:
        with _ONE_AT_A_TIME, closing(pdfium.PdfDocument(data)) as pdf:
            record = _record(pdf, data)
    except (pdfium.PdfiumError, RecursionError, ctypes.ArgumentError):  # it recurses over a run of zero bytes
        record = _unread(data, "unreadable", "the PDF is damaged or has a password; save it again, with none")
    yield record


def _record(pdf: pdfium.PdfDocument, data: bytes) -> RawRecord:
    if len(pdf) > MAX_PAGES:
        return _unread(data, "too_large", f"the PDF has more than the limit of {MAX_PAGES:,} pages; split it")
    notes: list[str] = []
    pages, size, has_scans = [], 0, False
    for page in pdf:
        with closing(page), closing(page.get_textpage()) as layer:
            text = unix_lines(repair(layer.get_text_range())).translate(_JOINED_HYPHENS).strip()
            has_scans |= not text and any(True for _ in page.get_objects())
            notes += _annotations(page)
        pages.append(text)
        if (size := size + len(text)) > MAX_RECORD_BYTES:
            return too_large("its text", len(data))
    remarks = (PAGES_WITHOUT_TEXT,) * has_scans
    if not size:
        return _unread(data, "no_text", "the PDF has no text layer; run OCR on it first", *remarks)
    properties = {name.lower(): repair(value) for name, value in pdf.get_metadata_dict(skip_empty=True).items()}
    return document("\n\n".join(filter(None, pages)), properties | {"annotations": notes}, len(data), *remarks)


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

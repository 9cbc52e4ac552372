"""Spreadsheets: a record for each row of each sheet, under a header that is found as in a CSV file."""

import csv
import io
import re
from collections.abc import Iterator
from functools import reduce
from itertools import islice, pairwise
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from lake_core.stages.extract.confined import OverLimit, confined
from lake_core.stages.extract.detection import HEAD
from lake_core.stages.extract.formats import delimited
from lake_core.stages.extract.formats.package import for_search, parse_xml, parts_of
from lake_core.stages.extract.records import RawRecord, skipped
from lake_core.stages.extract.streams import Damage, LandedFile, Stream

MAX_CELLS = 20_000_000  # the library holds every cell up to the last one that is used
_SECONDS, _SECONDS_A_MB = 6, 0.5  # of what the workbook unpacks to
_TOO_MANY_CELLS = (
    f"its sheets span more than the limit of {MAX_CELLS:,} cells, or take too much memory; save them as CSV"
)
_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^<>]*\s)?r=["']([A-Za-z]{1,6})(\d{1,12})["'][^<>]*(?<!/)>""")
_CELL_WITHOUT_PLACE = re.compile(rb"<c(?:/?>|\s(?![^<>]*\br=))")
_ROW = re.compile(rb"<row[\s/>]")
_MOST_ROWS = 1 << 21  # twice what Excel has
_BESIDE_CELLS = re.compile(r"docProps/|meta\.xml|.*(?:omment|person|\.rels$)")


def read(archive: ZipFile, landed: LandedFile) -> Iterator[RawRecord]:
    parts = parts_of(archive, landed)
    extent = _ods_extent(parts["content.xml"]) if "content.xml" in parts else sum(map(_xlsx_extent, parts.values()))
    if extent > MAX_CELLS:
        raise Damage(_TOO_MANY_CELLS)
    assert archive.fp
    archive.fp.seek(0)
    yield from _rows(Stream.of(archive.fp.read).whole("the workbook"), sum(map(len, parts.values())), landed)
    notes = {"parts": for_search(parts, filter(_BESIDE_CELLS.match, parts))}
    yield RawRecord("none", 0, fields=notes, reason="skipped", detail="the workbook's properties, comments and links")


def read_binary(stream: Stream, landed: LandedFile) -> Iterator[RawRecord]:
    """Excel's `.xls`."""
    data = stream.whole("the workbook")
    if "Workbook".encode("utf-16-le") not in data and "Book\0".encode("utf-16-le") not in data:
        detail = "this is an old or an encrypted office document; save it as DOCX or XLSX, with no password"
        yield RawRecord("none", len(data), reason="unreadable", detail=detail, lost=True)
    else:
        yield from _rows(data, len(data), landed)


def _rows(data: bytes, unpacked: int, landed: LandedFile) -> Iterator[RawRecord]:
    try:
        sheets, is_whole = confined(_as_csv, data, seconds=_SECONDS + _SECONDS_A_MB * unpacked / 1e6)
    except OverLimit:
        raise Damage(_TOO_MANY_CELLS) from None
    for name, is_shown, table in sheets:
        landed.charge(len(table))
        layout = delimited.find_layout(table[:HEAD], None, separators=",")
        if layout is None:
            continue
        if not is_shown or (len(layout.names) == 1 and len(layout.names[0].split()) > 2):
            yield skipped("a sheet that is hidden, or has notes and no header", table)
            continue
        for record in delimited.read(Stream(iter([table])), None, layout):
            record.path = name
            yield record
    if not is_whole:
        raise Damage("the workbook is damaged or encrypted; save it again, with no password")


def _as_csv(data: bytes) -> tuple[list[tuple[str, bool, bytes]], bool]:
    """Each sheet's name, whether it is shown, and its rows; and whether all sheets could be read."""
    sheets, cells = [], 0
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for about in workbook.sheets_metadata:
            sheet, out = workbook.get_sheet_by_name(about.name), io.StringIO()
            last_row, last_column = sheet.end or (-1, -1)
            cells += (last_row + 1) * (last_column + 1)
            if cells > MAX_CELLS:
                raise Damage(_TOO_MANY_CELLS)
            rows = sheet.iter_rows() if sheet.height else ()
            csv.writer(out, lineterminator="\n").writerows(map(_cell, row) for row in rows)
            sheets.append((about.name, about.visible == SheetVisibleEnum.Visible, out.getvalue().encode()))
    except (Damage, MemoryError, KeyboardInterrupt):
        raise
    except BaseException:  # a panic of the library's Rust is no `Exception`
        return sheets, False
    return sheets, True


def _cell(value: object) -> str:
    """As the sheet shows it by default. Every number in a workbook is a float."""
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else f"{value:.15g}"
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _xlsx_extent(part: bytes) -> int:
    """A row or a cell that does not give its place follows the one before."""
    rows, last = 0, b""
    for cell in _CELL.finditer(part):
        rows, last = max(rows, int(cell[2])), max(last, cell[1].upper().rjust(6, b"@"))
    columns = reduce(lambda number, letter: number * 26 + letter - 64, last, 0)
    if _CELL_WITHOUT_PLACE.search(part):
        starts = [found.start() for found in islice(_ROW.finditer(part), _MOST_ROWS)]
        rows = max(rows, len(starts))
        columns = max([columns, *(part.count(b"<c", *row) for row in pairwise([*starts, len(part)]))])
    return rows * columns


def _ods_extent(content: bytes) -> int:
    """A row or a cell says how often it is repeated, and empty ones fill each sheet to its end."""
    cells = 0
    for sheet in parse_xml(content).iter("{*}table"):
        row_end = height = width = 0
        for row in sheet.iter("{*}table-row"):
            row_end, cell_end = row_end + _repeats(row.attrib), 0
            for cell in row:
                cell_end += _repeats(cell.attrib)
                if len(cell) or any(name.endswith("value") for name in cell.attrib):
                    height, width = row_end, max(width, cell_end)
        cells += height * width
    return cells


def _repeats(attributes: dict[str, str]) -> int:
    counts = (value[:12] for name, value in attributes.items() if name.endswith("-repeated"))
    return next((int(count) for count in counts if count.isdecimal()), 1)

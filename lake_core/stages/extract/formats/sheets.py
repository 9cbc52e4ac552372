"""Spreadsheets: a record for each row of each sheet, under a header that is found as in a CSV file."""

import csv
import io
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice, pairwise
from zipfile import ZipFile

import orjson
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from lake_core.stages.extract.confined import OverLimit, confined
from lake_core.stages.extract.detection import HEAD
from lake_core.stages.extract.formats import delimited
from lake_core.stages.extract.formats.package import for_search, parse_xml, parts_of
from lake_core.stages.extract.records import RawRecord, skipped
from lake_core.stages.extract.remarks import FORMATS_NOT_READ, LONG_NUMBERS
from lake_core.stages.extract.sheets.shown import shown_cells
from lake_core.stages.extract.streams import Damage, LandedFile, Stream

MAX_CELLS = 20_000_000  # the library holds every cell up to the last one that is used
_SECONDS, _SECONDS_A_MB = 6, 0.5  # of what the workbook unpacks to
_FORMATS_SECONDS_A_MB = 4
_TOO_MANY_CELLS = (
    f"its sheets span more than the limit of {MAX_CELLS:,} cells, or take too much memory; save them as CSV"
)
_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^<>]*\s)?r=["']([A-Za-z]{1,6})(\d{1,12})["'][^<>]*(?<!/)>""")
_CELL_WITHOUT_PLACE = re.compile(rb"<c(?:/?>|\s(?![^<>]*\br=))")
_ROW = re.compile(rb"<row[\s/>]")
_MOST_ROWS = 1 << 21  # twice what Excel has
_CUT_NUMBER = re.compile(r"[1-9]\d{14}0+")
_BESIDE_CELLS = re.compile(r"docProps/|meta\.xml|.*(?:omment|person|\.rels$)")


def read(archive: ZipFile, landed: LandedFile) -> Iterator[RawRecord]:
    parts = parts_of(archive, landed)
    extent = _ods_extent(parts["content.xml"]) if "content.xml" in parts else sum(map(_xlsx_extent, parts.values()))
    if extent > MAX_CELLS:
        raise Damage(_TOO_MANY_CELLS)
    assert archive.fp
    archive.fp.seek(0)
    yield from _rows(Stream.of(archive.fp.read).whole("the workbook"), parts, landed)
    notes = {"parts": for_search(parts, filter(_BESIDE_CELLS.match, parts))}
    yield RawRecord("none", 0, fields=notes, reason="skipped", detail="the workbook's properties, comments and links")


def read_binary(stream: Stream, landed: LandedFile) -> Iterator[RawRecord]:
    """Excel's `.xls`."""
    data = stream.whole("the workbook")
    if "Workbook".encode("utf-16-le") not in data and "Book\0".encode("utf-16-le") not in data:
        detail = "this is an old or an encrypted office document; save it as DOCX or XLSX, with no password"
        yield RawRecord("none", len(data), reason="unreadable", detail=detail, lost=True)
    else:
        yield from _rows(data, {}, landed)


def _rows(data: bytes, parts: dict[str, bytes], landed: LandedFile) -> Iterator[RawRecord]:
    """Stored values decide how a sheet is cut into records and what each is known by, so no format can change that."""
    megabytes = (sum(map(len, parts.values())) or len(data)) / 1e6
    try:
        sheets, is_whole = confined(_as_csv, data, seconds=_SECONDS + _SECONDS_A_MB * megabytes)
    except OverLimit:
        raise Damage(_TOO_MANY_CELLS) from None
    shown = None
    with suppress(OverLimit):
        shown = confined(shown_cells, parts or data, seconds=_SECONDS + _FORMATS_SECONDS_A_MB * megabytes)
    remarks: tuple[str, ...] = (FORMATS_NOT_READ,) * (shown is None)
    for name, is_shown, first_column, table in sheets:
        landed.charge(len(table))
        layout = delimited.find_layout(table[:HEAD], None, separators=",")
        if layout is None:
            continue
        if not is_shown or (len(layout.names) == 1 and len(layout.names[0].split()) > 2):
            yield skipped("a sheet that is hidden, or has notes and no header", table)
            continue
        rows = (shown or {}).get(name)
        landed.charge(sum(map(len, (rows or {}).values())))
        by_line = _by_line(rows, first_column, table) if rows else None
        for record in delimited.read(Stream(iter([table])), None, layout, shown=by_line):
            record.path, record.remarks, remarks = name, remarks + (LONG_NUMBERS,) * _lacks_digits(record), ()
            yield record
    if not is_whole:
        raise Damage("the workbook is damaged or encrypted; save it again, with no password")


def _by_line(rows: dict[int, bytes], first_column: int, table: bytes) -> Callable[[int], dict[int, str]]:
    """A cell with a line break gives its row several lines of the CSV."""
    starts, quotes = array("q"), 0
    for line, text in enumerate(io.BytesIO(table), 1):
        if quotes % 2 == 0:
            starts.append(line)
        quotes += text.count(b'"')

    def cells(line: int) -> dict[int, str]:
        row = rows.get(bisect_right(starts, line) - 1, b"[]")
        return {column - first_column: text for column, text in orjson.loads(row)}

    return cells


def _lacks_digits(record: RawRecord) -> bool:
    """Whether a spreadsheet has put zeros in place of a long number's last digits."""
    stored, shown = record.fields or {}, record.shown
    return any(_CUT_NUMBER.fullmatch(text) and stored[name].isdecimal() for name, text in shown.items())


def _as_csv(data: bytes) -> tuple[list[tuple[str, bool, int, bytes]], bool]:
    """Each sheet's name, whether it is shown, its first column and its rows; and whether all sheets could be read."""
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
            is_shown, first_column = about.visible == SheetVisibleEnum.Visible, (sheet.start or (0, 0))[1]
            sheets.append((about.name, is_shown, first_column, out.getvalue().encode()))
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

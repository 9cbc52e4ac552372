"""The cells that a workbook shows otherwise than it stores them. calamine, which reads the values, gives no formats."""

import io
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import cache, reduce
from itertools import groupby, pairwise
from typing import Any

import orjson
import xlrd
from lxml import etree

from lake_core.stages.extract.formats.package import as_number, attribute, local_name, parse_xml, related
from lake_core.stages.extract.html.scripts import as_script
from lake_core.stages.extract.sheets.number_formats import BUILT_IN, formatted

Row = tuple[int, dict[int, str]]  # its number and its cells' texts by their columns, all from 0
Sheets = Iterator[tuple[str, Iterable[Row]]]

_SCRIPTS = {"superscript": "sup", "subscript": "sub", "super": "sup", "sub": "sub", 1: "sup", 2: "sub"}
_TRUTH = ("FALSE", "TRUE")
_SCIENTIFIC = re.compile(r"-?[\d.,]+E\+?\d+", re.IGNORECASE)
_ID_DIGITS, _KEPT_DIGITS, _LONGEST_ID = 10, 15, 22


def shown_cells(workbook: Mapping[str, bytes] | bytes) -> dict[str, dict[int, bytes]] | None:
    """By sheet and row, as JSON, which takes little memory. None if the formats are damaged."""
    try:
        if isinstance(workbook, bytes):
            sheets = _of_xls(workbook)
        else:
            sheets = _of_ods(workbook["content.xml"]) if "content.xml" in workbook else _of_xlsx(workbook)
        return {
            name: {number: orjson.dumps(list(cells.items())) for number, cells in rows if cells}
            for name, rows in sheets
        }
    except MemoryError:
        raise
    except Exception:  # xlrd raises errors of any kind
        return None


def _number(stored: str, code: str, is_1904: bool) -> str | None:
    value = float(stored)
    if not math.isfinite(value):
        return None
    shown = formatted(value, code, is_1904)
    if shown is None and 1e-9 <= abs(value) < 1e-4:  # Python writes these with an exponent, and a sheet does not
        return f"{Decimal(f'{value:.15g}'):f}"
    return _with_all_digits(stored, shown)


def _with_all_digits(stored: str, shown: str | None) -> str | None:
    """A long whole number is an id rather than a quantity, so `1.23E+11` would be a loss."""
    if not 10 ** (_ID_DIGITS - 1) <= abs(float(stored)) < 10**_LONGEST_ID:
        return shown
    number = Decimal(stored)
    if number != int(number):
        return shown
    digits = str(abs(int(number)))
    if shown is None or shown.lstrip("-").isdigit():
        return str(int(number)).zfill(len(shown or "")) if len(digits) > _KEPT_DIGITS else shown
    is_cut = _SCIENTIFIC.fullmatch(shown) and len(digits.rstrip("0")) >= _ID_DIGITS - 2
    return str(int(number)) if is_cut else shown


def _with_scripts(runs: Iterable[tuple[Any, str]]) -> str | None:
    """None for a text in which nothing is raised or lowered."""
    joined = [
        (script, "".join(text for _, text in own)) for script, own in groupby(runs, lambda run: _SCRIPTS.get(run[0]))
    ]
    if not any(script for script, _ in joined):
        return None
    return "".join(as_script(script, text) if script else text for script, text in joined)


def _elements(part: bytes, *names: str) -> Iterator[Any]:
    """Each is freed once the next is asked for."""
    tags = [f"{{*}}{name}" for name in names]
    for _, element in etree.iterparse(io.BytesIO(part), tag=tags, resolve_entities=False, huge_tree=True):
        yield element
        element.clear()
        while element.getprevious() is not None:
            del element.getparent()[0]


def _of_xlsx(parts: Mapping[str, bytes]) -> Sheets:
    book, styles = parse_xml(parts["xl/workbook.xml"]), parse_xml(parts.get("xl/styles.xml", b"<none/>"))
    own = {as_number(one.get("numFmtId")): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/{*}numFmt")}
    known = BUILT_IN | own
    codes = {
        str(at): known.get(as_number(one.get("numFmtId")), "")
        for at, one in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    }
    is_1904 = attribute(book.find("{*}workbookPr"), "date1904") in ("1", "true")
    strings, rich = parts.get("xl/sharedStrings.xml", b""), {}
    if b"vertAlign" in strings:
        rich = {str(at): text for at, one in enumerate(_elements(strings, "si")) if (text := _rich_text(one))}
    targets = related(parts, "xl/workbook.xml")
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        if (name := targets.get(attribute(sheet, "id") or "", "")) in parts:
            yield sheet.get("name"), _xlsx_rows(parts[name], codes, rich, is_1904)


def _xlsx_rows(sheet: bytes, codes: Mapping[str, str], rich: Mapping[str, str], is_1904: bool) -> Iterator[Row]:
    number = -1
    for row in _elements(sheet, "row"):
        number, column, cells = as_number(row.get("r"), number + 2) - 1, -1, {}
        for cell in row:
            column = _column(place.rstrip("0123456789")) if (place := cell.get("r")) else column + 1
            kind, stored = cell.get("t", "n"), next((one.text for one in cell.iterchildren("{*}v")), None)
            if kind == "n" and stored and not stored.isspace():
                text = _number(stored, codes.get(cell.get("s", "0"), ""), is_1904)
            elif kind == "inlineStr":
                text = next(map(_rich_text, cell.iterchildren("{*}is")), None)
            else:
                text = (
                    rich.get(stored or "") if kind == "s" else _TRUTH[stored != "0"] if kind == "b" and stored else None
                )
            if text:
                cells[column] = text
        yield number, cells


@cache
def _column(letters: str) -> int:
    return reduce(lambda number, letter: number * 26 + ord(letter) - 64, letters.upper(), 0) - 1


def _rich_text(string: Any) -> str | None:
    runs = string.iterchildren("{*}r")
    return _with_scripts((attribute(run.find("{*}rPr/{*}vertAlign")), run.findtext("{*}t", "")) for run in runs)


def _of_xls(data: bytes) -> Sheets:
    with open(os.devnull, "w") as log:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, ragged_rows=True, on_demand=True, logfile=log
        )
        # xlrd fills in American dates for the two that follow the computer's settings.
        own = {key: one.format_str or "" for key, one in book.format_map.items() if key not in (14, 22)}
        codes = [own.get(style.format_key, "") for style in book.xf_list]
        for at, name in enumerate(book.sheet_names()):
            yield name, _xls_rows(book, book.sheet_by_index(at), codes)
            book.unload_sheet(at)


def _xls_rows(book: Any, sheet: Any, codes: list[str]) -> Iterator[Row]:
    for number in range(sheet.nrows):
        cells = {}
        for column, cell in enumerate(sheet.row(number)):
            text = None
            if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                text = _number(repr(cell.value), codes[cell.xf_index], bool(book.datemode))
            elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                text = _TRUTH[bool(cell.value)]
            elif changes := sheet.rich_text_runlist_map.get((number, column)):
                runs = pairwise([(0, book.xf_list[cell.xf_index].font_index), *changes, (len(cell.value), 0)])
                text = _with_scripts(
                    (book.font_list[font].escapement, cell.value[start:end]) for (start, font), (end, _) in runs
                )
            if text:
                cells[column] = text
        yield number, cells


def _of_ods(content: bytes) -> Sheets:
    """OpenDocument stores what a cell shows beside its value."""
    scripts: dict[str | None, str] = {}
    sheets: defaultdict[str, list[Row]] = defaultdict(list)
    numbers: defaultdict[str, int] = defaultdict(int)
    for element in _elements(content, "style", "table-row"):
        if local_name(element) == "style":
            position = attribute(element.find("{*}text-properties"), "text-position") or "0"
            scripts[attribute(element, "name")] = _ods_script(position)
            continue
        name = attribute(next(element.iterancestors("{*}table")), "name") or ""
        cells, repeats = _ods_cells(element, scripts), as_number(attribute(element, "number-rows-repeated"), 1)
        sheets[name] += [(numbers[name] + more, cells) for more in range(repeats if cells else 0)]
        numbers[name] += repeats
    return iter(sheets.items())


def _ods_script(position: str) -> str:
    """`super 58%`, or a height such as `-33% 58%`."""
    height = position.partition(" ")[0]
    return "sub" if height.startswith(("-", "sub")) else "" if height in ("0", "0%") else "super"


def _ods_cells(row: Any, scripts: Mapping[str | None, str]) -> dict[int, str]:
    cells, column = dict[int, str](), 0
    for cell in row:
        repeats, lines = as_number(attribute(cell, "number-columns-repeated"), 1), cell.findall("{*}p")
        if len(lines) == 1 and (text := _ods_text(cell, lines[0], scripts)):
            cells |= dict.fromkeys(range(column, column + repeats), text)
        column += repeats
    return cells


def _ods_text(cell: Any, line: Any, scripts: Mapping[str | None, str]) -> str | None:
    runs = [("", line.text or "")]
    for part in line:
        text = (" " if local_name(part) in ("s", "tab") else "") + "".join(part.itertext())
        runs += [(scripts.get(attribute(part, "style-name"), ""), text), ("", part.tail or "")]
    if attribute(cell, "value-type") in ("string", "error", None):
        return _with_scripts(run for run in runs if run[1])
    shown = " ".join("".join(text for _, text in runs).split())
    if not shown.strip("#"):  # the column was too narrow
        return None
    stored = attribute(cell, "value")
    return _with_all_digits(stored, shown) if stored else shown

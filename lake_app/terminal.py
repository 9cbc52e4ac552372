"""Writing for the person at the terminal. Results go to standard output, and everything else to standard error."""

import base64
import decimal
import logging
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import orjson

from lake_core.base.progress import log
from lake_format.errors import LakeError

# Text from documents and file names must not drive the terminal.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


def say(text: str = "") -> None:
    print(plain(text))


def note(text: str) -> None:
    sys.stdout.flush()
    print(plain(text), file=sys.stderr)


def fail(error: LakeError) -> None:
    note(f"error: {error}")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def show_logs() -> None:
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)


def print_json(value: object, *, indent: bool = True) -> None:
    options = orjson.OPT_NON_STR_KEYS | orjson.OPT_APPEND_NEWLINE | (orjson.OPT_INDENT_2 if indent else 0)
    sys.stdout.flush()
    sys.stdout.buffer.write(orjson.dumps(value, _jsonable, options))


def _jsonable(value: object) -> object:
    if isinstance(value, decimal.Decimal):
        return orjson.Fragment(format(value, "f"))
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.0f} {unit}" if unit == "B" or count >= 99.95 else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:,.1f} PB"


def print_facts(facts: Mapping[str, object]) -> None:
    """A line for each that has a value."""
    for name, value in facts.items():
        if value:
            say(f"  {name:<12} {value}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], widest: int | None = None) -> None:
    """Columns of statistics are set to the right. With `widest`, longer cells are cut."""
    cells = [[_cell(value, widest) for value in row] for row in [header, *rows]]
    columns = list(zip(*cells, strict=True))
    widths = [max(map(_width, column)) for column in columns]
    right = [all(re.fullmatch(r"(-?[0-9,.]+( ?\w{1,2}|%)?)?", cell) for cell in column[1:]) for column in columns]
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        print("  ".join(g + c if r else c + g for c, g, r in zip(row, gaps, right, strict=True)).rstrip())


def _cell(value: object, widest: int | None) -> str:
    if isinstance(value, bytes):
        return f"({size(len(value))})"
    text = (
        ""
        if value is None
        else f"{value:,}"
        if type(value) is int
        else f"{value:.6g}"
        if type(value) is float
        else str(value)
    )
    text = plain(" ".join(text[: widest and widest * 4].split()))
    return text if widest is None or len(text) <= widest else text[: widest - 1] + "…"


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)

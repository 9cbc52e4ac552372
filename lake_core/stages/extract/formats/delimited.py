"""CSV and TSV, as spreadsheets and scripts really write them. Every cell stays text."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

from lake_core.stages.extract.encodings import decode
from lake_core.stages.extract.fields import CONTENT_NAMES, fold
from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord, skipped, too_large, unreadable
from lake_core.stages.extract.streams import Damage, Stream

_SEPARATORS = ",\t;|"
_KNOWN_NAMES = CONTENT_NAMES | {"id", "url", "label", "question", "answer", "prompt"}
_MAX_TITLE_ROWS = 30
_QUOTED_CELL = re.compile(r'"(?:[^"]|""|\\")*"')
_CONTENT_HEADER = re.compile(
    rb'(?:[\w ."-]{0,40}+[,\t;|])*? *+"?(?:%b)"? *+(?:[,\t;|][\w ."-]{0,40}+)*+\r?' % "|".join(CONTENT_NAMES).encode(),
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TableLayout:
    separator: str
    header_line: int
    names: tuple[str, ...]
    padded: bool  # a space follows each separator
    regular: bool  # there are rows, and nearly all are as wide as the header
    quoted: bool = True  # else a quote is a character like any other

    @property
    def is_unmistakable(self) -> bool:
        """Enough to overrule a file's name. Prose and captions such as `text, logo, white` are not."""
        has_text = not CONTENT_NAMES.isdisjoint(map(fold, self.names))
        return has_text and len(self.names) > 1 and self.regular and not self.padded


@dataclass
class _Row:
    line: int
    source: str
    cells: list[str] | None  # None if its quotes do not match
    oversize: int = 0


def may_be_table(head: bytes) -> bool:
    """A quick look for a header with a text column, which spares most plain text files the search for a layout."""
    return any(len(line) < 1000 and _CONTENT_HEADER.fullmatch(line) for line in head[:4096].split(b"\n")[:8])


def find_layout(head: bytes, encoding: str | None, separators: str = _SEPARATORS) -> TableLayout | None:
    """The separator and header row that explain the start of a file best."""
    lines = [line + "\n" for line in decode(head, encoding).replace("\r\n", "\n").split("\n")]
    declared = re.match(r'"?sep=(.)"?\W*$', lines[0], re.IGNORECASE)
    best: tuple[tuple[float, ...], TableLayout] | None = None
    for separator in declared[1].replace('"', ",") if declared else separators:
        rows = [row for row in islice(_rows(lines, separator, False), 200) if row.line > bool(declared)]
        table = [(row, row.cells) for row in rows if row.cells and any(map(str.strip, row.cells))]
        for position, (row, cells) in enumerate(table[:_MAX_TITLE_ROWS]):
            names = tuple(cell.strip(' \t\xa0\ufeff"') for cell in cells)
            named = [name for name in names if name]
            below = [len(later) for _, later in table[position + 1 : position + 50]]
            fitting = sum(len(named) <= width <= len(names) for width in below) / len(below) if below else 0
            widest = max(
                sum(map(bool, later)) for _, later in table[position : position + 50] if len(later) <= len(names)
            )
            known = not _KNOWN_NAMES.isdisjoint(map(fold, named)) and all(len(name) < 80 for name in named)
            # pandas leaves the column of its index unnamed.
            firsts = [later[0] for _, later in table[position + 1 : position + 50]]
            columns = len(named) + (
                not names[0] and bool(firsts) and all(firsts if known else map(str.isdigit, firsts))
            )
            # Title rows are often padded to the table's width, so a header is the first row that is also filled.
            plausible = fitting >= 0.5 and columns > 1 and columns * 2 > widest
            score = (known and (columns > 1 or widest == 1), plausible, -position, fitting * len(named))
            if best is None or score > best[0]:
                padded = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
                best = (
                    score,
                    TableLayout(separator, row.line, names, padded, below.count(len(names)) > 0.6 * len(below)),
                )
            if score[0] or (plausible and not _title_like(named)):
                break
    return best[1] if best else None


def _title_like(cells: list[str]) -> bool:
    """A row such as `Exported,2024-01-01`, which may stand above the header of a narrow table."""
    return any(cell[0].isdigit() or cell.endswith(":") or len(cell.split()) > 2 or cell[0] == "#" for cell in cells)


def with_quoting(layout: TableLayout, head: bytes) -> TableLayout:
    """Many writers of TSV quote nothing. Then every line is a whole row, and some quote breaks the rules of CSV."""
    if layout.separator != "\t" or b'"' not in head:
        return layout
    lines = [line for line in head.decode("latin-1").split("\n")[layout.header_line - 1 : -1] if line.strip()]
    rows = [line.rstrip("\r").split("\t") for line in lines]
    if not rows or any(len(row) != len(layout.names) for row in rows) or '"' in lines[0]:
        return layout
    stray = any('"' in cell and not _QUOTED_CELL.fullmatch(cell.strip()) for row in rows for cell in row)
    return replace(layout, quoted=not stray)


def read(
    stream: Stream,
    encoding: str | None,
    layout: TableLayout,
    first_edition: bool = False,
    shown: Callable[[int], Mapping[int, str]] | None = None,
) -> Iterator[RawRecord]:
    """`shown` gives what a workbook shows in the row at a line, by the places of its cells."""
    names = _distinct(layout.names)
    lines = _decoded(stream, encoding)
    if first_edition:
        lines = (line[:-2] + "\n" if isinstance(line, str) and line.endswith("\r\n") else line for line in lines)
    header, any_rows = b"", False
    for row in _rows(lines, layout.separator, layout.padded, layout.quoted, 0 if first_edition else len(names)):
        cells, place = row.cells, f"line {row.line:,}"
        if row.line == layout.header_line:
            header = row.source.encode()
        elif row.oversize:
            yield too_large(f"the row at {place}", row.oversize)
        elif not row.source.strip(f' \t\n\r\x1a\0\xa0"{layout.separator}'):
            continue
        elif row.line < layout.header_line:
            yield skipped(f"{place} stands above the header", row.source.encode())
        elif cells is None:
            yield unreadable(f"{place} has a quote that is not closed or not doubled; mend it", row.source.encode())
        elif tuple(map(str.strip, cells)) == layout.names:
            yield skipped(f"{place} repeats the header", row.source.encode())
        else:
            any_rows = True
            record = _record(row, cells, names, layout)
            if shown and (stored := record.fields):
                texts = {names[at]: text for at, text in shown(row.line).items() if 0 <= at < len(names)}
                if other := {name: text for name, text in texts.items() if stored.get(name) not in (None, "", text)}:
                    record.attached = (RawRecord("row", 0, fields=other),)
            yield record
    if not any_rows:
        yield RawRecord("none", len(header), header, None, "no_text", "the table has a header and no rows")


def _decoded(stream: Stream, encoding: str | None) -> Iterator[str | int]:
    for line in stream.lines():
        if isinstance(line, int):
            yield line
            continue
        try:
            text = line.decode().removeprefix("\ufeff")
        except UnicodeDecodeError:
            text = decode(line, encoding)
        yield text


def _record(row: _Row, cells: list[str], names: list[str], layout: TableLayout) -> RawRecord:
    if len(names) == 1 and len(cells) > 1:
        cells = [row.source.rstrip("\r\n")]  # with one column there is nothing to separate
    if any(map(str.strip, cells[len(names) :])):
        detail = f"line {row.line:,} has {len(cells)} cells and the header has {len(names)}"
        return unreadable(f"{detail}; put quotes round cells that hold {layout.separator!r}", row.source.encode())
    cells += [""] * (len(names) - len(cells))
    fields = {name: cell for name, given, cell in zip(names, layout.names, cells, strict=False) if given or cell}
    return RawRecord("row", len(row.source), fields=fields)


def _distinct(names: tuple[str, ...]) -> list[str]:
    """No cell may hide another, and of two columns named `text` neither is chosen silently."""
    counts = Counter(names)
    return [
        name if name and counts[name] == 1 else f"{name or 'column'} ({position})"
        for position, name in enumerate(names, 1)
    ]


class _Lines:
    """Feeds the csv module, and takes back the lines that a stray quote swallowed."""

    def __init__(self, lines: Iterable[str | int]) -> None:
        self._lines = iter(lines)
        self.returned: deque[str | int] = deque()
        self.taken: list[str] = []

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self.returned.popleft() if self.returned else next(self._lines)
        if isinstance(line, int):
            raise OverflowError(line)
        self.taken.append(line)
        return line


def _rows(
    lines: Iterable[str | int], separator: str, padded: bool, quoted: bool = True, width: int = 0
) -> Iterator[_Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    feed = _Lines(lines)
    quote = '"' if quoted else None
    reader = csv.reader(feed, delimiter=separator, strict=True, skipinitialspace=padded, quotechar=quote)
    line = 1
    while True:
        taken = feed.taken = []
        cells: list[str] | None
        try:
            cells = next(reader)
            if len(taken) > 1 and width > 1 and _are_rows(taken, separator, width):
                raise csv.Error
        except StopIteration:
            return
        except Damage as damage:
            damage.held = "".join(taken).encode() + damage.held
            raise
        except OverflowError as error:
            yield _Row(line, "", None, error.args[0])
            line += len(taken) + 1
            continue
        except csv.Error:
            feed.returned.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = _lenient_cells(taken[0], separator)
        yield _Row(line, "".join(taken), cells)
        line += len(taken)


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether two stray quotes have joined whole rows. Prose has commas, so there the ids must look alike too."""
    if any(line.count(separator) != width - 1 for line in lines):
        return False
    shapes = {re.sub(r"\d+", "0", line.partition(separator)[0]) for line in lines}
    return separator == "\t" or (len(shapes) == 1 and "0" in shapes.pop())


def _lenient_cells(line: str, separator: str) -> list[str] | None:
    """A line that breaks the quoting rules in a way that has one reading."""
    line = line.rstrip("\r\n")
    if separator == "\t":
        return line.split("\t")  # most writers of TSV quote nothing, so a quote is part of the text
    trimmed = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', line)
    try:
        if '\\"' in line:
            return next(csv.reader([trimmed], delimiter=separator, strict=True, escapechar="\\", doublequote=False))
        return next(csv.reader([trimmed], delimiter=separator, strict=True))
    except csv.Error:
        return None

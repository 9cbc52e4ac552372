"""A table's row as one line, with a cell that spans rows or columns in each of them."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from lake_core.stages.extract.html.page import Line

BETWEEN_CELLS = " | "

# A cell of several lines that is longer than this is a column of the page's layout, such as a post beside its author.
_LONGEST_CELL = 300
# A longer cell is a note and no heading or value, so it stands in the first of its columns only.
_LONGEST_ACROSS = 80
_MOST_ROWS, _MOST_COLUMNS = 65534, 1000  # as in a browser
# The characters that spans may add: for each of the page's source, and in all. A few tags can ask for billions.
_ADDED_FOR_EACH, _MOST_ADDED = 8, 4 << 20
_COUNT = re.compile(r"\s*\+?([0-9]{1,9})")


@dataclass(slots=True)
class Row:
    group: int  # the `thead` or `tbody`, at whose end every span ends
    boxes_before: int
    spaced: bool  # whether an empty line was due
    starts: list[int] = field(default_factory=list)  # the line at which each cell starts
    spans: dict[int, tuple[int, int]] = field(default_factory=dict)  # rows and columns, by the cell's position
    texts: list[str] = field(default_factory=list)  # of the cells, if they hold data
    line: Line | None = None

    def add_cell(self, start: int, attributes: dict[str, str | None]) -> None:
        if "rowspan" in attributes or "colspan" in attributes:
            rows = min(_count(attributes.get("rowspan")) or _MOST_ROWS, _MOST_ROWS)
            columns = min(_count(attributes.get("colspan")) or 1, _MOST_COLUMNS)
            if rows > 1 or columns > 1:
                self.spans[len(self.starts)] = rows, columns
        self.starts.append(start)


@dataclass(slots=True)
class Table:
    rows: list[Row] = field(default_factory=list)
    reach: int = 0  # how many of the next rows a cell of data reaches into

    def add_row(self, row: Row, lines: list[Line]) -> None:
        """Its cells run to the last of the lines. It gets a `line`, unless it only lays out the page."""
        if self.rows and self.rows[-1].group != row.group:
            self.reach = 0
        self.rows.append(row)
        is_reached, self.reach = self.reach > 0, max(self.reach - 1, 0)
        bounds = list(pairwise([*row.starts, len(lines)]))
        if len(bounds) + is_reached < 2 or any(end - start > _LONGEST_CELL for start, end in bounds):
            return
        cells = [lines[start:end] for start, end in bounds]
        if not all(map(_holds_data, cells)):
            return
        row.texts = [" ".join(line.shown.lstrip() for line in cell) for cell in cells]
        if row.spans:
            self.reach = max(self.reach, *(rows - 1 for rows, _ in row.spans.values()))
        if any(cells):
            linked = sum(line.linked for line in lines[row.starts[0] :])
            row.line = Line(BETWEEN_CELLS.join(row.texts).strip(), linked, "row", row.spaced)


class Spans:
    """Fills in the tables of one page. Past its allowance, a table's cells stand once."""

    def __init__(self, page_size: int) -> None:
        self._left = min(_ADDED_FOR_EACH * page_size, _MOST_ADDED)

    def fill(self, table: Table) -> None:
        if not any(row.spans for row in table.rows):
            return
        placed = self._placed(table.rows)
        # A column in which no cell starts has no width: `colspan=99` is a way to say "to the end".
        columns = sorted({first for cells in placed for first, _, _ in cells})
        self._left -= len(BETWEEN_CELLS) * len(columns) * len(placed)
        texts = []
        for cells in placed:
            if self._left < 0:
                return
            texts.append(self._text(cells, columns))
        if self._left < 0:
            return
        for row, text in zip(table.rows, texts, strict=True):
            if row.line:
                row.line.linked = row.line.linked * len(text) // len(row.line.text)
                row.line.text = text

    def _placed(self, rows: list[Row]) -> list[list[tuple[int, int, str]]]:
        """Each row's cells in order, with those from above: the first column, the one after the last, and the text."""
        placed: list[list[tuple[int, int, str]]] = []
        above: list[tuple[tuple[int, int, str], int]] = []  # each with the number of the row after its last
        for number, row in enumerate(rows):
            above = sorted(one for one in above if one[1] > number and row.group == rows[number - 1].group)
            cells = [cell for cell, _ in above]
            self._left -= sum(len(text) + 1 for _, _, text in cells)
            if self._left < 0:
                return []
            taken, column = cells[::-1], 0
            for position, text in enumerate(row.texts or [""] * len(row.starts)):
                while taken and taken[-1][0] <= column:
                    column = max(column, taken.pop()[1])
                height, width = row.spans.get(position, (1, 1))
                cells.append((column, column + width, text))
                if height > 1:
                    above.append((cells[-1], number + height))
                column += width
            placed.append(sorted(cells))
        return placed

    def _text(self, cells: list[tuple[int, int, str]], columns: list[int]) -> str:
        starting = {first: (end, text) for first, end, text in cells}
        last = max((end for _, end, _ in cells), default=0)
        texts, end, text = [], 0, ""
        for column in columns:
            if column in starting:
                end, text = starting[column]
            elif column >= last:
                break
            elif column >= end or len(text) > _LONGEST_ACROSS:
                text = ""
            else:
                self._left -= len(text)
            texts.append(text)
        return BETWEEN_CELLS.join(texts).strip()


def _count(value: str | None) -> int:
    found = _COUNT.match(value or "")
    return int(found[1]) if found else 1


def _holds_data(cell: list[Line]) -> bool:
    if any(line.kind == "row" or (line.kind == "code" and "\n" in line.text) for line in cell):
        return False
    return len(cell) < 2 or sum(len(line.text) for line in cell) <= _LONGEST_CELL

"""A table's row as one line."""

from itertools import pairwise

from lake_core.stages.extract.html.page import Line

# A cell of several lines that is longer than this is a column of the page's layout, such as a post beside its author.
_LONGEST_CELL = 300


def as_row(lines: list[Line], cell_starts: list[int]) -> Line | None:
    """The row whose cells start at these lines and run to the last one. None if the table only lays out the page."""
    bounds = list(pairwise([*cell_starts, len(lines)]))
    if len(bounds) < 2 or any(end - start > _LONGEST_CELL for start, end in bounds):
        return None
    cells = [lines[start:end] for start, end in bounds]
    if not any(cells) or not all(map(_holds_data, cells)):
        return None
    own = lines[cell_starts[0] :]
    text = " | ".join(" ".join(line.text for line in cell) for cell in cells)
    return Line(text.strip(), sum(line.linked for line in own), "row", False)


def _holds_data(cell: list[Line]) -> bool:
    if any(line.kind == "row" or (line.kind == "code" and "\n" in line.text) for line in cell):
        return False
    return len(cell) < 2 or sum(len(line.text) for line in cell) <= _LONGEST_CELL

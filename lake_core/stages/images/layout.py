"""The lines of text that were read in a picture, and the orders in which a person may read them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import numpy.typing as npt

Corners = npt.NDArray[np.float32]  # clockwise, from the top left of the text

# In heights of a line.
_COLUMN_GAP, _ROW_GAP = 1.0, 2.5  # between two columns at least, and from a row's top to the next one's at most
_OPEN_COLUMNS = 64  # how many of the newest a row may continue


@dataclass(frozen=True)
class Line:
    text: str
    corners: Corners
    places: Sequence[float]  # of each character's middle, from 0 to 1
    confidence: float

    @property
    def height(self) -> float:
        return float(np.linalg.norm(self.corners[3] - self.corners[0]))

    @property
    def direction(self) -> Corners:
        along = self.corners[1] - self.corners[0]
        return along / np.linalg.norm(along)

    def around(self, start: int, end: int) -> Corners:
        """The corners of these characters, with a margin."""
        top_left, top_right, _, bottom_left = self.corners
        along, down = top_right - top_left, bottom_left - top_left
        margin = 0.4 * self.height / float(np.linalg.norm(along))
        left = (self.places[start] if start else 0) - margin
        right = (self.places[end - 1] if end < len(self.text) else 1) + margin
        shares = [(left, -0.1), (right, -0.1), (right, 1.1), (left, 1.1)]
        return np.array([top_left + x * along + y * down for x, y in shares], np.float32)


Rows = Sequence[Sequence[Line]]


def text_of(rows: Rows) -> str:
    """In each order of `reading_orders`."""
    return "\n\n".join("\n".join(" ".join(line.text for line in row) for row in own) for own in reading_orders(rows))


def reading_orders(rows: Rows) -> list[Rows]:
    """Row by row; and if that differs, column by column, since a value may wrap within its column."""
    columns: list[list[Sequence[Line]]] = []
    for cell in chain.from_iterable(map(_cells, rows)):
        column = next((one for one in reversed(columns[-_OPEN_COLUMNS:]) if _is_below(cell, one[-1])), None)
        if column is None:
            columns.append([cell])
        else:
            column.append(cell)
    by_column = [*chain.from_iterable(columns)]
    is_same = [[*map(id, row)] for row in rows] == [[*map(id, row)] for row in by_column]
    return [rows] if is_same or len(by_column) == len(columns) else [rows, by_column]


def _cells(row: Sequence[Line]) -> Iterator[Sequence[Line]]:
    start = 0
    for at in range(1, len(row)):
        before = row[at - 1]
        if (row[at].corners[0] - before.corners[1]) @ before.direction > _COLUMN_GAP * before.height:
            yield row[start:at]
            start = at
    yield row[start:]


def _is_below(cell: Sequence[Line], above: Sequence[Line]) -> bool:
    along, origin = above[0].direction, above[0].corners[0]
    drop = (cell[0].corners[0] - origin) @ (-along[1], along[0])
    left, right, width = (
        (corner - origin) @ along for corner in (cell[0].corners[0], cell[-1].corners[1], above[-1].corners[1])
    )
    return bool(0.4 < drop / above[0].height < _ROW_GAP and left < width and right > 0)


def in_rows(lines: Sequence[Line]) -> list[list[Line]]:
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda one: float(one.corners[0] @ np.round(one.direction))):
        row = next((row for row in reversed(rows) if _continues(row[-1], line)), None)
        if row is None:
            rows.append([line])
        else:
            row.append(line)
    return sorted(rows, key=lambda row: float(row[0].corners[0, 1]))


def _continues(first: Line, second: Line) -> bool:
    along = first.direction
    gap = (second.corners[0] + second.corners[3] - first.corners[1] - first.corners[2]) / 2
    aside = abs(along[0] * gap[1] - along[1] * gap[0])
    return bool(along @ second.direction > 0.9 and aside < max(first.height, second.height) / 2)

"""How much text a line or a box holds."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt

from lake_core.stages.extract.html.page import Box, Line

Numbers = npt.NDArray[Any]
Flags = npt.NDArray[np.bool_]

# About ten words. Menus, labels and buttons are shorter.
SENTENCE = 60


class Measures:
    """Arrays with a value for each line."""

    def __init__(self, lines: list[Line]) -> None:
        self.size = np.array([len(line.text) for line in lines])
        self.linked = np.array([line.linked for line in lines])
        self.prose = np.array([prose_in(line) for line in lines])
        self.is_code = np.array([line.kind == "code" for line in lines])


class Totals:
    """A number for each line, which is summed over any box in one step."""

    def __init__(self, values: Numbers) -> None:
        self._before = np.zeros(len(values) + 1)
        self._before[1:] = values.cumsum()
        self.all: float = self._before.item(-1)

    def of(self, box: Box) -> float:
        return self._before.item(box.end) - self._before.item(box.start)

    def of_each(self, starts: Numbers, ends: Numbers) -> Numbers:
        return np.subtract(self._before[ends], self._before[starts])


def prose_in(line: Line) -> int:
    """Its characters outside links, if it is a sentence, code or a row, and mostly not links. Otherwise 0."""
    unlinked = len(line.text) - line.linked
    if unlinked <= line.linked:
        return 0
    if not line.text.isascii() and len(line.text.encode(errors="replace")) > 2 * len(line.text):
        unlinked *= 2  # Chinese, Japanese and Korean say as much in far fewer characters
    return unlinked if unlinked >= SENTENCE or line.kind in ("code", "row") else 0


def covered(lines: int, boxes: Iterable[Box]) -> Flags:
    """For each of so many lines, whether it lies in any of the boxes."""
    flags = bytearray(lines)
    for box in boxes:
        flags[box.start : box.end] = b"\1" * (box.end - box.start)
    return np.frombuffer(flags, np.bool_)

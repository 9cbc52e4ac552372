"""How much text a line or a box holds."""

from collections.abc import Iterable
from itertools import accumulate

from lake_core.stages.extract.html.page import Box, Line

# About ten words. Menus, labels and buttons are shorter.
SENTENCE = 60


class Totals:
    """A number for each line, which is summed over any box in one step."""

    def __init__(self, values: Iterable[float]) -> None:
        self._before = [0, *accumulate(values)]
        self.all = self._before[-1]

    def of(self, box: Box) -> float:
        return self._before[box.end] - self._before[box.start]

    def of_each(self, boxes: list[Box]) -> list[float]:
        before = self._before
        return [before[box.end] - before[box.start] for box in boxes]


def prose_in(line: Line) -> int:
    """Its characters outside links, if it is a sentence, code or a row, and mostly not links. Otherwise 0."""
    unlinked = len(line.text) - line.linked
    if unlinked <= line.linked:
        return 0
    if not line.text.isascii() and len(line.text.encode(errors="replace")) > 2 * len(line.text):
        unlinked *= 2  # Chinese, Japanese and Korean say as much in far fewer characters
    return unlinked if unlinked >= SENTENCE or line.kind in ("code", "row") else 0


def covered(lines: int, boxes: Iterable[Box]) -> list[bool]:
    """For each of so many lines, whether it lies in any of the boxes."""
    steps = [0] * (lines + 1)
    for box in boxes:
        steps[box.start] += 1
        steps[box.end] -= 1
    return [depth > 0 for depth in accumulate(steps[:-1])]

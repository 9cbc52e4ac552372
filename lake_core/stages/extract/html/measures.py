"""How much text a line or a box holds."""

from typing import Any

import numpy as np
import numpy.typing as npt

from lake_core.stages.extract.html.page import Box, Boxes, Flags, Kind, Line

Numbers = npt.NDArray[Any]

# About ten words. Menus, labels and buttons are shorter.
SENTENCE = 60


class Measures:
    """Arrays with a value for each line."""

    def __init__(self, lines: list[Line]) -> None:
        texts, kinds = [line.text for line in lines], [line.kind for line in lines]
        self.size = np.fromiter(map(len, texts), np.int64, len(lines))
        self.linked = np.array([line.linked for line in lines])
        self.unlinked = self.size - self.linked
        self.is_code = _is_kind(kinds, "code")
        self.is_heading = _is_kind(kinds, "heading")
        self.is_skimmed = _is_kind(kinds, "skimmed")
        # Its characters outside links, if it is a sentence, code or a row, and mostly not links. Otherwise 0.
        said = np.where(self.unlinked > self.linked, self.unlinked, 0)
        said[[number for number, text in enumerate(texts) if not text.isascii() and _is_dense(text)]] *= 2
        self.prose = np.where((said >= SENTENCE) | self.is_code | _is_kind(kinds, "row"), said, 0)


def _is_kind(kinds: list[Kind], kind: Kind) -> Flags:
    return np.array([one == kind for one in kinds]) if kind in kinds else np.zeros(len(kinds), np.bool_)


def _is_dense(text: str) -> bool:
    """Chinese, Japanese and Korean say as much in far fewer characters."""
    return len(text.encode(errors="replace")) > 2 * len(text)


class Totals:
    """A number for each line, which is summed over any box in one step."""

    def __init__(self, values: Numbers) -> None:
        self._before = np.zeros(len(values) + 1)
        np.add.accumulate(values, out=self._before[1:], dtype=np.float64)
        self.all: float = self._before.item(-1)

    def of(self, box: Box) -> float:
        return self._before.item(box.end) - self._before.item(box.start)

    def of_each(self, boxes: Boxes) -> Numbers:
        sums: Numbers = self._before[boxes.ends] - self._before[boxes.starts]
        return sums


def covered(lines: int, boxes: list[Box]) -> Flags:
    """For each of so many lines, whether it lies in any of the boxes, which are in the page's order."""
    flags = np.zeros(lines, np.bool_)
    reached = lines
    for box in reversed(boxes):
        if box.start < reached:  # else it lies inside another
            flags[box.start : box.end] = True
            reached = box.start
    return flags

"""Lines that are not drawn in the order in which they are read. Their glyphs are sorted by their places.

PDFium reverses Arabic and Hebrew piece by piece, which turns a ligature's letters round, and the words of a quotation.
And some programs leave gaps for the letters that a font lacks, and draw those after the rest of the line.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from lake_core.stages.extract.html.scripts import as_script
from lake_core.stages.extract.pdf.characters import Characters
from lake_core.stages.extract.pdf.lines import Span

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")

_ALEFS, _LAM = "اأإآٱ", "ل"
_IN_ORDER = frozenset({"الله", "لله", "ريال", "ریال", *(_LAM + alef for alef in _ALEFS)})
_OPENING, _CLOSING = "([{«", ")]}»"
_MIRRORED = str.maketrans(_OPENING + _CLOSING, _CLOSING + _OPENING)
_PRESENTATION_FORMS = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]+")
# Patterns over a letter for each glyph's class in Unicode's bidirectional algorithm.
_CLASSES = {"L": "L", "R": "R", "AL": "R", "EN": "1", "AN": "1", "CS": ",", "ES": "-", "ET": "%"}
_HEBREW_NUMBER, _ARABIC_NUMBER = r"%?1+(?:[,-]1+)*%?", r"1+(?:,1+)*%?"
_RIGHT_TO_LEFT_RUN = re.compile(r"R(?:[^L]*R)?")
_NEAR = 200  # characters, within which a vowel sign's letter is looked for


@dataclass(slots=True)
class _Glyph:
    text: str
    left: float
    right: float
    span: Span
    script: str = ""


def take_marks(page: Characters) -> dict[int, str]:
    """Takes the vowel signs out of the text, and gives those of each letter, by its index."""
    own = page.between(0x590, 0x8FF).tolist()
    marks = [index for index in own if page.text[index] and unicodedata.category(page.text[index][0]) == "Mn"]
    letters = np.array([index for index in own if page.text[index].isalpha()], int)
    if not marks or not len(letters):
        return {}
    lefts, rights = np.array([page.extent(index) for index in letters.tolist()]).T
    middles, taken = (lefts + rights) / 2, dict[int, str]()
    for index in marks:
        near = slice(*np.searchsorted(letters, [index - _NEAR, index + _NEAR]))
        if near.start == near.stop:
            continue
        middle, rise = page.middle(index)[0], abs(page.y[letters[near]] - page.y[index])
        outside = np.maximum(0, np.maximum(lefts[near] - middle, middle - rights[near]))
        distance = outside + abs(middles[near] - middle) / 10 + rise / 3
        distance[abs(page.x[letters[near]] - page.x[index]) + rise < 0.01] -= page.size(index) / 4
        letter = int(letters[near][distance.argmin()])
        taken[letter] = taken.get(letter, "") + page.text[index]
        page.text[index] = ""
    return taken


def lines_of(spans: list[Span]) -> Iterator[list[Span]]:
    """By their baselines, since PDFium breaks a line wherever the drawing turns back."""
    line: list[Span] = []
    main = None
    for span in spans:
        if main and abs(span.y - main.y) > 0.7 * max(span.size, main.size):
            yield line
            line, main = [], None
        line.append(span)
        main = span if main is None or span.size > main.size else main
    if line:
        yield line


def is_out_of_order(line: list[Span], page: Characters) -> bool:
    if any(span.size and RIGHT_TO_LEFT.search(span.text) for span in line):
        return True
    return any(_fills_gap(later, earlier, page) for earlier, later in pairwise(line))


def _fills_gap(later: Span, earlier: Span, page: Characters) -> bool:
    """Unlike text that is printed over other text."""
    if not later.size or abs(later.y - earlier.y) > 0.1 or later.left > page.x[earlier.last] - later.size / 4:
        return False
    middle = page.middle(later.first)[0]
    on_the_line = np.flatnonzero(abs(page.y[: later.first] - later.y) < 0.1)[-_NEAR:].tolist()
    extents = [page.extent(index) for index in on_the_line if page.text[index].strip()]
    is_near = any(0 < middle - right < later.size for _, right in extents)
    return is_near and not any(left < middle < right for left, right in extents)


class ReadingOrder:
    def __init__(self, page: Characters, marks: dict[int, str]) -> None:
        self._page, self._marks = page, marks

    @cached_property
    def _is_right_to_left(self) -> bool:
        letters = "".join(filter(str.isalpha, self._page.text))
        return len(RIGHT_TO_LEFT.findall(letters)) > 0.4 * len(letters)

    @cached_property
    def _has_ligatures_in_order(self) -> bool:
        """Letters that PDFium itself took from one character are in order. Those from a font's map are reversed."""
        page = self._page
        shared = np.flatnonzero((np.diff(page.x) == 0) & (np.diff(page.y) == 0)).tolist()
        pairs = [page.text[at] + page.text[at + 1] for at in shared if page.extent(at) == page.extent(at + 1)]
        return sum(pair in _IN_ORDER for pair in pairs) > sum(pair[::-1] in _IN_ORDER for pair in pairs)

    def read(self, line: list[Span]) -> str:
        main = max(line, key=lambda span: len(span.text))
        glyphs = _spaced(sorted(self._glyphs(line), key=lambda glyph: glyph.left), main.size)
        for glyph in glyphs:
            if (
                glyph.span.size < 0.9 * main.size
                and glyph.text.isdigit()
                and abs(glyph.span.y - main.y) > 0.1 * main.size
            ):
                glyph.script = "sup" if glyph.span.y > main.y else "sub"
        parts = []
        for script, run in groupby(
            _in_reading_order(glyphs, self._runs_from_the_right(glyphs)), lambda glyph: glyph.script
        ):
            text = "".join(glyph.text for glyph in run)
            parts.append(as_script(script, text) if script else text)
        text = _PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), "".join(parts))
        return unicodedata.normalize("NFC", text)

    def _runs_from_the_right(self, glyphs: list[_Glyph]) -> bool:
        letters = re.sub("[^LR]", "", _classes(glyphs))
        share = letters.count("R") / max(len(letters), 1)
        is_quotation = letters.startswith("L") and letters.endswith("L") and share < 0.5
        return share > 0.6 or (self._is_right_to_left and not is_quotation)

    def _glyphs(self, line: list[Span]) -> Iterator[_Glyph]:
        page = self._page
        for span in line:
            # A drawn space beside a span is in no span.
            around = range(max(span.first - 1, 0), min(span.last + 2, len(page.text)))
            drawn = [
                index
                for index in around
                if (span.first <= index <= span.last and page.text[index].strip()) or self._is_drawn_space(index, span)
            ]
            for _, group in groupby(drawn, lambda index: (page.x[index], page.text[index] == " ")):
                indices = list(group)
                extents = [page.extent(index) for index in indices]
                left, right = float(page.x[indices[0]]), max(right for _, right in extents)
                indices = self._in_order(indices, extents) if len(indices) > 1 else indices
                text = "".join(page.text[index] + self._marks.get(index, "") for index in indices)
                yield _Glyph(text, left, right, span)

    def _is_drawn_space(self, index: int, span: Span) -> bool:
        page = self._page
        if page.text[index] != " " or abs(page.y[index] - span.y) > 0.1 or page.is_generated(index):
            return False
        left, right = page.extent(index)
        return right > left

    def _in_order(self, indices: list[int], extents: list[tuple[float, float]]) -> list[int]:
        """Letters that are drawn at one point."""
        text = "".join(self._page.text[index] for index in indices)
        if text in _IN_ORDER or not RIGHT_TO_LEFT.search(text):
            return indices
        if len(set(extents)) > 1:
            return [index for _, index in sorted(zip(map(sum, extents), indices, strict=True), reverse=True)]
        return indices[::-1] if text[::-1] in _IN_ORDER or not self._has_ligatures_in_order else indices


def _spaced(glyphs: list[_Glyph], size: float) -> list[_Glyph]:
    """With one space wherever one is drawn or there is a gap."""
    spaced: list[_Glyph] = []
    right, has_space = 0.0, False
    for glyph in glyphs:
        if glyph.text.isspace():
            has_space = True
            continue
        if spaced and (has_space or glyph.left - right > 0.15 * size):
            spaced.append(_Glyph(" ", right, glyph.left, glyph.span))
        right = max(right, glyph.right) if spaced else glyph.right
        has_space = False
        spaced.append(glyph)
    return spaced


def _in_reading_order(glyphs: list[_Glyph], is_right_to_left: bool) -> list[_Glyph]:
    if is_right_to_left:
        return _from_the_right(glyphs)
    for run in _RIGHT_TO_LEFT_RUN.finditer(_classes(glyphs)):
        glyphs[slice(*run.span())] = _from_the_right(glyphs[slice(*run.span())])
    return glyphs


def _from_the_right(glyphs: list[_Glyph]) -> list[_Glyph]:
    """Numbers and words of other scripts still run from the left."""
    is_arabic = any(unicodedata.bidirectional(glyph.text[0]) == "AL" for glyph in glyphs)
    left_to_right = rf"(?:1+(?:[,-]1+)*)?L(?:[^R]*[L1])?%?|{_ARABIC_NUMBER if is_arabic else _HEBREW_NUMBER}"
    pieces = [glyphs[slice(*run.span())] for run in re.finditer(rf"{left_to_right}|.", _classes(glyphs))]
    ordered = [glyph for piece in reversed(pieces) for glyph in piece]
    _face_brackets(ordered)
    return ordered


def _classes(glyphs: list[_Glyph]) -> str:
    return "".join(_CLASSES.get(unicodedata.bidirectional(glyph.text[0]), " ") for glyph in glyphs)


def _face_brackets(glyphs: list[_Glyph]) -> None:
    """Some programs store a bracket's shape and others its meaning, so its place decides."""
    texts = [" ", *(glyph.text for glyph in glyphs), " "]
    depth = 0
    for glyph, before, after in zip(glyphs, texts, texts[2:], strict=False):
        if len(glyph.text) > 1 or glyph.text not in _OPENING + _CLOSING:
            continue
        may_open, may_close = after[0] not in " .,،؛؟:;!?", before != " "
        opens = may_open if may_open != may_close else depth == 0
        depth = depth + 1 if opens else max(depth - 1, 0)
        if opens != (glyph.text in _OPENING):
            glyph.text = glyph.text.translate(_MIRRORED)

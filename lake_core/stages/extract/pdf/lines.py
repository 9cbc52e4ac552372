"""A page's lines, with superscripts and subscripts marked as TeX marks them."""

from dataclasses import dataclass

import numpy as np

from lake_core.stages.extract.html.scripts import as_script, grouped
from lake_core.stages.extract.pdf.characters import Characters

# All in ems of the text that a script belongs to.
_SMALLEST, _LARGEST = 0.42, 0.9  # a script's size. What follows a drop cap is smaller still
_RAISED, _HIGHEST, _LOWERED, _LOWEST = 0.17, 0.8, -0.05, -0.5
_SPACE, _AXIS = 0.15, 0.25
_TALL = frozenset("∑∏∫∮⋃⋂⨁⨂()[]{}⟨⟩√")
_LONGEST_SCRIPT = 40  # characters
_DEEPEST = 4


@dataclass(slots=True)
class Span:
    """Characters that follow each other on one baseline."""

    text: str
    before: str  # the white space that PDFium has between it and the last one
    first: int
    last: int
    left: float
    right: float
    y: float
    size: float
    is_fraction: bool = False


def spans_of(page: Characters) -> list[Span]:
    text = page.text
    drawn = np.flatnonzero(np.fromiter(map(bool, map(str.strip, text)), bool, len(text)))
    if not len(drawn):
        return []
    line = np.cumsum(page.codes == ord("\n"))[drawn]
    turns_back = (np.diff(page.x[drawn]) < -1) & ((page.codes[drawn[1:]] < 0x590) | (page.codes[drawn[1:]] > 0x8FF))
    cuts = np.flatnonzero((abs(np.diff(page.y[drawn])) > 0.1) | (np.diff(line) > 0) | turns_back)
    firsts, lasts = drawn[np.r_[0, cuts + 1]].tolist(), drawn[np.r_[cuts, -1]].tolist()
    spans: list[Span] = []
    end = 0
    for first, last in zip(firsts, lasts, strict=True):
        own, before = "".join(text[first : last + 1]), "".join(text[end:first])
        left, right, size = float(page.x[first]), page.extent(last)[1], page.size(first)
        if 0 < size < 2:  # a bitmap font is scaled within itself, and a letter is about half an em wide
            size = 2 * abs(right - left) / len(own)
        elif size and last > first:
            size = page.size(last) or size  # a script belongs to the last character
        y = float(page.y[first])
        if own in _TALL and (middle := page.middle(first)[1]) < y:
            y = middle - _AXIS * size  # TeX hangs its tall signs from their tops
        span, end = Span(own, before, first, last, left, right, y, size), last + 1
        if spans and _is_fraction(spans[-1], span, page):
            span = _fraction(spans.pop(), span)
        spans.append(span)
    return spans


def _is_fraction(above: Span, below: Span, page: Characters) -> bool:
    size = below.size
    is_centred = abs(above.left + above.right - below.left - below.right) < size / 4
    if not (is_centred and size / 2 < above.y - below.y < 1.6 * size and len(above.text + below.text) < 20):
        return False
    return page.has_rule(min(above.left, below.left), max(above.right, below.right), below.y + size / 3, above.y)


def _fraction(above: Span, below: Span) -> Span:
    is_small = above.y - below.y < 1.25 * below.size  # as it is within a line of text
    text, size = f"{grouped(above.text)}/{grouped(below.text)}", below.size / 0.7 if is_small else below.size
    left, right = min(above.left, below.left), max(above.right, below.right)
    return Span(
        text, above.before, above.first, below.last, left, right, (above.y + below.y) / 2, size, is_fraction=True
    )


def with_scripts(spans: list[Span], page: Characters, depth: int = 0) -> str:
    parts: list[str] = []
    last: Span | None = None  # the last one on a line's own baseline
    right, at = 0.0, 0
    while at < len(spans):
        span = spans[at]
        after = spans[at + 1] if at + 1 < len(spans) else None
        if last:
            parts.append(_separator(last, right, span))
        if after and _is_script_before(span, after):
            parts.append(as_script("sup", span.text) + (" " if after.text[0].isdigit() else ""))
            span, at = after, at + 1
        scripts = _scripts_of(span, spans, at + 1) if depth < _DEEPEST else []
        parts.append(span.text)
        last, right, at = span, max(one.right for one in (span, *scripts)), at + 1 + len(scripts)
        if scripts:
            parts.append(_marked(span, scripts, page, depth))
            if at < len(spans) and _would_merge(parts[-1], spans[at].text) and not _separator(last, right, spans[at]):
                parts.append(" ")
    return "".join(parts)


def _would_merge(script: str, following: str) -> bool:
    seam = script[-1:] + following[0]
    return script.startswith(("^", "_")) and (seam.isdigit() or seam.isalpha())


def _separator(last: Span, right: float, span: Span) -> str:
    """PDFium takes the way back from a script or an accent for a new line."""
    gap, size = span.left - right, max(last.size, span.size)
    if span.size and abs(span.y - last.y) < 0.1 * size and -0.5 * size < gap < 1.5 * size:
        if right > last.right and span.text[0] in ".,;:)]" and not span.text[1:2].isalnum():
            return ""
        # One and a half is not `11/2`, and half of x not `1/2x`.
        is_apart = gap > _SPACE * size or span.is_fraction or (last.is_fraction and span.text[0].isalnum())
        return " " if is_apart or (span.before == " " and gap > 0.05 * size) else ""
    return "\n" if "\n" in span.before or "\r" in span.before else span.before


def _is_script(span: Span, base: Span) -> bool:
    if not base.size or len(span.text) > _LONGEST_SCRIPT:
        return False
    scale, rise = span.size / base.size, (span.y - base.y) / base.size
    if _SMALLEST < scale < _LARGEST:
        return _RAISED < rise < _HIGHEST or _LOWEST < rise < _LOWERED
    # A typewriter's way: the same size, half a line up.
    is_number = len(span.text) < 4 and span.text.lstrip("-−").isdigit()
    return is_number and _LARGEST <= scale < 1.05 and 0.25 < rise < 0.6


def _is_script_before(span: Span, base: Span) -> bool:
    """A footnote's number at its start, or an isotope's."""
    if not (span.y > base.y and span.size < _LARGEST * base.size and len(span.text) < 5):
        return False
    return -0.1 * base.size < base.left - span.right < _SPACE * base.size and _is_script(span, base)


def _scripts_of(base: Span, spans: list[Span], start: int) -> list[Span]:
    scripts: list[Span] = []
    right = base.right
    for at in range(start, min(start + _LONGEST_SCRIPT, len(spans))):
        span = spans[at]
        reach = (0.35 if scripts else 0.22) * base.size
        if not base.right - 0.6 * base.size < span.left < right + reach:
            break
        is_nested = bool(scripts) and span.size < _LARGEST * scripts[0].size and abs(span.y - base.y) < base.size
        if not (is_nested or _is_script(span, base)):
            break
        scripts.append(span)
        right = max(right, span.right)
    return scripts if scripts and not _is_logo(base, scripts) else []


def _is_logo(base: Span, scripts: list[Span]) -> bool:
    """LaTeX's."""
    return base.text.endswith("L") and scripts[0].text == "A" and scripts[0].left < base.right


def _marked(base: Span, scripts: list[Span], page: Characters, depth: int) -> str:
    above: list[Span] = []
    below: list[Span] = []
    side = above
    for span in scripts:
        if span.size >= _LARGEST * scripts[0].size:  # a smaller one is a script's own
            side = above if span.y > base.y else below
        side.append(span)
    upper, lower = (" ".join(with_scripts(side, page, depth + 1).split()) for side in (above, below))
    if above and below:
        left, right = min(one.left for one in scripts), max(one.right for one in scripts)
        if page.has_rule(left, right, below[0].y, above[0].y + above[0].size / 2):
            return (" " if base.text[-1].isalnum() else "") + f"{grouped(upper)}/{grouped(lower)}"
    return as_script("sub", lower) + as_script("sup", upper)

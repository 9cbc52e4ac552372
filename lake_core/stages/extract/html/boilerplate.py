"""The lines that a page's own markup sets apart from its content.

Markup misleads: a `sidebar` class may wrap the whole page, and a `nav` may lack its end tag. So a mark is believed only
if it leaves enough of the text.
"""

import numpy as np

from lake_core.stages.extract.html.marks import Mark
from lake_core.stages.extract.html.measures import Measures, Numbers, Totals, covered
from lake_core.stages.extract.html.page import Box, Boxes, Flags, Page

# What a character of a short line or a link counts for, beside one of prose.
_SHORT_WEIGHT = 0.3
# The largest share of the text that one element may take with it, and that all the extras together may.
_MOST_IN_FRAME = 0.8
_MOST_IN_EXTRA = 0.6
_MOST_IN_ALL_EXTRAS = 0.85
# A `main` with less of the text than this is a placeholder, or is closed too early.
_LEAST_IN_MAIN = 0.2
# Comments go if this many characters of prose stand without them.
_LEAST_ARTICLE = 1000


def boilerplate(page: Page, measures: Measures) -> Flags:
    """For each line, whether it is left out."""
    prose, count = measures.prose, len(page.lines)
    weights = np.where(prose, prose, _SHORT_WEIGHT * measures.size)
    text, all_prose = Totals(weights), Totals(prose)
    marked = _marked(page.boxes)
    main = max(marked[Mark.MAIN], key=text.of, default=None)
    if main is not None:
        marked = {mark: [box for box in boxes if not _wraps(box, main)] for mark, boxes in marked.items()}

    frames = [box for box in marked[Mark.FRAME] if text.of(box) < _MOST_IN_FRAME * text.all or not all_prose.of(box)]
    left_out = covered(count, frames)

    text = _without(left_out, weights)
    extras = [box for box in marked[Mark.EXTRA] if text.of(box) < _MOST_IN_EXTRA * text.all]
    if measures.is_code.any():  # code comes in wrappers with names like `toolbar`, and in tabs that are hidden
        code = Totals(measures.is_code)
        extras = [box for box in extras if not code.of(box)]
    with_extras = left_out | covered(count, extras)
    if _without(with_extras, weights).all > (1 - _MOST_IN_ALL_EXTRAS) * text.all:
        left_out = with_extras

    if marked[Mark.COMMENTS]:
        with_comments = left_out | covered(count, marked[Mark.COMMENTS])
        if _without(with_comments, prose).all >= _LEAST_ARTICLE and not page.is_discussion:
            left_out = with_comments

    if main is not None:
        text = _without(left_out, weights)
        if text.of(main) > _LEAST_IN_MAIN * text.all:
            return left_out | ~covered(count, [main])
    return left_out


def _marked(boxes: Boxes) -> dict[Mark, list[Box]]:
    marked: dict[Mark, list[Box]] = {mark: [] for mark in Mark}
    for tag, attributes, mark, depth, start, end in boxes.fields[:-1]:
        if mark is not None:
            marked[mark].append(Box(tag, attributes, mark, depth, start, end))
    return marked


def _wraps(box: Box, main: Box) -> bool:
    """A dialog may have a `main` of its own."""
    return box.holds(main) and box.tag != "dialog" and box.attributes.get("role") != "dialog"


def _without(left_out: Flags, values: Numbers) -> Totals:
    return Totals(np.where(left_out, 0, values))

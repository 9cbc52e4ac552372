"""The lines that a page's own markup sets apart from its content.

Markup misleads: a `sidebar` class may wrap the whole page, and a `nav` may lack its end tag. So a mark is believed only
if it leaves enough of the text.
"""

from collections.abc import Sequence

from lake_core.stages.extract.html.marks import Mark
from lake_core.stages.extract.html.measures import Totals, covered
from lake_core.stages.extract.html.page import Box, WebPage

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


def boilerplate(page: WebPage, prose: list[int]) -> list[bool]:
    """For each line, whether it is left out."""
    weights = [size or _SHORT_WEIGHT * len(line.text) for size, line in zip(prose, page.lines, strict=True)]
    text, all_prose = Totals(weights), Totals(prose)
    marked = _marked(page)
    main = max(marked[Mark.MAIN], key=text.of, default=None)
    if main is not None:
        marked = {mark: [box for box in boxes if not _wraps(box, main)] for mark, boxes in marked.items()}

    removed = [box for box in marked[Mark.FRAME] if text.of(box) < _MOST_IN_FRAME * text.all or not all_prose.of(box)]

    text = _without(removed, weights)
    extras = [box for box in marked[Mark.EXTRA] if text.of(box) < _MOST_IN_EXTRA * text.all]
    if _without(removed + extras, weights).all > (1 - _MOST_IN_ALL_EXTRAS) * text.all:
        removed += extras

    comments = marked[Mark.COMMENTS]
    if comments and _without(removed + comments, prose).all >= _LEAST_ARTICLE and not page.is_discussion:
        removed += comments

    text = _without(removed, weights)
    left_out = covered(len(weights), removed)
    if main is not None and text.of(main) > _LEAST_IN_MAIN * text.all:
        return [gone or not main.start <= number < main.end for number, gone in enumerate(left_out)]
    return left_out


def _marked(page: WebPage) -> dict[Mark, list[Box]]:
    # Code comes in wrappers with names like `toolbar`, and in tabs that are hidden.
    code = Totals(line.kind == "code" for line in page.lines)
    marked: dict[Mark, list[Box]] = {mark: [] for mark in Mark}
    for box in page.boxes[:-1]:
        mark = box.mark
        if mark is not None and not (mark is Mark.EXTRA and code.of(box)):
            marked[mark].append(box)
    return marked


def _wraps(box: Box, main: Box) -> bool:
    """A dialog may have a `main` of its own."""
    return box.holds(main) and box.tag != "dialog" and box.attributes.get("role") != "dialog"


def _without(boxes: list[Box], values: Sequence[float]) -> Totals:
    return Totals(0 if gone else value for value, gone in zip(values, covered(len(values), boxes), strict=True))

"""Which of a page's boxes holds its content."""

import numpy as np

from lake_core.stages.extract.html.measures import Measures, Numbers, Totals
from lake_core.stages.extract.html.page import Box, Flags, Line, Page
from lake_core.stages.extract.html.tags import PARAGRAPHS

# The smallest box with this share of the best one's worth is taken, which sheds the scraps around the content.
_NEARLY_ALL = 0.8
_PARTS_OF_A_TEXT = PARAGRAPHS | {"pre", "section"}


def worths_of(lines: list[Line], measures: Measures, left_out: Flags) -> Numbers:
    """What each line adds to the case for a box that holds it. Prose counts in full, and links count against."""
    # A short line is usually a scrap, but not a heading, or a numbered item such as an answer to choose.
    is_text = measures.is_heading.copy()
    is_text[[number for number, line in enumerate(lines) if line.label and not line.linked]] = True
    short = 0.6 * measures.unlinked - 0.3 * measures.linked - np.where(is_text, 0, 5)
    return np.where(left_out, -0.1 * measures.size, np.where(measures.prose, measures.prose, short))


def container(page: Page, worths: Totals) -> Box:
    of_boxes = worths.of_each(page.boxes)
    best = of_boxes.max()
    if best <= 0:
        return page.boxes[-1]
    core = page.boxes[int((of_boxes >= _NEARLY_ALL * best).argmax())]
    return _widened(page, core, worths)


def _widened(page: Page, core: Box, worths: Totals) -> Box:
    """One long paragraph, chapter or post can be nearly all of a text, and its neighbours are no scraps."""
    boxes = page.boxes
    is_no_deeper = boxes.depths <= core.depth
    around = boxes.where(is_no_deeper & (boxes.starts <= core.start) & (core.end <= boxes.ends))
    ancestors = {box.depth: box for box in around}
    widest = core
    for box in boxes.where(is_no_deeper & (worths.of_each(boxes) > 0)):
        if not 0 < box.depth <= widest.depth:
            continue
        parent, sibling = ancestors[box.depth - 1], ancestors[box.depth]
        is_neighbour = box.start != sibling.start and parent.holds(box) and worths.of(parent) >= worths.of(core)
        if is_neighbour and (box.tag in _PARTS_OF_A_TEXT or _alike(box, sibling) or page.is_discussion):
            widest = parent
    return widest


def _alike(one: Box, other: Box) -> bool:
    """Two bare `div` elements may be anything."""
    name = _first_class(one)
    return one.tag == other.tag and name == _first_class(other) and (bool(name) or one.tag != "div")


def _first_class(box: Box) -> list[str]:
    return (box.attributes.get("class") or "")[:100].split()[:1]

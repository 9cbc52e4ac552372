"""Which of a page's boxes holds its content."""

from lake_core.stages.extract.html.measures import Totals
from lake_core.stages.extract.html.page import Box, Line, WebPage
from lake_core.stages.extract.html.tags import PARAGRAPHS

# The smallest box with this share of the best one's worth is taken, which sheds the scraps around the content.
_NEARLY_ALL = 0.8
_PARTS_OF_A_TEXT = PARAGRAPHS | {"pre", "section"}


def worth(line: Line, prose: int, left_out: bool) -> float:
    """What the line adds to the case for a box that holds it. Prose counts in full, and links count against."""
    if left_out:
        return -0.1 * len(line.text)
    if prose:
        return prose
    unlinked = len(line.text) - line.linked
    # A short line is usually a scrap, but not a heading, or a numbered item such as an answer to choose.
    is_text = line.kind == "heading" or (line.label and not line.linked)
    return 0.6 * unlinked - 0.3 * line.linked - (0 if is_text else 5)


def container(page: WebPage, worths: Totals) -> Box:
    of_boxes = worths.of_each(page.boxes)
    best = max(of_boxes)
    if best <= 0:
        return page.boxes[-1]
    core = next(box for box, total in zip(page.boxes, of_boxes, strict=True) if total >= _NEARLY_ALL * best)
    return _widened(page, core, worths)


def _widened(page: WebPage, core: Box, worths: Totals) -> Box:
    """One long paragraph, chapter or post can be nearly all of a text, and its neighbours are no scraps."""
    ancestors = {box.depth: box for box in page.boxes if box.depth <= core.depth and box.holds(core)}
    widest = core
    for box in page.boxes:
        if not 0 < box.depth <= widest.depth or worths.of(box) <= 0:
            continue
        parent, sibling = ancestors[box.depth - 1], ancestors[box.depth]
        is_neighbour = box is not sibling and parent.holds(box) and worths.of(parent) >= worths.of(core)
        if is_neighbour and (box.tag in _PARTS_OF_A_TEXT or _alike(box, sibling) or page.is_discussion):
            widest = parent
    return widest


def _alike(one: Box, other: Box) -> bool:
    """Two bare `div` elements may be anything."""
    name = _first_class(one)
    return one.tag == other.tag and name == _first_class(other) and (bool(name) or one.tag != "div")


def _first_class(box: Box) -> list[str]:
    return (box.attributes.get("class") or "")[:100].split()[:1]

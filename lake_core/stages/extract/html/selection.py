"""The main text of a page: the lines of the one box that holds its content, less the boilerplate within that."""

import numpy as np

from lake_core.stages.extract.html.boilerplate import boilerplate
from lake_core.stages.extract.html.container import container, worths_of
from lake_core.stages.extract.html.layout import lay_out
from lake_core.stages.extract.html.measures import SENTENCE, Measures, Totals
from lake_core.stages.extract.html.page import Box, Line, Page

# A page is a listing if its prose is both short, and a small share of its text.
_LISTING_PROSE = 1500
_LISTING_PROSE_SHARE = 0.3
_MOSTLY_LINKS = 0.8


def main_lines(html: str | bytes, *, skims: bool = True) -> list[Line]:
    """What looks like boilerplate is only skimmed. If some of it turns out to stay, the page is laid out again."""
    page = lay_out(html, skims=skims)
    if not page.lines:
        return []
    measures = Measures(page.lines)
    left_out = boilerplate(page, measures)
    if not left_out[measures.is_skimmed].all():
        return main_lines(html, skims=False)
    kept_prose = Totals(np.where(left_out, 0, measures.prose))
    kept_text = Totals(np.where(left_out, 0, measures.size))

    box = container(page, Totals(worths_of(page.lines, measures, left_out)))
    is_listing = kept_prose.of(box) < min(_LISTING_PROSE, _LISTING_PROSE_SHARE * kept_text.all)
    if is_listing:
        box = container(page, kept_text)
    numbers = [*_title_before(page, box), *range(box.start, box.end)]
    lines = [page.lines[number] for number in numbers if not left_out[number]]
    if not is_listing:  # a listing's content is its links
        lines = [line for line in lines if not _is_link(line)]
    return _without_last_headings(_without_repeats(lines))


def _title_before(page: Page, content: Box) -> list[int]:
    """The line of the nearest `h1`, unless the content has its own. One that is a link is the site's name."""
    titles = [start for tag, _, _, _, start, _ in page.boxes.fields if tag == "h1" and start < content.end]
    if not titles or titles[-1] >= content.start or page.lines[titles[-1]].linked:
        return []
    return titles[-1:]


def _is_link(line: Line) -> bool:
    return line.kind == "text" and line.linked > _MOSTLY_LINKS * len(line.text) and len(line.text) < 2 * SENTENCE


def _without_repeats(lines: list[Line]) -> list[Line]:
    """Pages repeat their buttons, and whole passages for each size of screen. A price or a subheading may recur."""
    seen: set[str] = set()
    kept: list[Line] = []
    for line in lines:
        is_label = not line.linked and len(line.text) < SENTENCE
        may_recur = line.kind in ("code", "row") or bool(line.label)
        if line.text not in seen or may_recur or (is_label and line.text != kept[-1].text):
            kept.append(line)
        seen.add(line.text)
    return kept


def _without_last_headings(lines: list[Line]) -> list[Line]:
    """What they announced has been left out."""
    end = len(lines)
    while end and lines[end - 1].kind == "heading":
        end -= 1
    return lines[:end] or lines

"""The main text of a page: the lines of the one box that holds its content, less the boilerplate within that."""

from lake_core.stages.extract.html.boilerplate import boilerplate
from lake_core.stages.extract.html.container import container, worth
from lake_core.stages.extract.html.layout import lay_out
from lake_core.stages.extract.html.measures import SENTENCE, Totals, prose_in
from lake_core.stages.extract.html.page import Box, Line, WebPage

# A page is a listing if its prose is both short, and a small share of its text.
_LISTING_PROSE = 1500
_LISTING_PROSE_SHARE = 0.3
_MOSTLY_LINKS = 0.8


def main_lines(html: str | bytes, *, skims: bool = True) -> list[Line]:
    """Likely boilerplate is only skimmed. If some of it stays, or no prose does, the page is laid out again."""
    page = lay_out(html, skims=skims)
    if not page.lines:
        return []
    prose = [prose_in(line) for line in page.lines]
    left_out = boilerplate(page, prose)
    kept_prose = Totals(0 if gone else size for size, gone in zip(prose, left_out, strict=True))
    skimmed_gone = [gone for line, gone in zip(page.lines, left_out, strict=True) if line.kind == "skimmed"]
    if skimmed_gone and not (all(skimmed_gone) and kept_prose.all):
        return main_lines(html, skims=False)
    kept_text = Totals(0 if gone else len(line.text) for line, gone in zip(page.lines, left_out, strict=True))

    box = container(page, Totals(map(worth, page.lines, prose, left_out)))
    is_listing = kept_prose.of(box) < min(_LISTING_PROSE, _LISTING_PROSE_SHARE * kept_text.all)
    if is_listing:
        box = container(page, kept_text)
    numbers = [*_title_before(page, box), *range(box.start, box.end)]
    lines = [page.lines[number] for number in numbers if not left_out[number]]
    if not is_listing:  # a listing's content is its links
        lines = [line for line in lines if not _is_link(line)]
    return _without_last_headings(_without_repeats(lines))


def _title_before(page: WebPage, content: Box) -> list[int]:
    """The line of the nearest `h1`, unless the content has its own. One that is a link is the site's name."""
    titles = [box.start for box in page.boxes if box.tag == "h1" and box.start < content.end]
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

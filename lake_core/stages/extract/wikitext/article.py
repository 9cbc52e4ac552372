"""An article's text, without the sentences that would have a hole where a template stood."""

import re

from lake_core.stages.extract.html.layout import lay_out
from lake_core.stages.extract.html.page import Line, WebPage, joined
from lake_core.stages.extract.html.tables import BETWEEN_CELLS
from lake_core.stages.extract.html.tags import HEADINGS, names
from lake_core.stages.extract.main_text import beyond_limits
from lake_core.stages.extract.wikitext.blocks import as_html
from lake_core.stages.extract.wikitext.inline import Expansion
from lake_core.stages.extract.wikitext.verbatim import HOLE, Verbatim

# Right after a stop, a template is a note or a request to editors.
_NOTE = re.compile(rf"(?<=[.!?,;”»]){HOLE}++(?=\s|$)|(?<=[。！？]){HOLE}++$")
_BRACKETED = re.compile(r" \([^()]*+\)|（[^（）]*+）")
_STOP = re.compile(r"""(?<!\w)(\w*+)([.!?।؟]["'”’»)\]]*+)\s+|[。！？][」』”）]*+""")
_ABBREVIATIONS = names(
    "al apr approx av bzw ca capt cf co col corp dr ed etc fig fl gen gov inc jr lit lt ltd mr mrs ms mt no nr op pp "
    "prof rep rev sen sgt sr st ste transl vgl vol vs гг им ок см ул"
)
_EMPTY_BRACKETS = re.compile(r" \([\s;]*+\)|(?<=\()\s*+;\s*+")


def article_text(markup: str, hidden: tuple[str, ...]) -> tuple[str, int] | None:
    """With the number of sentences and cells that were left out. None if it is too costly to lay out."""
    verbatim = Verbatim()
    html = as_html(Expansion(hidden).of(verbatim.set_aside(markup)))
    if beyond_limits(html):
        return None
    page = lay_out(html, hidden=False)
    holes = sum(map(_mend, page.lines))
    return verbatim.restored(joined(_without_empty_sections(page))), holes


def _mend(line: Line) -> int:
    """Takes out what has a hole, and says how many that were."""
    holes = 0
    if line.kind != "row" and HOLE in line.text and not line.text.strip(f"{HOLE} .,;:"):
        line.text = ""  # a box or a citation, and no sentence
    if HOLE in line.text:
        between = {"row": BETWEEN_CELLS, "code": "\n"}.get(line.kind)
        mended = [_whole_sentences(part) for part in (line.text.split(between) if between else [line.text])]
        line.text = (between or "").join(text for text, _ in mended)
        holes = sum(count for _, count in mended)
    if "(" in line.text and line.kind != "code":
        line.text = _EMPTY_BRACKETS.sub("", line.text)
    if line.kind == "row":
        line.text = line.text.strip()
    return holes


def _whole_sentences(text: str) -> tuple[str, int]:
    """A sentence is whole without what it has in brackets, such as how a name is spoken."""
    if HOLE not in text:
        return text, 0
    text = _NOTE.sub("", text)
    asides = sum(HOLE in aside for aside in _BRACKETED.findall(text))
    sentences = _sentences(_BRACKETED.sub(lambda found: "" if HOLE in found[0] else found[0], text))
    kept = [sentence for sentence in sentences if HOLE not in sentence]
    return "".join(kept).strip(), asides + len(sentences) - len(kept)


def _sentences(text: str) -> list[str]:
    """In doubt it does not cut: a sentence too many is then left out, and never half of one kept."""
    ends = [stop.end() for stop in _STOP.finditer(text) if _ends_sentence(stop)]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]


def _ends_sentence(stop: re.Match[str]) -> bool:
    word, following = stop[1], stop.string[stop.end() : stop.end() + 1]
    if word is None:
        return True
    if following.islower():
        return False
    if stop[2] != "." or not word:
        return True
    # Initials, and the ordinals of German, are this short.
    return len(word) > (2 if word.isdecimal() else 1) and word.lower() not in _ABBREVIATIONS


def _without_empty_sections(page: WebPage) -> list[Line]:
    """Such as that of the references."""
    levels = {box.start: int(box.tag[1]) for box in page.boxes if box.tag in HEADINGS}
    kept: list[Line] = []
    next_level: int | None = 0  # of the line that follows, if that is a heading or the end
    for number, line in reversed(list(enumerate(page.lines))):
        level = levels.get(number)
        is_empty = level is not None and next_level is not None and next_level <= level
        if line.text.strip(" |.,;:") and not is_empty:
            kept.append(line)
            next_level = level
        elif kept and line.spaced:
            kept[-1].spaced = True
    return kept[::-1]

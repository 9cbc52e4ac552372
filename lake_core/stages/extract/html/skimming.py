"""A quick look at a menu, a footer or a sidebar. Most of a page's elements lie in those, and only their size counts."""

from selectolax.lexbor import LexborNode

from lake_core.stages.extract.html.code import is_code_block
from lake_core.stages.extract.html.measures import SENTENCE
from lake_core.stages.extract.html.page import Line
from lake_core.stages.extract.html.tags import BLOCKS, CODE_CLASSES, PARAGRAPHS, PREFORMATTED, TEXTLESS, names

# A title and the main content bear on the rest of the page, and code and rows count as prose however short they are.
_NEEDS_LAYOUT = names("h1 main code tr") | PREFORMATTED
_WRAPPERS = names("article div section")
_ENDS_LINE = BLOCKS | {"br"}


def skim(element: LexborNode, spaced: bool) -> tuple[list[Line], bool] | None:
    """The lines that may be prose, and all the others as one. None if the element has to be laid out.

    `spaced` is whether an empty line is due before the element, and the same is returned for after it.
    """
    lines: list[Line] = []
    pieces: list[str] = []
    start = unlinked = open_links = 0  # the first piece of the line in progress, and its characters outside links
    ancestors: list[tuple[LexborNode, str | None]] = [(element, element.tag)]
    node = element.first_child
    while ancestors:
        while node is not None:
            text = node.text_content
            if text is not None:
                text = text.strip()
                if text:
                    pieces.append(text)
                    spaced = False
                    if not open_links:
                        unlinked += len(text)
                node = node.next
                continue
            tag = node.tag
            if tag == "a":
                child = node.first_child
                text = child.text_content if child is not None and child.next is None else None
                if text and len(text) < SENTENCE and not text.isspace():  # most links need no entering and leaving
                    pieces.append(text.strip())
                    spaced = False
                    node = node.next
                    continue
                if "href" in node.attrs:
                    open_links += 1
                else:
                    tag = None  # an anchor, which old pages leave open around their text
            elif tag in TEXTLESS:
                node = node.next
                continue
            elif tag in _NEEDS_LAYOUT or (tag in _WRAPPERS and _is_main_or_code(node)):
                return None
            ancestors.append((node, tag))
            node = node.first_child

        node, tag = ancestors.pop()
        if tag == "a":
            open_links -= 1
        elif tag in _ENDS_LINE:
            if unlinked >= SENTENCE // 2:  # in Chinese, half as many make a sentence
                lines.append(_line(" ".join(pieces[start:]), unlinked))
                del pieces[start:]
            start, unlinked = len(pieces), 0
            if tag in PARAGRAPHS:
                spaced = True
        node = node.next
    if pieces:
        lines.append(_line("".join(pieces), 0))
    return lines, spaced


def _line(text: str, unlinked: int) -> Line:
    if "  " in text or "\t" in text:
        text = " ".join(text.split())
    return Line(text, max(len(text) - unlinked, 0), "skimmed", False)


def _is_main_or_code(element: LexborNode) -> bool:
    attributes = element.attributes
    classes = attributes.get("class")
    if attributes.get("role") == "main" or (classes and not CODE_CLASSES.isdisjoint(classes.split())):
        return True
    return "style" in attributes and is_code_block(element, attributes)

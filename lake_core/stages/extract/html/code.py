"""The text of a block of code, with its lines and their indentation."""

import re
from itertools import islice

from selectolax.lexbor import LexborNode

from lake_core.stages.extract.html.tags import BLOCKS, CELLS, TEXTLESS

_KEEPS_SPACES = re.compile(r"white-space\s*:\s*pre\s*(?:;|$)")
# Only whole names count: a block that has line numbers is often of the class `line-numbers` itself.
_GUTTER = re.compile(r"(?:^|\s)(?:\w+-)?(?:gutter|linenos?|linenodiv|line-?number|lnt?)(?:\s|$)")


def is_code_block(node: LexborNode, attributes: dict[str, str | None]) -> bool:
    """Whether an element that is no `pre` stands in for one, as in code that is pasted from an editor."""
    if node.tag == "div":
        return _KEEPS_SPACES.search(attributes.get("style") or "") is not None
    if node.tag != "code":
        return False
    children = list(node.iter(include_text=True))
    text = "".join(child.text_content or "x" for child in children)
    # One line break may come from the wrapping of the page's source.
    return text.strip().count("\n") > 1 or any(child.tag in ("br", "div") for child in children)


def is_gutter(node: LexborNode) -> bool:
    """Whether the element holds the line numbers that a highlighter puts beside code."""
    if not _GUTTER.search(node.attributes.get("class") or ""):
        return False
    texts = ((one.text_content or "").split(maxsplit=1) for one in islice(node.traverse(include_text=True), 8))
    return next((words[0].isdigit() for words in texts if words), False)


def code_text(block: LexborNode) -> str:
    pieces: list[str] = []
    ahead: list[LexborNode | None] = [block]  # None ends a line
    while ahead:
        node = ahead.pop()
        if node is None:
            if pieces and not pieces[-1].endswith("\n"):
                pieces.append("\n")
        elif node.is_text_node:
            pieces.append(node.text_content or "")
        elif node.tag == "br":
            pieces.append("\n")
        elif node.tag not in TEXTLESS and node.tag != "button" and not is_gutter(node):
            children = [*node.iter(include_text=True)][::-1]
            is_line = node.tag in BLOCKS and node.tag not in CELLS
            ahead += [None, *children, None] if is_line else children
    lines = "".join(pieces).replace("\xa0", " ").split("\n")
    return "\n".join(line.rstrip() for line in lines).strip("\n")

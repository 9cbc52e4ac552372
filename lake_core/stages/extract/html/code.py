"""The text of a block of code, with its lines and their indentation."""

import re
from collections.abc import Sequence
from itertools import islice

from selectolax.lexbor import LexborNode

from lake_core.stages.extract.html.formulas import formula_in
from lake_core.stages.extract.html.scripts import END, OPENING, with_scripts
from lake_core.stages.extract.html.tags import BLOCKS, CELLS, FORMULAS, TEXTLESS, role_of

_KEEPS_SPACES = re.compile(r"white-space\s*:\s*(?:pre|(pre-wrap|break-spaces))\s*(?:!important\s*)?(?:;|$)")
# Only whole names count: a block that has line numbers is often of the class `line-numbers` itself.
_GUTTER = re.compile(r"(?:^|\s)(?:\w+-)?(?:gutter|linenos?|linenodiv|line-?number|lnt?)(?:\s|$)")
_WITHOUT_TEXT = ("table", "tbody", "tr")


def is_code_block(node: LexborNode, attributes: dict[str, str | None]) -> bool:
    """Whether an element that is no `pre` stands in for one, as in code that is pasted from an editor."""
    if node.tag == "div":
        found = _KEEPS_SPACES.search(attributes.get("style") or "")
        # Editors of prose wrap their text in the second kind too.
        return found is not None and (not found[1] or "\n" in node.text(deep=False).strip())
    if node.tag != "code":
        return False
    children = list(node.iter(include_text=True))
    text = "".join(child.text_content or "x" for child in children)
    # One line break may come from the wrapping of the page's source.
    return text.strip().count("\n") > 1 or any(child.tag in ("br", "div") for child in children)


def is_gutter(node: LexborNode, classes: str) -> bool:
    """Whether the element holds the line numbers that a highlighter puts beside code."""
    if not _GUTTER.search(classes):
        return False
    texts = ((one.text_content or "").split(maxsplit=1) for one in islice(node.traverse(include_text=True), 8))
    return next((words[0].isdigit() for words in texts if words), False)


def code_text(block: LexborNode) -> str:
    pieces: list[str] = []
    ahead: list[LexborNode | str | None] = [block]  # None ends a line
    while ahead:
        node = ahead.pop()
        if node is None:
            if pieces and not pieces[-1].endswith("\n"):
                pieces.append("\n")
        elif isinstance(node, str):
            pieces.append(node)
        elif (text := node.text_content) is not None:
            pieces.append(text)
        else:
            ahead += _within(node)
    code = "".join(pieces).replace("\xa0", " ")
    lines = map(with_scripts, code.split("\n")) if END in code else code.split("\n")
    return "\n".join(line.rstrip() for line in lines).strip("\n")


def _within(element: LexborNode) -> Sequence[LexborNode | str | None]:
    """What it gives, the last first."""
    tag = element.tag or ""
    if tag == "br":
        return ["\n"]
    if tag in TEXTLESS or tag == "button":
        return []
    classes = element.attributes.get("class") or ""
    if tag in FORMULAS or role_of(classes) == "formula":
        return [formula_in(element)]
    if is_gutter(element, classes):
        return []
    # The source's own layout between rows and cells is not shown.
    children = [*element.iter(include_text=tag not in _WITHOUT_TEXT)][::-1]
    if tag in OPENING:
        return [END, *children, OPENING[tag]]
    return [None, *children, None] if tag in BLOCKS and tag not in CELLS else children

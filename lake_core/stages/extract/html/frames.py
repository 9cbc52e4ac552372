"""A quick look at a menu, a footer or a dialog. Half of a page's elements lie in those, and only their size counts."""

from selectolax.lexbor import LexborNode

from lake_core.stages.extract.html.tags import PARAGRAPHS, TEXTLESS, names

_MAY_BE_MAIN = names("article div section")


def skim(frame: LexborNode, spaced: bool) -> tuple[str, bool] | None:
    """Its text in one piece, and whether an empty line is due after it, as `spaced` says of its start.

    None if it holds a title or the main content, which bear on the rest of the page.
    """
    pieces = []
    ancestors: list[tuple[LexborNode, str | None]] = [(frame, frame.tag)]
    node = frame.first_child
    while True:
        while node is not None:
            text = node.text_content
            if text is not None:
                if not text.isspace():
                    pieces.append(text)
                    spaced = False
                node = node.next
                continue
            tag = node.tag
            if tag in TEXTLESS:
                node = node.next
            elif tag == "h1" or tag == "main" or (tag in _MAY_BE_MAIN and _has_main_role(node)):
                return None
            else:
                ancestors.append((node, tag))
                node = node.first_child
        node, tag = ancestors.pop()
        if tag in PARAGRAPHS:
            spaced = True
        if not ancestors:
            return " ".join("".join(pieces).split()), spaced
        node = node.next


def _has_main_role(element: LexborNode) -> bool:
    attributes = element.attrs
    return "role" in attributes and attributes["role"] == "main"

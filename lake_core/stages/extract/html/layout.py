"""One walk over a page's elements, which breaks its text into lines. It keeps its own stack, so any depth will do."""

from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from lake_core.stages.extract.html import formulas, tags
from lake_core.stages.extract.html.code import code_text, is_code_block, is_gutter
from lake_core.stages.extract.html.page import Box, Kind, Line, Page
from lake_core.stages.extract.html.scripts import as_script
from lake_core.stages.extract.html.tables import as_row

Attributes = dict[str, str | None]
# An element's tag and attributes, its later siblings, and how many lines and pieces of text came before it.
_Open = tuple[str, Attributes, Iterator[LexborNode], int, int]
# The lines at which a row's cells start, how many boxes came before it, and whether an empty line was due.
_Row = tuple[list[int], int, bool]
# The types that schema.org has for them.
_DISCUSSIONS = ("DiscussionForumPosting", "QAPage")


def lay_out(html: str) -> Page:
    # With events, the parser does work for each `option` that grows with the number before it.
    body = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS).body
    lines, boxes = _Layout().of(body) if body is not None else ([], [])
    return Page(lines, boxes, is_discussion=any(kind in html for kind in _DISCUSSIONS))


class _Layout:
    def __init__(self) -> None:
        self._lines: list[Line] = []
        self._boxes: list[Box] = []
        self._open: list[_Open] = []
        self._pieces: list[str] = []  # of the line in progress
        self._linked = 0  # characters of that line
        self._spaced = False  # whether an empty line is due
        self._open_links = self._open_headings = self._open_scripts = 0
        self._open_rows: list[_Row] = []

    def of(self, body: LexborNode) -> tuple[list[Line], list[Box]]:
        siblings: Iterator[LexborNode] = iter([body])
        pieces = self._pieces
        while True:
            for node in siblings:
                text = node.text_content
                if text is None:
                    if self._enter(node, siblings):
                        siblings = node.iter(include_text=True)
                        break
                elif pieces or not text.isspace():
                    pieces.append(text)
                    if self._open_links:
                        self._linked += len(" ".join(text.split()))
            else:
                if not self._open:
                    return self._lines, self._boxes
                siblings = self._leave()

    def _enter(self, node: LexborNode, siblings: Iterator[LexborNode]) -> bool:
        """Whether the element's children are to be walked."""
        tag = node.tag or ""
        if tag in tags.WHOLE:
            self._take_whole(tag, node)
            return False
        attributes = node.attributes
        classes = attributes.get("class")
        role = tags.role_of(classes) if classes else None
        if role == "formula" or role == "drawn formula":
            self._write(formulas.formula_in(node) if role == "formula" else formulas.drawn_formula(node))
            return False
        if (tag == "code" or "style" in attributes) and is_code_block(node, attributes):
            self._take_code(node)
            return False
        if tag in tags.PLAIN_BLOCKS:
            if self._pieces:
                self._end_line()
        elif tag in tags.BLOCKS:
            if tag == "td" and classes and is_gutter(node):
                return False
            self._enter_block(tag)
        elif role == "unseen" or (tag == "span" and tags.is_hidden(attributes)):
            return False
        elif tag == "button" or (tag == "a" and "href" in attributes):
            self._open_links += 1
            if tag == "button":
                self._write(" ")
        elif tag == "sup" or tag == "sub":
            self._open_scripts += 1
        self._open.append((tag, attributes, siblings, len(self._lines), len(self._pieces)))
        return True

    def _leave(self) -> Iterator[LexborNode]:
        tag, attributes, siblings, start, pieces_before = self._open.pop()
        if tag in tags.PLAIN_BLOCKS:
            if self._pieces:
                self._end_line()
        elif tag in tags.BLOCKS:
            self._leave_block(tag, start)
        elif tag == "button" or (tag == "a" and "href" in attributes):
            self._open_links -= 1
            if tag == "button":
                self._write(" ")
        elif tag == "del" or tag == "s":  # the price that follows is another number
            self._write(" ")
        elif tag == "sup" or tag == "sub":
            self._open_scripts -= 1
            # A line's start has nothing to raise a number above, and each level copies the text of those inside it.
            if pieces_before and start == len(self._lines) and self._open_scripts < 4:
                self._pieces[pieces_before:] = [as_script(tag, "".join(self._pieces[pieces_before:]))]
        if start < len(self._lines):
            self._boxes.append(Box(tag, attributes, len(self._open), start, len(self._lines)))
        return siblings

    def _take_whole(self, tag: str, node: LexborNode) -> None:
        if tag == "br":
            self._spaced |= not self._pieces
            self._end_line()
        elif tag == "img":
            self._write(formulas.picture_formula(node))
        elif tag == "script":
            self._write(formulas.script_formula(node))
        elif tag in tags.FORMULAS:
            self._write(formulas.formula_in(node))
        elif tag in tags.PREFORMATTED:
            self._take_code(node)

    def _take_code(self, node: LexborNode) -> None:
        self._end_line()
        code = code_text(node)
        if code:
            self._boxes.append(Box("pre", {}, len(self._open), len(self._lines), len(self._lines) + 1))
            self._lines.append(Line(code, 0, "code", True))
            self._spaced = True

    def _enter_block(self, tag: str) -> None:
        if self._pieces:
            self._end_line()
        if tag in tags.PARAGRAPHS:
            self._spaced = True
            self._open_headings += tag in tags.HEADINGS
        elif tag == "tr":
            self._open_rows.append(([], len(self._boxes), self._spaced))
        elif tag in tags.CELLS and self._open_rows:
            self._open_rows[-1][0].append(len(self._lines))

    def _leave_block(self, tag: str, start: int) -> None:
        if self._pieces:
            self._end_line()
        if tag in tags.PARAGRAPHS:
            self._spaced = True
            self._open_headings -= tag in tags.HEADINGS
        elif tag == "tr":
            cell_starts, boxes_before, spaced = self._open_rows.pop()
            row = as_row(self._lines, cell_starts)
            if row is not None:
                row.spaced, self._spaced = spaced, False
                self._lines[start:] = [row]
                del self._boxes[boxes_before:]

    def _write(self, text: str) -> None:
        if text and (self._pieces or not text.isspace()):
            self._pieces.append(text)

    def _end_line(self) -> None:
        text = " ".join("".join(self._pieces).split())
        if text.strip("\u200b\ufeff"):
            kind: Kind = "heading" if self._open_headings else "text"
            self._lines.append(Line(text, min(self._linked, len(text)), kind, self._spaced))
            self._spaced = False
        self._pieces.clear()
        self._linked = 0

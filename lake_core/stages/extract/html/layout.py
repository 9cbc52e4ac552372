"""One walk over a page's elements, which breaks its text into lines. It keeps its own stack, so any depth will do."""

from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from lake_core.stages.extract.html import formulas, lists, scripts, tags
from lake_core.stages.extract.html.code import code_text, is_code_block, is_gutter
from lake_core.stages.extract.html.page import Box, Kind, Line, Page
from lake_core.stages.extract.html.tables import Row, Spans, Table

Attributes = dict[str, str | None]
# An element's tag and attributes, its later siblings, and how many lines came before it. Last, an item's label, or
# the mark that ends a script.
_Open = tuple[str, Attributes, Iterator[LexborNode], int, str]
_MOST_INDENTED = 8


def lay_out(html: str, *, hidden: bool = True) -> Page:
    """`hidden` keeps the blocks that the page hides, which on the web a click often shows."""
    # With events, the parser does work for each `option` that grows with the number before it.
    body = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS).body
    lines, boxes = _Layout(Spans(len(html)), hidden).of(body) if body is not None else ([], [])
    return Page(lines, boxes, html)


class _Layout:
    def __init__(self, spans: Spans, hidden: bool) -> None:
        self._spans, self._keeps_hidden = spans, hidden
        self._lines: list[Line] = []
        self._boxes: list[Box] = []
        self._open: list[_Open] = []
        self._pieces: list[str] = []  # of the line in progress
        self._linked = 0  # characters of that line
        self._spaced = False  # whether an empty line is due
        self._open_links = self._open_headings = self._open_items = 0
        self._open_rows: list[Row] = []
        self._open_tables: list[Table] = []
        self._labels: dict[int, str] = {}  # of the items still to come
        self._has_marks = False  # whether the line has any of those in `scripts`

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
        if not self._keeps_hidden and tag != "body" and tags.is_hidden(attributes):
            return False
        if role == "code" or ((tag == "code" or "style" in attributes) and is_code_block(node, attributes)):
            self._take_code(node)
            return False
        extra = ""
        if tag in tags.PLAIN_BLOCKS:
            if self._pieces:
                self._end_line()
            if self._labels and tag == "li":
                extra = self._labels.pop(node.mem_id, "")
                self._open_items += bool(extra)
        elif tag in tags.BLOCKS:
            if tag == "td" and classes and is_gutter(node, classes):
                return False
            self._enter_block(tag, node, attributes)
        elif role == "unseen" or (tag == "span" and tags.is_hidden(attributes)):
            return False
        elif tag == "a" and "href" in attributes:
            self._open_links += 1
            if self._pieces and "#" in (attributes["href"] or ""):
                extra = self._mark(scripts.NOTE, scripts.END_NOTE)
        elif tag == "button":
            self._open_links += 1
            self._write(" ")
        elif role or tag in scripts.OPENING or "style" in attributes:
            script = tag if tag in scripts.OPENING else role or scripts.script_styled(attributes["style"] or "")
            if script:
                extra = self._mark(scripts.OPENING[script], scripts.END)
        self._open.append((tag, attributes, siblings, len(self._lines), extra))
        return True

    def _leave(self) -> Iterator[LexborNode]:
        tag, attributes, siblings, start, extra = self._open.pop()
        if tag in tags.PLAIN_BLOCKS:
            if self._pieces:
                self._end_line()
            if extra:
                self._leave_item(extra, start)
        elif tag in tags.BLOCKS:
            self._leave_block(tag, start)
        else:
            if extra and self._has_marks:
                self._pieces.append(extra)
            if tag == "a" and "href" in attributes:
                self._open_links -= 1
            elif tag == "button":
                self._open_links -= 1
                self._write(" ")
            elif tag == "del" or tag == "s":  # the price that follows is another number
                self._write(" ")
        if start < len(self._lines):
            self._boxes.append(Box(tag, attributes, len(self._open), start, len(self._lines)))
        return siblings

    def _mark(self, opening: str, closing: str) -> str:
        self._pieces.append(opening)
        self._has_marks = True
        return closing

    def _leave_item(self, label: str, start: int) -> None:
        self._open_items -= 1
        if start < len(self._lines) and not lists.begins_with(self._lines[start].text, label):
            first, indent = self._lines[start], "  " * min(self._open_items, _MOST_INDENTED)
            first.label = f"{indent}{label}. {first.label.lstrip()}"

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

    def _enter_block(self, tag: str, node: LexborNode, attributes: Attributes) -> None:
        if self._pieces:
            self._end_line()
        if tag in tags.PARAGRAPHS:
            self._spaced = True
            self._open_headings += tag in tags.HEADINGS
            if tag == "table":
                self._open_tables.append(Table())
            elif tag == "ol" or (tag == "ul" and ("style" in attributes or "type" in attributes)):
                self._labels |= lists.labels_of(node)
        elif tag == "tr":
            self._open_rows.append(Row(node.parent.mem_id if node.parent else 0, len(self._boxes), self._spaced))
        elif tag in tags.CELLS and self._open_rows:
            self._open_rows[-1].add_cell(len(self._lines), attributes)

    def _leave_block(self, tag: str, start: int) -> None:
        if self._pieces:
            self._end_line()
        if tag in tags.PARAGRAPHS:
            self._spaced = True
            self._open_headings -= tag in tags.HEADINGS
            if tag == "table":
                self._spans.fill(self._open_tables.pop())
        elif tag == "tr":
            row = self._open_rows.pop()
            if self._open_tables:
                self._open_tables[-1].add_row(row, self._lines)
            if row.line is not None:
                self._spaced = False
                self._lines[start:] = [row.line]
                del self._boxes[row.boxes_before :]

    def _write(self, text: str) -> None:
        if text and (self._pieces or not text.isspace()):
            self._pieces.append(text)

    def _end_line(self) -> None:
        text = "".join(self._pieces)
        if self._has_marks:
            text, self._has_marks = scripts.with_scripts(text), False
        text = " ".join(text.split())
        if text.strip("\u200b\ufeff"):
            kind: Kind = "heading" if self._open_headings else "text"
            self._lines.append(Line(text, min(self._linked, len(text)), kind, self._spaced))
            self._spaced = False
        self._pieces.clear()
        self._linked = 0

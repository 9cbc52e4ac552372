"""One walk over a page's elements, which breaks its text into lines. It keeps its own stack, so any depth will do."""

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from lake_core.stages.extract.html import formulas, lists, scripts, tags
from lake_core.stages.extract.html.code import code_text, is_code_block, is_gutter
from lake_core.stages.extract.html.marks import Mark, mark_of
from lake_core.stages.extract.html.page import Box, Kind, Line, WebPage
from lake_core.stages.extract.html.skimming import skim
from lake_core.stages.extract.html.tables import Row, Spans, Table
from lake_core.stages.extract.html.tags import Attributes

# An element with its tag, flow and attributes, and how many lines came before it. Then an item's label or the
# character that ends a script, and last a container's mark.
_Open = tuple[LexborNode, str, str, Attributes, int, str, Mark | None]
_MOST_INDENTED = 8
_MOST_FAILED_SKIMS = 8  # each may have gone over most of the page

# What an element does to the flow of text. An enum's members take several times as long to look up.
_WHOLE, _PLAIN_BLOCK, _BLOCK, _LINK, _INLINE, _OTHER = "whole", "plain block", "block", "link", "inline", "other"
_FLOWS = dict.fromkeys(("button", "del", "s", *scripts.OPENING), _OTHER) | dict.fromkeys(tags.BLOCKS, _BLOCK)
_FLOWS |= dict.fromkeys(tags.PLAIN_BLOCKS, _PLAIN_BLOCK) | dict.fromkeys(tags.WHOLE, _WHOLE)
_CONTAINERS = tags.names("aside dialog div footer form header nav section ul")
_SKIMMED = (Mark.FRAME, Mark.EXTRA)
_EMPTY = tags.TEXTLESS - {"script"}


def lay_out(html: str | bytes, *, hidden: bool = True, skims: bool = False) -> WebPage:
    """Bytes are UTF-8. `hidden` keeps the blocks that the page hides, which on the web a click often shows.

    With `skims`, what is marked as a frame or an extra gives only lines of about the right size.
    """
    if isinstance(html, str):
        html = html.encode(errors="ignore")
    # With events, the parser does work for each `option` that grows with the number before it.
    body = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS).body
    lines, boxes = _Layout(Spans(len(html)), hidden, skims).of(body) if body is not None else ([], [])
    return WebPage(lines, boxes, html)


class _Layout:
    def __init__(self, spans: Spans, hidden: bool, skims: bool) -> None:
        self._spans, self._keeps_hidden = spans, hidden
        self._skims_left = _MOST_FAILED_SKIMS if skims else 0  # of those that may fail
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
        """Most elements are plain blocks, links and spans. For speed, those are handled here with no call."""
        pieces, lines, boxes, ancestors = self._pieces, self._lines, self._boxes, self._open
        node: LexborNode | None = body
        while True:
            while node is not None:
                text = node.text_content
                if text is not None:
                    if pieces or not text.isspace():
                        pieces.append(text)
                        if self._open_links:
                            self._linked += len(" ".join(text.split()))
                    node = node.next
                    continue
                tag = node.tag or ""
                flow = _FLOWS.get(tag, _INLINE)
                if flow is _WHOLE:
                    if tag not in _EMPTY:
                        self._take_whole(tag, node)
                    node = node.next
                    continue
                attributes = node.attributes
                role = tags.role_of(attributes["class"]) if "class" in attributes else None
                if role or "style" in attributes or "hidden" in attributes or tag == "code":
                    if self._take_styled(tag, node, attributes, role):
                        node = node.next
                        continue
                    if flow is _INLINE:
                        flow = _OTHER
                mark = None
                if tag in _CONTAINERS:
                    mark = mark_of(tag, attributes)
                    if mark in _SKIMMED and self._skim(tag, node, attributes, mark):
                        node = node.next
                        continue
                child = node.first_child
                extra = ""
                if flow is _PLAIN_BLOCK:
                    if pieces:
                        self._end_line()
                    if self._labels and tag == "li":
                        extra = self._enter_item(node)
                elif tag == "a" and "href" in attributes:
                    if pieces and "#" in (attributes["href"] or ""):
                        extra = self._mark(scripts.NOTE, scripts.END_NOTE)
                    elif child is not None and child.next is None:
                        text = child.text_content
                        if text and not text.isspace():  # as in most links, which so need no entering and leaving
                            pieces.append(text)
                            self._linked += len(" ".join(text.split()))
                            node = node.next
                            continue
                    flow = _LINK
                    self._open_links += 1
                elif flow is _BLOCK:
                    if tag == "td" and is_gutter(node, attributes.get("class") or ""):
                        node = node.next
                        continue
                    self._enter_block(tag, node, attributes)
                elif flow is _OTHER:
                    extra = self._enter_inline(tag, attributes, role)
                ancestors.append((node, tag, flow, attributes, len(lines), extra, mark))
                node = child

            node, tag, flow, attributes, start, extra, mark = ancestors.pop()
            if flow is _PLAIN_BLOCK:
                if pieces:
                    self._end_line()
                if extra:
                    self._leave_item(extra, start)
            elif flow is _LINK:
                self._open_links -= 1
                if extra and self._has_marks:
                    pieces.append(extra)
            elif flow is _BLOCK:
                self._leave_block(tag, start)
            elif flow is _OTHER:
                self._leave_inline(tag, extra)
            if start < len(lines):
                if tag not in _CONTAINERS:
                    mark = mark_of(tag, attributes)
                boxes.append(Box(tag, attributes, mark, len(ancestors), start, len(lines)))
            if not ancestors:
                return lines, boxes
            node = node.next

    def _take_styled(self, tag: str, node: LexborNode, attributes: Attributes, role: str | None) -> bool:
        """Whether the element is a formula, code or hidden, and so is done with."""
        if role == "formula":
            self._write(formulas.formula_in(node))
        elif role == "drawn formula":
            self._write(formulas.drawn_formula(node))
        elif not self._keeps_hidden and tag != "body" and tags.is_hidden(attributes):
            pass
        elif role == "code" or is_code_block(node, attributes):
            self._take_code(node)
        else:
            return tag not in tags.BLOCKS and (role == "unseen" or (tag == "span" and tags.is_hidden(attributes)))
        return True

    def _skim(self, tag: str, node: LexborNode, attributes: Attributes, mark: Mark | None) -> bool:
        """Whether that could be done."""
        # A row, a numbered item or a link around it changes what its lines are.
        if not self._skims_left or self._open_rows or self._open_items or self._open_links:
            return False
        self._end_line()
        skimmed = skim(node, self._spaced)
        if skimmed is None:
            self._skims_left -= 1
            return False
        lines, self._spaced = skimmed
        if lines:
            start = len(self._lines)
            self._lines += lines
            self._boxes.append(Box(tag, attributes, mark, len(self._open), start, len(self._lines)))
        return True

    def _enter_inline(self, tag: str, attributes: Attributes, role: str | None) -> str:
        """The character that is to follow it, if it is a script."""
        if tag == "button":
            self._open_links += 1
            self._write(" ")
            return ""
        script = tag if tag in scripts.OPENING else role or scripts.script_styled(attributes.get("style") or "")
        return self._mark(scripts.OPENING[script], scripts.END) if script else ""

    def _leave_inline(self, tag: str, ending: str) -> None:
        if ending and self._has_marks:
            self._pieces.append(ending)
        if tag == "button":
            self._open_links -= 1
            self._write(" ")
        elif tag == "del" or tag == "s":  # the price that follows is another number
            self._write(" ")

    def _enter_item(self, item: LexborNode) -> str:
        label = self._labels.pop(item.mem_id, "")
        if label:
            self._open_items += 1
        return label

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
            self._boxes.append(Box("pre", {}, None, len(self._open), len(self._lines), len(self._lines) + 1))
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
        text, linked = "".join(self._pieces), self._linked
        self._pieces.clear()
        self._linked = 0
        if self._has_marks:
            text, self._has_marks = scripts.with_scripts(text), False
        text = text.strip()
        if "  " in text or not text.isprintable():  # no white space but the space is printable
            text = " ".join(text.split())
            if not text.strip("\u200b\ufeff"):
                return
        if text:
            kind: Kind = "heading" if self._open_headings else "text"
            self._lines.append(Line(text, linked if linked < len(text) else len(text), kind, self._spaced))
            self._spaced = False

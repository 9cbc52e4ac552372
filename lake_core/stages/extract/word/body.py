"""A part of a Word document as lines: one for each paragraph, and for each row of a table."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from lake_core.stages.extract.formats.package import as_number, attribute, local_name
from lake_core.stages.extract.html.scripts import as_script
from lake_core.stages.extract.symbol_fonts import from_symbol_font
from lake_core.stages.extract.word.equations import as_tex, symbol
from lake_core.stages.extract.word.numbering import Numbering
from lake_core.stages.extract.word.styles import Properties, Styles, child, own_properties, value_of

_MARKS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Formatting, words that a tracked change removes, and the pronunciation that stands above a word.
_UNSEEN = frozenset({"pPr", "rPr", "sdtPr", "sectPr", "tblPr", "tblGrid", "tcPr", "del", "moveFrom", "rt"})
_SCRIPTS = {"superscript": "sup", "subscript": "sub"}
_SYMBOL_FIELD = re.compile(r'\s*SYMBOL\s+(\d{1,5})\b(?:.*\\f\s*"([^"]+)")?.*', re.IGNORECASE | re.DOTALL)
_DEEPEST_FIELD = 20
_MOST_REPEATED = 4 << 20  # characters, of cells that span rows
_LONGEST_REPEATED, _MOST_COLUMNS = 80, 63  # of a cell that spans columns. Word has no more


@dataclass
class _Paragraph:
    style: Properties
    pieces: list[tuple[str, str]] = field(default_factory=list)  # `sup`, `sub` or nothing, and the text
    beside: list[str] = field(default_factory=list)  # the lines of its text boxes
    fields: list[str | None] = field(default_factory=list)  # each open one's code, or None once its result has begun

    def text(self) -> str:
        """Word splits a run anywhere, also within an exponent."""
        runs = groupby((piece for piece in self.pieces if piece[1]), lambda piece: piece[0])
        parts: list[str] = []
        follows_script = False
        for script, pieces in runs:
            text = "".join(text for _, text in pieces)
            if follows_script and not script and parts[-1][-1].isdigit() and text[0].isdigit():
                parts.append(" ")
            parts.append(as_script(script, text) if script else text)
            follows_script = bool(script)
        return "".join(parts)


class Body:
    """`linked` gives the text of another part by the id of its relationship, or None if that cannot be read."""

    def __init__(self, styles: Styles, numbering: Numbering, linked: Callable[[str], str | None]) -> None:
        self._styles, self._numbering, self._linked = styles, numbering, linked
        self._room = _MOST_REPEATED
        self.has_objects = False  # that are left out

    def lines(self, element: Any) -> list[str]:
        lines: list[str] = []
        start = ""  # a drop cap, or a paragraph whose end is deleted, which the next one continues
        for block in _within(element, ("p", "tbl", "altChunk", "oMathPara", "oMath")):
            if (name := local_name(block)) in ("tbl", "altChunk"):
                lines += [start, *(self._table(block) if name == "tbl" else self._link(block, "id"))]
                start = ""
                continue
            own = own_properties(child(block, "pPr"))
            paragraph = _Paragraph(self._styles.of(own.get("pStyle")) | own)
            self._gather(block, paragraph)
            text, start = start + paragraph.text(), ""
            is_deleted = any(block.find("{*}pPr/{*}rPr/{*}" + change) is not None for change in ("del", "moveFrom"))
            if is_deleted or paragraph.style.get("dropCap") in ("drop", "margin"):
                start = text
            elif text.strip() or block.find("{*}pPr/{*}rPr/{*}vanish") is None:
                label = self._numbering.label(paragraph.style)
                lines.append(label + text if text.strip() else "")
            lines += paragraph.beside
        return [line for line in (*lines, start) if line.strip()]

    def _table(self, table: Any) -> Iterator[str]:
        above: dict[int, str] = {}
        for row in _within(table, ("tr",)):
            if row.find("{*}trPr/{*}del") is not None:
                continue
            span = 1
            cells, column = [], as_number(value_of(child(row, "trPr"), "gridBefore"))
            for cell in _within(row, ("tc",)):
                options = child(cell, "tcPr")
                text = " ".join(" ".join(self.lines(cell)).split())
                is_continued = child(options, "vMerge") is not None and value_of(options, "vMerge") != "restart"
                if is_continued and not text and self._room > 0:
                    text = above.get(column, "")
                    self._room -= len(text)
                above[column] = text
                span = as_number(value_of(options, "gridSpan"), 1)
                repeated = text if len(text) <= _LONGEST_REPEATED else ""
                cells += [text, *[repeated] * (min(span, _MOST_COLUMNS) - 1)]
                column += span
            yield " | ".join(cells[:1] if len(set(cells)) == 1 and span > 1 else cells) if any(cells) else ""

    def _link(self, element: Any, name: str) -> list[str]:
        text = self._linked(attribute(element, name) or "")
        self.has_objects |= text is None
        return [text or ""]

    def _gather(self, element: Any, paragraph: _Paragraph) -> None:
        """The parser stops at a depth of 256, which bounds the recursion."""
        match name := local_name(element):
            case "r":
                self._run(element, paragraph)
            case "t":
                self._piece(element, paragraph.style, paragraph)
            case "oMath":
                tex = as_tex(element).strip()
                mark = "$$" if local_name(element.getparent()) == "oMathPara" else "$"
                is_apart = mark == "$$" and bool(paragraph.pieces)
                paragraph.pieces.append(("", ("\n" if is_apart else "") + mark + tex + mark if tex else ""))
            case "fldSimple" if not len(element):
                paragraph.pieces.append(("", _symbol_of_field(attribute(element, "instr") or "")))
            case "txbxContent":
                paragraph.beside += self.lines(element)
            case "txBody":  # a shape's text in DrawingML
                paragraph.beside += drawing_lines(element)
            case "textpath":  # WordArt
                paragraph.beside.append(attribute(element, "string") or "")
            case "relIds":  # SmartArt
                paragraph.beside += self._link(element, "dm")
            case "OLEObject":
                self.has_objects = True
            case "AlternateContent":
                self._first_form(element, paragraph)
            case _ if name not in _UNSEEN:
                for part in element:
                    self._gather(part, paragraph)

    def _first_form(self, forms: Any, paragraph: _Paragraph) -> None:
        """They show the same thing, each to other versions of Word."""
        before = len(paragraph.pieces), len(paragraph.beside)
        for form in forms:
            for part in form:
                self._piece(part, paragraph.style, paragraph)
            if (len(paragraph.pieces), len(paragraph.beside)) != before:
                return

    def _run(self, run: Any, paragraph: _Paragraph) -> None:
        own = own_properties(child(run, "rPr"))
        style = paragraph.style | self._styles.of(own.get("rStyle")) | own
        for part in run:
            if (name := local_name(part)) in ("fldChar", "instrText"):
                self._follow_field(name, part, paragraph)
            elif not style.get("vanish") and not any(paragraph.fields[-_DEEPEST_FIELD:]):
                self._piece(part, style, paragraph)

    def _piece(self, part: Any, style: Properties, paragraph: _Paragraph) -> None:
        if (name := local_name(part)) == "t":
            text = _in_font(part.text or "", style.get("font", ""))
        elif name == "sym" or name in _MARKS:
            text = _MARKS.get(name) or symbol(part)
        else:
            return self._gather(part, paragraph)
        return paragraph.pieces.append((_script_of(text, style), text))

    def _follow_field(self, name: str, part: Any, paragraph: _Paragraph) -> None:
        """A field's code is not shown, and neither is the result of a field within that code."""
        kind = attribute(part, "fldCharType")
        if kind == "begin":
            paragraph.fields.append(" ")
        elif not paragraph.fields:
            return
        elif name == "instrText":
            paragraph.fields[-1] = paragraph.fields[-1] and (paragraph.fields[-1] + (part.text or ""))[:200]
        elif kind == "separate":
            paragraph.fields[-1] = None
        elif code := paragraph.fields.pop():
            paragraph.pieces.append(("", _symbol_of_field(code)))


def drawing_lines(element: Any) -> list[str]:
    return ["".join(text.text or "" for text in line.iter("{*}t")) for line in element.iter("{*}p")]


def _within(element: Any, names: tuple[str, ...]) -> Iterator[Any]:
    """Through content controls, tracked insertions and the like, which wrap them."""
    for part in element:
        if (name := local_name(part)) in names:
            yield part
        elif name not in _UNSEEN and name != "Fallback":
            yield from _within(part, names)


def _in_font(text: str, font: str) -> str:
    text = from_symbol_font(text, font)
    # Word shows a private code of this range in Symbol, if the run's own font lacks it.
    return text if text.isascii() else re.sub("[\uf020-\uf0ff]", lambda one: from_symbol_font(one[0], "Symbol"), text)


def _script_of(text: str, style: Properties) -> str:
    if script := _SCRIPTS.get(style.get("vertAlign", "")):
        return script
    half_points = as_number(style.get("position"))
    if abs(half_points) >= 4 and re.fullmatch(r"[-−+]?\d{1,3}|[-−+]", text):
        return "sup" if half_points > 0 else "sub"
    return ""


def _symbol_of_field(code: str) -> str:
    """Old versions of Word insert a symbol as a field that has no result."""
    found = _SYMBOL_FIELD.fullmatch(code)
    return from_symbol_font(chr(int(found[1])), found[2] or "") if found else ""

"""Word documents: the body and its notes as one text, with a line for each row of a table."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from lake_core.stages.extract.formats.package import for_search, local_name, parse_xml, parts_of
from lake_core.stages.extract.html.scripts import as_script, grouped
from lake_core.stages.extract.records import RawRecord, document
from lake_core.stages.extract.streams import LandedFile

_READ = ("word/document.xml", "word/document2.xml", "word/footnotes.xml", "word/endnotes.xml")
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_FORMULAS = {"f": "{num}/{den}", "sSup": "{e}^{sup}", "sSub": "{e}_{sub}", "sSubSup": "{e}_{sub}^{sup}", "rad": "√{e}"}
# Formatting, words that a tracked change removes, and the second copy of a text box.
_UNSEEN = frozenset({"pPr", "rPr", "del", "moveFrom", "Fallback"})


def read(archive: ZipFile, landed: LandedFile) -> Iterator[RawRecord]:
    parts = parts_of(archive, landed)
    text = "".join(_text(parse_xml(parts[name])) for name in _READ if name in parts).strip()
    title = parse_xml(parts.get("docProps/core.xml", b"<none/>")).findtext("{*}title")
    yield document(text, {"title": title, "parts": for_search(parts, parts)}, sum(map(len, parts.values())))


def _text(element: Any) -> str:
    """The parser stops at a depth of 256, which bounds the recursion."""
    name = local_name(element)
    if name in _UNSEEN:
        return ""
    if name == "t":
        return element.text or ""
    if name == "r":
        return _run(element)
    if name in _FORMULAS:
        parts = {local_name(part): grouped(_text(part)) for part in element}
        return _FORMULAS[name].format_map(defaultdict(str, parts))
    if name == "tr":
        cells = [" ".join(_text(cell).split()) for cell in element if local_name(cell) in ("tc", "sdt")]
        return " | ".join(cells) + "\n"
    text = _MARKS.get(name, "") + "".join(map(_text, element))
    return f"{text}\n" if name == "p" and text.strip() else text


def _run(run: Any) -> str:
    text = "".join(map(_text, run))
    style = {local_name(mark): next(iter(mark.attrib.values()), "1") for mark in run.iterfind("{*}rPr/*")}
    if style.get("vanish") in ("1", "true", "on"):
        return ""
    script = {"superscript": "sup", "subscript": "sub"}.get(style.get("vertAlign", ""))
    return as_script(script, text) if script else text

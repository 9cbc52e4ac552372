"""TeX from what MathJax 3 or KaTeX drew, on a page that was saved with neither the source nor MathML."""

import re
import unicodedata

from selectolax.lexbor import LexborNode

from lake_core.stages.extract.html.mathml import MAX_DEPTH, combined, escaped
from lake_core.stages.extract.html.tags import names

_MATHML = names(
    "math mfrac mi mn mo mover mroot mrow mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder "
    "munderover texatom"
)
_CODE_POINT = re.compile(r"(?:^|mjx-c)([0-9A-F]{2,4}|1[0-9A-F]{4})\b")
_HEIGHT = re.compile(r"translate\([^,()]*,\s*(-?\d+)")
_TOP = re.compile(r"top:\s*(-?\d+\.?\d*)em")
_ACCENTS = names("accent overline katex-accent katex-overline")
_KATEX_BASELINE = -2.7


def mathjax_as_tex(container: LexborNode) -> str:
    return "".join(_mathjax_parts(container, 0))


def _mathjax_parts(node: LexborNode, depth: int) -> list[str]:
    """Its elements are named for those of MathML. Any other gives its parts to the one above it."""
    if node.is_text_node or depth == MAX_DEPTH:
        return [escaped(node.text())]
    attributes = node.attributes if node.is_element_node else {}
    if code := _CODE_POINT.search(attributes.get("data-c") or attributes.get("class") or ""):
        return [escaped(_character(int(code[1], 16)))]
    name = (attributes.get("data-mml-node") or node.tag or "").lower().removeprefix("mjx-")
    children = list(node.iter(include_text=True, skip_empty=True))
    is_svg = "data-mml-node" in attributes
    if is_svg and name in ("msubsup", "munderover"):
        children[1:] = sorted(children[1:], key=_height)
    parts = [part for child in children for part in _mathjax_parts(child, depth + 1)]
    if name not in _MATHML or (name == "munder" and _is_lower_half(node)):
        return parts
    if name in ("msqrt", "mroot"):
        parts = [part for part in parts if part != "√"]
    if not is_svg:
        parts = _in_order_of_mathml(name, parts, attributes.get("limits") == "false")
    is_stacked = name == "mfrac" and children and not _has_bar(children)
    return [combined(name, parts, {"linethickness": "0"} if is_stacked else {})]


def _is_lower_half(under: LexborNode) -> bool:
    outer = under.parent.parent if under.parent else None
    return outer is not None and outer.tag == "mjx-munderover"


def _has_bar(children: list[LexborNode]) -> bool:
    return children[-1].tag == "rect" or (children[0].tag == "mjx-frac" and "atop" not in children[0].attributes)


def _in_order_of_mathml(name: str, parts: list[str], limits_beside: bool) -> list[str]:
    """HTML is drawn from the top down."""
    match name, parts:
        case "msubsup" | "munderover", [base, above, below] if name == "msubsup" or limits_beside:
            return [base, below, above]
        case "munderover", [above, base, below]:
            return [base, below, above]
        case "mroot" | "mover", [first, base] if not limits_beside:
            return [base, first]
    return parts


def _height(node: LexborNode) -> int:
    found = _HEIGHT.search(node.attributes.get("transform") or "") if node.is_element_node else None
    return int(found[1][:9]) if found else 0


def _character(code: int) -> str:
    """Italic letters have code points of their own."""
    if 0xD800 <= code < 0xE000:
        return ""
    is_italic = "ITALIC" in unicodedata.name(chr(code), "") or chr(code) == "ℎ"
    return unicodedata.normalize("NFKC", chr(code)) if is_italic else chr(code)


def katex_as_tex(node: LexborNode, depth: int = 0) -> str:
    if not node.is_element_node or depth == MAX_DEPTH:
        return escaped(node.text())
    classes = (node.attributes.get("class") or "").split()
    if "mfrac" in classes or "msupsub" in classes or "op-limits" in classes:
        levels = [(level, katex_as_tex(level, depth + 1)) for level in _levels(node)]
        parts = [tex for _, tex in levels if tex]
        if "mfrac" in classes:
            return combined("mfrac", parts[::-1], {} if len(levels) > 2 else {"linethickness": "0"})
        if "msupsub" in classes:
            return "".join(f"{'_' if _is_low(level) else '^'}{{{tex}}}" for level, tex in levels)
        if len(parts) > 1:
            return combined("munderover" if len(parts) > 2 else "munder", [parts[1], parts[0], *parts[2:]], {})
        return "".join(parts)
    if not _ACCENTS.isdisjoint(classes) and (stacked := _levels(node)):
        base, *marks = (katex_as_tex(level, depth + 1) for level in stacked)
        return combined("mover", [base, "".join(marks) or ("¯" if "overline" in classes[-1] else "→")], {})
    if "mtable" in classes:
        columns = [[katex_as_tex(cell, depth + 1) for cell in _levels(column)] for column in node.iter()]
        rows = zip(*filter(None, columns), strict=False)
        return combined("mtable", [combined("mtr", list(row), {}) for row in rows], {})
    parts = [katex_as_tex(child, depth + 1) for child in node.iter(include_text=True)]
    if "sqrt" in classes:
        return combined("mroot", parts[::-1], {}) if len(parts) == 2 else combined("msqrt", parts, {})
    return combined("mo" if "mop" in classes else "mrow", parts, {})


def _levels(node: LexborNode) -> list[LexborNode]:
    """What KaTeX has stacked in the element."""
    stack: LexborNode | None = node
    for _ in range(3):
        stack = stack.first_child if stack is not None else None
    return [level for level in stack.iter() if level.is_element_node] if stack is not None else []


def _is_low(level: LexborNode) -> bool:
    found = _TOP.search(level.attributes.get("style") or "")
    return found is not None and float(found[1]) > _KATEX_BASELINE

"""MathML as TeX, for a formula whose page does not give its source."""

from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from lake_core.stages.extract.html.scripts import grouped

# Each level copies the text of those inside it. No real formula comes near this, and a deeper part is taken as text.
_MAX_DEPTH = 64
_UNSHOWN = frozenset({"annotation", "annotation-xml", "mphantom", "none", "mprescripts", "-comment"})
_SCRIPTS = {"msup": "^", "mover": "^", "msub": "_", "munder": "_", "msubsup": "_^", "munderover": "_^"}
# Function application, and the times, comma and plus that are not drawn.
_INVISIBLE = str.maketrans({"\u2061": " ", "\u2062": "", "\u2063": "", "\u2064": ""})


def mathml_as_tex(math: LexborNode) -> str:
    finished: list[str] = []
    open_elements: list[tuple[LexborNode, Iterator[LexborNode], list[str]]] = [(math, _children(math), [])]
    while open_elements:
        element, children, parts = open_elements[-1]
        child = next(children, None)
        if child is None:
            open_elements.pop()
            (open_elements[-1][2] if open_elements else finished).append(_combined(element, parts))
        elif child.is_text_node or len(open_elements) == _MAX_DEPTH:
            parts.append(child.text())
        elif local_name(child) not in _UNSHOWN:
            open_elements.append((child, _children(child), []))
    return finished[0].translate(_INVISIBLE)


def local_name(node: LexborNode) -> str:
    """XHTML may write `m:math` for `math`."""
    return (node.tag or "").rpartition(":")[2]


def _children(node: LexborNode) -> Iterator[LexborNode]:
    return node.iter(include_text=True, skip_empty=True)


def _combined(element: LexborNode, parts: list[str]) -> str:
    match local_name(element), parts:
        case "mfrac", [above, below]:
            return f"\\frac{{{above}}}{{{below}}}"
        case "mroot", [base, degree]:
            return f"\\sqrt[{degree}]{{{base}}}"
        case "msqrt", _:
            return f"\\sqrt{{{''.join(parts)}}}"
        case name, [base, *scripts] if len(scripts) == len(_SCRIPTS.get(name, "")) > 0:
            marked = (
                mark + (one if len(one) == 1 else f"{{{one}}}")
                for mark, one in zip(_SCRIPTS[name], scripts, strict=True)
            )
            return (base if base.endswith((")", "]")) else grouped(base)) + "".join(marked)
        case "mfenced", _:
            attributes = element.attributes
            return f"{attributes.get('open', '(') or ''}{', '.join(parts)}{attributes.get('close', ')') or ''}"
        case "mtable", _:
            return "\\begin{matrix} " + " \\\\ ".join(parts) + " \\end{matrix}"
        case "mtr" | "mlabeledtr", _:
            return " & ".join(parts)
        case "mtext", _:
            return f"\\text{{{''.join(parts)}}}" if "".join(parts).strip() else " "
        case "mspace", _:
            return " "
        case "mi" | "mn" | "mo", _:
            return "".join(parts).strip()
    return "".join(parts)

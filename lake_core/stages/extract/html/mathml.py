"""MathML as TeX, for a formula whose page does not give its source."""

from collections.abc import Mapping
from itertools import pairwise

from selectolax.lexbor import LexborNode

from lake_core.stages.extract.html.scripts import grouped
from lake_core.stages.extract.html.tags import names

# Each level copies the text of those inside it. No real formula comes near this, and a deeper part is taken as text.
MAX_DEPTH = 64

_UNSHOWN = names("annotation annotation-xml mphantom -comment")
_SCRIPTS = {"msup": "^", "mover": "^", "msub": "_", "munder": "_", "msubsup": "_^", "munderover": "_^"}
_PRESCRIPTS = "{}"
# Function application, and the times, comma and plus that are not drawn. Then the signs that TeX keeps for itself.
_SIGNS = str.maketrans(
    {"\u2061": " ", "\u2062": "", "\u2063": "", "\u2064": "", "\u200b": ""} | {sign: f"\\{sign}" for sign in "{}%#&$"}
)
_FUNCTIONS = names(
    "arccos arcsin arctan arg cos cosh cot coth csc deg det dim exp gcd inf ker lg lim ln log max min sec sin sinh "
    "sup tan tanh"
)
_ACCENTS = {
    "mover": {"hat": "^ˆ\u0302", "overline": "¯‾―–_\u0304\u0305", "vec": "→\u20d7", "tilde": "~˜\u0303"}
    | {"dot": "˙.\u0307", "ddot": "¨\u0308", "overbrace": "⏞"},
    "munder": {"underline": "¯‾―_\u0332", "underbrace": "⏟"},
}
_FONTS = {"double-struck": "mathbb", "bold": "mathbf", "script": "mathcal", "fraktur": "mathfrak"}


def mathml_as_tex(node: LexborNode, depth: int = 0) -> str:
    if node.is_text_node or depth == MAX_DEPTH:
        return escaped(node.text())
    children = (one for one in node.iter(include_text=True, skip_empty=True) if local_name(one) not in _UNSHOWN)
    return combined(local_name(node), [mathml_as_tex(child, depth + 1) for child in children], node.attributes)


def local_name(node: LexborNode) -> str:
    """XHTML may write `m:math` for `math`."""
    return (node.tag or "").rpartition(":")[2]


def escaped(text: str) -> str:
    return text.translate(_SIGNS)


def combined(name: str, parts: list[str], attributes: Mapping[str, str | None]) -> str:
    """An element of MathML, from the TeX of its children."""
    whole = "".join(parts)
    match name, parts:
        case "mfrac", [above, below] if (attributes.get("linethickness") or "").rstrip("empxt") in ("0", "0.0"):
            return f"{{{above} \\atop {below}}}"
        case "mfrac", [above, below]:
            return f"\\frac{{{above}}}{{{below}}}"
        case "mroot", [base, degree]:
            return f"\\sqrt[{degree}]{{{base}}}"
        case "msqrt", _:
            return f"\\sqrt{{{whole}}}"
        case "mover" | "munder", [base, mark] if accent := _accent(name, mark):
            return f"\\{accent}{{{base}}}"
        case _, [base, *scripts] if len(scripts) == len(_SCRIPTS.get(name, "")) > 0:
            return _base(base) + "".join(map(_script, _SCRIPTS[name], scripts))
        case "mmultiscripts", [base, *scripts]:
            at = scripts.index(_PRESCRIPTS) if _PRESCRIPTS in scripts else len(scripts)
            before = _script_pairs(scripts[at + 1 :])
            return (before and _PRESCRIPTS + before) + _base(base) + _script_pairs(scripts[:at])
        case "mprescripts", _:
            return _PRESCRIPTS
        case "mfenced", _:
            opening, closing = attributes.get("open", "("), attributes.get("close", ")")
            separator = (attributes.get("separators", ",") or "").strip()[:1]
            return escaped(opening or "") + f"{separator} ".join(parts) + escaped(closing or "")
        case "mtable", _:
            return "\\begin{matrix} " + " \\\\ ".join(parts) + " \\end{matrix}"
        case "mtr" | "mlabeledtr", _:
            return " & ".join(parts)
        case "mtext", _:
            return f"\\text{{{whole}}}" if whole.strip() else " "
        case "mspace", _:
            return " "
        case "mi" | "mn" | "mo", _:
            return _token(whole.strip(), attributes)
    return _in_a_row(parts)


def _accent(name: str, mark: str) -> str | None:
    return next((command for command, marks in _ACCENTS[name].items() if len(mark) == 1 and mark in marks), None)


def _token(text: str, attributes: Mapping[str, str | None]) -> str:
    if text in _FUNCTIONS:
        return f"\\{text} "
    font = _FONTS.get(attributes.get("mathvariant") or "")
    return f"\\{font}{{{text}}}" if font else text


def _base(tex: str) -> str:
    tex = tex.strip()
    return tex if tex.endswith((")", "]")) or tex.removeprefix("\\") in _FUNCTIONS else grouped(tex)


def _script(mark: str, tex: str) -> str:
    if mark == "^" and tex and not tex.strip("′"):
        return "'" * len(tex)
    return tex and mark + (tex if len(tex) == 1 else f"{{{tex.strip()}}}")


def _script_pairs(scripts: list[str]) -> str:
    return "".join(_script("_^"[at % 2], one) for at, one in enumerate(scripts))


def _in_a_row(parts: list[str]) -> str:
    """A space keeps a number from running into an exponent before it."""
    pairs = pairwise(["", *filter(None, parts)])
    return "".join(f" {part}" if part[0].isdigit() and before[-2:-1] in ("^", "_") else part for before, part in pairs)

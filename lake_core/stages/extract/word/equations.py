"""Word's equations, which are in Office Math Markup Language, as TeX."""

import re
import unicodedata
from typing import Any

from lake_core.stages.extract.formats.package import attribute, local_name
from lake_core.stages.extract.symbol_fonts import from_symbol_font
from lake_core.stages.extract.word.styles import child, is_on, value_of

_OPERATORS = {"∑": "sum", "∏": "prod", "∐": "coprod", "∫": "int", "∬": "iint", "∭": "iiint", "∮": "oint"}
_OPERATORS |= {"⋃": "bigcup", "⋂": "bigcap", "⋁": "bigvee", "⋀": "bigwedge", "⨁": "bigoplus", "⨂": "bigotimes"}
_ACCENTS = {"\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0305": "bar"}
_ACCENTS |= {"\u0306": "breve", "\u0307": "dot", "\u0308": "ddot", "\u030a": "mathring", "\u030c": "check"}
_ACCENTS |= {"\u20d7": "vec", "\u20d6": "overleftarrow", "\u20e1": "overleftrightarrow", "\u20db": "dddot"}
_ACCENTS |= {"^": "hat", "ˆ": "hat", "~": "tilde", "˜": "tilde", "¯": "bar", "‾": "bar", "˙": "dot", "→": "vec"}
_BRACES = {"⏞": "overbrace", "⏟": "underbrace", "︷": "overbrace", "︸": "underbrace"}
_BRACKETS = {"{": r"\{", "}": r"\}", "‖": r"\|", "∥": r"\|", "∣": "|", "⌊": r"\lfloor ", "⌋": r"\rfloor "}
_BRACKETS |= {"⌈": r"\lceil ", "⌉": r"\rceil "} | dict.fromkeys("⟨\u2329\u3008", r"\langle ")
_BRACKETS |= dict.fromkeys("⟩\u232a\u3009", r"\rangle ")
_ALPHABETS = {"double-struck": "mathbb", "script": "mathcal", "fraktur": "mathfrak"}
_FUNCTIONS = re.compile(
    r"(?:arc)?(?:sin|cos|tan)|(?:sin|cos|tan|cot)h|cot|sec|csc|log|ln|lg|exp|lim(?:inf|sup)?|max|min|sup|inf|det|dim|gcd|arg|deg|ker"
)
# With function application, the times, comma and plus that are not drawn, and spaces of no width.
_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "{}%#$&_"} | {"\\": r"\backslash "} | dict.fromkeys("\u2061\u2062\u2063\u2064\u200b")
)
_ONE_TERM = re.compile(r"[\d.]+|.|\\[a-zA-Z]+(?:\{[^{}]*\})?|.*[)\]|]|[^\W\d_]+", re.DOTALL)
_OPEN_END = re.compile(r"(?:\\[a-zA-Z]+|[_^]\w)$")  # what follows would read as a part of it
_TALL = (r"\frac", r"\begin")


def as_tex(element: Any) -> str:
    if element is None:
        return ""
    name = local_name(element)
    if name.endswith("Pr") or name in ("del", "moveFrom"):
        return ""
    if name == "r":
        return _run(element)
    return _structure(name, element) if child(element, "e") is not None or name == "f" else _contents(name, element)


def _contents(name: str, element: Any) -> str:
    if name == "m":
        return _rows("matrix", [" & ".join(map(as_tex, row.iterfind("{*}e"))) for row in element.iterfind("{*}mr")])
    parts: list[str] = []
    for text in filter(None, map(as_tex, element)):
        is_glued = parts and text[0].isalnum() and _OPEN_END.search(parts[-1][-30:])
        parts.append(f" {text}" if is_glued else text)
    return "".join(parts)


def _structure(name: str, element: Any) -> str:
    options = child(element, f"{name}Pr")
    if name in ("d", "eqArr"):
        items = list(map(as_tex, element.iterfind("{*}e")))
        return _delimited(items, options) if name == "d" else _rows("aligned", items)
    parts = {local_name(part): as_tex(part) for part in element}
    base, sign = parts.get("e", ""), value_of(options, "chr")
    hidden = [part for part in ("sub", "sup", "deg") if is_on(child(options, f"{part}Hide"))]
    below, above, degree = ("" if part in hidden else parts.get(part, "") for part in ("sub", "sup", "deg"))
    scripts = _script("_", below) + _script("^", above)
    match name:
        case "f":
            return _fraction(parts.get("num", ""), parts.get("den", ""), value_of(options, "type"))
        case "sSup" | "sSub" | "sSubSup":
            return _term(base) + scripts
        case "sPre":
            return f"{{}}{scripts}{base}"
        case "rad":
            return rf"\sqrt[{degree}]{{{base}}}" if degree else rf"\sqrt{{{base}}}"
        case "nary":
            sign = sign or "∫"
            return (f"\\{_OPERATORS[sign]}" if sign in _OPERATORS else sign) + f"{scripts} {base}"
        case "func":
            function = parts.get("fName", "")
            is_name = function.isascii() and function.isalpha() and len(function) > 1
            return (
                (rf"\operatorname{{{function}}}" if is_name else function)
                + (" " if base[:1] not in "([" else "")
                + base
            )
        case "limLow" | "limUpp":
            return _limit(base, parts.get("lim", ""), name == "limLow")
        case "acc":
            sign = sign or "\u0302"
            return f"\\{_ACCENTS[sign]}{{{base}}}" if sign in _ACCENTS else rf"\overset{{{sign}}}{{{base}}}"
        case "bar":
            return rf"\overline{{{base}}}" if value_of(options, "pos") == "top" else rf"\underline{{{base}}}"
        case "groupChr":
            sign = sign or "⏟"
            return (
                f"\\{_BRACES[sign]}{{{base}}}"
                if sign in _BRACES
                else _limit(base, sign, value_of(options, "pos") != "top")
            )
        case "borderBox":
            is_struck = any(
                local_name(option).startswith("strike") and is_on(option)
                for option in element.iterfind("{*}borderBoxPr/*")
            )
            return rf"\cancel{{{base}}}" if is_struck else rf"\boxed{{{base}}}"
        case "phant" if child(options, "show") is not None and not is_on(child(options, "show")):
            return ""
    return "".join(parts.values())


def _run(run: Any) -> str:
    text = "".join(_characters(part) for part in run)
    if is_on(run.find("{*}rPr/{*}vanish")) or not text:
        return ""
    escaped = text.translate(_ESCAPES)
    if is_on(run.find("{*}rPr/{*}nor")):
        return rf"\text{{{escaped}}}"
    if any(local_name(ancestor) == "eqArr" for ancestor in run.iterancestors()):
        escaped = escaped.replace(r"\&", "&")  # there it aligns the rows
    is_upright = attribute(run.find("{*}rPr/{*}sty")) == "p"
    if _FUNCTIONS.fullmatch(escaped) and (is_upright or next(run.iterancestors("{*}fName"), None) is not None):
        return f"\\{escaped}"
    alphabet = _ALPHABETS.get(attribute(run.find("{*}rPr/{*}scr")) or "")
    return re.sub("[A-Za-z]+", rf"\\{alphabet}{{\g<0>}}", escaped) if alphabet and "\\" not in escaped else escaped


def _characters(part: Any) -> str:
    if local_name(part) == "sym":
        return symbol(part)
    text = part.text or "" if local_name(part) == "t" else ""
    # Word may store an italic letter as the character of its own that Unicode has for it.
    return re.sub(
        "[\U0001d434-\U0001d467\U0001d6e2-\U0001d714ℎ]", lambda one: unicodedata.normalize("NFKC", one[0]), text
    )


def symbol(element: Any) -> str:
    """The character of a `sym`, which Insert Symbol writes."""
    code = attribute(element, "char") or ""
    if not re.fullmatch("[0-9a-fA-F]{2,4}", code):
        return "\ufffd"
    character = from_symbol_font(chr(int(code, 16)), attribute(element, "font") or "")
    return "\ufffd" if unicodedata.category(character) in ("Co", "Cs", "Cc") else character


def _term(base: str) -> str:
    return base if _ONE_TERM.fullmatch(base) else f"{{{base}}}"


def _script(mark: str, text: str) -> str:
    if not text.strip():
        return ""
    return mark + (text if len(text) == 1 else f"{{{text}}}")


def _limit(base: str, limit: str, is_below: bool) -> str:
    if _FUNCTIONS.fullmatch(base.removeprefix("\\")):
        base = "\\" + base.removeprefix("\\")
    elif not base.startswith((r"\overbrace", r"\underbrace")):
        return rf"\underset{{{limit}}}{{{base}}}" if is_below else rf"\overset{{{limit}}}{{{base}}}"
    return base + _script("_" if is_below else "^", limit)


def _fraction(above: str, below: str, kind: str | None) -> str:
    if kind == "noBar":
        return rf"{{{above} \atop {below}}}"
    return rf"\frac{{{above}}}{{{below}}}"


def _delimited(items: list[str], options: Any) -> str:
    def sign(name: str, default: str) -> str:
        given = value_of(options, name)
        return _BRACKETS.get(given, given) if given is not None else default

    opening, closing, inside = sign("begChr", "("), sign("endChr", ")"), sign("sepChr", "|").join(items)
    if (opening, closing) == ("(", ")") and (pair := re.fullmatch(r"\{([^{}]*) \\atop ([^{}]*)\}", inside)):
        return rf"\binom{{{pair[1]}}}{{{pair[2]}}}"
    if opening and closing and not any(tall in inside for tall in _TALL):
        return opening + inside + closing
    return rf"\left{opening or '.'}{inside}\right{closing or '.'}"


def _rows(environment: str, rows: list[str]) -> str:
    return rf"\begin{{{environment}}} " + r" \\ ".join(rows) + rf" \end{{{environment}}}"

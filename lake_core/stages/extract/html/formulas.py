"""A formula's text. Pages often hold one several times over: as TeX, as MathML and as drawn."""

import re

from selectolax.lexbor import LexborNode

from lake_core.stages.extract.html.drawings import katex_as_tex, mathjax_as_tex
from lake_core.stages.extract.html.mathml import local_name, mathml_as_tex

_NAMES_TEX = re.compile(r"(?<![a-z])(?:(?:la|mime|math)?tex|math|equation|formula)(?![a-z])", re.IGNORECASE)
_TEX_COMMAND = re.compile(r"\\[a-zA-Z]{2,}[\s{(_^]|[_^]\{")
_FORMULA_SIGN = re.compile(r"[\\^_=+<>]|^\S{1,3}$")
_DELIMITED = re.compile(r"\$\$(.+)\$\$|\$(.+)\$|\\\((.+)\\\)|\\\[(.+)\\\]|\{\\(?:display|text)style (.+)\}")


def formula_in(element: LexborNode) -> str:
    """That of a `math` element, or of what KaTeX, MathJax or MediaWiki wraps around one."""
    math = picture = None
    around = element.attributes
    classes = around.get("class") or ""
    is_display = around.get("display") == "true" or "-display" in classes or "_Display" in classes
    for node in element.traverse():
        name = local_name(node)
        if name == "math" and math is None:
            math = node
        elif name == "img" and picture is None:
            picture = node
        elif name == "annotation" and math is not None and _NAMES_TEX.search(node.attributes.get("encoding") or ""):
            return _delimited(node.text(), is_display or math.attributes.get("display") == "block")
    if math is not None:
        attributes = math.attributes
        tex = _source_in(attributes) or mathml_as_tex(math)
        return _delimited(tex, is_display or attributes.get("display") == "block")
    if picture is not None:
        return _delimited(picture.attributes.get("alt") or "", is_display)
    if element.tag == "mjx-container":
        return _delimited(mathjax_as_tex(element), is_display)
    if element.css_first(".katex-html") is not None:
        return _delimited(katex_as_tex(element), is_display)
    return element.text()


def drawn_formula(element: LexborNode) -> str:
    """What MathJax 2 drew, unless its source follows: first comes a preview, then the drawing, then the script."""
    following = element.next
    for _ in range(4):
        if following is None:
            break
        if following.tag == "script" and _is_tex(following):
            return ""
        following = following.next
    return "" if "MathJax_Preview" in (element.attributes.get("class") or "") else formula_in(element)


def script_formula(script: LexborNode) -> str:
    if not _is_tex(script):
        return ""
    return _delimited(script.text(), "mode=display" in (script.attributes["type"] or ""))


def picture_formula(picture: LexborNode) -> str:
    """The `alt` of a picture of a formula. That of any other picture is not text of the page."""
    attributes = picture.attributes
    alt = attributes.get("alt")
    if not alt:
        return ""
    if _TEX_COMMAND.search(alt):
        return _delimited(alt)
    if _FORMULA_SIGN.search(alt) and _NAMES_TEX.search(f"{attributes.get('class')} {attributes.get('src')}"[:300]):
        return _delimited(alt)
    return ""


def _is_tex(script: LexborNode) -> bool:
    return (script.attributes.get("type") or "").startswith("math/tex")


def _source_in(attributes: dict[str, str | None]) -> str | None:
    """`alttext` is TeX on most pages, but in books it is often a word such as "equation", or the formula read aloud."""
    alt = attributes.get("alttext") or ""
    return attributes.get("data-latex") or (alt if _FORMULA_SIGN.search(alt) else None)


def _delimited(tex: str, display: bool = False) -> str:
    tex = " ".join(tex.split())
    wrapped = _DELIMITED.fullmatch(tex)
    if wrapped:
        tex = next(inner for inner in wrapped.groups() if inner).strip()
    if not tex:
        return ""
    return f" $${tex}$$ " if display else f"${tex}$"

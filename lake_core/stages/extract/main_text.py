"""The main text of an HTML page."""

import re

import numpy as np
from resiliparse.extract.html2text import extract_plain_text

from lake_core.stages.extract.html.layout import lay_out
from lake_core.stages.extract.html.page import joined
from lake_core.stages.extract.html.selection import main_lines
from lake_format.errors import MissingExtraError

# Parsing time grows with the square of the depth. Browsers stop nesting at about 500.
MAX_DEPTH = 4000
MAX_TAGS = 500_000
# A parser opens an unclosed `b` or `font` again in every later paragraph, so a small page can fill the memory.
MAX_REOPENED = 4_000_000

_TAG = re.compile(r"<(/?)([a-zA-Z][a-zA-Z0-9-]*)")
# These have no end tag, or are closed by the next of their kind.
_FLAT = frozenset(
    {"a", "area", "base", "br", "circle", "col", "dd", "dt", "embed", "hr", "img", "input", "li", "link", "meta"}
    | {"option", "p", "param", "path", "rect", "source", "td", "th", "tr", "track", "use", "wbr"}
)
_FORMATTING = ("b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u")
_FORMATTING_TAG = re.compile(rf"<(?:{'|'.join(_FORMATTING)})\b[^<>]*", re.IGNORECASE)
_WIDE_SPAN = re.compile(r"""span\s*=\s*(?:"\s*\d{3,}\s*"|'\s*\d{3,}\s*'|\d{3,})""", re.IGNORECASE)
# XHTML may write `<title/>`, after which an HTML parser takes the whole document for the title.
_SELF_CLOSED = re.compile(
    r"<(a|title|script|style|textarea|iframe|pre|span|div|sup|sub|video|audio|object)(\s[^<>]*)?/>"
)


def beyond_limits(page: str | bytes) -> str | None:
    """Why a page is too costly to parse, judged by its size and never by the clock. Bytes are UTF-8."""
    # numpy counts four times as fast as `bytes.count`.
    tags = page.count("<") if isinstance(page, str) else np.count_nonzero(np.frombuffer(page, np.uint8) == ord("<"))
    if tags <= MAX_DEPTH:
        return None
    if tags > MAX_TAGS:
        return f"the page has more than {MAX_TAGS:,} tags, which is the limit"
    html = _as_text(page)
    if tags - html.count("</") <= MAX_DEPTH and len(_FORMATTING_TAG.findall(html)) * tags <= MAX_REOPENED:
        return None  # even if none of them were closed
    depth = 0
    unclosed: dict[str, int] = {}
    for closing, name in _TAG.findall(html):
        name = name.lower()
        if name not in _FLAT and (not closing or unclosed.get(name)):
            step = -1 if closing else 1
            unclosed[name] = unclosed.get(name, 0) + step
            depth += step
            if depth > MAX_DEPTH:
                return f"the page nests tags more than {MAX_DEPTH:,} deep, which is the limit"
    left_open = sum(unclosed.get(name, 0) for name in _FORMATTING)
    # Of tags that are just alike, three at most are opened again.
    if left_open * tags > MAX_REOPENED and 3 * len(set(_FORMATTING_TAG.findall(html))) * tags > MAX_REOPENED:
        return f"the page leaves {left_open:,} tags such as `b` and `font` unclosed, too many for its size"
    return None


def main_text(page: str | bytes, extractor: str) -> str:
    """Bytes are UTF-8, which the default extractor's parser takes as they are."""
    if extractor == "lake":
        return joined(main_lines(page))
    html = _as_text(page)
    if extractor == "trafilatura":
        return _by_trafilatura(html)
    return extract_plain_text(html, main_content=True, alt_texts=False, list_bullets=False, comments=False)


def whole_text(html: str) -> str:
    """All that is shown of an HTML or XHTML body that has no boilerplate, such as a book's chapter or a mail."""
    return joined(lay_out(_SELF_CLOSED.sub(r"<\1></\1>", html), hidden=False).lines)


def check_extractor(extractor: str) -> None:
    """Raise `MissingExtraError` if the extractor is not installed."""
    main_text("<p>text</p>", extractor)


def _as_text(page: str | bytes) -> str:
    return page if isinstance(page, str) else page.decode()


def _by_trafilatura(html: str) -> str:
    try:
        import trafilatura
    except ImportError:
        raise MissingExtraError.of("trafilatura", "`extractor: trafilatura`") from None
    try:
        return trafilatura.extract(_WIDE_SPAN.sub("span=1", html), include_comments=False, deduplicate=False) or ""
    except RecursionError:
        return main_text(html, "resiliparse")

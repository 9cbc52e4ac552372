"""What each kind of element does to the flow of text."""

import re
from functools import lru_cache

from ahocorasick_rs import AhoCorasick

Attributes = dict[str, str | None]


def names(spaced: str) -> frozenset[str]:
    return frozenset(spaced.split())


HEADINGS = names("h1 h2 h3 h4 h5 h6")
CELLS = names("td th")
LISTS = names("ol ul")
# These stand between empty lines.
PARAGRAPHS = HEADINGS | names("p blockquote table ul ol dl figure hr")
# These start and end a line, and do no more.
PLAIN_BLOCKS = names(
    "address article aside body caption center dd details dialog div dt fieldset figcaption footer form header "
    "hgroup legend li main menu nav noscript section summary tbody tfoot thead"
)
BLOCKS = PLAIN_BLOCKS | PARAGRAPHS | CELLS | {"tr"}
FORMULAS = names("math m:math mml:math mjx-container")
PREFORMATTED = names("pre xmp listing plaintext")
# What these hold is no text of the page. A script may be a formula, which `formulas` sees to.
TEXTLESS = names(
    "-comment audio canvas datalist embed iframe input link map meta noembed noframes object rp rt script select "
    "source style svg template textarea title video"
)
# These are taken in one step, without a walk over their children.
WHOLE = TEXTLESS | PREFORMATTED | FORMULAS | {"br", "img"}

_UNDISPLAYED = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_FORMULA = re.compile(r"(?:^|\s)(?:katex|katex-display|mwe-math-element)(?:\s|$)")
# What MathJax 2 draws, beside the script that has the formula's source.
_DRAWN_FORMULA = re.compile(r"(?:^|\s)MathJax(?:_Preview|_Display|_CHTML|_SVG|_SVG_Display|_MathML)?(?:\s|$)")
# Words for screen readers, the names of icons, and the links that follow a heading.
_UNSEEN = names(
    "editsection headerlink material-icons material-symbols screen-reader screenreader sr-only visually-hidden "
    "visuallyhidden"
)
# What highlighters and editors put code in, with an element for each line and no `pre` around them all.
CODE_CLASSES = names("syntaxhighlighter js-file-line-container crayon-pre cm-scroller CodeMirror-code ace_text-layer")
_ROLES = {"sup": "sup", "superscript": "sup", "align-super": "sup", "subscript": "sub", "align-sub": "sub"}
_ROLES |= dict.fromkeys(CODE_CLASSES, "code")
# Few classes have any of these, which one search shows.
_HINTS = AhoCorasick(sorted({"katex", "mwe-math", "mathjax", *_UNSEEN, *map(str.lower, _ROLES)}))
_LONGEST_HINTED = 1000  # the search lists every match


@lru_cache(maxsize=4096)
def role_of(classes: str | None) -> str | None:
    """`formula`, `drawn formula`, `unseen`, `code`, `sup` or `sub`."""
    if not classes:
        return None
    lower = classes.lower()
    if len(lower) < _LONGEST_HINTED and not _HINTS.find_matches_as_indexes(lower):
        return None
    if _FORMULA.search(classes):
        return "formula"
    if _DRAWN_FORMULA.search(classes):
        return "drawn formula"
    if any(word in lower for word in _UNSEEN):
        return "unseen"
    return next((_ROLES[name] for name in classes.split() if name in _ROLES), None)


def is_hidden(attributes: Attributes) -> bool:
    return "hidden" in attributes or ("style" in attributes and bool(_UNDISPLAYED.search(attributes["style"] or "")))

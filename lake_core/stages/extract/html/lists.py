"""The numbers or letters of an ordered list's items, by which the text around it names them."""

import re
from collections.abc import Iterator
from string import ascii_lowercase

from selectolax.lexbor import LexborNode

from lake_core.stages.extract.html.tags import LISTS, is_hidden

_STYLE = re.compile(r"list-style(?:-type)?\s*:([^;]*)", re.IGNORECASE)
# Style sheets are not read, but a class is usually named for what it does. `-` stands for no number.
_TYPES = {
    "-": re.compile(r"\b(?:none|disc|circle|square)\b|unstyled|list-inline|breadcrumb|comment-?list|^children$"),
    "A": re.compile(r"upper[-_]?(?:alpha|latin)"),
    "a": re.compile(r"lower[-_]?(?:alpha|latin)|\balpha\b"),
    "I": re.compile(r"upper[-_]?roman"),
    "i": re.compile(r"lower[-_]?roman|^roman$"),
    "1": re.compile(r"\bdecimal\b"),
}
_INTEGER = re.compile(r"\s*([-+]?[0-9]{1,9})(?![0-9])")
_NUMERALS = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_NUMERALS |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def labels_of(element: LexborNode) -> dict[int, str]:
    """Such as `3` or `C`, by the `mem_id` of each of the list's items that has one."""
    attributes = element.attributes
    kind = _type_in(attributes) or ("1" if element.tag == "ol" else "-")
    if kind == "-":
        return {}
    items = list(_items(element))
    step = -1 if "reversed" in attributes else 1
    number = _integer(attributes.get("start"), len(items) if step < 0 else 1)
    labels = {}
    for item in items:
        own = item.attributes
        number = _integer(own.get("value"), number)
        own_kind = _type_in(own) or kind
        if own_kind != "-":
            labels[item.mem_id] = _label(number, own_kind)
        number += step
    return labels


def begins_with(text: str, label: str) -> bool:
    """As where a style sheet hides the list's own numbers, and the writer has typed them."""
    return text == label or text.startswith((f"{label}. ", f"{label}) ", f"({label}) ", f"[{label}] "))


def _items(element: LexborNode) -> Iterator[LexborNode]:
    ahead = [*element.iter()][::-1]
    while ahead:
        node = ahead.pop()
        if not node.is_element_node or node.tag in LISTS or is_hidden(node.attributes):
            continue
        if node.tag == "li":
            yield node
        else:
            ahead += [*node.iter()][::-1]


def _type_in(attributes: dict[str, str | None]) -> str | None:
    style = _STYLE.search(attributes.get("style") or "")
    if style and (named := _type_named(style[1])):
        return named
    given = attributes.get("type")
    return given if given in _TYPES else _type_named(attributes.get("class") or "")


def _type_named(words: str) -> str | None:
    # A word that ends another, as in `border-none`, tells of something else.
    names = [name for name in words[:200].lower().split() if not name.endswith("-none") or name == "list-none"]
    return next((kind for name in names for kind, pattern in _TYPES.items() if pattern.search(name)), None)


def _integer(value: str | None, default: int) -> int:
    found = _INTEGER.match(value or "")
    return int(found[1]) if found else default


def _label(number: int, kind: str) -> str:
    label = ""
    if kind in "aA":
        rest = number
        while rest > 0:
            rest, letter = divmod(rest - 1, 26)
            label = ascii_lowercase[letter] + label
    elif kind in "iI" and 0 < number < 4000:
        rest = number
        for numeral, value in _NUMERALS.items():
            count, rest = divmod(rest, value)
            label += numeral * count
    return (label.upper() if kind.isupper() else label) or str(number)

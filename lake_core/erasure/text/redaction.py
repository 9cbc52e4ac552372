"""Keeping what was searched for out of the erasure's own records."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from lake_core.erasure.selectors import Selector, folded
from lake_core.erasure.text.patterns import TextPattern
from lake_core.erasure.text.spelling import letters, plain

WITHHELD = "[withheld]"


def redact(text: str, selectors: Collection[Selector]) -> str:
    """Text that is about to be stored, less whatever was searched for, and any part of a name."""
    values = {folded(one.value) for one in selectors if one.is_personal}
    for value in sorted(values, key=len, reverse=True):
        if value in folded(unquote(text)):
            text = re.sub(r"\s+".join(map(re.escape, value.split())), WITHHELD, text, flags=re.I)
            if value in folded(unquote(text.replace(WITHHELD, "\0"))):
                return WITHHELD
    bare = letters(plain(text))
    for pattern in (TextPattern.of(one.value) for one in selectors if one.kind == "containing"):
        if any(key in bare for key in pattern.keys | pattern.hints) and pattern.excerpt(plain(text)):
            text = pattern.compiled.sub(WITHHELD, plain(text))
    names = (value for value in values if 2 <= len(value.split()) <= 4)
    parts = {letters(plain(word)) for name in names for word in re.findall(r"\w{3,}", name)} - {b"withheld"}
    return re.sub(r"[^\W_]+", lambda word: WITHHELD if letters(plain(word[0])) in parts else word[0], text)

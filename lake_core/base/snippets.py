"""Short pieces of a text, for lists."""

import re

_LENGTH = 240
_BEFORE = 60


def snippet(text: str, at: int = 0) -> str:
    """On one line, from a little before the character `at`."""
    start = max(0, at - _BEFORE)
    return (
        ("…" if start else "")
        + " ".join(text[start : start + _LENGTH].split())
        + ("…" if len(text) > start + _LENGTH else "")
    )


def phrase_pattern(words: str, space: str) -> str:
    """A regular expression for these words with any white space and quotes. `space` is the dialect's for the first."""
    escaped = (re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", word) for word in words.split())
    pattern = re.sub("['’]", "['’]", f"{space}+".join(escaped))
    return re.sub('["“”]', '["“”]', pattern)

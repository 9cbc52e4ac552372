"""Short pieces of a text, for lists."""

_LENGTH = 240
_BEFORE = 60


def snippet(text: str, at: int = 0) -> str:
    """On one line, from a little before the character `at`."""
    start = max(0, at - _BEFORE)
    return "…" * bool(start) + " ".join(text[start : start + _LENGTH].split()) + "…" * (len(text) > start + _LENGTH)

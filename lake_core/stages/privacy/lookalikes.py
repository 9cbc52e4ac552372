"""The text that recognizers read: each character in its place, with look-alikes made plain."""

import re
import unicodedata

from lake_core.base import pii

_DIGITS = (0x660, 0x6F0, 0x966, 0x9E6, 0xE50)  # the zeros of Arabic, Persian, Devanagari, Bengali and Thai
PLAIN = (
    {chr(zero + digit): str(digit) for zero in _DIGITS for digit in range(10)}
    | {chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0xFF01, 0xFF5F)}  # full-width forms
    | dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", " ")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
)

_LOOK_ALIKE = re.compile(f"[{''.join(PLAIN)}]")
_ESCAPED_SPACE = re.compile(r"\\(?!(?:times|tfrac|right|neq)(?![A-Za-z]))[nrt]")  # but for LaTeX's commands
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_PLACEHOLDER = re.compile("|".join(map(pii.placeholder, pii.BUILT_IN)))


def fold(text: str) -> str:
    if not text.isascii():
        text = _LOOK_ALIKE.sub(lambda found: PLAIN[found[0]], text)
    if "\\" in text:  # In source code, the `n` of a line break is no part of the word after it.
        text = _ESCAPED_SPACE.sub("\n\n", text)
    if "<" in text:  # The words of <PHONE_NUMBER> are no cue for the number after it.
        text = _PLACEHOLDER.sub(lambda found: "*" * len(found[0]), text)
    return text


def is_within_uuid(text: str, start: int, end: int) -> bool:
    return _UUID.search(text, max(0, end - 36), start + 36) is not None

"""The parts of a number format."""

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r""""[^"]*"?|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.""", re.IGNORECASE | re.DOTALL
)


class Token(NamedTuple):
    """The kinds are single characters, so that a pattern can be matched against a format's.

    `'` text, `0` a digit's place, `9` a digit, `G` General, `E` the exponent, `D` a part of a date or a time,
    `[` a colour, condition or language; and `. , / % @ ;` for themselves.
    """

    kind: str
    text: str


def tokens_of(code: str) -> list[Token]:
    return [token for text in _TOKEN.findall(code) for token in _read(text)]


def _read(text: str) -> list[Token]:
    first, lower = text[0], text.lower()
    if first in '"\\':
        return [Token("'", text.strip('"') if first == '"' else text[1:])]
    if first in "_*":  # room for alignment
        return [Token("'", " " if text == "_ " else "")]
    if text.startswith("[$"):
        currency, _, language = text[2:-1].partition("-")
        return [Token("'", currency), Token("[", f"${language}")]
    if re.fullmatch(r"\[(?:h+|m+|s+)\]|am/pm|a/p|[ymdhs]+|[ebg]", lower):
        return [Token("D", text)]
    if first == "[":
        return [Token("[", text[1:-1])]
    kinds = {"general": "G", "e+": "E", "e-": "E"} | dict.fromkeys("0#?", "0") | dict.fromkeys("123456789", "9")
    return [Token(text if text in ".,/%@;" else kinds.get(lower, "'"), text)]

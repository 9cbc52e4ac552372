"""Accents and vowel signs that are drawn apart from their letters, or before them."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np

from lake_core.stages.extract.pdf.characters import Characters

_COMBINING = dict(
    zip(
        "`´ˆ^˜~¯ˉ˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_COMBINING |= {mark: mark for mark in map(chr, [*range(0x300, 0x340), 0x20D7])}
_DOTTED = {"ı": "i", "ȷ": "j"}
_REACH = 6  # characters, the spaces and line breaks that PDFium puts round a raised accent among them
_LINE = 200  # characters

# India's scripts draw some vowel signs to the left of the consonants that they follow.
_LEFT_VOWEL = "[\u093f\u09bf\u09c7\u09c8\u0a3f\u0abf\u0b47\u0bc6-\u0bc8\u0d46-\u0d48\u0dd9\u0ddb]"
_CONSONANT = (
    "[\u0915-\u0939\u0958-\u095f\u0995-\u09b9\u09dc-\u09df\u0a15-\u0a39\u0a95-\u0ab9\u0b15-\u0b39\u0b95-\u0bb9"
    "\u0d15-\u0d39\u0d9a-\u0dc6][\u093c\u09bc\u0a3c\u0abc\u0b3c]?"
)
_JOINER = "[\u094d\u09cd\u0a4d\u0acd\u0b4d\u0d4d]"
_VOWEL_FIRST = re.compile(f"({_LEFT_VOWEL})((?:{_CONSONANT}{_JOINER}){{0,4}}{_CONSONANT})")
_STARTS_WORD = re.compile(rf"(?<!\S){_LEFT_VOWEL}{_CONSONANT}")


def attach_accents(page: Characters) -> None:
    """An accent that stands over a letter joins it. One that stands beside it, as in source code, stays."""
    text = page.text
    if _COMBINING.keys().isdisjoint(text):
        return
    # From the last, so that of two accents which precede a letter the nearer joins it first.
    for index in reversed([index for index, one in enumerate(text) if one in _COMBINING]):
        base = next((other for other in _candidates(page, index) if _stands_over(page, index, other)), None)
        if base is None:
            continue
        mark, text[index] = _COMBINING[text[index]], ""
        text[base] = unicodedata.normalize("NFC", _DOTTED.get(text[base], text[base]) + mark)
        step = 1 if base > index else -1
        for between in range(index + step, base, step):
            if text[between].strip():
                break
            text[between] = ""
        _close_word(page, index)


def _close_word(page: Characters, accent: int) -> None:
    """PDFium puts spaces round an accent that is out of its place, also within a word."""
    before, after = _neighbour(page, accent, -1), _neighbour(page, accent, 1)
    if before is None or after is None or abs(page.y[before] - page.y[after]) > 0.1:
        return
    if abs(page.x[after] - page.extent(before)[1]) < 0.1 * page.size(after):
        page.text[before + 1 : after] = [""] * (after - before - 1)


def _neighbour(page: Characters, accent: int, step: int) -> int | None:
    nearby = range(accent + step, min(max(accent + step * _REACH, -1), len(page.text)), step)
    return next((index for index in nearby if page.text[index].strip()), None)


def _candidates(page: Characters, accent: int) -> Iterator[int]:
    for step in (-1, 1):
        if (other := _neighbour(page, accent, step)) is not None:
            yield other
    # PDFium sorts a line's pieces by where they begin, so a capital's accent can come after the rest of its line.
    if accent and page.is_generated(accent - 1):
        start = max(0, accent - _LINE)
        is_near = abs(page.y[start:accent] - page.y[accent]) < 0.6 * page.size(accent)
        is_near &= abs(page.x[start:accent] - page.x[accent]) < 0.6 * page.size(accent)
        yield from (start + np.flatnonzero(is_near)).tolist()


def _stands_over(page: Characters, accent: int, other: int) -> bool:
    letter = page.text[other].strip()
    if not letter or letter in _COMBINING or not (letter[0].isalpha() or page.text[accent] == "\u0338"):
        return False
    left, right = page.extent(other)
    # A letter's box can reach past its advance, as an italic `f` does, and so under the next letter's accent.
    margin = (right - left) / 10
    size, rise = page.size(accent), page.y[accent] - page.y[other]
    return bool(left + margin < page.middle(accent)[0] < right - margin and -0.3 * size <= rise <= 0.6 * size)


def with_vowels_in_order(text: str, page: Characters) -> str:
    """No word begins with a vowel sign, so a page on which many do has them in the order of drawing."""
    if not np.any((page.codes >= 0x900) & (page.codes < 0xE00)):
        return text
    if len(_STARTS_WORD.findall(text)) * 10 <= len(re.findall(_LEFT_VOWEL, text)):
        return text
    return unicodedata.normalize("NFC", _VOWEL_FIRST.sub(r"\2\1", text))

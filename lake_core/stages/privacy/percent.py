"""Percent-encoded words, such as URLs, decoded so that findings can be traced back to the original."""

import re
from collections.abc import Iterator

_WORD = re.compile(rb"[^\x00-\x20]++")
_ENCODED = re.compile(rb"%[2-7][0-9A-Fa-f]|\?[^?]*?[0-9]\+[0-9]")
# A plus sign stands for a space, except before a country code or within an email address.
_ESCAPE = re.compile(rb"%([0-9A-Fa-f]{2})|(?<![=:/+])\+(?![\w.-]{0,40}+(?:@|%40))")


def encoded_words(data: memoryview) -> Iterator[tuple[int, bytes]]:
    for word in _WORD.finditer(data):
        if _ENCODED.search(word[0]):
            yield word.start(), bytes(word[0])


def decode(word: bytes) -> bytes:
    return _ESCAPE.sub(lambda escape: bytes([int(escape[1], 16)]) if escape[1] else b" ", word)


def places(word: bytes) -> list[int]:
    """Where each byte of the decoded word, and its end, stands in the encoded one."""
    within = {escape.start() + step for escape in _ESCAPE.finditer(word) if escape[1] for step in (1, 2)}
    return [place for place in range(len(word) + 1) if place not in within]

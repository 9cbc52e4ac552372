"""Noticing content that a record has and its document lacks."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from lake_core.stages.extract.fields import fold, is_plain_name
from lake_core.stages.extract.remarks import UNUSED

# Two words, or a run of a script that has no spaces. Ids, dates, codes and paths are neither.
_WORDS = re.compile(r"[^\W\d_]{2}[,.:;!?]?\s+[^\W\d_]|[\u0e00-\u0e7f\u3040-\u9fff]{4}")
_LOOKED_AT = 200  # characters of a value
_CONTENT_EVEN_IF_SHORT = frozenset(
    {"title", "subject", "headline", "summary", "abstract", "question", "answer", "prompt", "response", "caption"}
    | {"problem", "solution"}
)
_SEPARATORS = re.compile(r"<\|endoftext\|>|</s>\s*\n|\n</doc>\s*\n|\n</DOC>\s*\n|\n = [^=\n]+ = \n")
_ELEMENT = re.compile(r"<([A-Za-z][\w:.-]*)[\s>]")
_FEWEST_LINES = 50


class UnusedFields:
    """Names the fields that hold words and that no setting takes."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = frozenset(map(fold, taken))

    def of(self, fields: dict[str, Any], text: str, above: str = "") -> list[str]:
        found = []
        for key, remark, counts_if_short in _untaken(self._taken, above, tuple(fields)):
            value = fields[key]
            if type(value) is dict and above.count(".") < 2:
                found += self.of(value, text, f"{above}{key}.")
            elif value is not text and _has_words(value, counts_if_short) and not _is_part(value, text):
                found.append(remark)
        return found


@lru_cache(1024)
def _untaken(taken: frozenset[str], above: str, keys: tuple[str, ...]) -> list[tuple[str, str, bool]]:
    left = [key for key in keys if fold(above + key) not in taken]
    return [(key, UNUSED + _shown(above + key), fold(key) in _CONTENT_EVEN_IF_SHORT) for key in left]


def _shown(path: str) -> str:
    """A name that looks like data is not repeated."""
    return path if all(map(is_plain_name, path.split("."))) else ""


def _has_words(value: Any, even_if_short: bool, depth: int = 0) -> bool:
    if type(value) is str:
        if even_if_short:
            return bool(value.strip())
        return (" " in value or not value.isascii()) and bool(_WORDS.search(value, 0, _LOOKED_AT))
    if depth < 3 and isinstance(value, list | dict):
        items = list(value.values()) if isinstance(value, dict) else value
        return any(_has_words(item, False, depth + 1) for item in items[:8])
    return False


def _is_part(value: Any, text: str) -> bool:
    """As a title is that the text begins with."""
    if isinstance(value, list):
        return value[:1] == [text] or all(isinstance(item, str) and item in text for item in value)
    return isinstance(value, str) and value.strip() in text


def seems_many(text: str) -> bool:
    """Whether a plain file's text looks like a collection."""
    head = text[: 1 << 18]
    if len(_SEPARATORS.findall(head)) > 1:
        return True
    if head.startswith("<") and (elements := Counter(_ELEMENT.findall(head))):
        return max(elements.values()) > 2 and text.endswith(">")
    lines = head.split("\n")
    if len(lines) < _FEWEST_LINES or lines.count("") * 50 > len(lines):
        return False
    # Prose that is not wrapped has blank lines, and prose that is has lines that end anywhere.
    whole = sum(len(line) > 200 or line.rstrip("\"'” ").endswith((".", "!", "?", "。", "}")) for line in lines)
    return whole > 0.8 * len(lines)

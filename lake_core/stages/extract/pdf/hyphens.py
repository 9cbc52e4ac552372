"""Words that are broken at a line's end. The rest of the document tells `exam-ple` from `well-known`."""

import re
from collections import Counter
from itertools import pairwise

from lake_core.stages.extract.pdf.characters import BREAK_HYPHEN

_PARTS = re.compile(rf"[\w{BREAK_HYPHEN}-]+")
_HALF = re.compile(r"[\w-]{0,60}")


def with_words_joined(text: str) -> str:
    pieces = text.split(BREAK_HYPHEN)
    if len(pieces) == 1:
        return text
    breaks = [(_word(one[:-61:-1])[::-1], _word(other)) for one, other in pairwise(pieces)]
    evidence = _Evidence(text, breaks)
    hyphens = ["-" if evidence.has_hyphen(*halves) else "" for halves in breaks]
    return "".join(piece + hyphen for piece, hyphen in zip(pieces, [*hyphens, ""], strict=True))


def _word(text: str) -> str:
    found = _HALF.match(text)
    return found[0] if found else ""


class _Evidence:
    def __init__(self, text: str, breaks: list[tuple[str, str]]) -> None:
        self._words: Counter[str] = Counter()
        self._pairs: Counter[tuple[str, str]] = Counter()
        for token, count in Counter(text.lower().split()).items():
            for word in _PARTS.findall(token):
                parts = [part for part in word.split("-") if part and BREAK_HYPHEN not in part]
                self._words.update(dict.fromkeys(parts, count))
                self._pairs.update(dict.fromkeys(pairwise(parts), count))
        self._firsts = Counter(first for first, _ in self._pairs)
        self._seconds = Counter(second for _, second in self._pairs)
        # A word processor breaks a line only at a hyphen that is there, unless it is told otherwise.
        halves = [_halves(*one) for one in breaks]
        whole = sum(self._words[first + second] > self._pairs[first, second] for first, second in halves)
        hyphenated = sum(self._pairs[first, second] > self._words[first + second] for first, second in halves)
        compounds = sum(self._are_words(*one) and not self._words["".join(one)] for one in halves)
        self._adds_hyphens = whole * 4 >= max(hyphenated, compounds) or compounds * 5 + hyphenated * 5 < len(breaks)

    def has_hyphen(self, before: str, after: str) -> bool:
        first, second = _halves(before, after)
        hyphenated, whole = self._pairs[first, second], self._words[first + second]
        if hyphenated or whole:
            return hyphenated > whole
        if not self._adds_hyphens or not (first + second).isalpha() or min(len(first), len(second)) < 2:
            return True
        if _changes_case(before.rpartition("-")[2], after.partition("-")[0]):
            return True
        are_compounds = "-" in before.strip("-"), "-" in after.strip("-")
        if any(are_compounds):  # `state-of-the-art`
            return all(are_compounds) or bool(self._words[first] and self._words[second])
        return self._are_words(first, second) and bool(self._firsts[first] or self._seconds[second])

    def _are_words(self, first: str, second: str) -> bool:
        return len(first) > 2 and len(second) > 3 and bool(self._words[first] and self._words[second])


def _changes_case(first: str, second: str) -> bool:
    """As `XML-based`, `non-European` and `Navier-Stokes` do."""
    return (first.isupper() and second.islower()) or (first[1:].islower() and (second.istitle() or second.isupper()))


def _halves(before: str, after: str) -> tuple[str, str]:
    return before.rpartition("-")[2].lower(), after.partition("-")[0].lower()

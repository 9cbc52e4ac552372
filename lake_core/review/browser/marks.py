"""Texts in pieces, some of which are marked."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from lake_core.base.snippets import phrase_pattern

_PLACEHOLDER = re.compile(r"<([A-Z][A-Z0-9_]*)>")
_TOKEN = re.compile(rf"{_PLACEHOLDER.pattern}|\w+|\s+|.")
_MOST_COMPARED = 4000  # lines, or tokens of lines that differ. Comparing takes the square of their number
_CONTEXT = 70


class MarkedText(NamedTuple):
    text: str
    mark: str = ""  # a class of the style sheet
    original: str = ""  # of a redaction


class Change(NamedTuple):
    """In characters of the old text, and of the new."""

    start: int
    end: int
    new_start: int
    new_end: int


class Redaction(NamedTuple):
    kind: str | None  # None where a stand-in in code does not tell it
    pieces: list[MarkedText]  # with the text around it


def marked(text: str, spans: Iterable[tuple[int, int, str]]) -> list[MarkedText]:
    """The spans are in order, and may overlap."""
    pieces, done = [], 0
    for start, end, mark in spans:
        if end > done:
            pieces += [MarkedText(text[done:start]), MarkedText(text[max(done, start) : end], mark)]
            done = end
    return [piece for piece in (*pieces, MarkedText(text[done:])) if piece.text]


def with_phrase(text: str, words: str) -> list[MarkedText]:
    """Of a phrase that is longer than the text, the beginning is marked."""
    for some in (words, " ".join(words.split()[:8])):
        if found := [(*one.span(), "hit") for one in re.finditer(phrase_pattern(some, r"\s"), text, re.IGNORECASE)]:
            return marked(text, found)
    return [MarkedText(text)]


def with_differences(one: str, other: str) -> tuple[list[MarkedText], list[MarkedText]]:
    found = changes(one, other)
    return marked(one, [(*own[:2], "differs") for own in found]), marked(
        other, [(*own[2:], "differs") for own in found]
    )


def with_redactions(original: str, screened: str) -> list[MarkedText]:
    pieces, done = [], 0
    for start, end, new_start, new_end in changes(original, screened):
        pieces += [
            MarkedText(screened[done:new_start]),
            MarkedText(screened[new_start:new_end], "redacted", original[start:end]),
        ]
        done = new_end
    return [*pieces, MarkedText(screened[done:])]


def redactions_in(original: str, screened: str) -> Iterator[Redaction]:
    for start, end, new_start, new_end in changes(original, screened):
        own = MarkedText(screened[new_start:new_end], "redacted", original[start:end])
        before, after = screened[max(0, new_start - _CONTEXT) : new_start], screened[new_end : new_end + _CONTEXT]
        before = re.sub(r"^\S*", "…", before) if new_start > _CONTEXT else before
        after = re.sub(r"\S*\Z", "…", after, count=1) if new_end + _CONTEXT < len(screened) else after
        kind = _PLACEHOLDER.search(own.text)
        yield Redaction(kind[1] if kind else None, [MarkedText(before), own, MarkedText(after)])


def changes(old: str, new: str) -> list[Change]:
    """Word by word, within the lines that differ. Changes with only a sign between them are one."""
    found: list[Change] = []
    for lines in _differing(old.splitlines(keepends=True), new.splitlines(keepends=True), 0, 0):
        parts = old[lines.start : lines.end], new[lines.new_start : lines.new_end]
        tokens = ([token[0] for token in _TOKEN.finditer(part)] for part in parts)
        for change in _differing(next(tokens), next(tokens), lines.start, lines.new_start):
            between = old[found[-1].end : change.start] if found else "apart"
            if len(between) <= 1 and not _PLACEHOLDER.search(new[found[-1].new_start : found[-1].new_end]):
                found[-1] = found[-1]._replace(end=change.end, new_end=change.new_end)
            else:
                found.append(change)
    return found


def _differing(old: Sequence[str], new: Sequence[str], start: int, new_start: int) -> Iterator[Change]:
    bounds, new_bounds = (
        list(accumulate(map(len, old), initial=start)),
        list(accumulate(map(len, new), initial=new_start)),
    )
    matcher = SequenceMatcher(None, old, new, autojunk=max(len(old), len(new)) > _MOST_COMPARED)
    for kind, first, stop, new_first, new_stop in matcher.get_opcodes():
        if kind != "equal":
            yield Change(bounds[first], bounds[stop], new_bounds[new_first], new_bounds[new_stop])

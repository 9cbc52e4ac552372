"""A text that is looked for, and the passages that it shares with a document."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from lake_core.passages.fingerprints import READINGS, SURE, run_hashes, window_fingerprints, words_of
from lake_core.stages.dedup.words import I64, U64, UNSPACED_SCRIPTS

_UNSPACED = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED_SCRIPTS)
_PIECE = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[^\s{_UNSPACED}]+")
_MOST_PLACES = 64  # of one run in a document that are followed, so that repetitive texts take no longer than others


class Span(NamedTuple):
    """Of the text that is looked for, in characters."""

    start: int
    end: int
    words: int

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


@dataclass(frozen=True)
class Query:
    text: str

    @cached_property
    def fingerprints(self) -> U64:
        return np.unique(np.concatenate([hashes for hashes, _, _ in self._windows]))

    def fingerprints_within(self, span: Span) -> list[set[int]]:
        """For each reading: those that a document has if it has the span."""
        return [
            set(hashes[starts.searchsorted(span.start) : ends.searchsorted(span.end, "right")].tolist())
            for hashes, starts, ends in self._windows
        ]

    def fingerprints_beyond(self, spans: Sequence[Span]) -> set[int]:
        """Those that no span has, and those of words that overlap none. The spans are `longest`."""
        firsts, lasts = (np.array([-1, *(span[at] for span in spans)]) for at in (0, 1))
        apart = (hashes[lasts[firsts.searchsorted(ends) - 1] <= starts] for hashes, starts, ends in self._windows)
        within = (own for span in spans for own in self.fingerprints_within(span))
        return set(self.fingerprints.tolist()).difference(*within).union(*(own.tolist() for own in apart))

    @property
    def words(self) -> int:
        return len(self._readings[0][0])

    @property
    def is_short(self) -> bool:
        """Whether no index is sure to find it. It is then looked for whole."""
        return min(len(words) for words, _ in self._readings) < SURE

    def spans_in(self, texts: pa.Array) -> dict[int, list[Span]]:
        """By row: the longest passages of `SURE` words or more that each shares with it."""
        found = defaultdict(list)
        for reading, (own, places), runs in zip(READINGS, self._readings, self._runs, strict=True):
            fewest = min(SURE, len(own)) if self.is_short else SURE
            words, offsets = words_of(texts, reading)
            hits = _among(run_hashes(words), runs)
            rows = offsets.searchsorted(hits, "right") - 1
            for row in np.unique(rows).tolist():
                for start, length in _shared(own, runs, words[offsets[row] : offsets[row + 1]]):
                    if length >= fewest:
                        found[row].append(Span(int(places[start, 0]), int(places[start + length - 1, 1]), length))
        return {row: longest(spans) for row, spans in found.items()}

    @cached_property
    def _readings(self) -> list[tuple[U64, I64]]:
        """For each: its words, and where the piece of text that has each word starts and ends."""
        pieces = list(_PIECE.finditer(self.text))
        texts = pa.array([piece[0] for piece in pieces], pa.string())
        spans = np.array([piece.span() for piece in pieces], np.int64).reshape(-1, 2)
        read = (words_of(texts, reading) for reading in READINGS)
        return [(words, np.repeat(spans, np.diff(offsets), axis=0)) for words, offsets in read]

    @cached_property
    def _windows(self) -> list[tuple[U64, I64, I64]]:
        """For each reading: the fingerprint, start and end of each `SURE` words in a row."""
        found = [(window_fingerprints(words), places) for words, places in self._readings]
        return [(hashes, places[: len(hashes), 0].copy(), places[SURE - 1 :, 1].copy()) for hashes, places in found]

    @cached_property
    def _runs(self) -> list[U64]:
        return [run_hashes(words) for words, _ in self._readings]


def longest(spans: list[Span]) -> list[Span]:
    """Those that lie within no other, in order."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda one: (one.start, -one.end, -one.words)):
        if not (kept and kept[-1].holds(span)):
            kept.append(span)
    return kept


def _shared(own: U64, own_runs: U64, other: U64) -> Iterator[tuple[int, int]]:
    """The start among `own` and the length of each stretch of words that `other` has too."""
    runs, places = run_hashes(other), defaultdict(list)
    for place in _among(runs, own_runs).tolist():
        places[int(runs[place])].append(place)
    reached = 0  # a stretch that ends no later than an earlier one lies within it
    for start in _among(own_runs, runs).tolist():
        for place in places[int(own_runs[start])][:_MOST_PLACES]:
            most, known = min(len(own) - start, len(other) - place), max(0, reached - start)
            if known < most and own[start + known] == other[place + known]:
                differing = np.flatnonzero(own[start : start + most] != other[place : place + most])
                length = int(differing[0]) if len(differing) else most
                if start + length > reached:
                    reached = start + length
                    yield start, length


def _among(hashes: U64, others: U64) -> I64:
    """The positions of those that are."""
    return pc.indices_nonzero(pc.is_in(pa.array(hashes), pa.array(others))).to_numpy().astype(np.int64)

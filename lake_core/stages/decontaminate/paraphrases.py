"""Finding eval items in other words.

Embedding all of a corpus would take a thousand times as long as building it. So the words that a passage shares with an
item pick a few candidates, and only those are embedded. A candidate's score is the mean of the two cosines.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from scipy import sparse

from lake_core.stages.decontaminate.items import Item, words_in
from lake_core.stages.semantic.embedder import Embedder

_SENTENCE = re.compile(r"\S.{0,400}?(?:[.?!:](?=\s)|[。？！]|(?=\n)|$)|\S.{0,400}")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")
_NUMERALS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_SPELT = {word: str(number) for number, word in enumerate(_NUMERALS)}
_STEM = 5  # letters
_LENGTH_PERCENTILES = (10, 35, 65, 90)  # of the items' lengths, which windows take
_LEAST_SHARED = 0.22  # the cosine of the words, below which nothing is embedded
_CANDIDATES_A_DOCUMENT, _NEAR_THE_BEST, _REACH = 3, 0.75, 2
_WINDOWS_AT_ONCE = 1000
# The threshold is the score that so few of the set's items reach against another of them, within these bounds.
_OTHERS_ABOVE, _LOWEST, _HIGHEST = 0.015, 0.585, 0.8
_FEWEST_ITEMS, _LOWEST_OF_FEW = 50, 0.66  # a smaller set shows too little of what its subject is like
_SAME_ITEM = 0.9
_MOST_CALIBRATED = 4000


class Candidate(NamedTuple):
    score: float
    label: str
    item: str
    passage: str


class Paraphrases:
    def __init__(self, items: Sequence[Item], embedder: Embedder) -> None:
        self._items, self._embedder = [item for item in items if item.texts], embedder
        self._vector = cache(lambda number: embedder.embed(self._items[number].texts[0]))
        terms = [_terms(item.texts[0]) for item in self._items]
        self._numbers = {term: number for number, term in enumerate(dict.fromkeys(t for own in terms for t in own))}
        held = self._matrix(terms, dict(self._numbers))
        # With a few made-up items that have no term, so that in a small set no term weighs nothing.
        self._rarest = np.log(len(terms) + 10)
        self._weights = self._rarest - np.log(np.asarray(held.sum(axis=0)).ravel())
        self._by_term = self._weighted(held).T.tocsr()
        self._lengths = np.unique(np.percentile([len(own) for own in terms], _LENGTH_PERCENTILES).astype(int))
        self.threshold = self._calibrated(held)

    def closest(self, text: str) -> Candidate | None:
        """The passage that comes closest to an item, if any comes near."""
        return max((self._scored(*one) for one in self._candidates(text)), default=None)

    def _candidates(self, text: str) -> Iterator[tuple[float, int, str]]:
        """For the few items that share most words with a window: their cosine, the item's number, and the passage."""
        sentences = list(_SENTENCE.finditer(text))
        terms = [_terms(sentence[0]) for sentence in sentences]
        held, windows = self._matrix(terms, dict(self._numbers)), self._windows(np.array([*map(len, terms)], int))
        best, places = np.zeros(len(self._items)), np.zeros((len(self._items), 2), int)
        for some in (windows[at : at + _WINDOWS_AT_ONCE] for at in range(0, len(windows), _WINDOWS_AT_ONCE)):
            cosines = self._cosines(_ranges(some, len(sentences)) @ held)
            is_better = cosines.max(axis=0) > best
            best, places[is_better] = np.maximum(best, cosines.max(axis=0)), some[cosines.argmax(axis=0)[is_better]]
        for item in np.argsort(-best, kind="stable")[:_CANDIDATES_A_DOCUMENT].tolist():
            if best[item] >= max(_LEAST_SHARED, _NEAR_THE_BEST * best.max()):
                around = _moved_a_little(places[item], len(sentences))
                cosines = self._cosines(_ranges(around, len(sentences)) @ held)[:, item]
                first, stop = around[cosines.argmax()]
                yield float(cosines.max()), item, text[sentences[first].start() : sentences[stop - 1].end()]

    def _scored(self, shared: float, number: int, passage: str) -> Candidate:
        item, meaning = self._items[number], float(self._embedder.embed(passage) @ self._vector(number))
        return Candidate(round((shared + meaning) / 2, 3), item.label, item.texts[0], passage)

    def _windows(self, lengths: npt.NDArray[np.int64]) -> npt.NDArray[np.int64]:
        """Rows of a first sentence and a stop: from each sentence on, as near as can be to each usual length."""
        bounds = np.concatenate([[0], np.cumsum(lengths)])
        firsts = np.repeat(np.arange(len(lengths)), len(self._lengths))
        wanted = bounds[firsts] + np.tile(self._lengths, len(lengths))
        stops = np.clip(((bounds[1:] + bounds[:-1]) / 2).searchsorted(wanted), firsts + 1, len(lengths))
        return np.unique(np.stack([firsts, stops], axis=1), axis=0)

    def _calibrated(self, held: sparse.csr_array) -> float:
        """Only the items that share most words with another can be among the highest, so only those are embedded."""
        sample = np.unique(np.linspace(0, len(self._items) - 1, _MOST_CALIBRATED).astype(int))
        pairs = []
        for number in sample.tolist():
            [cosines] = self._cosines(held[[number]])
            cosines[cosines > _SAME_ITEM] = 0
            pairs.append((float(cosines.max()), int(cosines.argmax()), self._items[number].texts[0]))
        allowed = int(_OTHERS_ABOVE * len(sample))
        scores = sorted(
            (self._scored(*pair).score for pair in sorted(pairs, reverse=True)[: 8 * allowed + 16]), reverse=True
        )
        lowest = _LOWEST if len(sample) >= _FEWEST_ITEMS else _LOWEST_OF_FEW
        return float(np.clip(scores[allowed] + 0.001, lowest, _HIGHEST))

    def _cosines(self, held: sparse.csr_array) -> npt.NDArray[np.float32]:
        """Of each row of terms with each item."""
        return (self._weighted(held)[:, : len(self._numbers)] @ self._by_term).toarray()

    def _weighted(self, held: sparse.csr_array) -> sparse.csr_array:
        """Rows of length 1. A term that no item has is as rare as can be."""
        weights = np.concatenate([self._weights, np.full(held.shape[1] - len(self._weights), self._rarest)])
        rows = sparse.csr_array((weights[held.indices].astype(np.float32), held.indices, held.indptr), held.shape)
        return sparse.diags_array(1 / np.sqrt(rows.power(2).sum(axis=1)).clip(1e-6)).tocsr() @ rows

    @staticmethod
    def _matrix(terms: Sequence[Sequence[str]], numbers: dict[str, int]) -> sparse.csr_array:
        rows = [sorted({numbers.setdefault(term, len(numbers)) for term in own}) for own in terms]
        columns, ends = [number for row in rows for number in row], np.cumsum([0, *map(len, rows)])
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, ends), (len(rows), len(numbers)))


def _terms(text: str) -> list[str]:
    return [
        _SPELT.get(word) or (word if word.isdigit() else word[:_STEM]) for word in words_in(_THOUSANDS.sub("", text))
    ]


def _ranges(windows: npt.NDArray[np.int64], count: int) -> sparse.csr_array:
    """A row for each window, with a one for each of its sentences."""
    sizes = windows[:, 1] - windows[:, 0]
    ends = np.concatenate([[0], np.cumsum(sizes)])
    columns = np.arange(ends[-1]) + np.repeat(windows[:, 0] - ends[:-1], sizes)
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, ends), (len(windows), count))


def _moved_a_little(window: npt.NDArray[np.int64], count: int) -> npt.NDArray[np.int64]:
    """The windows whose ends are each within a few sentences of these."""
    firsts, stops = (range(max(0, end - _REACH), min(count, end + _REACH) + 1) for end in window)
    return np.array([(first, stop) for first in firsts for stop in stops if first < stop])

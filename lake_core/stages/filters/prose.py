"""Measures of a text's prose: its lines that read as sentences. Lists, tables and code are left out of them."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.runtime.lines import Lines, matching
from lake_core.stages.dedup.words import I64, U64, word_hashes
from lake_core.stages.filters.characters import ODD, Values

MEASURES = ("prose_words", "prose_share", "function_words", "commonest_word", "repeated_prose", "odd_words", "hype")

_FEWEST_WORDS = 5
_SENTENCE_END = r"[^\s.!?][.!?:]+[)\"'”’»*_]*(\s|$)|[。！？؟।]|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{30}"
_FUNCTION_WORDS = """a about after all also an and any are as at be because been before between both but by can could do
does each for from had has have he her his how i if in into is it its may more must no not of on one only or other our
she should so some such than that the their them then there these they this those to up was we were what when where
which while who will with would you your"""
# No language written in Latin letters has many words without a vowel, or with digits between their letters.
_ODD_WORD = r"(?i)(^|\s)([b-df-hj-np-tv-xz]{4,}|[a-z]*[b-df-hj-np-tv-xz]{6}[a-z]*|[a-z]+[0-9]+[a-z]+[a-z0-9]*)\b"
_PITCH = (
    r"(?i)!|\$\$|\b(click (here|now|below|the link)|(buy|order|call|act|join|apply|register|download|play) (now|today)"
    r"|limited[- ]time|guaranteed|risk[- ]free|100%|no prescription|cheap(est)?|(best|lowest) prices?|casinos?|jackpot"
    r"|bonus|(make|earn) money|get rich|winners?|claim your|free (gift|shipping|spins|trial|download|money))"
)


def measure_prose(texts: pa.Array, stop_words: Sequence[str] = ()) -> dict[str, Values]:
    """A share of nothing is NaN."""
    split, count = Lines.of(texts), len(texts)
    hashes, bounds = word_hashes(split.lines)
    lengths = np.diff(bounds)
    is_prose = (lengths >= _FEWEST_WORDS) & matching(split.lines, _SENTENCE_END)
    words, owners = hashes[np.repeat(is_prose, lengths)], np.repeat(split.owners, lengths * is_prose)
    prose, total = split.joined(is_prose), split.sums(lengths * is_prose).astype(np.float64)
    functional = np.isin(words, _hashes(tuple(stop_words or _FUNCTION_WORDS.split())))
    commonest = np.zeros(count)
    np.maximum.at(commonest, *_tallies(words[~functional], owners[~functional]))
    runs, whole = words[:-4].copy(), owners[:-4] == owners[4:]
    for step in range(1, 5):
        runs = runs * ODD + words[step:][: len(runs)]
    holders, times = _tallies(runs[whole], owners[:-4][whole])
    with np.errstate(invalid="ignore", divide="ignore"):
        values = [
            total,
            total / split.sums(lengths),
            np.bincount(owners, functional, count) / total,
            commonest / total,
            np.bincount(holders, times - 1, count) / total,
            pc.count_substring_regex(prose, _ODD_WORD).to_numpy() / total,
            pc.count_substring_regex(prose, _PITCH).to_numpy() / total,
        ]
    return dict(zip(MEASURES, values, strict=True))


def distinct_among(texts: pa.Array, wanted: Sequence[str]) -> Values:
    """How many of these words each text has."""
    hashes, bounds = word_hashes(texts)
    found = np.flatnonzero(np.isin(hashes, _hashes(tuple(wanted))))
    holders, _ = _tallies(hashes[found], bounds.searchsorted(found, "right") - 1)
    return np.bincount(holders, minlength=len(texts)).astype(np.float64)


@cache
def _hashes(words: tuple[str, ...]) -> U64:
    return word_hashes(pa.array(words, pa.string()))[0]


def _tallies(hashes: U64, owners: I64) -> tuple[I64, npt.NDArray[np.intp]]:
    """For each distinct hash of each text: the text, and how often it has it."""
    keys, counts = np.unique(owners.astype(np.uint64) << np.uint64(40) | hashes >> np.uint64(24), return_counts=True)
    return (keys >> np.uint64(40)).astype(np.int64), counts

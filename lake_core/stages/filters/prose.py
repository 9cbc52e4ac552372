"""Measures of a text's prose: its lines that read as sentences. Lists, tables and code never count against it."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.runtime.lines import Lines, matching
from lake_core.stages.dedup.words import I64, U64, word_hashes
from lake_core.stages.filters.characters import ODD, Values
from lake_core.stages.filters.vocabulary import FUNCTION_WORD, WORDS

MEASURES = (
    *("content_words", "content_share", "function_words", "commonest_word", "repeated_prose", "odd_words", "hype"),
    "recurring_words",
)

_FEWEST_WORDS, _LONGEST_CODE = 5, 200
_ENOUGH_PROSE, _ENOUGH_TO_RECUR = 20, 55  # words, below which a share says little
_SENTENCE_END = (
    r"[^\s.!?] ?[.!?]+[)\"'”’»*_]*(\s|$)|:\s*$|[。！？؟।]|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{30}"
)
_CODE_OR_TABLE = (
    r"`[\w-][^`]*`|(^|\s)--[a-z]{2}|[a-z]{3}\(.*\)|[a-z]{2}_[a-z]{2}|^\s*\|.*\|\s*$|\S(\t| {3}).*\b[a-z]+ [a-z]+ [a-z]+"
)
# Sentences that sites put on every page.
_NOTICE = (
    r"(?i)\b(use[sd]? (of )?cookies|rights reserved|will not be published|save my name|enable javascript"
    r"|you (agree|consent) to|forgot(ten)? (your )?password|(to|for) our newsletter|opens in (a )?new (window|tab))"
)
# No language written in Latin letters has many words without a vowel, or with digits between their letters.
_ODD_WORD = r"(?i)(^|\s)([b-df-hj-np-tv-xz]{4,}|[a-z]*[b-df-hj-np-tv-xz]{6}[a-z]*|[a-z]+[0-9]+[a-z]+[a-z0-9]*)\b"
_PITCHES = r"""click (here|now|below|the link)|(buy|order|call|act|join|apply|register) (now|today|fast)
(download|play|watch|sign up) (now|today|fast)|limited[- ]time|don.t miss|hurry|guaranteed|risk[- ]free|money[- ]back
cheap(est)?|(best|lowest) prices?|discounts?|(online|pdf) (for )?free
free (gifts?|shipping|spins|trial|download|money|bets?|coins|gems|followers|pdf)
no (prescription|credit check|experience|survey|human verification|deposit)|viagra|cialis|pills|weight loss|miracle
casinos?|jackpots?|betting|poker|slots? (online|machines?|games?)|lottery|bonus(es)?|prizes?|winners?|you.ve won
(make|earn)s? (money|cash|up to)|get rich|passive income|from home|payday|bad credit|double your|profits?|airdrop
claim (your|now)|beneficiary|dear (friend|sir|customer)|million .{0,30}dollars|kindly|congratulations
full movie|mod apk|keygen|cheats|replica|singles|essay writing|backlinks|(your|my) (blog|web ?site|weblog)"""
_PITCH = r"(?i)!+(\s|$)|\$\$|[$€£] ?\d[\d,]{2,}|\d00 ?%|[➤►👉🔥💰✅]|\b(" + _PITCHES.replace("\n", "|") + r")\b"


def measure_prose(texts: pa.Array, stop_words: Sequence[str] = ()) -> dict[str, Values]:
    """A share of nothing is NaN."""
    split, count = Lines.of(texts), len(texts)
    hashes, bounds = word_hashes(split.lines)
    lengths, sizes = np.diff(bounds), pc.binary_length(split.lines).to_numpy()
    is_prose = (lengths >= _FEWEST_WORDS) & matching(split.lines, _SENTENCE_END) & ~matching(split.lines, _NOTICE)
    is_content = is_prose | ((sizes <= _LONGEST_CODE) & matching(split.lines, _CODE_OR_TABLE))
    every_owner, in_prose = np.repeat(split.owners, lengths), np.repeat(is_prose, lengths)
    functional = np.isin(hashes, _hashes(tuple(stop_words or WORDS[FUNCTION_WORD].split())))
    words, owners, prose = hashes[in_prose], every_owner[in_prose], split.joined(is_prose)
    content, all_words, total = (split.sums(lengths * own).astype(float) for own in (is_content, True, is_prose))
    total[total < _ENOUGH_PROSE] = np.nan
    commonest, runs, whole = np.zeros(count), words[:-4].copy(), owners[:-4] == owners[4:]
    np.maximum.at(commonest, *_tallies(hashes[in_prose & ~functional], every_owner[in_prose & ~functional]))
    for step in range(1, 5):
        runs = runs * ODD + words[step:][: len(runs)]
    with np.errstate(invalid="ignore", divide="ignore"):
        values = [
            content,
            content / all_words,
            np.bincount(owners, functional[in_prose], count) / total,
            commonest / total,
            _repeats(runs[whole], owners[:-4][whole], count) / total,
            pc.count_substring_regex(prose, _ODD_WORD).to_numpy() / total,
            pc.count_substring_regex(texts, _PITCH).to_numpy() / all_words,
            _repeats(hashes[~functional], every_owner[~functional], count)
            / np.where(all_words < _ENOUGH_TO_RECUR, np.nan, all_words),
        ]
    return dict(zip(MEASURES, values, strict=True))


def _repeats(hashes: U64, owners: I64, texts: int) -> Values:
    holders, times = _tallies(hashes, owners)
    return np.bincount(holders, times - 1, texts).astype(np.float64)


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

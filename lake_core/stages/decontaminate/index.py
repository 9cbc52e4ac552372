"""The word 5-grams of an eval set, and how much of each of its texts a document must hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.stages.decontaminate.items import LONG, MOST_ITEMS, Item
from lake_core.stages.dedup.words import I64, U64, word_hashes

GRAM = 5
# With fewer words than this, one word more or less makes another question, so only an exact copy counts.
_EDITABLE = 10
# What people delete when they strip punctuation: all of it, all but underscores, or apostrophes alone.
_PUNCTUATION = (r"[\pP\pS]", r"[^\pL\pM\pN\pZ\s_]", "['’]")
# A gram's hash is the sum of its words' hashes, each times one of these.
MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93, 0xFF51AFD7ED558CCD], np.uint64
)


class Index(NamedTuple):
    """The texts of all items, one after another. A word is `own` unless it is part of a stock phrase."""

    words: U64
    own: npt.NDArray[np.bool_]
    # By text.
    offsets: I64
    item: I64  # its position among the items
    needed: I64  # of all its words
    own_needed: I64
    # By gram, in the order of their hashes.
    grams: U64
    places: I64  # in `words`
    texts: I64
    # A bit for each gram, by the top of its hash. It is small enough to stay in the processor's cache.
    sieve: npt.NDArray[np.uint8]
    sieve_shift: np.uint64


def build_index(items: Sequence[Item]) -> Index:
    words, offsets, item = _spellings(items)
    lengths = np.diff(offsets)
    text_of = np.repeat(np.arange(len(item)), lengths)
    places = np.flatnonzero(np.arange(len(words)) + GRAM <= offsets[1:][text_of])
    grams = np.zeros(len(places), np.uint64)
    for step in range(GRAM):
        grams += words[places + step] * MULTIPLIERS[step]
    order = np.argsort(grams, kind="stable")
    grams, places = grams[order], places[order]
    texts = text_of[places]

    group = np.cumsum(_changes(grams)) - 1
    sharing = np.bincount(group, _changes(grams) | _changes(item[texts]))[group]
    # Rows of small numbers, such as 0 0 1 0 1 or the primes, turn up in any table or test suite.
    small = np.isin(words, word_hashes(pa.array(map(str, range(100))))[0])
    stock = (sharing > MOST_ITEMS) | np.all([small[places + step] for step in range(GRAM)], axis=0)
    own = np.ones(len(words), np.bool_)
    for step in range(GRAM):
        own[places[stock] + step] = False
    own_counts = np.bincount(text_of[own], minlength=len(item))

    # A long text made wholly of stock phrases, as in a set built on templates, is found by its rarest gram.
    keep = ~stock & (_changes(grams) | _changes(texts))
    rarest = np.lexsort((sharing, texts))
    rarest = rarest[_changes(texts[rarest])]
    keep[rarest[lengths[texts[rarest]] >= LONG]] = True

    needed = np.where(own_counts >= _EDITABLE, 0, np.where(own_counts > 0, _enough(lengths), lengths))
    own_needed = np.where(own_counts >= _EDITABLE, _enough(own_counts), own_counts - (own_counts > 3))
    bits = min(30, max(16, (64 * int(keep.sum())).bit_length()))
    sieve = np.zeros(1 << (bits - 3), np.uint8)
    slots = grams[keep] >> np.uint64(64 - bits)
    np.bitwise_or.at(sieve, slots >> np.uint64(3), (np.uint64(1) << (slots & np.uint64(7))).astype(np.uint8))
    return Index(
        words,
        own,
        offsets,
        item,
        needed,
        own_needed,
        grams[keep],
        places[keep],
        texts[keep],
        sieve,
        np.uint64(64 - bits),
    )


def _spellings(items: Sequence[Item]) -> tuple[U64, I64, I64]:
    """The words of each text with punctuation as a separator and, where that differs, with it deleted."""
    texts = pa.array([text for item in items for text in item.texts], pa.large_string())
    owners = [position for position, item in enumerate(items) for _ in item.texts]
    spellings = [
        word_hashes(texts),
        *(word_hashes(pc.replace_substring_regex(texts, deleted, "")) for deleted in _PUNCTUATION),
    ]
    distinct: dict[bytes, int] = {}
    for row, owner in enumerate(owners):
        for hashes, bounds in spellings:
            if bounds[row + 1] - bounds[row] >= GRAM:
                distinct.setdefault(hashes[bounds[row] : bounds[row + 1]].tobytes(), owner)
    offsets = np.cumsum([0, *(len(words) // 8 for words in distinct)], dtype=np.int64)
    return np.frombuffer(b"".join(distinct), np.uint64).copy(), offsets, np.array([*distinct.values()], np.int64)


def _changes(values: npt.NDArray[np.integer]) -> npt.NDArray[np.bool_]:
    changes = np.ones(len(values), np.bool_)
    changes[1:] = values[1:] != values[:-1]
    return changes


def _enough(words: I64) -> I64:
    """Half of a long text, and more of a shorter one, which ordinary prose could meet halfway by chance."""
    return np.where(words < _EDITABLE, words, np.maximum((words + 1) // 2, np.minimum(words * 4 // 5 + 1, 16)))

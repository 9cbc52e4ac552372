"""Finding an eval set's texts in documents.

A shared 5-gram places a text in a document. From there the two are compared word by word in both directions,
stepping over small edits, and the text's words that were met close together are counted.
"""

import numpy as np
from numba import njit

from lake_core.stages.decontaminate.index import GRAM, MULTIPLIERS, Index
from lake_core.stages.dedup.words import I64, U64

# The words to step over, in the document and in the text, to get past an edit. The likeliest come first.
_EDITS = np.array([(1, 1), (1, 0), (0, 1), (2, 1), (1, 2), (2, 2), (2, 0), (0, 2), (3, 1), (1, 3), (3, 3)])
# Pieces of a text that are further apart in a document than its length, and than this, do not add up.
_NEARBY = 50

# The columns of a result, and of the state kept for each text.
TEXT, FOUND, NEEDED = range(3)
_PASSAGE, _LAST_SEEN, _MET, _OWN_MET = range(4)


def closest_texts(words: U64, offsets: I64, index: Index) -> I64:
    """For each document: the text that it comes closest to containing, or -1, and its words found and needed."""
    return _match(words, offsets, _seeds(words, index.sieve, index.sieve_shift), index)


@njit(cache=True, inline="always")
def _gram(words: U64, at: int) -> np.uint64:
    gram = np.uint64(0)
    for step in range(GRAM):
        gram += words[np.uint64(at + step)] * MULTIPLIERS[step]
    return gram


@njit(cache=True)
def _seeds(words: U64, sieve: np.ndarray, shift: np.uint64) -> I64:
    """The places of the grams that may be in the index."""
    places = np.empty(len(words) + 1, np.int64)
    count = np.uint64(0)
    for at in range(len(words) - GRAM + 1):
        slot = _gram(words, at) >> shift
        places[count] = at
        count += np.uint64(sieve[slot >> np.uint64(3)] >> (slot & np.uint64(7))) & np.uint64(1)
    return places[:count]


@njit(cache=True)
def _follow(
    document: U64, text: U64, here: int, there: int, way: int, met: I64, passage: int, own: np.ndarray
) -> tuple[int, int]:
    """Walk one way from two equal words and mark those of the text. Gives the newly marked: all, and its own."""
    new = new_own = 0
    while 0 <= here < len(document) and 0 <= there < len(text):
        if document[here] == text[there]:
            if met[there] != passage:
                met[there] = passage
                new, new_own = new + 1, new_own + own[there]
            here, there = here + way, there + way
            continue
        for edit in range(len(_EDITS)):
            left, right = here + way * _EDITS[edit, 0], there + way * _EDITS[edit, 1]
            if 0 <= left < len(document) and 0 <= right < len(text) and document[left] == text[right]:
                # One equal word may be chance, unless it is the last.
                ends = not 0 <= right + way < len(text)
                if ends or (0 <= left + way < len(document) and document[left + way] == text[right + way]):
                    here, there = left, right
                    break
        else:
            break
    return new, new_own


@njit(cache=True)
def _match(words: U64, offsets: I64, seeds: I64, index: Index) -> I64:
    closest = np.zeros((len(offsets) - 1, 3), np.int64)
    closest[:, TEXT], closest[:, NEEDED] = -1, 1
    best = np.zeros(len(closest))
    # A passage is a stretch of one document where a text is being met. Its number stamps the words met there.
    states = np.full((len(index.item), 4), -1, np.int64)
    met = np.full(len(index.words), -1, np.int64)
    row = passages = 0
    for at in seeds:
        while at >= offsets[row + 1]:
            row += 1
        if at + GRAM > offsets[row + 1]:
            continue
        gram = _gram(words, at)
        for entry in range(np.searchsorted(index.grams, gram), len(index.grams)):
            if index.grams[entry] != gram:
                break
            text, place = index.texts[entry], index.places[entry]
            first, end = index.offsets[text], index.offsets[text + 1]
            state = states[text]
            if state[_LAST_SEEN] < max(offsets[row], at - max(_NEARBY, end - first)):
                state[_PASSAGE], state[_MET], state[_OWN_MET] = passages, 0, 0
                passages += 1
            state[_LAST_SEEN] = at
            if met[place] == state[_PASSAGE] and met[place + GRAM - 1] == state[_PASSAGE]:
                continue
            document = words[offsets[row] : offsets[row + 1]]
            for way in (1, -1):
                new, new_own = _follow(
                    document, index.words[first:end], at - offsets[row], place - first, way,
                    met[first:end], state[_PASSAGE], index.own[first:end],
                )  # fmt: skip
                state[_MET] += new
                state[_OWN_MET] += new_own
            found, needed = state[_OWN_MET], index.own_needed[text]
            if state[_MET] * needed < found * index.needed[text] or needed == 0:  # whichever is further from enough
                found, needed = state[_MET], index.needed[text]
            # Among the texts that are contained, the most complete one is named.
            score = 1 + state[_MET] / (end - first) if found >= needed else found / needed
            if score > best[row]:
                best[row] = score
                closest[row, TEXT], closest[row, FOUND], closest[row, NEEDED] = text, found, needed
    return closest

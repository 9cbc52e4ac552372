"""fastText's inference for lid.176.ftz as a kernel. The reference is fastText itself.

Most of fastText's time goes on hashing the character n-grams of words that it has met before. Here a word's summed
vector is remembered. The sum is made the same way whether or not it was remembered, so no result depends on order.
"""

from functools import cache

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.stages.filters.characters import ODD, Bytes, Hashes, Positions, Texts, kernel, step
from lake_core.stages.filters.language_weights import BUCKETS, DIMENSIONS, LONGEST, SHORTEST, Weights, read_weights

Vector = npt.NDArray[np.float32]

_MEMORY_BITS = 16
_FNV_START, _FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)

_weights = cache(read_weights)


def identify(array: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each text's likeliest language, and its probability."""
    codes, weights = _weights()
    texts = Texts.of(array)
    labels, scores = np.empty(len(array), np.int64), np.empty(len(array), np.float32)
    _identify(texts.data, texts.starts, texts.ends, weights, *_memory(), labels, scores)
    return pa.array(codes, pa.string()).take(labels), pa.array(scores)


@cache
def _memory() -> tuple[Hashes, Vector]:
    """For words of up to 16 bytes: those bytes and the word's number of rows, and the sum of the rows.

    Threads can share it, as a kernel holds the interpreter's lock.
    """
    return np.zeros((1 << _MEMORY_BITS, 3), np.uint64), np.zeros((1 << _MEMORY_BITS, DIMENSIONS), np.float32)


@kernel
def _identify(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    weights: Weights,
    known: Hashes,
    sums: Vector,
    labels: Positions,
    scores: Vector,
) -> None:
    total, long_word = np.empty(DIMENSIONS, np.float32), np.empty((1, DIMENSIONS), np.float32)
    paths = np.empty(2 * len(weights.children) + 1)
    for row in range(len(starts)):
        _average(data, starts[row], ends[row], weights, known, sums, long_word, total)
        labels[row], scores[row] = _likeliest(total, weights, paths)


@step
def _average(
    data: Bytes, at: int, end: int, weights: Weights, known: Hashes, sums: Vector, long_word: Vector, total: Vector
) -> None:
    for dimension in range(DIMENSIONS):
        total[dimension] = weights.vectors[0, dimension]  # the end of the text
    rows = 1
    while at < end:
        start, low, high = at, np.uint64(0), np.uint64(0)
        while at < end:
            byte = data[np.uint64(at)]
            if byte <= 0x20 and (byte == 0x20 or 0x09 <= byte <= 0x0D or byte == 0):
                break
            high = high << np.uint64(8) | low >> np.uint64(56)
            low = low << np.uint64(8) | np.uint64(byte)
            at += 1
        if at > start:
            short = at - start <= 16
            slot = ((low ^ high * ODD) * ODD >> np.uint64(64 - _MEMORY_BITS)) * np.uint64(short)
            vector = sums[slot] if short else long_word[0]
            if short and known[slot, 0] == low and known[slot, 1] == high:
                count = int(np.int64(known[slot, 2]))
            else:
                count = _sum_word(data, start, at, weights, vector)
                if short:
                    known[slot, 0], known[slot, 1], known[slot, 2] = low, high, count
            rows += count
            for dimension in range(DIMENSIONS):
                total[dimension] += vector[dimension]
        at += 1
    for dimension in range(DIMENSIONS):
        total[dimension] /= rows


@step
def _sum_word(data: Bytes, start: int, end: int, weights: Weights, vector: Vector) -> int:
    """Sum the rows of a word and of the n-grams of `<word>`, and return how many there were."""
    word = _find_word(data, start, end, weights)
    for dimension in range(DIMENSIONS):
        vector[dimension] = weights.vectors[word, dimension] if word > 0 else 0
    count = int(word > 0)
    for first in range(start - 1, end):
        if first >= start and data[first] & 0xC0 == 0x80:
            continue
        key, at, length = _FNV_START, first, 0
        while at <= end and length < LONGEST:
            key = _hash(key, 0x3C if at < start else 0x3E if at == end else data[at])
            at += 1
            if at < end and data[at] & 0xC0 == 0x80:
                continue
            length += 1
            row = weights.bucket_rows[key % np.uint32(BUCKETS)] if length >= SHORTEST else 0
            if row:
                count += 1
                for dimension in range(DIMENSIONS):
                    vector[dimension] += weights.vectors[row, dimension]
    return count


@step
def _hash(key: np.uint32, byte: int) -> np.uint32:
    return np.uint32((key ^ np.uint32(np.int8(byte))) * _FNV_PRIME)


@step
def _find_word(data: Bytes, start: int, end: int, weights: Weights) -> int:
    """The word's row, or -1."""
    key = _FNV_START
    for at in range(start, end):
        key = _hash(key, data[at])
    mask = len(weights.word_slots) - 1
    slot = np.int64(key) & mask
    while weights.word_slots[slot] >= 0:
        word = weights.word_slots[slot]
        first, same = weights.word_offsets[word], 0
        if weights.word_offsets[word + 1] - first == end - start:
            while start + same < end and weights.word_bytes[first + same] == data[start + same]:
                same += 1
            if start + same == end:
                return word
        slot = (slot + 1) & mask
    return -1


@step
def _likeliest(average: Vector, weights: Weights, paths: npt.NDArray[np.float64]) -> tuple[int, float]:
    """Hierarchical softmax: follow the likeliest open path in the tree of labels until it ends at a label."""
    label_count = len(weights.children) + 1
    for node in range(len(paths)):
        paths[node] = 0
    best, chance = len(paths) - 1, 1.0
    while best >= label_count:
        branch, logit = best - label_count, 0.0
        for dimension in range(DIMENSIONS):
            logit += weights.branches[branch, dimension] * average[dimension]
        right = 1 / (1 + np.exp(-logit))
        # fastText adds this much to each step, to keep logarithms finite.
        paths[weights.children[branch, 0]] = chance * (1 - right + 1e-5)
        paths[weights.children[branch, 1]] = chance * (right + 1e-5)
        paths[best] = chance = 0.0
        for node in range(len(paths)):
            if paths[node] > chance:
                best, chance = node, paths[node]
    return best, min(chance, 1.0)

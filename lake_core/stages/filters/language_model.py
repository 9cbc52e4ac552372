"""fastText's inference for lid.176.ftz as a kernel. The reference is fastText itself.

Most of fastText's time goes on hashing the character n-grams of words that it has met before. Here a word's summed
vector is remembered. The sum is made the same way whether or not it was remembered, so no result depends on order.
"""

from functools import cache

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.runtime.simd import LANES, add_to, first_bytes, prefetch
from lake_core.stages.filters.characters import ODD, Bytes, Hashes, Positions, Texts, kernel, step
from lake_core.stages.filters.language_weights import BUCKETS, DIMENSIONS, LONGEST, SHORTEST, Weights, read_weights

Vector = npt.NDArray[np.float32]

assert DIMENSIONS == LANES
_MEMORY_BITS, _REMEMBERED_BYTES = 18, 16
_FNV_START, _FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)
_IS_SPACE = np.isin(np.arange(256), list(b" \t\n\v\f\r\0"))

_weights = cache(read_weights)


def identify(array: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each text's likeliest language, and its probability."""
    codes, weights = _weights()
    texts = Texts.of(array)
    labels, scores = np.empty(len(array), np.int64), np.empty(len(array), np.float32)
    room = np.empty((3, LONGEST * (int((texts.ends - texts.starts).max(initial=0)) + 2)), np.int64)
    padded = np.concatenate([texts.data, np.zeros(_REMEMBERED_BYTES, np.uint8)])
    _identify(padded, texts.starts, texts.ends, weights, *_memory(), room, labels, scores)
    return pa.array(codes, pa.string()).take(labels), pa.array(scores)


@cache
def _memory() -> tuple[Hashes, Vector]:
    """For words of up to 16 bytes: those bytes and the word's number of rows, and the sum of the rows.

    Threads can share it, as a kernel holds the interpreter's lock. No entry lies across two cache lines.
    """
    known, sums = (np.zeros((size << _MEMORY_BITS) + 64, np.uint8) for size in (32, 4 * DIMENSIONS))
    return (
        known[-known.ctypes.data % 64 :][: len(known) - 64].view(np.uint64),
        sums[-sums.ctypes.data % 64 :][: len(sums) - 64].view(np.float32),
    )


@kernel
def _identify(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    weights: Weights,
    known: Hashes,
    sums: Vector,
    room: Positions,
    labels: Positions,
    scores: Vector,
) -> None:
    total, vector = np.empty(DIMENSIONS, np.float32), np.empty(DIMENSIONS, np.float32)
    edges, slots, grams = room[0], room[1], room[2]
    nodes, chances = np.empty(len(weights.children) + 1, np.int64), np.empty(len(weights.children) + 1)
    for row in range(len(starts)):
        words = _split(data, starts[row], ends[row], edges)
        # All of a text's words are asked for before the first is needed, so that the waits for memory overlap.
        for word in range(words):
            low, high = _spelling(data, edges[2 * word], edges[2 * word + 1])
            slot = slots[word] = np.int64((low ^ high * ODD) * ODD >> np.uint64(64 - _MEMORY_BITS))
            prefetch(known, 4 * slot, 0)
            prefetch(sums, DIMENSIONS * slot, 0)
        rows = 1
        for dimension in range(DIMENSIONS):
            total[dimension] = weights.vectors[0, dimension]  # the end of the text
        for word in range(words):
            start, end, slot = edges[2 * word], edges[2 * word + 1], slots[word]
            low, high = _spelling(data, start, end)
            entry, is_short = np.uint64(4 * slot), end - start <= _REMEMBERED_BYTES
            if is_short & (known[entry] == low) & (known[entry + np.uint64(1)] == high):
                rows += int(np.int64(known[entry + np.uint64(2)]))
                add_to(sums, DIMENSIONS * slot, total)
                continue
            count = _sum_word(data, start, end, weights, grams, vector)
            rows += count
            add_to(vector, 0, total)
            if is_short:
                known[4 * slot], known[4 * slot + 1], known[4 * slot + 2] = low, high, count
                for dimension in range(DIMENSIONS):
                    sums[DIMENSIONS * slot + dimension] = vector[dimension]
        for dimension in range(DIMENSIONS):
            total[dimension] /= rows
        labels[row], scores[row] = _likeliest(total, weights, nodes, chances)


@step
def _split(data: Bytes, start: int, end: int, edges: Positions) -> int:
    """Write where each word starts and ends, with no branch, and return how many there are."""
    count, was_space = 0, True
    for at in range(start, end):
        is_space = _IS_SPACE[data[np.uint64(at)]]
        edges[np.uint64(count)] = at
        count += is_space != was_space
        was_space = is_space
    edges[count] = end
    return (count + 1) // 2


@step
def _spelling(data: Bytes, start: int, end: int) -> tuple[np.uint64, np.uint64]:
    return first_bytes(data, start, end - start), first_bytes(data, start + 8, end - start - 8)


@step
def _sum_word(data: Bytes, start: int, end: int, weights: Weights, grams: Positions, vector: Vector) -> int:
    """Sum the rows of a word and of the n-grams of `<word>`, and return how many there were."""
    found = 0
    for first in range(start - 1, end):
        if first >= start and data[np.uint64(first)] & 0xC0 == 0x80:
            continue
        key, at, length = _FNV_START, first, 0
        while at <= end and length < LONGEST:
            key = _hash(key, 0x3C if at < start else 0x3E if at == end else data[np.uint64(at)])
            at += 1
            if at < end and data[np.uint64(at)] & 0xC0 == 0x80:
                continue
            length += 1
            grams[np.uint64(found)] = bucket = np.int64(key % np.uint32(BUCKETS))
            prefetch(weights.bucket_rows, bucket, 0)
            found += length >= SHORTEST
    word, count = _find_word(data, start, end, weights), 0
    for gram in range(found):
        grams[np.uint64(count)] = row = np.int64(weights.bucket_rows[np.uint64(grams[gram])])
        prefetch(weights.vectors, DIMENSIONS * row, 0)
        count += int(row > 0)
    for dimension in range(DIMENSIONS):
        vector[dimension] = weights.vectors[word, dimension] if word > 0 else 0
    for gram in range(count):
        add_to(weights.vectors, DIMENSIONS * grams[gram], vector)
    return count + (word > 0)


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
def _likeliest(
    average: Vector, weights: Weights, nodes: Positions, chances: npt.NDArray[np.float64]
) -> tuple[int, float]:
    """Hierarchical softmax: follow the likeliest open path in the tree of labels until it ends at a label."""
    label_count = len(weights.children) + 1
    nodes[0], chances[0], best, paths = 2 * label_count - 2, 1.0, 0, 1
    while nodes[best] >= label_count:
        branch, chance, logit = nodes[best] - label_count, chances[best], 0.0
        for dimension in range(DIMENSIONS):
            logit += weights.branches[branch, dimension] * average[dimension]
        right = 1 / (1 + np.exp(-logit))
        # fastText adds this much to each step, to keep logarithms finite.
        nodes[best], chances[best] = weights.children[branch, 0], chance * (1 - right + 1e-5)
        nodes[paths], chances[paths] = weights.children[branch, 1], chance * (right + 1e-5)
        paths += 1
        for path in range(paths):
            if (chances[path], -nodes[path]) > (chances[best], -nodes[best]):
                best = path
    return nodes[best], min(chances[best], 1.0)

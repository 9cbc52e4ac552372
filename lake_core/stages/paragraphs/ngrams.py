"""Kernels. The reference is in tests/support/paragraphs.py."""

import numpy as np
import numpy.typing as npt
from numba import njit

from lake_core.stages.dedup.words import I64, U64, mix

_BASE = np.uint64(0x9E3779B97F4A7C15)


@njit(cache=True)
def ngram_hashes(words: U64, bounds: I64, n: int) -> U64:
    """Of every run of `n` words within a line, line after line."""
    hashes, count, leaving = np.empty(len(words), np.uint64), 0, np.uint64(1)
    for _ in range(n - 1):
        leaving *= _BASE
    for line in range(len(bounds) - 1):
        start, rolling = bounds[line], np.uint64(0)
        for at in range(start, bounds[line + 1]):
            rolling = rolling * _BASE + words[at]
            if at - start >= n - 1:
                hashes[count] = mix(rolling)
                count += 1
                rolling -= words[at - n + 1] * leaving
    return hashes[:count]


@njit(cache=True)
def seen_before(keys: U64, paragraphs: I64) -> npt.NDArray[np.bool_]:
    """For each key, whether its first occurrence is in another paragraph."""
    size = 8
    while size < 2 * len(keys):
        size *= 2
    table, mask, seen = np.full(size, -1, np.int32), np.uint64(size - 1), np.zeros(len(keys), np.bool_)
    for at in range(len(keys)):
        slot = keys[at] & mask
        while table[slot] >= 0 and keys[table[slot]] != keys[at]:
            slot = (slot + np.uint64(1)) & mask
        if table[slot] < 0:
            table[slot] = at
        else:
            seen[at] = paragraphs[table[slot]] != paragraphs[at]
    return seen


@njit(cache=True)
def unseen_by_range(keys: U64, paragraphs: I64, seen: npt.NDArray[np.bool_], parts: int) -> tuple[U64, I64, I64]:
    """The keys that were not seen and their paragraphs, in the order of `range_of`; and how many each range has."""
    half, sizes = np.uint64(32), np.zeros(parts, np.int64)
    for at in range(len(keys)):
        sizes[(keys[at] >> half) * np.uint64(parts) >> half] += not seen[at]
    places = np.cumsum(sizes) - sizes
    own_keys, own_paragraphs = np.empty(sizes.sum(), np.uint64), np.empty(sizes.sum(), np.int64)
    for at in range(len(keys)):
        if not seen[at]:
            part = (keys[at] >> half) * np.uint64(parts) >> half
            own_keys[places[part]], own_paragraphs[places[part]] = keys[at], paragraphs[at]
            places[part] += 1
    return own_keys, own_paragraphs, sizes

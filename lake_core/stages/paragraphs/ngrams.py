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

"""Shingles, MinHash signatures and LSH band keys. The reference is datasketch's `MinHash`, scheme `affine32`."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from numba import njit

from lake_core.stages.dedup.bands import PERMUTATIONS, SHINGLE_WORDS, Banding
from lake_core.stages.dedup.words import I64, U64, mix, word_hashes

U32 = npt.NDArray[np.uint32]


def shingles(texts: pa.Array) -> tuple[U64, I64]:
    """The hash of each text's word 5-grams, in order, with offsets. A text of fewer words has none."""
    return _shingle(*word_hashes(texts))


def shingle_sets(texts: pa.Array) -> tuple[U64, I64]:
    """The same, sorted and without repeats within each text."""
    values, offsets = shingles(texts)
    for start, stop in zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True):
        values[start:stop].sort()  # numpy's vectorized sort is several times as fast as numba's
    return _without_repeats(values, offsets)


def signatures(values: U64, offsets: I64) -> U32:
    """One row of minima per text, over the low 32 bits of its shingle hashes."""
    # datasketch's coefficients for its default seed. Importing it to ask would cost each worker a second.
    generator = np.random.RandomState(1)
    factors = generator.randint(0, 1 << 31, PERMUTATIONS, dtype=np.uint32) * np.uint32(2) + np.uint32(1)
    terms = generator.randint(0, 1 << 32, PERMUTATIONS, dtype=np.uint32)
    return _minima(values, offsets, factors, terms)


def band_keys(texts: pa.Array, banding: Banding) -> U64:
    """One key per text and band; all zero for a text too short to have shingles."""
    values, offsets = shingles(texts)
    keys = _band_keys(signatures(values, offsets), banding.bands, banding.rows)
    keys[np.diff(offsets) == 0] = 0
    return keys


@njit(cache=True)
def _shingle(words: U64, bounds: I64) -> tuple[U64, I64]:
    values = np.empty(len(words), np.uint64)
    offsets = np.zeros(len(bounds), np.int64)
    for row in range(len(bounds) - 1):
        text = words[bounds[row] : bounds[row + 1]]
        count = max(0, len(text) - SHINGLE_WORDS + 1)
        out = values[offsets[row] : offsets[row] + count]
        for first in range(count):
            state = np.uint64(0)
            for step in range(SHINGLE_WORDS):
                state = state * np.uint64(0x9E3779B97F4A7C15) + text[first + step]
            out[first] = mix(state)
        offsets[row + 1] = offsets[row] + count
    return values[: offsets[-1]], offsets


@njit(cache=True)
def _without_repeats(values: U64, offsets: I64) -> tuple[U64, I64]:
    bounds = np.zeros(len(offsets), np.int64)
    count = 0
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            if count == bounds[row] or values[at] != values[count - 1]:
                values[count] = values[at]
                count += 1
        bounds[row + 1] = count
    return values[:count], bounds


@njit(cache=True)
def _minima(values: U64, offsets: I64, factors: U32, terms: U32) -> U32:
    minima = np.empty((len(offsets) - 1, len(factors)), np.uint32)
    mixed = np.empty(len(values), np.uint32)
    for at in range(len(values)):
        # MurmurHash3's finalizer. numba widens integers, so each step is cut back to 32 bits.
        value = np.uint32(values[at])
        value = np.uint32((value ^ (value >> np.uint32(16))) * np.uint32(0x85EBCA6B))
        value = np.uint32((value ^ (value >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        mixed[at] = value ^ (value >> np.uint32(16))
    for row in range(len(offsets) - 1):
        text, lowest = mixed[offsets[row] : offsets[row + 1]], minima[row]
        lowest[:] = 0xFFFFFFFF
        last = len(text) - 1
        # Four at a time, which spares three in four of the loads and stores.
        for at in range(0, len(text), 4):
            a, b, c, d = text[at], text[min(at + 1, last)], text[min(at + 2, last)], text[min(at + 3, last)]
            for which in range(len(factors)):
                factor, term = factors[which], terms[which]
                first = min(np.uint32(factor * a + term), np.uint32(factor * b + term))
                second = min(np.uint32(factor * c + term), np.uint32(factor * d + term))
                lowest[which] = min(lowest[which], first, second)
    return minima


@njit(cache=True)
def _band_keys(minima: U32, bands: int, rows: int) -> U64:
    keys = np.empty((len(minima), bands), np.uint64)
    for row in range(len(minima)):
        states = keys[row]
        for band in range(bands):
            states[band] = band + 1
        for step in range(rows):  # all bands side by side, since each of one band's steps waits for the last
            for band in range(bands):
                stirred = mix(states[band] + np.uint64(0x9E3779B97F4A7C15))
                states[band] = stirred ^ np.uint64(minima[row, band * rows + step])
        for band in range(bands):
            states[band] = mix(states[band])
    return keys

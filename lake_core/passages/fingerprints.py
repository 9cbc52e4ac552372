"""Winnowing: of each `WINDOW` runs of `RUN` words in a row, the one with the least hash stands for them all.

So two texts that share `SURE` words in a row share a fingerprint. Punctuation within a word may be turned into a space
or dropped, as in `don't`, so each text is read in both ways.
"""

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from numba import njit

from lake_core.runtime.buffers import as_buffers
from lake_core.stages.dedup.words import I64, U64, mix, word_hashes

RUN, WINDOW = 7, 8
SURE = RUN + WINDOW - 1
READINGS = (False, True)  # whether punctuation is dropped

_U8 = npt.NDArray[np.uint8]
_STEP = np.uint64(0x9E3779B97F4A7C15)
_IS_PUNCTUATION = np.array([32 < code < 127 and not chr(code).isalnum() for code in range(256)])


def words_of(texts: pa.Array, drop_punctuation: bool) -> tuple[U64, I64]:
    """As `word_hashes`."""
    data, offsets = _folded(*as_buffers(texts), _IS_PUNCTUATION, drop_punctuation)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return word_hashes(pa.Array.from_buffers(pa.large_string(), len(texts), buffers))


def fingerprints(texts: pa.Array) -> tuple[U64, I64]:
    """Each with its text's row. One may come several times."""
    found = [_winnowed(*words_of(texts, reading)) for reading in READINGS]
    return np.concatenate([hashes for hashes, _ in found]), np.concatenate([rows for _, rows in found])


@njit(cache=True)
def run_hashes(words: U64) -> U64:
    """Of each run of `RUN` words."""
    hashes = np.zeros(max(0, len(words) - RUN + 1), np.uint64)
    for at in range(len(hashes)):
        value = np.uint64(0)
        for step in range(RUN):
            value = value * _STEP + words[at + step]
        hashes[at] = value
    return hashes


@njit(cache=True)
def window_fingerprints(words: U64) -> U64:
    """That of each `SURE` words in a row."""
    runs = run_hashes(words)
    found = np.zeros(max(0, len(runs) - WINDOW + 1), np.uint64)
    for at in range(len(found)):
        found[at] = mix(runs[at : at + WINDOW].min())
    return found


@njit(cache=True)
def _winnowed(words: U64, offsets: I64) -> tuple[U64, I64]:
    """A text with too few words for a window has its least run."""
    runs = run_hashes(words)
    hashes, rows, count = np.empty(len(runs), np.uint64), np.empty(len(runs), np.int64), 0
    for row in range(len(offsets) - 1):
        first, stop, least = offsets[row], offsets[row + 1] - RUN + 1, -1
        if stop <= first:
            continue
        for end in range(min(first + WINDOW, stop), stop + 1):
            start, before = max(first, end - WINDOW), least
            if least < start:
                least = start
                for at in range(start + 1, end):
                    least = at if runs[at] <= runs[least] else least
            elif runs[end - 1] <= runs[least]:
                least = end - 1
            if least != before:
                hashes[count], rows[count] = mix(runs[least]), row  # mixed, since the least are not evenly spread
                count += 1
    return hashes[:count], rows[:count]


@njit(cache=True)
def _folded(data: _U8, offsets: I64, is_punctuation: npt.NDArray[np.bool_], drop: bool) -> tuple[_U8, I64]:
    """With ß as ss, and İ and ı as i, since a change of case does not lead back to them."""
    out, bounds, size = np.empty(offsets[-1] - offsets[0] + 1, np.uint8), np.zeros(len(offsets), np.int64), 0
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        while at < end:
            byte = data[at]
            if byte < 0xC3:
                out[size] = byte
                size += not (drop and is_punctuation[byte])
                at += 1
            elif byte == 0xC3 and data[at + 1] == 0x9F:
                out[size] = out[size + 1] = ord("s")
                size, at = size + 2, at + 2
            elif byte == 0xC4 and data[at + 1] in (0xB0, 0xB1):
                out[size] = ord("i")
                size, at = size + 1, at + 2
            elif drop and byte == 0xE2 and data[at + 1] == 0x80 and 0x90 <= data[at + 2] <= 0xA7:  # dashes and quotes
                at += 3
            else:
                out[size] = byte
                size, at = size + 1, at + 1
        bounds[row + 1] = size
    return out[:size], bounds

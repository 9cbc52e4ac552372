"""Unicode for kernels: a table of character classes, and the steps that every scan of UTF-8 takes.

Arrow strings are valid UTF-8, and kernels rely on it. numba does not notice when a function in another file
changes: after editing one here, delete this package's `__pycache__`.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import regex
from numba import njit

from lake_core.runtime.buffers import as_buffers
from lake_core.runtime.simd import first_bytes

Bytes = npt.NDArray[np.uint8]
Classes = npt.NDArray[np.uint16]
Positions = npt.NDArray[np.int64]
Hashes = npt.NDArray[np.uint64]
Values = npt.NDArray[np.float64]

# With numpy's error model, 0 / 0 is NaN: a share of nothing does not apply.
kernel = njit(cache=True, error_model="numpy")
# Counting references to arrays would cost a step more than its own work.
step = njit(error_model="numpy", _nrt=False, forceinline=True, no_cpython_wrapper=True)

SPACE, LINE_BREAK, LETTER, MARK, DIGIT, PUNCTUATION, SENTENCE_END, UNSPACED, BULLET = (1 << bit for bit in range(9))
CAPITAL, OPERATOR, GAP = (1 << bit for bit in range(9, 12))
ALPHANUMERIC = LETTER | MARK | DIGIT

_UNSPACED_SCRIPTS = "Han Hiragana Katakana Yi Thai Lao Khmer Myanmar Tibetan Javanese Balinese Lana Tale Talu Tavt"
PATTERNS = {
    SPACE: r"[\s\x1c-\x1f]",  # as str.split
    LINE_BREAK: r"[\n-\r\x1c-\x1e\x85\u2028\u2029]",  # as str.splitlines
    LETTER: r"\p{L}",
    MARK: r"\p{M}",
    DIGIT: r"\p{N}",
    PUNCTUATION: r"[\p{P}\p{Cc}$+<=>^`|~]",
    SENTENCE_END: r"\p{Sentence_Terminal}",
    UNSPACED: "[ー" + "".join(rf"\p{{Script={script}}}" for script in _UNSPACED_SCRIPTS.split()) + "]",
    BULLET: r"[\-•‣⁃◦●▪]",
    GAP: r"[\s\x1c-\x1f\u1361]",  # Ethiopic has a sign of its own between words
    CAPITAL: r"\p{Lu}",
    OPERATOR: r"[=^±×÷²³\u2070-\u209c\u2200-\u22ff]",
}

SEED = np.uint64(0x243F6A8885A308D3)
ODD = np.uint64(0x9E3779B97F4A7C15)


@cache
def character_classes() -> Classes:
    """The classes of each code point, as bits."""
    everything = np.arange(0x110000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    classes = np.zeros(len(everything), np.uint16)
    for bit, pattern in PATTERNS.items():
        # Planes 4 to 13 are empty, and those after 14 are private.
        for start, end in ((0, 0x40000), (0xE0000, 0xF0000)):
            for run in regex.finditer(pattern + "+", everything, pos=start, endpos=end):
                classes[run.start() : run.end()] |= bit
    return classes


@dataclass(frozen=True)
class Texts:
    """Text `i` is `data[starts[i]:ends[i]]`, so that choosing some of them copies no text."""

    data: Bytes
    starts: Positions
    ends: Positions

    def __post_init__(self) -> None:
        self.data.flags.writeable = False  # always the same type, so that a kernel compiles once

    @classmethod
    def of(cls, array: pa.Array) -> Self:
        return cls.between(*as_buffers(array))

    @classmethod
    def between(cls, data: Bytes, offsets: Positions) -> Self:
        return cls(data, offsets[:-1], offsets[1:])

    def take(self, rows: Positions) -> "Texts":
        return Texts(self.data, self.starts[rows], self.ends[rows])


@step
def decode(data: Bytes, at: int) -> tuple[np.uint64, int]:
    """The code point at a position, and the position after it. Unsigned indexes spare a test for negative ones."""
    first = np.int64(data[np.uint64(at)])
    if first < 0x80:
        return np.uint64(first), at + 1
    second = data[np.uint64(at + 1)] & 0x3F
    if first < 0xE0:
        return np.uint64((first & 0x1F) << 6 | second), at + 2
    third = data[np.uint64(at + 2)] & 0x3F
    if first < 0xF0:
        return np.uint64((first & 0x0F) << 12 | second << 6 | third), at + 3
    return np.uint64((first & 0x07) << 18 | second << 12 | third << 6 | data[np.uint64(at + 3)] & 0x3F), at + 4


@step
def character_start(data: Bytes, at: int) -> int:
    """Where the character that holds the byte at a position begins."""
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return at


@step
def trim(data: Bytes, start: int, end: int, classes: Classes) -> tuple[int, int]:
    """The span without the whitespace at its ends."""
    while start < end:
        code, after = decode(data, start)
        if not classes[code] & SPACE:
            break
        start = after
    while start < end:
        last = character_start(data, end - 1)
        if not classes[decode(data, last)[0]] & SPACE:
            break
        end = last
    return start, end


@step
def after_break(data: Bytes, at: int, end: int) -> int:
    """Where the next line begins, given where this one ends. CRLF is one break."""
    if at >= end:
        return end
    if data[at] == 0x0D and at + 1 < end and data[at + 1] == 0x0A:
        return at + 2
    return decode(data, at)[1]


@step
def extend(key: np.uint64, value: np.uint64) -> np.uint64:
    """The hash of a sequence with one more character. Its high bits are the well-mixed ones."""
    return (key ^ value) * ODD


@step
def combine(key: np.uint64, other: np.uint64) -> np.uint64:
    """The hash of a sequence with one more hash."""
    return ((key << np.uint64(23) | key >> np.uint64(41)) ^ other) * ODD


@step
def hash_bytes(data: Bytes, start: int, end: int) -> np.uint64:
    """Eight bytes at a time."""
    key = extend(SEED, bytes_at(data, start, end))
    for at in range(start + 8, end, 8):
        key = combine(key, bytes_at(data, at, end))
    return key


@step
def bytes_at(data: Bytes, at: int, end: int) -> np.uint64:
    if at + 8 <= len(data):
        return first_bytes(data, at, end - at)
    value = np.uint64(0)
    for place in range(at, min(at + 8, end)):
        value |= np.uint64(data[place]) << np.uint64(8 * (place - at))
    return value


@step
def find_firsts(keys: Hashes, count: int, table: npt.NDArray[np.int32], firsts: npt.NDArray[np.int32]) -> None:
    """For each of the first `count` keys, the index of its first occurrence. `table` has room for 8 times as many."""
    bits = 3
    while 1 << bits < 4 * count:
        bits += 1
    for index in range(1 << bits):
        table[index] = -1
    mask = np.uint64((1 << bits) - 1)
    for index in range(count):
        key = keys[index]
        slot = key >> np.uint64(64 - bits)
        while table[slot] >= 0 and keys[np.uint64(table[slot])] != key:
            slot = (slot + np.uint64(1)) & mask
        if table[slot] < 0:
            table[slot] = index
        firsts[index] = table[slot]

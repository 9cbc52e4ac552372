"""Texts as sequences of word hashes.

A word is a run of letters, marks and digits after NFKC and lower-casing. In scripts written without spaces each
character is a word. The reference is `reference_words` in the tests.
"""

import unicodedata

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit

from lake_core.runtime.buffers import as_buffers
from lake_core.runtime.simd import first_bytes

U64 = npt.NDArray[np.uint64]
I64 = npt.NDArray[np.int64]
_U8 = npt.NDArray[np.uint8]
_U32 = npt.NDArray[np.uint32]

UNSPACED_SCRIPTS = (
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x3005, 0x3007),  # ideographic marks
    (0x3040, 0x312F),  # kana, Bopomofo
    (0x31F0, 0x31FF),  # more kana
    (0x3400, 0x9FFF),  # Han
    (0xA000, 0xA4CF),  # Yi
    (0xA980, 0xA9FF),  # Javanese, more Myanmar
    (0xAA60, 0xAADF),  # more Myanmar, Tai Viet
    (0xF900, 0xFAFF),  # compatibility Han
    (0x20000, 0x3FFFF),  # rare Han
)

# A character's entry is its lower-case code point (0 for a separator) with these flags.
_CODE = 0x1FFFFF
_ALONE = 1 << 21
_UNSTABLE = 1 << 22  # NFKC or lower-casing may change the words around it, which a table cannot express
_KNOWN = 1 << 23
_NOT_ASCII = np.uint64(0x8080808080808080)
_SEED = np.uint64(0xCBF29CE484222325)
_STEP = np.uint64(0x9E3779B97F4A7C15)

# Filled a block of 256 at a time as blocks are met: all of Unicode would cost every worker a second.
_table = np.zeros(0x110000, np.uint32)


def word_hashes(texts: pa.Array) -> tuple[U64, I64]:
    """(hashes, offsets): the words of text `i` are `hashes[offsets[i]:offsets[i + 1]]`."""
    data, offsets = as_buffers(texts)
    if (unstable := _unstable_texts(data, offsets)).any():
        texts = texts.cast(pa.large_string())
        normal = [_normalized(text).lower() for text in texts.filter(unstable).to_pylist()]
        replacements = pa.array(normal, texts.type)
        _unstable_texts(*as_buffers(replacements))  # for the blocks that normalizing brought in
        data, offsets = as_buffers(pc.replace_with_mask(texts, unstable, replacements))
    return _hash_words(data, offsets, _table)


def _normalized(text: str) -> str:
    """By line, since most lines pass Unicode's quick check, and one that fails it is normalized in full."""
    return "\n".join([unicodedata.normalize("NFKC", line) for line in text.split("\n")])


def _unstable_texts(data: _U8, offsets: I64) -> npt.NDArray[np.bool_]:
    while True:
        unstable, unknown = _survey(data, offsets, _table)
        if not unknown.any():
            return unstable
        for block in np.flatnonzero(unknown).tolist():
            _table[block << 8 : (block + 1) << 8] = [_entry(code) for code in range(block << 8, (block + 1) << 8)]


def _in_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"


def _entry(code: int) -> int:
    character = chr(code)
    normal = unicodedata.normalize("NFKC", character)
    if not _in_word(character):
        return _KNOWN | (_UNSTABLE if any(map(_in_word, normal)) else 0)
    lower = character.lower().replace("ς", "σ")  # which sigma a capital becomes depends on its place
    composes = unicodedata.category(character)[0] == "M" or 0x1160 <= code <= 0x11FF
    unstable = normal != character or len(lower) != 1 or composes
    alone = any(first <= code <= last for first, last in UNSPACED_SCRIPTS)
    return _KNOWN | ord(lower[0]) | (_UNSTABLE if unstable else 0) | (_ALONE if alone else 0)


@njit(cache=True, inline="always")
def _decode(data: _U8, at: int) -> tuple[int, int]:
    """The code point of the multi-byte UTF-8 sequence at `at`, and its length."""
    lead = int(data[at])
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code = lead & (0xFF >> (length + 1))
    for step in range(1, length):
        code = (code << 6) | (int(data[at + step]) & 0x3F)
    return code, length


@njit(cache=True, inline="always")
def mix(value: np.uint64) -> np.uint64:
    """A bijection on 64 bits in which every input bit affects every output bit."""
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return value ^ (value >> np.uint64(32))


@njit(cache=True)
def _survey(data: _U8, offsets: I64, table: _U32) -> tuple[npt.NDArray[np.bool_], npt.NDArray[np.bool_]]:
    """Which texts hold an unstable character, and which blocks of the table are needed and not yet filled."""
    unstable = np.zeros(len(offsets) - 1, np.bool_)
    unknown = np.zeros(len(table) >> 8, np.bool_)
    unknown[0] = table[0] == 0
    for row in range(len(offsets) - 1):
        text = data[offsets[row] : offsets[row + 1]]
        for block in range(0, len(text), 8):
            if block + 8 <= len(text) and not first_bytes(text, block, 8) & _NOT_ASCII:
                continue
            for at in range(block, min(block + 8, len(text))):
                if text[at] >= 0xC0:
                    code, _ = _decode(text, at)
                    if table[code] == 0:
                        unknown[code >> 8] = True
                    elif table[code] & _UNSTABLE:
                        unstable[row] = True
    return unstable, unknown


@njit(cache=True)
def _hash_words(data: _U8, offsets: I64, table: _U32) -> tuple[U64, I64]:
    # A word and the separator after it take two bytes or more; a character that stands alone takes three.
    hashes = np.empty((offsets[-1] - offsets[0]) // 2 + len(offsets) + 1, np.uint64)
    bounds = np.zeros(len(offsets), np.int64)
    count = np.uint64(0)
    for row in range(len(offsets) - 1):
        at, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        state, inside = _SEED, False
        while at < end:
            if data[at] < 0x80:
                entry = table[data[at]]
                at += np.uint64(1)
            else:
                code, length = _decode(data, int(np.int64(at)))
                entry = table[code]
                at += np.uint64(length)
                if entry & _ALONE:
                    hashes[count] = state
                    count += np.uint64(inside)
                    hashes[count] = (_SEED ^ np.uint64(entry & _CODE)) * _STEP
                    count += np.uint64(1)
                    state, inside = _SEED, False
                    continue
            # Word ends cannot be predicted, so this part has no branch: the slot is simply written again.
            letter = np.uint64(entry & _CODE)
            hashes[count] = state
            count += np.uint64(inside & (letter == 0))
            inside = letter != 0
            turned = (state << np.uint64(23)) | (state >> np.uint64(41))
            state = (turned ^ letter) * _STEP if inside else _SEED
        hashes[count] = state
        count += np.uint64(inside)
        bounds[row + 1] = count
    for word in range(bounds[-1]):
        hashes[word] = mix(hashes[word])
    return hashes[: bounds[-1]], bounds

"""Measures of a text's tokens and their repetition. The reference is `words` in tests/core/stages/filters/reference.py.

In each whitespace-separated piece, the span from the first to the last letter, mark or digit is one token, and every
other character is a token of its own. A word is a token that is not punctuation. Tokens are compared by 64-bit hash.
"""

import numpy as np
import numpy.typing as npt

from lake_core.runtime.simd import LANES, first_bytes, leading_letters
from lake_core.stages.filters.characters import (
    ALPHANUMERIC,
    LETTER,
    MARK,
    ODD,
    PUNCTUATION,
    SEED,
    SPACE,
    UNSPACED,
    Bytes,
    Classes,
    Hashes,
    Positions,
    Texts,
    Values,
    character_classes,
    combine,
    decode,
    extend,
    find_firsts,
    hash_bytes,
    kernel,
    step,
)

_COUNTS = ("tokens", "words", "length", "word_length", "letter_tokens", "letters", "hashes", "ellipses", "stop_words")
_N_GRAMS = (*(f"top_{n}_gram" for n in range(2, 5)), *(f"repeated_{n}_grams" for n in range(5, 11)))
MEASURES = _COUNTS + _N_GRAMS
_FIRST_N_GRAM = len(_COUNTS)

STOP_WORDS = ("the", "be", "to", "of", "and", "that", "have", "with")
# Repetition and stop words are looked for in this many tokens, which bounds the memory that a huge text takes.
MAX_TOKENS = 1_000_000
_STOP_HASHES = np.array(
    [(int(SEED) ^ int.from_bytes(word.encode(), "little")) * int(ODD) % 2**64 for word in STOP_WORDS], np.uint64
)


def measure_words(texts: Texts, *, n_grams: bool = True) -> dict[str, Values]:
    values = np.full((len(texts.starts), len(MEASURES)), np.nan)
    room = min(int((texts.ends - texts.starts).max(initial=0)), MAX_TOKENS) + 1
    hashes, indexes = np.empty((2, room), np.uint64), np.empty((4, room), np.int32)
    table = np.empty(8 * room, np.int32)
    _measure(texts.data, texts.starts, texts.ends, character_classes(), n_grams, hashes, indexes, table, values)
    return dict(zip(MEASURES, values.T, strict=True))


@kernel
def _measure(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    classes: Classes,
    n_grams: bool,
    hashes: Hashes,
    indexes: npt.NDArray[np.int32],
    table: npt.NDArray[np.int32],
    values: Values,
) -> None:
    tokens, before = hashes[0], indexes[0]
    for row in range(len(starts)):
        count, characters = _tokenize(data, starts[row], ends[row], classes, tokens, before, values[row])
        if n_grams:
            _repetition(tokens, before, count, characters, hashes[1], indexes, table, values[row])


@step
def _tokenize(
    data: Bytes, at: int, end: int, classes: Classes, tokens: Hashes, before: npt.NDArray[np.int32], values: Values
) -> tuple[int, int]:
    """Store each token's hash and the characters in the tokens before it, and write the `_COUNTS`.

    Returns how many tokens were stored, and how many characters of the text they span.
    """
    start, room = at, len(tokens) - 1
    count = punctuation = solid = spaces = letters = with_letter = unspaced = spanned = 0
    before[0] = 0
    while at < end:
        # Most of English is ASCII letters and then a space, which takes one test, not one for each letter.
        is_ascii = data[np.uint64(at)] < 0x80
        length = leading_letters(data, at, end - at) if is_ascii and at + LANES < len(data) and count < room else 0
        if length and at + length < end and data[np.uint64(at + length)] == 0x20:
            key = extend(SEED, first_bytes(data, at, length))
            longer = combine(key, first_bytes(data, at + 8, length - 8))
            tokens[np.uint64(count)] = longer if length > 8 else key
            count, solid, letters, with_letter = count + 1, solid + length, letters + length, with_letter + 1
            before[np.uint64(count)], spanned = solid, solid + spaces
            at, spaces = at + length + 1, spaces + 1
            continue
        first = at
        code, at = decode(data, at)
        seen = np.int64(classes[code])
        if seen & SPACE:
            spaces += 1
            continue
        length, token_start = 1, at
        if seen & ALPHANUMERIC:
            letters += seen & (LETTER | MARK) != 0
            ahead, read = at, 1
            while ahead < end:
                code, ahead = decode(data, ahead)
                kind = classes[code]
                if kind & SPACE:
                    break
                read += 1
                if kind & ALPHANUMERIC:
                    at, length = ahead, read
                    seen |= kind
                    letters += kind & (LETTER | MARK) != 0
            with_letter += seen & LETTER != 0
            # The token counts as a word already, which stands for its first character.
            while seen & UNSPACED and token_start < at:
                code, token_start = decode(data, token_start)
                unspaced += classes[code] & UNSPACED != 0
        elif seen & PUNCTUATION:
            punctuation += 1
        solid += length
        if count < room:
            tokens[np.uint64(count)] = hash_bytes(data, first, at)
            before[np.uint64(count + 1)] = solid
            spanned = solid + spaces
        count += 1

    words, stored = count - punctuation, min(count, room)
    hashes, ellipses = _symbols(data, start, end)
    values[0] = count
    values[1] = words
    values[2] = words + unspaced
    values[3] = (solid - punctuation) / words
    values[4] = with_letter / count
    values[5] = letters / solid
    values[6] = hashes / count
    values[7] = ellipses / count
    values[8] = _stop_words(tokens, stored)
    return stored, spanned if count > room else solid + spaces


@step
def _symbols(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """How many `#`, and how many `...` or `…`."""
    hashes = ellipses = 0
    # This loop has no branch and stays within bytes, so it is vectorized. The second is seldom needed.
    is_due = np.uint8(0)
    for at in range(start, end - 2):
        first, second, third = data[np.uint64(at)], data[np.uint64(at + 1)], data[np.uint64(at + 2)]
        is_due |= np.uint8((first == 0x23) | ((first == 0xE2) & (third == 0xA6)) | ((first == 0x2E) & (second == 0x2E)))
    if is_due or (end > start and data[end - 1] == 0x23) or (end - start > 1 and data[end - 2] == 0x23):
        dots = 0
        for at in range(start, end):
            byte = data[np.uint64(at)]
            hashes += byte == 0x23
            ellipses += byte == 0xE2 and data[at + 1] == 0x80 and data[at + 2] == 0xA6
            dots = dots + 1 if byte == 0x2E else 0
            if dots == 3:
                ellipses += 1
                dots = 0
    return hashes, ellipses


@step
def _stop_words(tokens: Hashes, count: int) -> int:
    found = 0
    for word in range(len(_STOP_HASHES)):
        is_there = False
        for index in range(count):  # vectorized, which a `break` would prevent
            is_there |= tokens[np.uint64(index)] == _STOP_HASHES[word]
        found += is_there
    return found


@step
def _repetition(
    tokens: Hashes,
    before: npt.NDArray[np.int32],
    count: int,
    characters: int,
    keys: Hashes,
    indexes: npt.NDArray[np.int32],
    table: npt.NDArray[np.int32],
    values: Values,
) -> None:
    """Write the `_N_GRAMS`. Only an n-gram whose two (n-1)-grams repeat can repeat, so each round has fewer to try."""
    places, firsts, times = indexes[1], indexes[2], indexes[3]
    live = max(count - 1, 0)
    for index in range(live):
        places[index] = index
        keys[index] = combine(tokens[index], tokens[index + 1])
    for n in range(2, 11):
        find_firsts(keys, live, table, firsts)
        for index in range(live):
            times[index] = 0
            times[np.uint64(firsts[index])] += 1

        repeated = 0
        if n <= 4:
            most = 1
            for index in range(live):
                if times[index] > most:
                    most = times[index]
                    repeated = most * (before[places[index] + n] - before[places[index]] + n - 1)
        else:
            resume = 0
            for index in range(live):
                table[index] = 0
                place, first = places[index], firsts[index]
                if place >= resume:
                    if table[first]:
                        repeated += before[place + n] - before[place]
                        resume = place + n
                    table[first] = 1
        values[_FIRST_N_GRAM + n - 2] = repeated / characters

        kept = 0
        for index in range(live - 1):
            place = places[index]
            repeats = (times[np.uint64(firsts[index])] > 1) & (times[np.uint64(firsts[index + 1])] > 1)
            grows = repeats & (places[index + 1] == place + 1)
            # Written whether or not it is kept, as a branch here would be mispredicted half of the time.
            keys[np.uint64(kept)] = combine(keys[index], tokens[np.uint64(place + n)])
            places[np.uint64(kept)] = place
            kept += grows
        live = kept

"""The candidate scan: one pass over a column's bytes that marks the few places worth a recognizer's time.

It may mark too much, never too little. Its reference is the recognizers run on whole texts.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from numba import njit

from lake_core.stages.privacy.harmless import Bytes, helper, inlined, is_harmless, is_within_uuid
from lake_core.stages.privacy.lookahead import (
    has_figures,
    is_letter,
    may_be_a_field,
    may_be_a_host,
    may_have_a_number,
    may_have_a_value,
    may_head_a_table,
    table_around,
    word_end,
    word_start,
)
from lake_core.stages.privacy.lookalikes import PLAIN

Integers = npt.NDArray[np.int64]
Grams = npt.NDArray[np.uint16]
Masks = npt.NDArray[np.uint32]

# The families of candidates. Each goes to its own recognizers.
FAMILIES = 15
EMAIL, SECRET, KEY, NUMBER, LONG_NUMBER, ADDRESS, IBAN, ENCODED = range(8)
NAMED, CUED, ARCHIVED, ACCOUNT, DETAIL, TABLE, SQL = range(8, FAMILIES)
# What must follow a marker.
ANYTHING, TOKEN, ASSIGNMENT, VALUE, DIGITS, HOST, HASH, FIGURES, ROWS, WORD = range(10)

# The characters of context on each side of a candidate, which covers the reach of every recognizer.
MARGINS = np.array([200, 4, 0, 64, 64, 96, 72, 0, 760, 120, 720, 480, 120, 0, 0])

_OTHER, _DIGIT, _SEPARATOR, _LETTER, _SPACE = range(5)
_GRAM_BITS = 15
_NUMBERS_BYTES = 64  # past this a row of numbers is cut, so that gates can turn away its parts


class Marker(NamedTuple):
    """A word of three bytes or more, in either case, that makes a candidate."""

    word: str
    family: int
    before: int = 0  # how many bytes ahead of it the finding may begin
    after: int = 0
    followed_by: int = ANYTHING


class Tables(NamedTuple):
    plain: Bytes  # the ASCII character that each code point folds to, or 0
    classes: Bytes  # by ASCII character
    stops: Bytes  # by byte: whether the scan has to look closer
    grams: Grams  # by hash of three bytes: whether a marker may end here
    fourths: Masks  # by the same hash: a bit for the low five bits of each byte that may come before those three
    words: Bytes  # one row per marker
    markers: Integers  # one row per marker: hash, length, then the fields of `Marker`


@cache
def make_tables(markers: tuple[Marker, ...]) -> Tables:
    plain = np.zeros(0x10000, np.uint8)
    plain[:128] = np.arange(128)
    classes, stops = np.zeros(256, np.uint8), np.zeros(256, np.uint8)
    grams, fourths = np.zeros(1 << _GRAM_BITS, np.uint16), np.zeros(1 << _GRAM_BITS, np.uint32)
    for character, folded in PLAIN.items():
        plain[ord(character)] = ord(folded)
        if folded in "0123456789@":
            stops[character.encode()[0]] = 1
    stops[_codes("0123456789@%:*")] = 1
    classes[_codes("0123456789")] = _DIGIT
    classes[_codes(" -./()+")] = _SEPARATOR
    classes[_codes("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")] = _LETTER
    classes[_codes("\t\n\v\f\r")] = _SPACE
    words = np.zeros((len(markers), 32), np.uint8)
    rows = []
    for index, (word, *fields) in enumerate(sorted(markers, key=lambda marker: _last_gram(marker.word))):
        spelled = [code | 0x20 for code in word.encode()]
        words[index, : len(spelled)] = spelled
        gram = _last_gram(word)
        rows.append([gram, len(spelled), *fields])
        grams[gram] = grams[gram] or index + 1  # the first marker to try
        fourths[gram] |= np.uint32(1 << (spelled[-4] & 31) if len(spelled) > 3 else 0xFFFFFFFF)
    return Tables(plain, classes, stops, grams, fourths, words, np.array(rows, np.int64))


def _last_gram(word: str) -> int:
    return _gram.py_func(int.from_bytes(word.encode()[-3:]))


def _codes(characters: Iterable[str]) -> list[int]:
    return [ord(character) for character in characters]


@njit(cache=True, inline="always")
def _gram(recent: int) -> int:
    return ((((recent | 0x202020) & 0xFFFFFF) * 0x9E3779B1) & 0xFFFFFFFF) >> (32 - _GRAM_BITS)


@inlined
def _character(data: Bytes, at: int, end: int, plain: Bytes) -> tuple[Any, int]:
    """The ASCII character that the one at `at` folds to, or 0, and where the next one begins."""
    if at >= end:
        return 0, at + 1
    lead = np.int64(data[at])
    if lead < 0x80:
        return lead, at + 1
    if 0xC0 <= lead < 0xE0 and at + 1 < end:
        return np.int64(plain[(lead & 0x1F) << 6 | data[at + 1] & 0x3F]), at + 2
    if 0xE0 <= lead < 0xF0 and at + 2 < end:
        return np.int64(plain[(lead & 0xF) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F]), at + 3
    return 0, at + 1


@helper
def _step(data: Bytes, at: int, count: int, first: int, end: int) -> int:
    """The place `count` characters on, or back if it is negative, within the text."""
    way, low, high = 1 if count > 0 else -1, min(at, at + count), max(at, at + count)
    if first <= low and high < end:
        seen = 0
        for place in range(low, high + 1):
            seen |= data[np.uint64(place)]
        if seen < 0x80:
            return at + count
    for _ in range(abs(count)):
        if not first <= at + way <= end:
            break
        at += way
        while first < at < end and data[at] & 0xC0 == 0x80:
            at += way
    return at


@helper
def _mark(found: Integers, newest: Integers, row: int, family: int, start: int, end: int) -> None:
    """Add a candidate. One that is close to the last of its family joins it, so that no text is read often.

    `newest` has the line of each family's last candidate, and then the count of lines.
    """
    line = newest[family]
    if 0 <= line < len(found) and found[line, 0] == row:
        is_full = family in (NUMBER, LONG_NUMBER) and found[line, 4] - found[line, 3] > _NUMBERS_BYTES
        if start <= found[line, 4] + (MARGINS[family] if family >= NAMED else 8) and not is_full:
            found[line, 3], found[line, 4] = min(found[line, 3], start), max(found[line, 4], end)
            return
    line = newest[family] = newest[FAMILIES]
    newest[FAMILIES] += 1
    if line < len(found):
        found[line, 0], found[line, 1], found[line, 3], found[line, 4] = row, family, start, end


@helper
def _number(data: Bytes, at: int, end: int, plain: Bytes, classes: Bytes) -> tuple[int, int, int]:
    """For digits with up to three separators between them: where they end, their count, and the count of dots."""
    stop, digits, dots, gap = at, 0, 0, 0
    while gap <= 3:
        character, at = _character(data, at, end, plain)
        if classes[character] == _DIGIT:
            stop, digits, gap = at, digits + 1, 0
        elif classes[character] == _SEPARATOR:
            gap, dots = gap + 1, dots + (character == 46)
        else:
            break
    return stop, digits, dots


@helper
def _starts_iban(data: Bytes, at: int, first: int, end: int, plain: Bytes, classes: Bytes) -> bool:
    """Whether two letters stand before this digit, and enough digits follow it among letters and single spaces."""
    start = at
    for _ in range(2):
        start = _step(data, start, -1, first, end)
        if classes[_character(data, start, end, plain)[0]] != _LETTER:
            return False
    if (start > first and classes[data[start - 1]] == _DIGIT) or is_within_uuid(data, start, at, first, end):
        return False
    digits = length = 0
    spaced = False
    while length < 32:
        character, at = _character(data, at, end, plain)
        if classes[character] == _DIGIT or (classes[character] == _LETTER and length >= 2):
            digits, length, spaced = digits + (classes[character] == _DIGIT), length + 1, False
        elif character in (32, 45) and length >= 2 and not spaced:
            spaced = True
        else:
            break
    return length >= 13 and digits >= 6


@helper
def _starts_ipv6(data: Bytes, at: int, end: int, plain: Bytes) -> bool:
    """Whether three hexadecimal digits and a colon stand here."""
    for _ in range(3):
        character, at = _character(data, at, end, plain)
        if not (48 <= character <= 57 or 97 <= character | 0x20 <= 102):
            return False
    return _character(data, at, end, plain)[0] == 58


@inlined
def _marker_ends_at(data: Bytes, after: int, first: int, end: int, word: Bytes, length: int, followed_by: int) -> bool:
    if after - length < first:
        return False
    for index in range(length):
        if data[np.uint64(after - length + index)] | 0x20 != word[np.uint64(index)]:
            return False
    if followed_by == TOKEN:
        return word_end(data, after, min(end, after + 15)) == after + 15
    if followed_by == HASH:
        return word_end(data, after, min(end, after + 8)) == after + 8
    if followed_by == FIGURES:
        return has_figures(data, after, end)
    if followed_by == ROWS:
        begins = after - length
        is_within_word = begins > first and data[begins] >= 97 and is_letter(data[begins - 1]) and word[0] < 0x80
        return not is_within_word and may_head_a_table(data, after, first, end)
    if followed_by == ASSIGNMENT:
        for at in range(after, min(end, after + 3)):
            if data[at] in (58, 61):
                return word_end(data, at + 2, min(end, at + 20)) == at + 20
        return False
    if followed_by in (VALUE, WORD):
        return may_have_a_value(data, after, end, followed_by == WORD)
    if followed_by == HOST:
        return may_be_a_host(data, after, end)
    if followed_by == DIGITS:
        is_within_word = (after < end and is_letter(data[after])) or (
            after - length > first and is_letter(data[after - length - 1])
        )
        return not (length <= 4 and word[0] < 0x80 and is_within_word) and may_have_a_number(data, after, end)
    return True


@inlined
def _next_stop(data: Bytes, at: int, end: int, stops: Bytes, fourths: Masks) -> tuple[int, int]:
    """The next byte that may begin a candidate or end a marker, and the hash there. Nearly all time is spent here."""
    recent = np.int64(0)
    for place in range(max(0, at - 3), at):
        recent = recent << 8 | data[np.uint64(place)]
    while at < end:
        byte = data[np.uint64(at)]
        recent = recent << 8 | byte
        if stops[byte] | (np.int64(fourths[np.uint64(_gram(recent))]) >> (recent >> 24 & 31) & 1):
            break
        at += 1
    return at, _gram(recent)


def scan(data: Bytes, offsets: Integers, tables: Tables) -> Integers:
    """A line per candidate: row, family, then window start, start, end and window end as offsets into `data`."""
    room = (offsets[-1] - offsets[0]) // 16
    while True:
        found, newest = np.empty((room, 6), np.int64), np.array([-1] * FAMILIES + [0])
        _propose(data, offsets, *tables, found, newest)
        if newest[FAMILIES] <= room:
            found = found[: newest[FAMILIES]]
            _widen(data, offsets, found)
            return found
        room = newest[FAMILIES]


@helper
def _propose(
    data: Bytes,
    offsets: Integers,
    plain: Bytes,
    classes: Bytes,
    stops: Bytes,
    grams: Grams,
    fourths: Masks,
    words: Bytes,
    markers: Integers,
    found: Integers,
    newest: Integers,
) -> None:
    for row in range(len(offsets) - 1):
        first, end = offsets[row], offsets[row + 1]
        at = number_end = encoded_end = secret_end = table_end = first
        while at < end:
            at, gram = _next_stop(data, at, end, stops, fourths)
            if at == end:
                break
            for index in range(grams[gram] - 1 if grams[gram] else len(markers), len(markers)):
                if markers[index, 0] != gram:
                    break
                length, family, followed_by = markers[index, 1], markers[index, 2], markers[index, 5]
                if _marker_ends_at(data, at + 1, first, end, words[index], length, followed_by):
                    start, stop = max(first, at + 1 - length - markers[index, 3]), min(end, at + 1 + markers[index, 4])
                    if family == SECRET:
                        stop = secret_end = word_end(data, max(stop, secret_end), end)
                    elif family == TABLE and at >= table_end:
                        start, stop = table_around(data, at, first, end)
                        table_end = stop
                    _mark(found, newest, row, family, start, stop)
            character, after = _character(data, at, end, plain)
            if classes[character] == _DIGIT:
                if at >= number_end:
                    number_end, digits, dots = _number(data, at, end, plain, classes)
                    if digits >= 7 and not is_harmless(data, at, number_end, first, end):
                        start = _step(data, at, -4, first, end)
                        _mark(found, newest, row, LONG_NUMBER if digits >= 9 else NUMBER, start, number_end)
                    if digits >= 4 and dots >= 3:
                        _mark(found, newest, row, ADDRESS, at, number_end)
                    if at - first >= 2 and _starts_iban(data, at, first, end, plain, classes):
                        _mark(found, newest, row, IBAN, _step(data, at, -2, first, end), after)
                if character in (50, 51) and _starts_ipv6(data, after, end, plain):
                    _mark(found, newest, row, ADDRESS, at, _step(data, at, 56, first, end))
            elif character in (42, 58):
                if may_be_a_field(data, after, end):
                    _mark(found, newest, row, ACCOUNT, at, after)
            elif character == 64:
                # A handle such as @name has white space before it, and none after.
                if at > first and (
                    data[at - 1] > 32 or _character(data, after, end, plain)[0] in (32, 41, 62, 93, 125)
                ):
                    _mark(found, newest, row, EMAIL, _step(data, at, -2, first, end), after)
                start = word_start(data, at, max(first, at - 512))
                for slash in range(start, at - 2):
                    if data[slash] == 58 and data[slash + 1] == 47:
                        secret_end = word_end(data, max(at, secret_end), end)
                        _mark(found, newest, row, SECRET, slash, secret_end)
                        break
            if at >= encoded_end and at + 2 < end and classes[data[at + 1 + (character != 37)]] == _DIGIT:
                escape = character == 37 and 50 <= data[at + 1] <= 55
                if escape or (classes[character] == _DIGIT and data[at + 1] == 43):
                    encoded_end = word_end(data, at, end)
                    _mark(found, newest, row, ENCODED, word_start(data, at, first), encoded_end)
            at += 1


@helper
def _widen(data: Bytes, offsets: Integers, found: Integers) -> None:
    """To whole characters, and by the margins."""
    for line in range(len(found)):
        row, margin, start, stop = found[line, 0], MARGINS[found[line, 1]], found[line, 3], found[line, 4]
        first, end = offsets[row], offsets[row + 1]
        while start > first and data[start] & 0xC0 == 0x80:
            start -= 1
        while stop < end and data[stop] & 0xC0 == 0x80:
            stop += 1
        found[line, 2], found[line, 3] = _step(data, start, -margin, first, end), start
        found[line, 4], found[line, 5] = stop, _step(data, stop, margin, first, end)

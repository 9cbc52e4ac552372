"""The numbers and operators of a text, in any language. They tell a template's problems apart where no cue marks them.

Dates, counters and the numbers of a list's items are left out, since the copies of a page differ in those.
"""

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from numba import njit

from lake_core.runtime.buffers import as_buffers
from lake_core.stages.dedup.scanning import BRIEF, DIGITS, LETTERS, LONG, LOWER, U8, byte_set, has, inlined
from lake_core.stages.dedup.words import I64, U64

_FEWEST = 2  # a single number may be a counter under any name
_SHORT_LINE, _LABEL, _NEARBY = 70, 40, 20  # in bytes
_MENU_WORDS = 40


def _stems(words: str) -> U8:
    return np.frombuffer(" ".join(words.split()).encode() + b" ", np.uint8)


_COUNTED = _stems(
    """view visit comment like share follower subscriber reader hits download repl ago page count aufruf besuch
    kommentar seite vue vista visuali coment págin просмотр Просмотр посетител коммент 浏览 阅读 评论 閲覧 조회"""
)
_MONTHS = _stems(
    """jan feb mar apr may jun jul aug sep oct nov dec mär mai okt dez fév avr jui aoû déc ene abr ago dic genn magg
    giu lug sett ott fev setem outu янв фев мар апр мая июн июл авг сен окт ноя дек"""
)

_OPERATORS, _IN_A_NUMBER = byte_set(b"+-*/^=<>%"), byte_set(b".,:/-")
_STOPS = byte_set(b'.!?"\x9d')  # with the last byte of a closing quotation mark
_IN_A_LABEL = LETTERS | byte_set(b" #()" + bytes(range(0x80, 0x100)))
_BEFORE_AN_OPERATOR, _AFTER_AN_OPERATOR = (DIGITS | LETTERS | byte_set(own) for own in (b")]}", b"([{-\\"))
# With the first bytes of × and ÷, of Arabic, Indic and full-width digits, and of mathematical signs.
_STARTS = DIGITS | _OPERATORS | byte_set(b"\xc3\xd9\xdb\xe0\xe2\xef")
_SEED, _STEP = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


def quantity_salts(texts: pa.Array, is_maths: npt.NDArray[np.bool_] | bool = False) -> U64:
    """A hash of those of each short or mathematical text; 0 for other texts, and where there are too few."""
    data, offsets = as_buffers(texts)
    salts = np.zeros(len(texts), np.uint64)
    _hash_quantities(data, offsets, np.flatnonzero((np.diff(offsets) <= LONG) | is_maths), salts)
    return salts


@njit(cache=True, _nrt=False)
def _hash_quantities(data: U8, offsets: I64, rows: I64, out: U64) -> None:
    for row in rows:
        text = data[offsets[row] : offsets[row + 1]]
        at, count, state = 0, 0, _SEED
        while True:
            while at < len(text) and not _STARTS[text[np.uint64(at)]]:
                at += 1
            if at == len(text):
                break
            start = at
            if _digit_size(text, at):
                at = _number_end(text, at)
                date_end = _date_end(text, start, at)
                is_counter = _is_counter(text, start, at) or _stands_apart(text, start, at)
                if date_end or is_counter or _numbers_an_item(text, start, at):
                    at = max(at, date_end)
                    continue
                count += not _is_year(text, start, at)
                start -= has(text, start - 1, b"-")
            else:
                at = _operator_end(text, at)
                if not _is_operator(text, start, at):
                    continue
                count += 1
            for byte in text[start:at]:
                state = (state ^ np.uint64(byte)) * _STEP
            state = (state ^ state >> np.uint64(32)) * _STEP
        if count >= _FEWEST and not _is_page(text):
            out[row] = state | np.uint64(1)


@njit(_nrt=False, no_cpython_wrapper=True)
def is_date_or_counter(text: U8, start: int) -> bool:
    """Whether the number that begins there is."""
    stop = _number_end(text, start)
    return _date_end(text, start, stop) > 0 or _is_counter(text, start, stop)


@inlined
def _digit_size(text: U8, at: int) -> int:
    """In bytes, or 0 if no digit begins there."""
    if at >= len(text):
        return 0
    first = text[at]
    if first < 0xD9:
        return int(DIGITS[first])
    second = text[at + 1]
    if first < 0xE0:
        return 2 * ((first == 0xD9 and 0xA0 <= second <= 0xA9) or (first == 0xDB and 0xB0 <= second <= 0xB9))
    third = text[at + 2]
    is_indic = first == 0xE0 and 0xA5 <= second <= 0xB5 and second & 1 == 1 and 0xA6 <= third <= 0xAF
    return 3 * (is_indic or (first == 0xEF and second == 0xBC and 0x90 <= third <= 0x99))


@inlined
def _number_end(text: U8, at: int) -> int:
    """Digits that marks join, as in 2.5 or 2024-03-11, are one number."""
    while at < len(text):
        step = _digit_size(text, at)
        if not step and not (_IN_A_NUMBER[text[at]] and _digit_size(text, at + 1)):
            break
        at += max(step, 1)
    return at


@inlined
def _is_year(text: U8, start: int, stop: int) -> bool:
    if stop - start != 4 or start < 0 or stop > len(text):
        return False
    year = 0
    for byte in text[start:stop]:
        if not DIGITS[byte]:
            return False
        year = 10 * year + int(byte) - ord("0")
    return 1980 <= year < 2040


@inlined
def _date_end(text: U8, start: int, stop: int) -> int:
    """Where the date that begins with this number ends, with its time of day; 0 if none does."""
    marks, end = 0, 0
    for byte in text[start:stop]:
        marks += _IN_A_NUMBER[byte] and byte != ord(",")
    is_year_first, is_year_last = _is_year(text, start, start + 4), _is_year(text, stop - 4, stop)
    if marks >= 2 and (is_year_first or is_year_last or has(text, stop - 3, b":") or stop - start == 8):
        end = stop
    elif is_year_first and has(text, stop, b"\xe5\xb9\xb4"):  # 年, before the month and the day
        end = _next_number_end(text, _next_number_end(text, stop))
    elif is_year_first and is_year_last:
        for at in range(max(0, start - _NEARBY), start):
            if has(text, at, b"\xc2\xa9") or has(text, at, b"opyright"):
                return stop
    elif stop - start == 1 or (stop - start == 2 and text[start] <= ord("3")):  # a day, and soon its year
        after = _next_number_end(text, stop)
        if _is_year(text, after - 4, after) and _has_word(text, max(0, start - _NEARBY // 2), after, _MONTHS):
            end = after
    if not end:
        return 0
    after = _next_number_end(text, end)
    return after if has(text, after - 3, b":") else end


@inlined
def _next_number_end(text: U8, start: int) -> int:
    """Of one nearby, or else `start`."""
    for at in range(start, min(start + _NEARBY, len(text))):
        if DIGITS[text[at]]:
            return _number_end(text, at)
    return start


@inlined
def _numbers_an_item(text: U8, start: int, stop: int) -> bool:
    if stop - start > 2 or not (has(text, stop, b". ") or has(text, stop, b") ")):
        return False
    if has(text, start - 2, b" (") or has(text, start - 2, b"\n("):
        return True
    at = start - 1
    while at >= 0 and text[at] == ord(" "):
        at -= 1
    return at < 0 or text[at] == ord("\n") or (at < start - 1 and text[at] == ord("."))


@inlined
def _is_counter(text: U8, start: int, stop: int) -> bool:
    """In a short line, or a short first or last sentence. Elsewhere such a word is as likely a problem's."""
    first, last = _bounds(text, start, stop, False)
    if last - first >= _SHORT_LINE:
        first, last = _bounds(text, start, stop, True)
        is_first, is_last = first == 0 and last < _LABEL, last >= len(text) - 1 and last - first < _SHORT_LINE
        if not is_first and not is_last:
            return False
    return _has_word(text, max(first, start - _NEARBY), min(last, stop + _NEARBY // 2), _COUNTED)


@inlined
def _bounds(text: U8, start: int, stop: int, of_sentence: bool) -> tuple[int, int]:
    """Of the line or sentence, as far as a short one can reach."""
    first, last = start, stop
    while first > max(0, start - _SHORT_LINE) and not _ends_at(text, first - 1, of_sentence):
        first -= 1
    while last < min(len(text), stop + _SHORT_LINE) and not _ends_at(text, last, of_sentence):
        last += 1
    return first, last


@inlined
def _ends_at(text: U8, at: int, of_sentence: bool) -> bool:
    return text[at] == ord("\n") or (of_sentence and at > 0 and text[at] == ord(" ") and _STOPS[text[at - 1]])


@inlined
def _stands_apart(text: U8, start: int, stop: int) -> bool:
    """As a counter of any name does: the only number of a short first or last line, which is no sentence."""
    if len(text) <= BRIEF or _LABEL < start < len(text) - _LABEL or has(text, start + 1, b"."):
        return False
    first, last = start, stop
    while first > 0 and _IN_A_LABEL[text[first - 1]]:
        first -= 1
    while last < len(text) and _IN_A_LABEL[text[last]]:
        last += 1
    is_line = (first == 0 or text[first - 1] == ord("\n")) and (last == len(text) or text[last] == ord("\n"))
    return is_line and stop - start < last - first < _LABEL and (first == 0 or last >= len(text) - 1)


@inlined
def _has_word(text: U8, start: int, stop: int, words: U8) -> bool:
    for at in range(start, stop):
        if (at == 0 or not LETTERS[text[at - 1]]) and text[at] >= ord("A") and _begins_word(text, at, words):
            return True
    return False


@inlined
def _begins_word(text: U8, start: int, words: U8) -> bool:
    at = start  # or past the end, while the rest of a word that differs is passed over
    for letter in words:
        if letter == ord(" "):
            if at <= len(text):
                return True
            at = start
        elif at < len(text) and LOWER[text[at]] == letter:
            at += 1
        else:
            at = len(text) + 1
    return False


@inlined
def _operator_end(text: U8, at: int) -> int:
    if text[at] >= 0x80:
        return at + 2 + (text[at] >= 0xE0)
    while at < len(text) and _OPERATORS[text[at]]:
        at += 1
    return at


@inlined
def _is_operator(text: U8, start: int, stop: int) -> bool:
    """One between two operands, which a bullet, emphasis or the hyphen in a word is not."""
    if text[start] >= 0x80:
        is_mathematical = text[start] == 0xE2 and 0x88 <= text[start + 1] <= 0x8B
        return is_mathematical or has(text, start, b"\xc3\x97") or has(text, start, b"\xc3\xb7")
    spaces = int(has(text, start - 1, b" ") and has(text, stop, b" "))
    if start - spaces < 1 or stop + spaces >= len(text):
        return False
    before, after = text[start - spaces - 1], text[stop + spaces]
    is_in_prose = _is_in_a_word(text, start - spaces - 1) or _is_in_a_word(text, stop + spaces)
    if is_in_prose and (text[start] == ord("-") or text[start] == ord("/")):
        return False
    return bool(_BEFORE_AN_OPERATOR[before] and _AFTER_AN_OPERATOR[after])


@inlined
def _is_in_a_word(text: U8, at: int) -> bool:
    """A letter on its own is a variable."""
    has_neighbour = (at > 0 and LETTERS[text[at - 1]]) or (at + 1 < len(text) and LETTERS[text[at + 1]])
    return bool(LETTERS[text[at]] and has_neighbour)


@inlined
def _is_page(text: U8) -> bool:
    """Menus begin many words with a capital. So does German, but its problems have no copyright sign."""
    words, capitals, signs = 0, 0, 0
    for at in range(1, len(text)):
        begins = text[np.uint64(at - 1)] <= ord(" ")
        words += begins & (text[np.uint64(at)] > ord("@"))
        capitals += begins & (text[np.uint64(at)] > ord("@")) & (text[np.uint64(at)] <= ord("Z"))
        signs += (text[np.uint64(at - 1)] == 0xC2) & (text[np.uint64(at)] == 0xA9)
    if signs and len(text) > LONG:  # an article about mathematics
        return True
    return words >= _MENU_WORDS and capitals >= (0.2 if signs else 0.45) * words

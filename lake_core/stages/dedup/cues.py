"""Telling a plain text that sets a task, such as a problem or a prompt, from a page.

One strong cue decides, or two weak ones, or in a brief text any. Only the two ends of a long text are read. Every text
passes through here, and regular expressions take five times as long.
"""

from functools import cache

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from numba import njit

from lake_core.runtime.buffers import as_buffers
from lake_core.stages.dedup.cue_phrases import (
    ANSWERED,
    ASKED,
    CREDIT,
    INPUT,
    ORDER,
    PHRASES,
    RESULT,
    ROLE,
    TASK,
    WH_WORD,
)
from lake_core.stages.dedup.quantities import is_date_or_counter
from lake_core.stages.dedup.scanning import BRIEF, DIGITS, LETTERS, LONG, LOWER, U8, byte_set, has, inlined
from lake_core.stages.dedup.words import I64

# In bytes: of each end, of a sentence, and of a short answer or a field's name.
_END, _SENTENCE, _FEW_WORDS = 400, 160, 40
# In the two ends: the lines of an article, and those of a page with menus.
_ARTICLE_LINES, _MENU_LINES = 5, 14

_FIRST_ORDER, _LAST_ORDER, _ASKS, _ANSWERS, _QUESTION, _LAST_FIELD, _SUM = (1 << bit for bit in range(7))
_WEAK = (1 << 7) - 1
_SIGN, _LATER_ORDER, _QUANTITY, _OPEN_END, _STRONG, _CERTAIN, _ARTICLE, _MENUS = (1 << bit for bit in range(7, 15))

_STOP, _COMMA, _COLON, _QUESTION_MARK = 1, 2, 3, 4


# Of a character with several bytes, the last stands for it.
_MARKS = byte_set(bytes(character.encode()[-1] for character in "\n.!?,:+-*/^=<>#\\。，：？؟×÷−"))
_BEFORE_A_SENTENCE, _OPERATORS = byte_set(b" \r\t#*\"')"), byte_set(b"+*^=<>")


def sets_a_task(texts: pa.Array, slack: int = 0) -> npt.NDArray[np.bool_]:
    """With `slack`, also the texts that might do so once that many bytes are cut from their ends."""
    data, offsets = as_buffers(texts)
    cues, sizes = np.zeros(len(texts), np.int64), np.diff(offsets) - slack
    _find_cues(data, offsets, slack, *_phrase_table(), cues)

    def found(wanted: int) -> npt.NDArray[np.bool_]:
        return cues & wanted != 0

    weak = np.bitwise_count(cues & _WEAK)
    orders = found(_LATER_ORDER) & found(_FIRST_ORDER | _LAST_FIELD)
    open_end = (found(_OPEN_END) & ~found(_ARTICLE)) | (found(_LAST_FIELD) & ~found(_MENUS))
    in_short = (sizes <= LONG) & ((weak >= 2) | orders | open_end | found(_QUANTITY))
    in_any = (found(_STRONG) | (weak >= 3)) & ((sizes <= LONG) | ~found(_MENUS))
    in_brief = (sizes <= BRIEF) & found(_WEAK | _SIGN)
    return found(_CERTAIN) | in_any | in_short | in_brief


@cache
def _phrase_table() -> tuple[U8, I64, I64, I64]:
    """The phrases' bytes, offsets and kinds, and where those with each key begin."""
    listed = [(" ".join(one.split()).ljust(3), kind) for kind, own in PHRASES.items() for one in own.split(",")]
    spellings = {(one.encode().lower(), kind) for phrase, kind in listed for one in (phrase, phrase.capitalize())}
    keyed = sorted((_key.py_func(*phrase[:3]), phrase, kind) for phrase, kind in spellings)
    keys, phrases, kinds = zip(*keyed, strict=True)
    return *as_buffers(pa.array(phrases)), np.array(kinds), np.searchsorted(keys, np.arange(4097))


@njit(cache=True, _nrt=False)
def _find_cues(data: U8, offsets: I64, slack: int, letters: U8, bounds: I64, kinds: I64, keys: I64, out: I64) -> None:
    for row in range(len(out)):
        text = data[offsets[row] : offsets[row + 1]]
        size, reach = len(text), _END + slack
        at, cues, lines, mark, sentence, opening = 0, 0, 0, _STOP, 0, 0
        is_short, counts, line = size <= LONG + slack, True, 0
        while at < size:
            if mark and (mark != _COMMA or at <= slack + 1 or size - at <= _SENTENCE + slack):
                while at < size - 1 and _BEFORE_A_SENTENCE[text[at]]:
                    at += 1
                if text[at] | 32 == ord("p") and has(text, at + 1, b"lease "):
                    at += len("please ")
                phrases = _phrases_at(text, at, letters, bounds, kinds, keys)
                if mark != _COMMA and mark != _COLON:
                    sentence, opening = at, 0
                    # Any long page has an order or a question somewhere deep in a paragraph.
                    counts = is_short or at - line <= _SENTENCE + slack or size - line <= reach
                if phrases and (counts or (phrases & (INPUT | RESULT) and size - at <= 2 * _FEW_WORDS + slack)):
                    cues |= _of_phrases(text, at, phrases, mark != _COMMA, slack)
                opening |= phrases
            while at < size and not _MARKS[text[np.uint64(at)]]:
                at += 1
            if at == size:
                break
            mark = _mark_at(text, at)
            if mark == _QUESTION_MARK and (counts or size - at <= slack + 1):
                cues |= _of_question(text, sentence, at, opening, slack)
            elif mark == _COLON and counts:
                cues |= _of_colon(text, sentence, at, opening, slack)
            elif text[at] == ord("\n"):
                line = at + 1
                lines += text[at - 1] != ord("\n")
                cues |= _CERTAIN * (size - at < _FEW_WORDS + slack and has(text, at + 1, b"#### "))
            elif not mark:
                cues |= _of_sign(text, at)
            at += 1
            if reach < at < size - reach:
                at, mark, opening, counts = size - reach, 0, 0, is_short
        lines -= slack // 20
        out[row] = cues | _ARTICLE * (lines >= _ARTICLE_LINES) | _MENUS * (lines >= _MENU_LINES)


@inlined
def _key(first: int, second: int, third: int) -> int:
    """The same in either case."""
    return (first & 31) << 7 ^ (second & 31) << 4 ^ third & 31


@inlined
def _mark_at(text: U8, at: int) -> int:
    """Which punctuation ends at this byte, or 0."""
    byte = text[at]
    if byte >= 0x80:
        if has(text, at - 2, b"\xef\xbc\x9f") or has(text, at - 1, b"\xd8\x9f"):
            return _QUESTION_MARK
        if has(text, at - 2, b"\xef\xbc\x9a"):
            return _COLON
        return _STOP if has(text, at - 2, b"\xe3\x80\x82") else _COMMA * has(text, at - 2, b"\xef\xbc\x8c")
    if byte == ord("\n"):
        return _STOP
    if at + 1 < len(text) and text[at + 1] > ord("*"):  # as within a number or an address
        return 0
    if byte == ord(".") or byte == ord("!"):
        return _STOP
    return _COMMA if byte == ord(",") else _COLON if byte == ord(":") else _QUESTION_MARK * (byte == ord("?"))


@inlined
def _phrases_at(text: U8, at: int, letters: U8, bounds: I64, kinds: I64, keys: I64) -> int:
    """The kinds of those that stand there as whole words."""
    if at + 3 > len(text):
        return 0
    found, key = 0, _key(text[at], text[at + 1], text[at + 2])
    for phrase in range(keys[key], keys[key + 1]):
        here, there = at, bounds[phrase]
        while there < bounds[phrase + 1] and here < len(text) and LOWER[text[here]] == letters[there]:
            here, there = here + 1, there + 1
        if there == bounds[phrase + 1]:
            # Latin letters with accents, Greek and Cyrillic begin with these bytes.
            goes_on = here < len(text) and (LETTERS[text[here]] or 0xC3 <= text[here] <= 0xD3)
            if not goes_on or ord(" ") <= text[here - 1] < ord("A"):
                found |= kinds[phrase]
    return found


@inlined
def _of_phrases(text: U8, at: int, phrases: int, begins_sentence: bool, slack: int) -> int:
    is_first, is_last = at <= slack + len("please "), len(text) - at <= _SENTENCE + slack
    if (phrases & RESULT and is_last) or (phrases & (ASKED | ROLE) and is_first):
        return _CERTAIN
    cues = (_ASKS if phrases & ASKED else 0) | (_ANSWERS if phrases & (ANSWERED | RESULT) else 0)
    if phrases & INPUT and is_last:
        return _STRONG
    if not phrases & (TASK | ORDER) or not _is_sentence(text, at):
        return cues
    if phrases & TASK and (begins_sentence or is_first or is_last):
        return _STRONG
    if not is_first and (not begins_sentence or text[at] == LOWER[text[at]] < 0x80):
        return cues
    return (
        cues
        | (_FIRST_ORDER if is_first else 0)
        | (_LATER_ORDER if at > len("please ") else 0)
        | _LAST_ORDER * (is_last and not is_first)
    )


@inlined
def _is_sentence(text: U8, at: int) -> bool:
    """A menu's item or a heading has no punctuation or number."""
    for byte in text[at : at + _SENTENCE]:
        if byte == ord("\n"):
            return False
        if byte == ord(".") or ord("0") <= byte <= ord("?") or byte >= 0x80:
            return True
    return True


@inlined
def _of_colon(text: U8, start: int, colon: int, opening: int, slack: int) -> int:
    """In any language, an input comes last: as `Name: value`, in quotes, or on the line below a colon."""
    at, stop = colon + 1, len(text) - 1 - slack
    if stop - at > _SENTENCE or opening & CREDIT:
        return 0
    is_set_off = False
    while at < len(text) and text[at] <= ord('"'):
        is_set_off |= text[at] != ord(" ")
        at += 1
    value, number = at, 0
    while at < len(text) and text[at] != ord("\n"):
        number = number or at * DIGITS[text[at]]
        at += 1
    is_named = colon - start <= _FEW_WORDS // 2
    is_input = is_named or (is_set_off and value < len(text))
    if at < stop or not is_input or (number and not slack and is_date_or_counter(text, number)):
        return 0
    if not is_named or not has(text, start - 1, b"\n"):
        return _OPEN_END
    return _STRONG if number == value else _LAST_FIELD


@inlined
def _of_question(text: U8, start: int, at: int, opening: int, slack: int) -> int:
    """Pages end with questions too, but mostly with ones to the reader."""
    to_reader, has_number, for_number, after = False, False, False, len(text) - 1 - at - slack
    for place in range(max(start, at - _SENTENCE), at):
        to_reader |= has(text, place, b" you") or has(text, place, b" we ")
        has_number |= DIGITS[text[place]]
        for_number |= has(text, place, b"ow many") or has(text, place, b"ow much")
    if after <= 0 and (has_number or for_number):
        return _STRONG
    if after <= _FEW_WORDS and opening & WH_WORD and not to_reader:
        return _STRONG
    if for_number and not to_reader:
        for byte in text[max(0, at - BRIEF) : at]:
            if DIGITS[byte]:
                return _QUANTITY
    if after <= _FEW_WORDS // 2 and not to_reader:
        return _QUESTION | _OPEN_END
    return _QUESTION if has_number or for_number or after <= _FEW_WORDS else 0


@inlined
def _of_sign(text: U8, at: int) -> int:
    byte, last = text[at], len(text) - 1
    if byte == ord("\\"):
        return _CERTAIN if has(text, at, b"\\boxed") else _SUM if has(text, at - 1, b"$") else _SIGN
    if at == last:
        return 0
    before, after = text[at - 1] if at else ord(" "), text[at + 1]
    left, right = text[max(0, at - 1 - (before == ord(" ")))], text[min(last, at + 1 + (after == ord(" ")))]
    is_operator = _OPERATORS[byte] or has(text, at - 1, b"\xc3\x97") or has(text, at - 1, b"\xc3\xb7")
    if is_operator and (DIGITS[left] or left == ord(")") or byte >= 0x80) and (DIGITS[right] or right == ord("-")):
        return _SUM
    is_minus = (byte == ord("-") and before == ord(" ")) or has(text, at - 2, b"\xe2\x88\x92")
    is_sharp = byte == ord("#") and LETTERS[before]
    return _SIGN if is_operator or is_sharp or (is_minus and DIGITS[right]) else 0

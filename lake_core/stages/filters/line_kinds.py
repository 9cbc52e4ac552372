"""What each line of a text reads as: a sentence, code, a comment, a formula, a row of a table, or a fragment.

A piece is what stands between two spaces. A word is a piece that has only letters, but for signs at its ends, hyphens
and apostrophes.
"""

import numpy as np
import numpy.typing as npt

from lake_core.runtime.simd import LANES, leading_letters
from lake_core.stages.filters.characters import (
    CAPITAL,
    DIGIT,
    GAP,
    LETTER,
    LINE_BREAK,
    MARK,
    OPERATOR,
    SENTENCE_END,
    UNSPACED,
    Bytes,
    Classes,
    Positions,
    Texts,
    Values,
    bytes_at,
    character_classes,
    decode,
    kernel,
    step,
)
from lake_core.stages.filters.vocabulary import COMMAND, FUNCTION_WORD, KEYWORD, SALES, Vocabulary, look_up, vocabulary

KINDS = ("sentence", "code", "comment", "formula", "row", "indented", "fragment")
SENTENCE, CODE, COMMENT, FORMULA, ROW, INDENTED, FRAGMENT = range(len(KINDS))

# What is counted in a line, and added up for the text.
SIGNS = (
    *("pieces", "words", "capitalized", "in_capitals", "numbers", "odd_pieces", "function_words", "sales_words"),
    *("code_signs", "maths_signs", "sentence_ends", "separators", "bars", "questions", "unspaced_characters"),
)
PIECES, WORDS, CAPITALIZED, IN_CAPITALS, NUMBERS, ODD_PIECES, FUNCTION_WORDS, SALES_WORDS = range(8)
CODE_SIGNS, MATHS_SIGNS, SENTENCE_ENDS, SEPARATORS, BARS, QUESTIONS, UNSPACED_CHARACTERS = range(8, len(SIGNS))

COUNTS = (*(f"{kind}_lines" for kind in KINDS), *(f"{kind}_pieces" for kind in KINDS), *SIGNS, "paragraph_pieces")
PARAGRAPH = 40  # the pieces from which a line of sentences is a paragraph
Counts = npt.NDArray[np.int64]


def _among(characters: str) -> npt.NDArray[np.bool_]:
    return np.isin(np.arange(256), list(characters.encode()))


_ENDS_CODE, _MAY_END_CODE, _BRACKETS = _among(";{}"), _among("()[],:\\>"), _among("()[]{};,")
_ARITHMETIC, _JOINS_WORDS, _CLOSES = _among("+*/<>"), _among("-'."), _among(")\"']*_")

_OPENS_AN_ITEM = _among("-*0123456789abcdefghijklmnopqrstuvwxyz")
_UNKNOWNS = _among("xyzn")
# How many signs of mathematics each counts as, between numbers. A hyphen or a slash also parts dates and pages.
_SPACED_OPERATORS = 3 * _among("+*^=") + _among("-/x<>")


def count_lines(texts: Texts) -> dict[str, Values]:
    counts = np.zeros((len(texts.starts), len(COUNTS)), np.int64)
    _count(texts.data, texts.starts, texts.ends, character_classes(), vocabulary(), counts)
    return dict(zip(COUNTS, counts.T.astype(np.float64), strict=True))


@kernel
def _count(
    data: Bytes, starts: Positions, ends: Positions, classes: Classes, words: Vocabulary, counts: Counts
) -> None:
    line = np.zeros(len(SIGNS), np.int64)
    for row in range(len(starts)):
        at, end, total = starts[row], ends[row], counts[row]
        kind, separators, in_comment = FRAGMENT, 0, False
        while at < end:
            line[:] = 0
            start = at
            first, last, at, has_keyword = _read_line(data, at, end, classes, words, line)
            if first >= last:
                continue
            second = data[first + 1] if first + 1 < last else 0
            in_comment |= data[first] == 0x2F and second == 0x2A
            if data[first] == 0x23 and (second in (0x21, 0x5B) or (0x61 <= second <= 0x7A and has_keyword)):
                kind = CODE  # such as #!/bin/sh, #[derive] or #include
            elif in_comment or _begins_a_comment(data[first], second):
                kind = COMMENT
            else:
                is_indented = first - start >= 2 or data[start] == 0x09
                kind = _kind_of(line, data[first], data[last - 1], is_indented, has_keyword, kind, separators)
            in_comment &= not (last - first >= 2 and data[last - 2] == 0x2A and data[last - 1] == 0x2F)
            separators = line[SEPARATORS]
            line[MATHS_SIGNS] *= kind not in (CODE, COMMENT)
            total[-1] += line[PIECES] * (kind == SENTENCE and line[PIECES] >= PARAGRAPH)
            total[kind] += 1
            total[len(KINDS) + kind] += line[PIECES]
            for sign in range(len(SIGNS)):
                total[2 * len(KINDS) + sign] += line[sign]


@step
def _begins_a_comment(first: int, second: int) -> bool:
    """`#`, `//`, `--`, `;;`, `%%` or `(*`."""
    is_doubled = first == second and first in (0x2F, 0x2D, 0x3B, 0x25)
    return first == 0x23 or is_doubled or (first == 0x28 and second == 0x2A)


@step
def _kind_of(
    line: Counts, first: int, last: int, is_indented: bool, has_keyword: bool, above: int, separators: int
) -> int:
    """`first` and `last` are its bytes. `above` and `separators` are of the line before."""
    pieces, words, signs = line[PIECES], line[WORDS], line[CODE_SIGNS]
    is_wordy = words >= 4 and 3 * words >= 2 * pieces
    if (line[SEPARATORS] >= 2 and line[SEPARATORS] == separators and not _ENDS_CODE[last]) or (
        first == 0x7C and line[BARS] >= 3
    ):
        return ROW
    if line[MATHS_SIGNS] > 2 * signs and 4 * line[MATHS_SIGNS] >= pieces and last != 0x3B:
        return FORMULA
    if _ENDS_CODE[last] and (signs or not is_wordy):
        return CODE
    if (has_keyword and (pieces <= 4 or (_MAY_END_CODE[last] and signs))) or (signs and 3 * signs >= pieces):
        return CODE
    if (_BRACKETS[first] and pieces == 1 and not words) or (first == 0x24 and words and not line[CAPITALIZED]):
        return CODE
    if first == 0x28 and last == 0x29 and is_indented and not (line[CAPITALIZED] or line[SENTENCE_ENDS]):  # Lisp
        return CODE
    is_title = 5 * line[CAPITALIZED] > 3 * words
    is_long = words >= 12 and 40 * line[SENTENCE_ENDS] >= words and 5 * line[CAPITALIZED] < 4 * words
    has_end = line[SENTENCE_ENDS] or last in (0x2C, 0x3A, 0x3B)
    if (
        words >= 3
        and 2 * words >= pieces
        and ((has_end and (is_long or not is_title)) or (words >= 8 and not is_title))
    ):
        return SENTENCE
    if pieces >= 3 and (2 * line[NUMBERS] >= pieces or line[SEPARATORS] >= 2) and (above == ROW or pieces >= 4):
        return ROW
    if above == SENTENCE and 0x61 <= first <= 0x7A and line[SENTENCE_ENDS]:
        return SENTENCE
    if words >= 5 and line[FUNCTION_WORDS] >= 2 and line[CAPITALIZED] <= 1:  # as in verse
        return SENTENCE
    # A menu's items begin with a capital, unlike a list of ingredients or the lines of much verse.
    is_item = _OPENS_AN_ITEM[first] and pieces >= 2 and words and not (line[CAPITALIZED] or line[IN_CAPITALS])
    return INDENTED if is_indented or is_item or (0x61 <= first <= 0x7A and pieces >= 3) else FRAGMENT


@step
def _read_line(
    data: Bytes, at: int, end: int, classes: Classes, words: Vocabulary, line: Counts
) -> tuple[int, int, int, bool]:
    """Where its pieces begin and end, where the next line begins, and whether a keyword opens it."""
    first, last, has_keyword, has_command, unspaced = end, at, False, False, 0
    while at < end:
        start = at
        # Most of English is ASCII letters and then a space, which takes one test, not one for each letter.
        length = leading_letters(data, at, end - at) if data[np.uint64(at)] < 0x80 and at + LANES < len(data) else 0
        if length and at + length < end and data[np.uint64(at + length)] == 0x20:
            last, at = at + length, at + length + 1
            line[PIECES] += 1
            sorts = _count_word(data, start, length, classes, words, line)
        else:
            code, at = decode(data, at)
            if classes[code] & LINE_BREAK:
                break
            if classes[code] & GAP:
                line[SEPARATORS] += code == 0x09 and first < end
                continue
            at, sorts, characters = _read_piece(data, start, end, classes, words, line)
            last, unspaced = at, unspaced + characters
        if first == end:
            first, has_keyword = start, sorts & KEYWORD != 0 and not 0x41 <= data[np.uint64(start)] <= 0x5A
            has_command = sorts & COMMAND != 0 and line[IN_CAPITALS] > 0
    if has_command and line[IN_CAPITALS] < line[PIECES] and not line[CAPITALIZED]:
        line[CODE_SIGNS] += line[PIECES]
    # Two characters of a script without spaces say about as much as a word.
    line[PIECES] += unspaced // 2
    line[WORDS] += unspaced // 2
    line[UNSPACED_CHARACTERS] = unspaced
    return first, last, at, has_keyword


@step
def _count_word(data: Bytes, start: int, length: int, classes: Classes, words: Vocabulary, line: Counts) -> int:
    """Returns its sorts in the vocabulary."""
    code, after = decode(data, start)
    is_shouted = after < start + length and classes[decode(data, after)[0]] & CAPITAL != 0
    sorts = look_up(words, bytes_at(data, start, start + length), length)
    line[WORDS] += 1
    line[CAPITALIZED] += classes[code] & CAPITAL != 0 and not is_shouted
    line[IN_CAPITALS] += classes[code] & CAPITAL != 0 and is_shouted
    line[FUNCTION_WORDS] += sorts & FUNCTION_WORD != 0
    line[SALES_WORDS] += sorts & SALES != 0
    return sorts


@step
def _read_piece(
    data: Bytes, at: int, end: int, classes: Classes, words: Vocabulary, line: Counts
) -> tuple[int, int, int]:
    """Where it ends, its sorts in the vocabulary if it is a word, and how many of its characters take no spaces."""
    start = at
    core_start = core_end = -1  # from its first letter or digit to its last
    letters = digits = unspaced = inner_signs = signs_since = turns = 0
    before, before_kind, ends_sentence = 0, 0, False
    while at < end:
        code, after = decode(data, at)
        kind, sign = np.int64(classes[code]), np.int64(code) if code < 0x80 else 0
        if kind & GAP:
            break
        following = data[np.uint64(after)] if after < end else 0x20
        if kind & (LETTER | MARK | DIGIT):
            core_start, core_end = at if core_start < 0 else core_start, after
            letters, digits = letters + (kind & DIGIT == 0), digits + (kind & DIGIT != 0)
            unspaced += kind & UNSPACED != 0 and kind & MARK == 0
            turns += before_kind & (LETTER | DIGIT) != 0 and (kind ^ before_kind) & DIGIT != 0
            inner_signs, signs_since, ends_sentence = inner_signs + signs_since, 0, False
            line[MATHS_SIGNS] += kind & OPERATOR != 0
            line[MATHS_SIGNS] += 3 * (_UNKNOWNS[sign] and before_kind & DIGIT != 0 and following < 0x30)  # as in 2x
            line[MATHS_SIGNS] += 3 * (code in (0xB2, 0xB3) and _UNKNOWNS[before])
        else:
            signs_since += core_start >= 0 and sign != 0 and not _JOINS_WORDS[sign]
            ends_sentence = kind & SENTENCE_END != 0 or (ends_sentence and (sign == 0 or _CLOSES[sign]))
            line[SENTENCE_ENDS] += kind & SENTENCE_END != 0 and sign == 0
            line[QUESTIONS] += code in (0x3F, 0xFF1F, 0x61F) and following <= 0x20
            if not (sign == 0x2C and before_kind & DIGIT and _are_three_digits(data, after, end)):
                _count_sign(sign, kind, before, before_kind, following, line)
        before, before_kind, at = int(sign), int(kind), after
    if at - start == 1 and _is_between_numbers(data, start, line[PIECES], end):
        line[MATHS_SIGNS] += _SPACED_OPERATORS[data[np.uint64(start)]]
    line[PIECES] += not unspaced
    line[SENTENCE_ENDS] += ends_sentence
    if unspaced or core_start < 0:
        return at, 0, unspaced
    if not digits and not inner_signs:
        return at, _count_word(data, core_start, core_end - core_start, classes, words, line), 0
    line[NUMBERS] += not letters
    line[ODD_PIECES] += turns >= 2
    return at, 0, 0


@step
def _is_between_numbers(data: Bytes, at: int, pieces_before: int, end: int) -> bool:
    """With a space on each side."""
    if not pieces_before or at + 2 >= end:
        return False
    return 0x30 <= data[np.uint64(at - 2)] <= 0x39 and 0x30 <= data[np.uint64(at + 2)] <= 0x39


@step
def _are_three_digits(data: Bytes, at: int, end: int) -> bool:
    """As after a comma between thousands."""
    stop = at
    while stop < min(end, at + 4) and 0x30 <= data[np.uint64(stop)] <= 0x39:
        stop += 1
    return stop - at == 3


@step
def _count_sign(sign: int, kind: int, before: int, before_kind: int, following: int, line: Counts) -> None:
    """`sign` and `before` are 0 for a character outside ASCII, and `following` is the next byte."""
    is_after_name = before != 0 and (before_kind & (LETTER | DIGIT) != 0 or before == 0x5F)
    is_before_letter, is_before_digit = 0x61 <= following | 0x20 <= 0x7A, 0x30 <= following <= 0x39
    if sign == 0x5F:  # _
        line[CODE_SIGNS] += is_after_name and is_before_letter
        line[MATHS_SIGNS] += following == 0x7B
    elif sign in (0x28, 0x5B):  # ( [
        line[CODE_SIGNS] += is_after_name and not is_before_digit
    elif sign == 0x5C:  # backslash
        line[MATHS_SIGNS] += 2 * (is_before_letter or following in (0x28, 0x5B))
    elif sign == 0x24:  # $
        line[MATHS_SIGNS] += before != 0 and following <= 0x2E
    elif (sign == following and sign in (0x3A, 0x26, 0x7C)) or (following == 0x3E and sign in (0x2D, 0x3D)):
        line[CODE_SIGNS] += 1  # :: && || -> =>
    elif sign == 0x3D:  # =
        is_arithmetic = before_kind & DIGIT != 0 or is_before_digit
        line[MATHS_SIGNS] += is_arithmetic
        line[CODE_SIGNS] += not is_arithmetic and before != 0x3D and (following != 0x3D or is_after_name)
    elif sign in (0x2C, 0x3B):  # , ;
        line[SEPARATORS] += following > 0x20
    elif sign == 0x7C:  # |
        line[BARS] += 1
    elif sign == 0x21:  # !
        line[SALES_WORDS] += is_after_name and following <= 0x21
    else:
        line[MATHS_SIGNS] += kind & OPERATOR != 0 or (_ARITHMETIC[sign] and sign != 0x2F and is_before_digit)

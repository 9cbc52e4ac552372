"""Kernels of the candidate scan that tell whether what follows a marker can be a finding at all."""

from lake_core.stages.privacy.harmless import Bytes, helper


@helper
def word_end(data: Bytes, at: int, end: int) -> int:
    while at < end and data[at] > 32:
        at += 1
    return at


@helper
def word_start(data: Bytes, at: int, first: int) -> int:
    while at > first and data[at - 1] > 32:
        at -= 1
    return at


@helper
def is_letter(byte: int) -> bool:
    return 97 <= byte | 0x20 <= 122


@helper
def may_have_a_number(data: Bytes, at: int, end: int) -> bool:
    """Six digits close together, or one after a letter, as in a code."""
    digits, last = 0, at
    for place in range(at, min(end, at + 200)):
        byte = data[place]
        is_plain = 48 <= byte <= 57
        if is_plain or byte in (0xEF, 0xD9, 0xDB, 0xA5, 0xA7, 0xB9):  # or a byte of another script's digits
            digits, last = digits * (place - last <= 6) + 1, place
            if digits >= 6 or (is_plain and is_letter(data[place - 1])):
                return True
    return False


@helper
def may_have_a_value(data: Bytes, at: int, end: int, may_be_a_word: bool) -> bool:
    """After the rest of a name: a sign that can join it to one, or a next word that is not a plain one."""
    # Of longer words, only password, passphrase, plurals and authorization are names.
    if at + 3 < end and 97 <= data[at] <= 122 and data[at] not in (119, 112, 115) and data[at + 3] != 122:
        return False
    while at < end and (is_letter(data[at]) or 48 <= data[at] <= 57 or data[at] in (45, 46, 95)):
        at += 1
    name_end = at
    while at < end and data[at] in (9, 32):
        at += 1
    if at < end and data[at] in (34, 39, 40, 58, 60, 61, 62, 63, 92, 96, 124):
        return True
    for place in range(at, min(end, at + 80)):
        if data[place] in (10, 61):  # after a type, or before the line that has the value
            if data[place] == 61 or (place <= name_end + 3 and _may_begin_a_value(data, place, end)):
                return True
            break
    stop = word_end(data, at, min(end, at + 600))
    if may_be_a_word and at > name_end and _ends_a_setting(data, stop, end):
        return True
    if stop - at == 2 and data[at] == 111:  # or
        return True
    for place in range(at + 1, stop):
        if not 97 <= data[place] <= 122 and not (place == stop - 1 and data[place] in (44, 46)):
            return stop - at >= 6
    return False


@helper
def _may_begin_a_value(data: Bytes, at: int, end: int) -> bool:
    """Whether a quote, `value` or Subversion's `V` comes next, after white space."""
    stop = min(end, at + 48)
    while at < stop and data[at] <= 32:
        at += 1
    return at < stop and (data[at] in (34, 39, 86, 92, 96, 118) or data[at] >= 0x80)


@helper
def _ends_a_setting(data: Bytes, at: int, end: int) -> bool:
    """Whether the line ends or a comment follows, here or after one more word and its value, as in .netrc."""
    for _ in range(3):
        while at < end and data[at] in (9, 32):
            at += 1
        if at == end or data[at] in (10, 13, 35, 59):
            return data[at - 1] != 46
        at = word_end(data, at, min(end, at + 200))
    return False


@helper
def has_figures(data: Bytes, at: int, end: int) -> bool:
    """Two digits within reach of a cue."""
    digits = 0
    for place in range(at, min(end, at + 80)):
        digits += 48 <= data[place] <= 57 or data[place] == 0xEF
    return digits >= 2


@helper
def may_head_a_table(data: Bytes, at: int, first: int, end: int) -> bool:
    """Whether its line is short, and the next is a rule, or is divided as this one is, or begins with a number."""
    start = stop = at
    while stop < end and data[stop] not in (9, 10, 44, 59, 124) and (data[stop] != 32 or data[stop - 1] != 32):
        stop += 1
        if stop - at > 24:  # a heading would have ended
            return False
    while start > first and data[start - 1] != 10 and at - start <= 1000:
        start -= 1
    while stop < end and data[stop] != 10 and stop - start <= 1000:
        stop += 1
    below = stop
    while below < end and data[below] in (10, 13):
        below += 1
    if stop - start > 1000 or below == end:
        return False
    if stop - start < 40 and (48 <= data[below] <= 57 or data[below] in (34, 40, 43, 45, 61)):
        return True
    of_next = _dividers(data, below, min(end, below + 2000), 1000) | 16 * (data[below] == 45)
    return bool(_dividers(data, start, stop, 48) & of_next)


@helper
def table_around(data: Bytes, at: int, first: int, end: int) -> tuple[int, int]:
    """From the line above this one to the last that can be a row."""
    start, lines = at, 0
    while start > first and at - start < 2200:
        lines += data[start - 1] == 10 and data[start] not in (10, 13)
        if lines == 2:
            break
        start -= 1
    while at < end:
        while at < end and data[at] != 10:
            at += 1
        while at < end and data[at] in (10, 13):
            at += 1
        if (
            at < end
            and data[at] not in (34, 40, 43, 45, 61)
            and not 48 <= data[at] <= 57
            and not _dividers(data, at, end, 1000)
        ):
            break
    return start, at


@helper
def _dividers(data: Bytes, at: int, end: int, widest: int) -> int:
    """A bit for each sign that stands between the cells of this line. A comma does not, if a cell is too wide."""
    found, cell, longest = 0, 0, 0
    while at < end and data[at] != 10:
        byte = data[at]
        found |= (byte == 9) | 2 * (byte == 124 or byte == 43) | 4 * (byte == 59) | 8 * (byte == 44)
        found |= 16 * (byte == 32 and cell > 0 and data[at - 1] > 32 and at + 1 < end and data[at + 1] == 32)
        cell = 0 if byte in (44, 59) else cell + 1
        longest = max(longest, cell)
        at += 1
    return found if longest <= widest else found & ~12


@helper
def may_be_a_field(data: Bytes, at: int, end: int) -> bool:
    """After a colon or a star: a port or a user's number, or as many letters and digits as a hash has."""
    if at + 1 < end and data[at] == 42 and data[at + 1] == 58:
        return True
    stop, digits = at, 0
    while stop < min(end, at + 41) and (is_letter(data[stop]) or 46 <= data[stop] <= 57):
        stop, digits = stop + 1, digits + (48 <= data[stop] <= 57)
    length = stop - at
    if data[at - 1] == 42:
        return length >= 40
    if 3 <= digits == length <= 6:
        return stop < end and data[stop] == 58
    return length in (13, 32) and (stop == end or data[stop] in (9, 10, 13, 32, 58))


@helper
def may_be_a_host(data: Bytes, at: int, end: int) -> bool:
    """A word with a dot before a letter, or with a full-width character, which may be such a dot."""
    stop = word_end(data, at, min(end, at + 480))
    for place in range(at, stop - 1):  # noqa: SIM110 (numba compiles no generator)
        if data[place] == 0xEF or (data[place] == 46 and data[place + 1] >= 65):
            return True
    return False

"""C4's edits to a text's lines, and its measures. The reference is `c4` in tests/core/stages/filters/reference.py."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from lake_core.stages.filters.characters import (
    DIGIT,
    LINE_BREAK,
    ODD,
    SPACE,
    Bytes,
    Classes,
    Positions,
    Texts,
    Values,
    after_break,
    character_classes,
    decode,
    kernel,
    step,
    trim,
)

MEASURES = ("lorem_ipsum", "curly_bracket", "sentences", "removed_lines")

_LOREM_IPSUM, _JAVASCRIPT, _BRACKET, _POLICY = 1, 2, 4, 8
_POLICIES = (b"terms of use", b"privacy policy", b"cookie policy", b"uses cookies", b"use of cookies", b"use cookies")
_PHRASES = {b"lorem ipsum": _LOREM_IPSUM, b"javascript": _JAVASCRIPT} | dict.fromkeys(_POLICIES, _POLICY)
_NOTES = (b"[edit]", b"[citation needed]")


def _rows(strings: tuple[bytes, ...]) -> Bytes:
    """One row for each string: its length, then its bytes."""
    return np.array([[len(string), *string.ljust(20)] for string in strings], np.uint8)


_PHRASE_ROWS, _NOTE_ROWS = _rows(tuple(_PHRASES)), _rows(_NOTES)
_PHRASE_KINDS = np.array(list(_PHRASES.values()))
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)
# Phrases are compared only where the hash of the last eight bytes is that of a phrase's ending.
_ENDINGS = np.zeros(1 << 12, np.bool_)
_ENDINGS[[int.from_bytes(phrase[-8:]) * int(ODD) % 2**64 >> 52 for phrase in _PHRASES]] = True


@dataclass(frozen=True)
class Edited:
    data: Bytes
    offsets: Positions
    changed: npt.NDArray[np.bool_]
    measures: dict[str, Values]


def edit_lines(texts: Texts, min_words: int, max_word_length: int) -> Edited:
    count = len(texts.starts)
    out = np.empty(int((texts.ends - texts.starts).sum()) + 1, np.uint8)
    offsets, changed, values = np.zeros(count + 1, np.int64), np.empty(count, np.bool_), np.empty((count, 4))
    limits = (min_words, max_word_length)
    _edit(texts.data, texts.starts, texts.ends, character_classes(), limits, out, offsets, changed, values)
    return Edited(out[: offsets[-1]], offsets, changed, dict(zip(MEASURES, values.T, strict=True)))


@kernel
def _edit(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    classes: Classes,
    limits: tuple[int, int],
    out: Bytes,
    offsets: Positions,
    changed: npt.NDArray[np.bool_],
    values: Values,
) -> None:
    min_words, max_word_length = limits
    for row in range(len(starts)):
        at, end, written = starts[row], ends[row], offsets[row]
        lorem_ipsum = brackets = sentences = removed = 0
        while at < end:
            line_end = _line_end(data, at, end, classes)
            first, last = trim(data, at, line_end, classes)
            at = after_break(data, line_end, end)
            if first == last:
                continue
            if not _words_fit(data, first, last, classes, min_words, max_word_length):
                removed += 1
                continue
            copied, found = _copy_line(data, first, last, classes, out, written)
            lorem_ipsum += found & _LOREM_IPSUM != 0
            brackets += found & (_BRACKET | _JAVASCRIPT) == _BRACKET
            if found & (_JAVASCRIPT | _POLICY):
                removed += 1
                continue
            first, last = trim(out, written, copied, classes)
            if first == last:
                continue
            if first > written:
                for index in range(last - first):
                    out[written + index] = out[first + index]
            last -= first - written
            sentences += _sentences(out, written, last, classes)
            out[last] = 0x0A
            written = last + 1

        offsets[row + 1] = max(written - 1, offsets[row])
        size = offsets[row + 1] - offsets[row]
        differs = size != end - starts[row]
        if not differs:
            for index in range(size):
                differs |= out[np.uint64(offsets[row] + index)] != data[np.uint64(starts[row] + index)]
        changed[row] = differs
        values[row, 0], values[row, 1], values[row, 2], values[row, 3] = lorem_ipsum, brackets, sentences, removed


@step
def _line_end(data: Bytes, at: int, end: int, classes: Classes) -> int:
    while at < end:
        if 0x20 <= data[np.uint64(at)] < 0x80:
            at += 1
            continue
        code, after = decode(data, at)
        if classes[code] & LINE_BREAK:
            break
        at = after
    return at


@step
def _words_fit(data: Bytes, at: int, end: int, classes: Classes, min_words: int, max_word_length: int) -> bool:
    """Whether a line has enough whitespace-separated words, and none that is too long."""
    words = length = 0
    while at < end:
        code, at = decode(data, at)
        length = 0 if classes[code] & SPACE else length + 1
        words += length == 1
        if length > max_word_length:
            return False
        if words >= min_words and length + end - at <= max_word_length:
            return True
    return words >= min_words


@step
def _copy_line(data: Bytes, at: int, end: int, classes: Classes, out: Bytes, written: int) -> tuple[int, int]:
    """Copy a line without its citation marks. Returns the end of the copy, and the kinds of phrase in it."""
    start, found, recent = written, 0, np.uint64(0)
    while at < end:
        byte = data[np.uint64(at)]
        skipped = _citation_size(data, at, end, classes) if byte == 0x5B else 0
        if skipped:
            at += skipped
            continue
        if byte == 0x7B:
            found |= _BRACKET
        out[np.uint64(written)] = byte
        written += 1
        at += 1
        recent = recent << np.uint64(8) | np.uint64(_LOWER[byte])
        if _ENDINGS[recent * ODD >> np.uint64(52)]:
            found |= _phrases_ending(out, start, written)
    return written, found


@step
def _citation_size(data: Bytes, start: int, end: int, classes: Classes) -> int:
    """The bytes in the citation mark that begins with the `[` at `start`, or 0 if it is none."""
    at = start + 1
    while at < end:
        code, at = decode(data, at)
        if code == 0x5D:
            return at - start
        if not classes[code] & DIGIT:
            break
    for note in range(len(_NOTE_ROWS)):
        size, same = _NOTE_ROWS[note, 0], 0
        while same < size and start + same < end and data[start + same] == _NOTE_ROWS[note, same + 1]:
            same += 1
        if same == size:
            return same
    return 0


@step
def _phrases_ending(line: Bytes, start: int, end: int) -> int:
    found = 0
    for phrase in range(len(_PHRASE_ROWS)):
        size, same = np.int64(_PHRASE_ROWS[phrase, 0]), 0
        if end - start >= size:
            while same < size and _LOWER[line[end - size + same]] == _PHRASE_ROWS[phrase, same + 1]:
                same += 1
            if same == size:
                found |= _PHRASE_KINDS[phrase]
    return found


@step
def _sentences(line: Bytes, start: int, end: int, classes: Classes) -> int:
    count = 1
    for at in range(start, end - 1):
        byte = line[np.uint64(at)]
        if (byte == 0x2E) | (byte == 0x21) | (byte == 0x3F):
            count += classes[decode(line, at + 1)[0]] & SPACE != 0
    return count

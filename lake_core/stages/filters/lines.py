"""Measures of a text's lines and paragraphs. The reference is `lines` in tests/core/stages/filters/reference.py.

Lines are those of `str.splitlines`, so CRLF text measures like LF text. A paragraph is a run of lines that are not
empty. Both are compared by 64-bit hash.
"""

import numpy as np
import numpy.typing as npt

from lake_core.runtime.simd import LANES, leading_printable
from lake_core.stages.filters.characters import (
    BULLET,
    LINE_BREAK,
    SENTENCE_END,
    Bytes,
    Classes,
    Hashes,
    Positions,
    Texts,
    Values,
    after_break,
    character_classes,
    character_start,
    combine,
    decode,
    extend,
    find_firsts,
    hash_bytes,
    kernel,
    step,
    trim,
)

MEASURES = (
    "filled_lines",
    "line_breaks",
    "bullet_lines",
    "ellipsis_lines",
    "punctuated_lines",
    "short_lines",
    "longest_line",
    "mean_line",
    "repeated_lines",
    "repeated_line_characters",
    "repeated_line_content",
    "repeated_paragraphs",
    "repeated_paragraph_characters",
)

# Lines after this many count as new, which bounds the memory that a huge text takes.
MAX_LINES = 1_000_000


def measure_lines(texts: Texts, short_line_length: int) -> dict[str, Values]:
    values = np.empty((len(texts.starts), len(MEASURES)))
    room = min(int((texts.ends - texts.starts).max(initial=0)) // 2 + 1, MAX_LINES)
    keys, sizes, table = np.empty((2, room), np.uint64), np.empty((3, room), np.int32), np.empty(8 * room, np.int32)
    _measure(texts.data, texts.starts, texts.ends, character_classes(), short_line_length, keys, sizes, table, values)
    return dict(zip(MEASURES, values.T, strict=True))


@kernel
def _measure(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    classes: Classes,
    short_line_length: int,
    keys: Hashes,
    sizes: npt.NDArray[np.int32],
    table: npt.NDArray[np.int32],
    values: Values,
) -> None:
    line_keys, paragraph_keys = keys[0], keys[1]
    line_sizes, paragraph_sizes, firsts = sizes[0], sizes[1], sizes[2]
    for row in range(len(starts)):
        at, end = starts[row], ends[row]
        total = breaks = characters = longest = filled = bullets = ellipses = punctuated = short = 0
        lines = paragraphs = 0
        in_paragraph = False
        while at < end:
            line_end, key, length = _read_line(data, at, end, classes)
            first, last = trim(data, at, line_end, classes)
            if first < last:
                filled += 1
                short += length <= short_line_length
                bullets += classes[decode(data, first)[0]] & BULLET != 0
                final = decode(data, character_start(data, last - 1))[0]
                punctuated += classes[final] & SENTENCE_END != 0
                dots = last - first >= 3 and data[last - 1] == data[last - 2] == data[last - 3] == 0x2E
                ellipses += dots or final == 0x2026
            if length and lines < len(line_keys):
                line_keys[lines], line_sizes[lines] = key, length
                lines += 1
                if in_paragraph:
                    paragraph_keys[paragraphs - 1] = combine(paragraph_keys[paragraphs - 1], key)
                    paragraph_sizes[paragraphs - 1] += length + 1
                else:
                    paragraph_keys[paragraphs], paragraph_sizes[paragraphs] = key, length
                    paragraphs += 1
            in_paragraph = length > 0
            total += 1
            breaks += line_end < end
            characters += length
            longest = max(longest, length)
            at = after_break(data, line_end, end)

        out = values[row]
        out[0] = filled
        out[1] = breaks
        out[2] = bullets / total
        out[3] = ellipses / total
        out[4] = punctuated / filled
        out[5] = short / filled
        out[6] = longest
        out[7] = characters / total
        find_firsts(line_keys, lines, table, firsts)
        repeats, size = _repeats(firsts, line_sizes, lines)
        out[8] = repeats / lines
        out[9] = size / (characters + breaks)
        out[10] = size / characters
        find_firsts(paragraph_keys, paragraphs, table, firsts)
        repeats, size = _repeats(firsts, paragraph_sizes, paragraphs)
        out[11] = repeats / paragraphs
        out[12] = size / (characters + breaks)


@step
def _read_line(data: Bytes, at: int, end: int, classes: Classes) -> tuple[int, np.uint64, int]:
    """The end, hash and length of the line that begins at a position."""
    start, length = at, 0
    while at < end:
        plain = leading_printable(data, at, end - at) if data[np.uint64(at)] < 0x80 and at + LANES <= len(data) else 0
        at, length = at + plain, length + plain
        if plain < LANES and at < end:
            code, after = decode(data, at)
            if classes[code] & LINE_BREAK:
                break
            at, length = after, length + 1
    return at, extend(hash_bytes(data, start, at), np.uint64(length)), length


@step
def _repeats(firsts: npt.NDArray[np.int32], sizes: npt.NDArray[np.int32], count: int) -> tuple[int, int]:
    repeats = size = 0
    for index in range(count):
        if firsts[index] != index:
            repeats += 1
            size += sizes[index]
    return repeats, size

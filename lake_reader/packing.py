"""From a group's stored bytes to its tokens in reading order."""

from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_format.manifest import TokenizerInfo
from lake_reader.order import Ints, Piece

Array = npt.NDArray[Any]


def reading_order(piece: Piece, counts: Array) -> tuple[Ints, Ints]:
    """The group's documents as they are read: their numbers, and where each ends.

    `counts` are the stored rows' token counts. Numbers past the last row are the holes.
    """
    numbers, holes = piece.document_order(), piece.head.holes_in(piece.group)
    if len(holes):
        places = piece.head.places(piece.group)
        places[holes["place"]] = len(counts) + np.arange(len(holes))
        numbers, counts = places[numbers], np.concatenate([counts, holes["tokens"]])
    return numbers, np.cumsum(counts[numbers], dtype=np.int64)


def unpack_group(piece: Piece, data: bytes, tokenizer: TokenizerInfo, boundaries: bool) -> list[Array]:
    """The whole group's tokens and, on request, a flag on each document's first token.

    `data` is the `token_count` column and the `tokens` column, whose values each follow a 4-byte length.
    """
    _, tokens_start, counts_end, _, documents, tokens, _, _ = piece.head.groups[piece.group].item()
    width, holes = tokenizer.width, piece.head.holes_in(piece.group)["tokens"]
    counts = np.frombuffer(data, "<i4", documents, counts_end - tokens_start - 4 * documents)
    numbers, ends = reading_order(piece, counts)

    # Seen as a binary array of lengths and documents by turns, the bytes are stripped and shuffled in one copy.
    steps = np.zeros(2 * len(numbers) + 2, np.int64)  # the last value is empty
    steps[0] = len(data) - 4 * documents - width * tokens
    steps[1 : 2 * documents : 2] = 4
    steps[2 : 2 * documents + 1 : 2] = counts * width
    if len(holes):
        steps[2 * documents + 2 : -1 : 2] = holes * width
        data += tokenizer.eos.to_bytes(width, "little") * int(holes.sum())
    buffers = [None, pa.py_buffer(steps.cumsum()), pa.py_buffer(data)]
    values = pa.Array.from_buffers(pa.large_binary(), len(steps) - 1, buffers)
    # Arrow reserves the mean length for each index. Padding with the empty value saves it from growing the result.
    indices = np.full(len(steps), len(steps) - 2)
    indices[: len(numbers)] = 2 * numbers + 1
    wanted = pa.Array.from_buffers(pa.int64(), len(indices), [None, pa.py_buffer(indices)])
    planes = [np.frombuffer(pc.call_function("array_take", [values, wanted]).buffers()[2], f"<u{width}", int(ends[-1]))]
    if boundaries:
        starts = np.zeros(ends[-1] + 1, bool)
        starts[0] = starts[ends] = True
        planes.append(starts[:-1])
    return planes

"""From a group's stored bytes to its tokens in reading order."""

from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_format.index import IndexHead
from lake_format.manifest import TokenizerInfo
from lake_reader.order import Ints, Piece

Array = npt.NDArray[Any]

# What is marked of a token: that a document begins with it, and that it is not to be learned.
START, IGNORED = 1, 2

_BINARY, _NUMBER, _TAKE = pa.large_binary(), pa.int64(), pc.get_function("array_take")


def gather(data: bytes | Array, starts: Ints, lengths: Ints, order: Ints) -> Array:
    """Ranges of bytes, joined in this order. They are given as they lie, and do not overlap."""
    edges = np.append(np.column_stack([starts, starts + lengths]), len(data))
    values = pa.Array.from_buffers(_BINARY, len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(data)])
    taken = _TAKE.call([values, pa.Array.from_buffers(_NUMBER, len(order), [None, pa.py_buffer(2 * order)])])
    return np.frombuffer(taken.buffers()[2], np.uint8, int(lengths[order].sum()))


def stored_counts(head: IndexHead, group: int, data: bytes) -> Array:
    _, start, counts_end, _, documents, _, _, _ = head.groups[group].item()
    return np.frombuffer(data, "<i4", documents, counts_end - start - 4 * documents).astype(np.int64)


def unlearned(head: IndexHead, group: int, data: bytes) -> Array:
    """IGNORED or 0 for each token of a group, laid out as its masks are: 4 other bytes come before each document."""
    size = int(head.groups["tokens"][group] + 4 * head.groups["documents"][group])
    if not head.has_masks:
        return np.zeros(size, np.uint8)
    return (np.frombuffer(data, np.uint8, size) == 0).view(np.uint8) * np.uint8(IGNORED)


def _reading_numbers(piece: Piece, rows: int) -> Ints:
    numbers, holes = piece.document_order(), piece.head.holes_in(piece.group)
    if not len(holes):
        return numbers
    places = piece.head.places(piece.group)
    places[holes["place"]] = rows + np.arange(len(holes))
    return places[numbers]


def reading_order(piece: Piece, counts: Array) -> tuple[Ints, Ints]:
    """The group's documents as they are read: their numbers, and where each ends.

    `counts` are the stored rows' token counts. Numbers past the last row are the holes.
    """
    numbers, holes = _reading_numbers(piece, len(counts)), piece.head.holes_in(piece.group)
    return numbers, np.cumsum(np.concatenate([counts, holes["tokens"]])[numbers], dtype=np.int64)


class Unpacker:
    """Holds all that can be worked out for one group before its bytes are read.

    Those are the `token_count` column and the `tokens` column, whose values each follow a 4-byte length. Seen as a
    binary array of lengths and documents by turns, they are stripped and shuffled in one copy.
    """

    def __init__(self, piece: Piece, tokenizer: TokenizerInfo) -> None:
        _, start, counts_end, end, documents, tokens, _, _ = piece.head.groups[piece.group].item()
        self._piece = piece
        self._width, self._documents, self._tokens = tokenizer.width, documents, tokens
        self._counts_start = counts_end - start - 4 * documents
        self._numbers = numbers = _reading_numbers(piece, documents)
        self._sizes = sizes = np.zeros(2 * len(numbers) + 2, np.int64)  # the last value is empty
        sizes[0] = end - start - 4 * documents - self._width * tokens
        sizes[1 : 2 * documents : 2] = 4
        self._filling = b""
        if len(holes := piece.head.holes_in(piece.group)):
            sizes[2 * documents + 2 : -1 : 2] = holes["tokens"] * self._width
            erased = int(holes["tokens"].sum())
            self._tokens += erased
            self._filling = tokenizer.eos.to_bytes(self._width, "little") * erased
        # Arrow reserves the mean length for each index. Padding with the empty value saves it from growing the result.
        indices = np.full(len(sizes), len(sizes) - 2)
        indices[: len(numbers)] = 2 * numbers + 1
        self._wanted = pa.Array.from_buffers(_NUMBER, len(indices), [None, pa.py_buffer(indices)])

    def planes(self, data: bytes, marked: bool) -> list[Array]:
        """The whole group's tokens and, on request, their marks."""
        sizes, counts = self._sizes, np.frombuffer(data, "<i4", self._documents, self._counts_start)
        sizes[2 : 2 * self._documents + 1 : 2] = counts * self._width
        buffers = [None, pa.py_buffer(sizes.cumsum()), pa.py_buffer(data + self._filling if self._filling else data)]
        taken = _TAKE.call([pa.Array.from_buffers(_BINARY, len(sizes) - 1, buffers), self._wanted])
        planes = [np.frombuffer(taken.buffers()[2], f"<u{self._width}", self._tokens)]
        if marked:
            lengths, marks = sizes[2::2][self._numbers] // self._width, np.zeros(self._tokens + 1, np.uint8)
            marks[0] = marks[lengths.cumsum()] = START
            if self._piece.head.has_masks:
                marks[:-1] |= self._unlearned(data)
            elif self._filling:
                marks[:-1] |= np.repeat(self._numbers >= self._documents, lengths) * np.uint8(IGNORED)
            planes.append(marks[:-1])
        return planes

    def _unlearned(self, data: bytes) -> Array:
        lengths = self._sizes[2::2] // self._width
        lengths, gaps = lengths[: len(self._numbers)], 4 * (np.arange(len(self._numbers)) < self._documents)
        holes = np.full(len(self._filling) // self._width, IGNORED, np.uint8)
        stored = np.concatenate([unlearned(self._piece.head, self._piece.group, data), holes])
        return gather(stored, np.cumsum(lengths + gaps) - lengths, lengths, self._numbers)

"""Best-fit packing of documents into rows: the longest first, each into the fullest row that has room."""

from bisect import bisect_left, insort
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lake_reader.order import Ints


@dataclass(frozen=True)
class Packing:
    """Where each chunk lies. A chunk is a document, or a row's length of a longer one; they are in stored order."""

    documents: Ints
    offsets: Ints  # within the document
    lengths: Ints
    rows: Ints
    used: Ints  # by row


def pack(lengths: Ints, seq_len: int, long_documents: str) -> Packing:
    return _pack(lengths.astype(np.int64).tobytes(), seq_len, long_documents)


@lru_cache(512)
def _pack(given: bytes, seq_len: int, long_documents: str) -> Packing:
    whole = np.frombuffer(given, np.int64)
    if long_documents == "truncate":
        whole = whole.clip(max=seq_len)
    elif long_documents == "drop":
        whole = whole * (whole <= seq_len)
    counts = -(-whole // seq_len)
    documents = np.repeat(np.arange(len(whole)), counts)
    offsets = (np.arange(len(documents)) - (np.cumsum(counts) - counts)[documents]) * seq_len
    lengths = (whole[documents] - offsets).clip(max=seq_len)
    order, rows = np.argsort(-lengths, kind="stable"), np.empty(len(lengths), np.int64)
    rows[order] = _rows_for(lengths[order].tolist(), seq_len)
    return Packing(documents, offsets, lengths, rows, np.bincount(rows, lengths).astype(np.int64))


def _rows_for(lengths: list[int], seq_len: int) -> list[int]:
    rows, count = [], 0
    rooms: list[int] = []  # of each row: its room, and its number in the low 32 bits
    for length in lengths:
        if (at := bisect_left(rooms, need := length << 32)) < len(rooms):
            room = rooms.pop(at) - need
        else:
            room, count = (seq_len << 32) - need + count, count + 1
        rows.append(room & 0xFFFFFFFF)
        insort(rooms, room)
    return rows

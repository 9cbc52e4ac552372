"""The numbers by which dedup's tasks name documents, and the groups of chunks that they work on.

A document's number is made of its drop's position in the order of judging, and of its page, chunk and row.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lake_core.runtime.chunks import Chunk
from lake_core.runtime.markers import read_marker
from lake_core.stages.dedup.policy import I64
from lake_format.errors import REPAIR, DamagedError, LakeError
from lake_format.storage import Store

_DROP_BITS, _PAGE_BITS, _CHUNK_BITS, ROW_BITS = 17, 15, 14, 17


def chunk_number(drop: int, page: int, chunk: int) -> int:
    """That of its first row."""
    limits = (
        (drop, _DROP_BITS, "drops in one dataset. Give some of its sources to another, and mix the two"),
        (page, _PAGE_BITS, "pages of chunks in one drop. Land it as several"),
        (chunk, _CHUNK_BITS, "chunks in one compressed file. Split the file"),
    )
    number = 0
    for value, bits, what in limits:
        if value >> bits:
            raise LakeError(f"Dedup takes at most {1 << bits:,} {what}.")
        number = number << bits | value
    return number << ROW_BITS


def place_of(number: int) -> tuple[int, int, int]:
    """The drop, page and chunk."""
    rest, chunk = divmod(number >> ROW_BITS, 1 << _CHUNK_BITS)
    return *divmod(rest, 1 << _PAGE_BITS), chunk


@dataclass(frozen=True)
class NumberedChunk:
    first: int  # the number of its first row
    source: int
    chunk: Chunk

    def span(self, documents: I64) -> slice:
        """Its own among sorted numbers."""
        return slice(*np.searchsorted(documents, [self.first, self.first + (1 << ROW_BITS)]).tolist())


@dataclass(frozen=True, slots=True)
class ChunkRange:
    """Some of a page's chunks. A task reads them from the page's marker, so that the driver need not hold them."""

    marker: str
    source: int
    first: int  # the number of the first one's first row
    count: int


@dataclass(frozen=True, slots=True)
class ChunkGroup:
    """The chunks of one task."""

    number: int
    ranges: tuple[ChunkRange, ...]

    @property
    def where(self) -> str:
        return self.ranges[0].marker.rpartition("/")[0]

    def read(self, store: Store) -> Iterator[NumberedChunk]:
        for own in self.ranges:
            page = read_marker(store, own.marker)
            if page is None:
                raise DamagedError(f"{store.url(own.marker)} is damaged or missing. {REPAIR}")
            *_, start = place_of(own.first)
            for at, chunk in enumerate(page["units"][start : start + own.count]):
                yield NumberedChunk(own.first + (at << ROW_BITS), own.source, Chunk.from_json(chunk))

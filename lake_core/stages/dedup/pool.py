"""The documents that one dedup pass looks at: their numbers, and their bucket keys."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import xxhash

from lake_core.runtime.buffers import as_buffers, id_numbers
from lake_core.runtime.chunks import Chunk, kept_rows, read_columns, read_output
from lake_core.runtime.document_stage import Judge
from lake_core.runtime.markers import read_marker
from lake_core.runtime.stage import stage_key
from lake_core.stages.dedup.policy import Nearness, Policy
from lake_format.errors import REPAIR, DamagedError, LakeError
from lake_format.storage import Store

I64 = npt.NDArray[np.int64]
U64 = npt.NDArray[np.uint64]
# A document's number is its turn (the place of its drop and source in the order of judging), page, chunk and row.
_TURN_BITS, _PAGE_BITS, _CHUNK_BITS, ROW_BITS = 17, 15, 14, 17
# A key's last two bits say which kind of bucket it names.
SAME_ID, WITHIN, ACROSS = 1, 2, 3


def chunk_number(turn: int, page: int, chunk: int) -> int:
    """That of its first row."""
    limits = (
        (turn, _TURN_BITS, "drops in one dataset. Give some of its sources to another, and mix the two"),
        (page, _PAGE_BITS, "pages of units in one drop. Land it as several"),
        (chunk, _CHUNK_BITS, "units in one compressed file. Split the file"),
    )
    number = 0
    for value, bits, what in limits:
        if value >> bits:
            raise LakeError(f"Dedup takes at most {1 << bits:,} {what}.")
        number = number << bits | value
    return number << ROW_BITS


def place_of(number: int) -> tuple[int, int, int]:
    """The turn, page and chunk."""
    rest, chunk = divmod(number >> ROW_BITS, 1 << _CHUNK_BITS)
    return *divmod(rest, 1 << _PAGE_BITS), chunk


@dataclass(frozen=True)
class Member:
    """One chunk of the pool."""

    first: int  # the number of its first row
    source: int
    chunk: Chunk

    def span(self, documents: I64) -> slice:
        """Its own among sorted numbers."""
        return slice(*np.searchsorted(documents, [self.first, self.first + (1 << ROW_BITS)]).tolist())


@dataclass(frozen=True, slots=True)
class Stretch:
    """Some of a page's chunks. A task reads them from the page's marker, so that the driver need not hold them."""

    marker: str
    source: int
    first: int  # the number of the first one's first row
    count: int


Team = tuple[Stretch, ...]  # a fair task


def members_of(store: Store, team: Team) -> Iterator[Member]:
    for stretch in team:
        if (page := read_marker(store, stretch.marker)) is None:
            raise DamagedError(f"{store.url(stretch.marker)} is damaged or missing. {REPAIR}")
        *_, start = place_of(stretch.first)
        for at, chunk in enumerate(page["units"][start : start + stretch.count]):
            yield Member(stretch.first + (at << ROW_BITS), stretch.source, Chunk.from_json(chunk))


def signing(store: Store, nearness: Nearness, chunk: Chunk) -> Judge:
    """Signatures are of the chunk as it was screened, so that every dataset shares them."""
    return Judge(store, nearness.signatures, stage_key(nearness.signatures), chunk.up_to("screened"), "")


def band_keys(store: Store, chunk: Chunk, nearness: Nearness, rows: I64) -> U64:
    """A row of keys for each of these documents. A key of 0 is none."""
    output = signing(store, nearness, chunk).run()
    data, offsets = as_buffers(read_output(store, chunk.path(output), ["bands"], rows)[0].combine_chunks())
    return data[offsets[0] : offsets[-1]].view("<u8").reshape(len(rows), -1)


def target_salts(store: Store, chunk: Chunk, nearness: Nearness, rows: I64) -> U64:
    """What these documents' keys and features have in them for their extra fields and pictures, or 0."""
    return read_output(store, chunk.path(signing(store, nearness, chunk).run()), ["targets"], rows)[0].to_numpy()


def read_keys(store: Store, member: Member, policy: Policy) -> tuple[U64, I64]:
    """Every key of its kept documents, with the document's number. Two that hold a key are in a bucket together."""
    chunk = member.chunk
    rows = kept_rows(read_output(store, chunk.path(chunk.top), ["reason"]))
    if not len(rows):
        return np.zeros(0, np.uint64), rows

    def marked(keys: U64, kind: int) -> U64:
        return keys & ~np.uint64(3) | np.uint64(kind)

    columns = [marked(id_numbers(read_columns(store, chunk, ["id"], rows)["id"])[:, :1], SAME_ID)]
    for nearness, kind in ((policy.within[member.source], WITHIN), (policy.across, ACROSS)):
        if nearness:
            bands = band_keys(store, chunk, nearness, rows)
            # Salt gives each source, or each of its drops, buckets of its own.
            scope = f"{member.source}/{chunk.drop if nearness.per_drop else ''}" if kind == WITHIN else ""
            salted = marked(bands ^ np.uint64(xxhash.xxh3_64_intdigest(scope.encode())), kind)
            columns.append(np.where(bands == 0, bands, salted))
    keys = np.hstack(columns)
    return keys[keys != 0], np.repeat(member.first + rows, np.count_nonzero(keys, axis=1))

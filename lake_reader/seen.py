"""Which documents a stream reads at which steps. Manifests and indexes suffice, so withdrawn versions answer."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from lake_format.errors import UsageError
from lake_format.index import IndexHead, Records, document_records, hex_ids, read_head
from lake_format.manifest import Manifest, Shard
from lake_format.published import Published
from lake_reader.best_fit import pack
from lake_reader.bundles import Bundle, Bundles, RowOrder, Rows, first_lengths
from lake_reader.fetch import Fetcher
from lake_reader.order import Ints, Order, Piece
from lake_reader.packing import reading_order
from lake_reader.parts import parts_of
from lake_reader.plan import Plan
from lake_reader.settings import StreamSettings
from lake_reader.strands import EpochOrder

_SCHEMA = pa.schema([("id", pa.string()), ("source", pa.string()), ("version", pa.string()), ("shard", pa.int64())])


def documents_in_steps(published: Published, manifest: Manifest, settings: StreamSettings, steps: range) -> pa.Table:
    """The `id`, `source` and `version` (the part, in a mix) of each document with a token in these global batches.

    `shard` is its shard's place among those of the split, and of the source in a validation stream.
    """
    with _planned(published, manifest, settings, steps) as (plan, fetcher):
        wanted: defaultdict[tuple[int, int], list[Piece | Ints]] = defaultdict(list)
        packed = _Packed(plan, fetcher)
        for strand in plan.strands(steps):
            for piece in strand.pieces(steps):
                found: Sequence[tuple[int, Piece | Ints]]
                if isinstance(piece, Rows):
                    found = packed.rows_in(strand.lane.part, piece)
                else:
                    found = [(piece.shard, _pictures_in(piece) if plan.of_images else piece)]
                for number, own in found:
                    wanted[strand.lane.part, number].append(own)
        tables = [_SCHEMA.empty_table()]
        for part, number, shard, index in _indexes(plan, fetcher, sorted(wanted)):
            records = document_records(shard, index)
            each = [_rows_in(one, records) if isinstance(one, Piece) else one for one in wanted[part, number]]
            rows = np.unique(np.concatenate(each))
            names = [pa.repeat(name, len(rows)) for name in (shard.source, plan.parts[part].manifest.name, number)]
            tables.append(pa.table([hex_ids(records[rows]), *names], schema=_SCHEMA))
        return pa.concat_tables(tables)


def steps_of_document(
    published: Published, manifest: Manifest, settings: StreamSettings, id: str, steps: range, source: str | None = None
) -> list[int]:
    """Those of `steps` whose global batch has a token of the document. Giving its `source` spares reading indexes."""
    try:
        key = np.frombuffer(bytes.fromhex(id), "V16").reshape(1)[0]
    except ValueError:
        raise UsageError("A document's id is 32 hexadecimal digits.") from None
    found: set[int] = set()
    with _planned(published, manifest, settings, steps) as (plan, fetcher):
        candidates = [
            (part, number)
            for part, shards in enumerate(plan.shards)
            for number, shard in enumerate(shards)
            if source in (None, shard.source) and shard.may_hold([id.lower()])
        ]
        for part, number, shard, index in _indexes(plan, fetcher, candidates):
            records, head = document_records(shard, index), read_head(shard, index)
            for row in np.flatnonzero(records["id"] == key):
                group = int(np.cumsum(head.groups["documents"]).searchsorted(row, "right"))
                rows = head.rows_of(group)
                if plan.settings.packing == "best_fit":
                    ranges = partial(_Packed(plan, fetcher).ranges, part, number, group, int(row))
                elif plan.of_images:
                    ranges = partial(_picture_ranges, number, group, int(row) - rows.start)
                else:
                    ranges = partial(_ranges, number, group, records["tokens"][rows], row - rows.start)
                found.update(_steps(plan, part, ranges, steps))
    return sorted(step for step in found if step in steps)


@contextlib.contextmanager
def _planned(
    published: Published, manifest: Manifest, settings: StreamSettings, steps: range
) -> Iterator[tuple[Plan, Fetcher]]:
    if steps.start < 0 or steps.step != 1:
        raise UsageError(f"Steps count from 0 and must be consecutive, which {steps} is not.")
    with contextlib.closing(Fetcher(published.store)) as fetcher:
        yield Plan(manifest, parts_of(published, manifest), settings, fetcher), fetcher


def _indexes(plan: Plan, fetcher: Fetcher, shards: list[tuple[int, int]]) -> Iterator[tuple[int, int, Shard, bytes]]:
    indexes = fetcher.indexes((plan.parts[part].manifest.dataset, plan.shards[part][n]) for part, n in shards)
    for (part, number), index in zip(shards, indexes, strict=True):
        yield part, number, plan.shards[part][number], index


def _rows_in(piece: Piece, records: Records) -> Records:
    rows = piece.head.rows_of(piece.group)
    counts = records["tokens"][rows]
    numbers, ends = reading_order(piece, counts)
    touched = numbers[ends.searchsorted(piece.start, "right") : ends.searchsorted(piece.stop, "left") + 1]
    touched = touched[touched < len(counts)]
    return rows.start + touched[counts[touched] > 0]


def _ranges(shard: int, group: int, counts: Records, row: int, order: EpochOrder) -> list[tuple[int, int]]:
    """The position and length of each reading of a group's row."""
    assert isinstance(order, Order)
    length = int(counts[row])
    laid = [(start, *reading_order(piece, counts)) for start, piece in order.readings_of(shard, group)]
    return [(start + int(ends[numbers == row][0]) - length, length) for start, numbers, ends in laid]


def _pictures_in(piece: Piece) -> Ints:
    rows = piece.rows()
    return piece.head.rows_of(piece.group).start + rows[rows >= 0]


def _picture_ranges(shard: int, group: int, row: int, order: EpochOrder) -> list[tuple[int, int]]:
    assert isinstance(order, Order)
    return [(start + piece.rows().tolist().index(row), 1) for start, piece in order.readings_of(shard, group)]


def _steps(plan: Plan, part: int, ranges: Callable[[EpochOrder], list[tuple[int, int]]], steps: range) -> Iterator[int]:
    """Steps at which a document is read, in every pass over its part that `steps` reach into."""
    seq_len, ranges = plan.settings.seq_len, lru_cache(4)(ranges)
    for strand in plan.strands(steps):
        for first, origin, tokens in strand.stretches(steps) if strand.lane.part == part else ():
            total = strand.order.total
            # The order wraps around, so a stretch may begin inside the document.
            for position, length in ranges(strand.order):
                for start in range((position - origin) % total - total, tokens, total):
                    if min(tokens, start + length) > max(0, start):
                        sequences = np.arange(max(0, start) // seq_len, -(-min(tokens, start + length) // seq_len))
                        yield from strand.places_of(first + sequences)[0].tolist()


class _Packed:
    """The same questions under best-fit packing."""

    def __init__(self, plan: Plan, fetcher: Fetcher) -> None:
        self._plan, self._fetcher, self._seq_len = plan, fetcher, plan.settings.seq_len
        self._index, self._chunks = lru_cache(32)(self._read_index), lru_cache(32)(self._lay_chunks)

    def rows_in(self, part: int, piece: Rows) -> list[tuple[int, Ints]]:
        """By shard."""
        shards, rows, packed_rows = self._chunks(part, piece.bundle)
        starts = piece.places(packed_rows) * self._seq_len
        read = (piece.start <= starts) & (starts < piece.stop) & (rows >= 0)
        return [(shard, rows[read & (shards == shard)]) for shard in np.unique(shards[read]).tolist()]

    def ranges(self, part: int, shard: int, group: int, row: int, order: EpochOrder) -> list[tuple[int, int]]:
        extent, found = self._plan.extents[part], []
        assert isinstance(order, RowOrder) and isinstance(extent, Bundles)
        for number in (number for number, one in enumerate(extent.bundles) if (shard, group) in one.groups):
            shards, rows, packed_rows = self._chunks(part, extent.bundles[number])
            for start, piece in order.readings_of(number):
                places = piece.places(packed_rows[(shards == shard) & (rows == row)])
                found += [(start + place * self._seq_len, self._seq_len) for place in places.tolist()]
        return found

    def _read_index(self, part: int, number: int) -> tuple[IndexHead, Records]:
        shard = self._plan.shards[part][number]
        index = self._fetcher.index(self._plan.parts[part].manifest.dataset, shard)
        return read_head(shard, index), document_records(shard, index)["tokens"]

    def _lay_chunks(self, part: int, bundle: Bundle) -> tuple[Ints, Ints, Ints]:
        """Of each chunk: its shard, its document's row there or -1 if that is erased, and the row it is packed in."""
        columns = []
        for shard, group in bundle.groups:
            head, counts = self._index(part, shard)
            rows, places = head.rows_of(group), head.places(group)
            lengths = first_lengths(head, group, counts[rows])
            columns.append([np.full(len(places), shard), np.where(places < 0, -1, places + rows.start), lengths])
        shards, stored, lengths = np.concatenate(columns, axis=1)
        packing = pack(lengths, self._seq_len, self._plan.settings.long_documents)
        return shards[packing.documents], stored[packing.documents], packing.rows

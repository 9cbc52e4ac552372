"""Which documents a token stream reads at which steps. Manifests and indexes suffice, so withdrawn versions answer."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa

from lake_format.errors import UsageError
from lake_format.index import Records, document_records, hex_ids, read_head
from lake_format.manifest import Manifest, Shard
from lake_format.published import Published
from lake_reader.fetch import Fetcher
from lake_reader.order import Order, Piece
from lake_reader.packing import reading_order
from lake_reader.parts import parts_of
from lake_reader.plan import Plan
from lake_reader.settings import StreamSettings

_SCHEMA = pa.schema([("id", pa.string()), ("source", pa.string()), ("version", pa.string()), ("shard", pa.int64())])
_INDEXES_AT_ONCE = 32


def documents_in_steps(published: Published, manifest: Manifest, settings: StreamSettings, steps: range) -> pa.Table:
    """The `id`, `source` and `version` (the part, in a mix) of each document with a token in these global batches.

    `shard` is its shard's place among those of the split, and of the source in a validation stream.
    """
    with _planned(published, manifest, settings, steps) as (plan, fetcher):
        wanted: defaultdict[tuple[int, int], list[Piece]] = defaultdict(list)
        for strand in plan.strands(steps):
            for piece in strand.pieces(steps):
                wanted[strand.lane.part, piece.shard].append(piece)
        tables = [_SCHEMA.empty_table()]
        for part, number, shard, index in _indexes(plan, fetcher, sorted(wanted)):
            records = document_records(shard, index)
            rows = np.unique(np.concatenate([_rows_in(piece, records) for piece in wanted[part, number]]))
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
                found.update(_steps(plan, part, number, group, records["tokens"][rows], row - rows.start, steps))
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
    for first in range(0, len(shards), _INDEXES_AT_ONCE):
        some = [(part, number, plan.shards[part][number]) for part, number in shards[first : first + _INDEXES_AT_ONCE]]
        futures = [fetcher.pool.submit(fetcher.index, plan.parts[p].manifest.dataset, shard) for p, _, shard in some]
        for named, future in zip(some, futures, strict=True):
            yield *named, fetcher.wait(future)


def _rows_in(piece: Piece, records: Records) -> Records:
    rows = piece.head.rows_of(piece.group)
    counts = records["tokens"][rows]
    numbers, ends = reading_order(piece, counts)
    touched = numbers[ends.searchsorted(piece.start, "right") : ends.searchsorted(piece.stop, "left") + 1]
    touched = touched[touched < len(counts)]
    return rows.start + touched[counts[touched] > 0]


def _steps(plan: Plan, part: int, shard: int, group: int, counts: Records, row: int, steps: range) -> Iterator[int]:
    """Steps at which a row of a group is read, in every pass over its part that `steps` reach into."""
    seq_len, length = plan.settings.seq_len, int(counts[row])

    @lru_cache(4)
    def positions(order: Order) -> list[int]:
        laid = [(start, *reading_order(piece, counts)) for start, piece in order.readings_of(shard, group)]
        return [start + int(ends[numbers == row][0]) - length for start, numbers, ends in laid]

    for strand in plan.strands(steps) if length else ():
        for first, origin, tokens in strand.stretches(steps) if strand.lane.part == part else ():
            total = strand.order.total
            # The order is a ring, so a stretch may begin inside the document.
            for position in positions(strand.order):
                for start in range((position - origin) % total - total, tokens, total):
                    if min(tokens, start + length) > max(0, start):
                        sequences = np.arange(max(0, start) // seq_len, -(-min(tokens, start + length) // seq_len))
                        yield from strand.places_of(first + sequences)[0].tolist()

"""Step 3: sending the candidates, with their features, to the partitions that compare them. No other text is read.

A document's partition follows the first document of its buckets, so that most buckets are whole in one partition. A
bucket of more than `crowd` is shared out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.shuffle import Send, Shuffle
from lake_core.runtime.buffers import id_numbers
from lake_core.runtime.chunk_lists import page_path
from lake_core.runtime.chunks import Chunk, batches, read_columns, read_output, spread
from lake_core.runtime.markers import read_marker
from lake_core.stages.dedup.arrays import runs, scattered
from lake_core.stages.dedup.buckets import MEMBER
from lake_core.stages.dedup.index import IndexDamagedError
from lake_core.stages.dedup.numbering import ROW_BITS, ChunkGroup, NumberedChunk, place_of
from lake_core.stages.dedup.policy import I64, KEPT, OUTPUT, SAME_ID, UNDECIDED, Policy
from lake_core.stages.dedup.signatures import read_keys
from lake_core.stages.dedup.verification import DOCUMENT, as_lists, as_ranks
from lake_core.stages.extract.contract import GIVEN_SPLIT
from lake_format.storage import Store


@dataclass(frozen=True, slots=True)
class EarlierDrop:
    """Where its decided pages are."""

    source: int
    folder: str
    key: str


@dataclass(frozen=True, slots=True)
class EarlierPart:
    """A share of the members that lie in earlier drops."""

    number: int
    drops: Sequence[EarlierDrop]


def send_candidates(
    store: Store,
    policy: Policy,
    members: Shuffle,
    partitions: int,
    crowd: int,
    among: ChunkGroup | EarlierPart,
    send: Send,
) -> None:
    """Those of one part of `members`: of a group of new chunks, or of earlier drops."""
    own, tables, targets = members.receive(among.number, MEMBER), [DOCUMENT.empty_table()], [np.zeros(0, np.int64)]
    if len(own):
        is_new = isinstance(among, ChunkGroup)
        by_chunk = _new(store, policy, among, own) if isinstance(among, ChunkGroup) else _old(store, among.drops, own)
        for numbered, found in by_chunk:
            if len(found):
                table, target = _describe(store, policy, partitions, crowd, numbered, found, is_new)
                tables.append(table)
                targets.append(target)
    send(pa.concat_tables(tables), np.concatenate(targets))


def _new(
    store: Store, policy: Policy, group: ChunkGroup, members: pa.Table
) -> Iterator[tuple[NumberedChunk, pa.Table]]:
    for numbered in group.read(store):
        keys, documents = read_keys(store, numbered, policy)
        places = pc.index_in(keys, members["key"])
        own = members.take(places.drop_null())
        yield numbered, own.set_column(1, "document", [documents[places.is_valid().to_numpy(False)]])


def _old(store: Store, drops: Sequence[EarlierDrop], members: pa.Table) -> Iterator[tuple[NumberedChunk, pa.Table]]:
    members, read_page = members.sort_by("document"), lru_cache(1)(partial(read_marker, store))
    documents = members["document"].to_numpy()
    for first in (np.unique(documents >> ROW_BITS) << ROW_BITS).tolist():
        drop, page, at = place_of(first)
        path = page_path(drops[drop].folder, OUTPUT, drops[drop].key, page)
        marker = read_page(path)
        if marker is None:
            raise IndexDamagedError(f"{store.url(path)} is damaged or missing.")
        numbered = NumberedChunk(first, drops[drop].source, Chunk.from_json(marker["units"][at]))
        span, chunk = numbered.span(documents), numbered.chunk
        kept = read_output(store, chunk.path(chunk.top), ["reason"])["reason"].is_null().to_numpy()
        yield numbered, members[span].filter(kept[documents[span] - first])


def _describe(
    store: Store, policy: Policy, count: int, crowd: int, numbered: NumberedChunk, members: pa.Table, is_new: bool
) -> tuple[pa.Table, I64]:
    keys, documents, sizes, anchors = (column.to_numpy() for column in members.columns)
    order = np.lexsort((anchors, sizes > crowd, documents))
    starts, _ = runs(documents[order])
    leading, offsets = order[starts], np.append(starts, len(order))
    numbers, rows = documents[leading], documents[leading] - numbered.first
    salt = scattered(numbers, -(-sizes[leading] // crowd))
    partitions = (scattered(anchors[leading], count) + salt) % count

    near = np.flatnonzero(np.add.reduceat(keys[order] & np.uint64(3) != SAME_ID, starts))
    features = pa.nulls(len(rows), DOCUMENT.field("features").type)
    nearness = policy.within[numbered.source] or policy.across
    if nearness and len(near):
        content = read_columns(store, numbered.chunk, nearness.signatures.reads, rows[near])
        sets = pa.chunked_array([as_lists(*nearness.signatures.features(batch)) for batch in batches(content)])
        features = spread(sets, near, len(rows))
    known = read_columns(store, numbered.chunk, ["id", "key", "width", "height", GIVEN_SPLIT], rows)
    width, height = (known[name].cast(pa.int64()).fill_null(0).to_numpy() for name in ("width", "height"))
    for_training = known[GIVEN_SPLIT].is_null().to_numpy()
    columns = {
        "document": numbers,
        "rank": as_ranks(place_of(numbered.first)[0], for_training, width * height, id_numbers(known["id"]), numbers),
        "source": np.full(len(rows), numbered.source, np.int32),
        "status": np.full(len(rows), UNDECIDED if is_new else KEPT, np.int8),
        "key": known["key"],
        "buckets": as_lists(keys[order], offsets),
        "sizes": as_lists(sizes[order], offsets),
        "features": features,
    }
    return pa.table(columns, schema=DOCUMENT), partitions

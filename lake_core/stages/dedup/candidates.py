"""Tasks that find which documents share a bucket, and send those, with their features, to their partitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.shuffle import Shuffle
from lake_core.runtime.buffers import id_numbers
from lake_core.runtime.chunk_lists import page_path
from lake_core.runtime.chunks import Chunk, batches, read_columns, read_output, spread
from lake_core.runtime.markers import read_marker
from lake_core.stages.dedup.groups import range_of, runs, scattered
from lake_core.stages.dedup.index import IndexDamagedError, Run, Tier, probe
from lake_core.stages.dedup.policy import OUTPUT, Policy
from lake_core.stages.dedup.pool import I64, ROW_BITS, SAME_ID, Member, Team, members_of, place_of, read_keys
from lake_core.stages.dedup.verification import DOCUMENT, KEPT, UNDECIDED, as_lists, as_ranks
from lake_core.stages.extract.contract import GIVEN_SPLIT
from lake_format.storage import Store

_KEYS = pa.schema({"key": pa.uint64(), "document": pa.int64(), "count": pa.int32()})
_LINKS = pa.schema({"key": pa.uint64(), "document": pa.int64(), "size": pa.int64(), "anchor": pa.int64()})


@dataclass(frozen=True, slots=True)
class Spread:
    """Sends a team's keys to the joins. Each goes once, with a count, so that a hot bucket is no load on its join."""

    store: Store
    policy: Policy
    keys: Shuffle
    number: int
    team: Team

    def __str__(self) -> str:
        return f"the bucket keys of {self.team[0].marker.rpartition('/')[0]}"

    def run(self) -> None:
        found = [read_keys(self.store, member, self.policy) for member in members_of(self.store, self.team)]
        keys, documents = (np.concatenate(column) for column in zip(*found, strict=True))
        order = np.argsort(keys)
        keys = keys[order]
        starts, counts = runs(keys)
        firsts = np.minimum.reduceat(documents[order], starts)
        table = pa.table([keys[starts], firsts, counts.astype(np.int32)], schema=_KEYS)
        self.keys.send(self.number, table, range_of(keys[starts], self.keys.parts))


@dataclass(frozen=True, slots=True)
class Join:
    """For one range of keys: indexes those that one document holds, and tells the holders of the others."""

    index: Store
    tiers: Sequence[Tier]
    alone: Run
    keys: Shuffle
    links: Shuffle  # its parts are the teams, then the tasks that fetch old documents
    firsts: I64  # each team's first document
    number: int

    def __str__(self) -> str:
        return f"bucket join {self.number}"

    def run(self) -> tuple[int, int, int]:
        """How many entries it has indexed, how many are in shared buckets, and how many of those are old."""
        new = self.keys.receive(self.number, _KEYS)
        keys, documents, counts = (column.to_numpy() for column in new.columns)
        if self.tiers:
            old = probe(self.index, self.tiers, np.unique(keys))
            keys, documents = np.concatenate([keys, old["key"]]), np.concatenate([documents, old["document"]])
            counts = np.concatenate([counts, np.ones(len(old), np.int32)])
        order = np.argsort(keys)
        keys, documents = keys[order], documents[order]
        starts, lengths = runs(keys)
        sizes = np.add.reduceat(counts[order], starts, dtype=np.int64)
        self.alone.write(self.index, self.number, keys[starts[sizes == 1]], documents[starts[sizes == 1]])

        shared, anchors = sizes > 1, np.minimum.reduceat(documents, starts)
        rows = np.repeat(shared, lengths)
        described = [np.repeat(values[shared], lengths[shared]) for values in (sizes, anchors)]
        documents = documents[rows]
        parts = self.firsts.searchsorted(documents, "right") - 1
        if (is_old := parts < 0).any():
            others = self.links.parts - len(self.firsts)
            parts[is_old] = len(self.firsts) + scattered(documents[is_old] >> ROW_BITS, others)
        self.links.send(self.number, pa.table([keys[rows], documents, *described], schema=_LINKS), parts)
        return int((~shared).sum()), int(sizes[shared].sum()), int(is_old.sum())


@dataclass(frozen=True, slots=True)
class Turn:
    """Where the decided pages of an earlier drop are."""

    source: int
    folder: str
    key: str


@dataclass(frozen=True, slots=True)
class Fetch:
    """Sends candidates to their partitions: a team's, or else old ones. No other text is read.

    A document's partition follows the first document of its buckets, so that most buckets are whole in one partition. A bucket
    of more than `crowd` is shared out.
    """

    store: Store
    policy: Policy
    links: Shuffle
    partitions: Shuffle
    crowd: int
    number: int
    team: Team
    turns: Sequence[Turn] = ()

    def __str__(self) -> str:
        return f"duplicate candidates, part {self.number}"

    def run(self) -> None:
        links = self.links.receive(self.number, _LINKS)
        found = (self._new(links) if self.team else self._old(links)) if len(links) else ()
        described = [self._describe(member, own) for member, own in found if len(own)]
        partitions = np.concatenate([np.zeros(0, np.int64), *(partitions for _, partitions in described)])
        self.partitions.send(
            self.number, pa.concat_tables([DOCUMENT.empty_table(), *(t for t, _ in described)]), partitions
        )

    def _new(self, links: pa.Table) -> Iterator[tuple[Member, pa.Table]]:
        for member in members_of(self.store, self.team):
            keys, documents = read_keys(self.store, member, self.policy)
            places = pc.index_in(keys, links["key"])
            own = links.take(places.drop_null())
            yield member, own.set_column(1, "document", [documents[places.is_valid().to_numpy(False)]])

    def _old(self, links: pa.Table) -> Iterator[tuple[Member, pa.Table]]:
        links, read_page = links.sort_by("document"), lru_cache(1)(partial(read_marker, self.store))
        documents = links["document"].to_numpy()
        for first in (np.unique(documents >> ROW_BITS) << ROW_BITS).tolist():
            turn, page, at = place_of(first)
            path = page_path(self.turns[turn].folder, OUTPUT, self.turns[turn].key, page)
            if (marker := read_page(path)) is None:
                raise IndexDamagedError(f"{self.store.url(path)} is damaged or missing.")
            member = Member(first, self.turns[turn].source, Chunk.from_json(marker["units"][at]))
            span, chunk = member.span(documents), member.chunk
            kept = read_output(self.store, chunk.path(chunk.top), ["reason"])["reason"].is_null().to_numpy()
            yield member, links[span].filter(kept[documents[span] - first])

    def _describe(self, member: Member, links: pa.Table) -> tuple[pa.Table, I64]:
        keys, documents, sizes, anchors = (column.to_numpy() for column in links.columns)
        order = np.lexsort((anchors, sizes > self.crowd, documents))
        starts, _ = runs(documents[order])
        leading, offsets = order[starts], np.append(starts, len(order))
        numbers, rows = documents[leading], documents[leading] - member.first
        salt = scattered(numbers, -(-sizes[leading] // self.crowd))
        partitions = (scattered(anchors[leading], self.partitions.parts) + salt) % self.partitions.parts

        near = np.flatnonzero(np.add.reduceat(keys[order] & np.uint64(3) != SAME_ID, starts))
        features = pa.nulls(len(rows), DOCUMENT.field("features").type)
        if (nearness := self.policy.within[member.source] or self.policy.across) and len(near):
            content = read_columns(self.store, member.chunk, nearness.signatures.reads, rows[near])
            sets = pa.chunked_array([as_lists(*nearness.signatures.features(batch)) for batch in batches(content)])
            features = spread(sets, near, len(rows))
        known = read_columns(self.store, member.chunk, ["id", "key", "width", "height", GIVEN_SPLIT], rows)
        width, height = (known[name].cast(pa.int64()).fill_null(0).to_numpy() for name in ("width", "height"))
        for_training = known[GIVEN_SPLIT].is_null().to_numpy()
        columns = {
            "document": numbers,
            "rank": as_ranks(place_of(member.first)[0], for_training, width * height, id_numbers(known["id"]), numbers),
            "source": np.full(len(rows), member.source, np.int32),
            "status": np.full(len(rows), UNDECIDED if self.team else KEPT, np.int8),
            "key": known["key"],
            "buckets": as_lists(keys[order], offsets),
            "sizes": as_lists(sizes[order], offsets),
            "features": features,
        }
        return pa.table(columns, schema=DOCUMENT), partitions

"""Finding the training documents that are copies of held-out ones, whichever landed first.

Dedup keeps the earlier of two copies, which is wrong when the later one is for testing. Held-out documents are few, so
they are gathered first, and each worker compares its chunks with all of them.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from lake_core.base.keys import cache_key
from lake_core.base.parallel import batched
from lake_core.runtime.buffers import id_numbers
from lake_core.runtime.chunk_lists import ChunkList, ChunkPage, Place
from lake_core.runtime.chunks import (
    Chunk,
    Rows,
    StageOutput,
    batches,
    kept_rows,
    output_path,
    read_base,
    read_columns,
    read_output,
    spread,
    with_reasons,
    write_output,
)
from lake_core.runtime.loaded import loaded
from lake_core.runtime.stage import stage_key
from lake_core.runtime.statistics import Stopwatch, compare
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup.decisions import COLUMNS
from lake_core.stages.dedup.policy import BUCKET_LIMIT, REASONS, VERSION, Nearness, Policy, salted_keys
from lake_core.stages.dedup.pool import I64, U64, band_keys, target_salts
from lake_core.stages.dedup.verification import as_lists
from lake_core.stages.extract.contract import GIVEN_SPLIT, HELD_OUT
from lake_core.stages.select.placement import split_numbers
from lake_format.storage import Store

OUTPUT = "held_out_copies"

_CHUNKS_A_FILE = 16
_TWIN = pa.schema(
    {
        "row": pa.int64(),
        "source": pa.int32(),
        "duplicate_of": pa.string(),
        "twin_key": pa.uint64(),
        "similarity": pa.float32(),
        "is_near": pa.bool_(),
    }
)


@dataclass(frozen=True)
class SourceChunk:
    source: int  # its place in the policy
    chunk: Chunk
    drawn: Mapping[str, float] = field(default_factory=dict)  # the splits that count beside the given ones

    def rows(self, store: Store, *, held_out: bool) -> Rows:
        """Its kept documents of the other splits, or those for training."""
        kept = kept_rows(read_base(store, self.chunk))
        known = read_columns(store, self.chunk, ["key", GIVEN_SPLIT], kept)
        is_drawn = split_numbers(known["key"].to_numpy(), self.drawn) > 0
        return kept[(known[GIVEN_SPLIT].is_valid().to_numpy() | is_drawn) == held_out]


@dataclass(frozen=True)
class HeldOut:
    """The gathered documents. Their files lie in scratch space, since their features would give erased text away."""

    store: Store
    scratch: Store
    policy: Policy
    files: tuple[str, ...]

    def twins(self, own: SourceChunk) -> pa.Table:
        """For each training document of the chunk that has any, its closest held-out copy."""
        index: _Index = loaded((OUTPUT, self.scratch.url()), partial(_Index, self))
        rows = own.rows(self.store, held_out=False)
        if not len(rows) or not self.files:
            return _TWIN.empty_table()
        ids = id_numbers(read_columns(self.store, own.chunk, ["id"], rows)["id"])[:, :1]
        best = {row: (1.0, False, twin) for row, twin in zip(*index.by_id.candidates(ids).tolist(), strict=True)}
        for column, nearness in _comparisons(self.policy, own.source).items():
            places, twins = index.by_bands(column).candidates(_keys(self.store, own.chunk, nearness, rows))
            wanted = (index.sources[twins] == own.source) == (column == "within")
            for place, twin, similarity in self._verified(
                own.chunk, rows, nearness, index, column, places[wanted], twins[wanted]
            ):
                if similarity > best.get(place, (0.0,))[0]:
                    best[place] = similarity, True, twin
        places = sorted(best)
        similarities, near, found = ([best[place][at] for place in places] for at in range(3))
        known = index.documents.take(pa.array(found, pa.int64()))
        return pa.table([rows[places], known["source"], known["id"], known["key"], similarities, near], schema=_TWIN)

    def _verified(
        self, chunk: Chunk, rows: Rows, nearness: Nearness, index: "_Index", column: str, places: I64, twins: I64
    ) -> Iterator[tuple[int, int, float]]:
        from lake_core.stages.dedup.greedy import jaccard

        if not len(places):
            return
        distinct_places, distinct_twins = np.unique(places), np.unique(twins)
        own = _features(self.store, chunk, nearness, rows[distinct_places])
        theirs = index.features(column, distinct_twins)
        targets = target_salts(self.store, chunk, nearness, rows)
        for place, twin in zip(places.tolist(), twins.tolist(), strict=True):
            one = own[distinct_places.searchsorted(place)].values.to_numpy()
            other = theirs[distinct_twins.searchsorted(twin)].values.to_numpy()
            if bool(targets[place]) != bool(index.targets[twin]):
                one = np.sort(one ^ targets[place] ^ index.targets[twin])
            yield place, twin, jaccard(one, other, nearness.threshold)


@contextmanager
def gathered(workspace: Workspace, policy: Policy, chunks: Sequence[SourceChunk]) -> Iterator[HeldOut]:
    with workspace.scratch() as scratch:
        groups = enumerate(batched(chunks, _CHUNKS_A_FILE))
        tasks = [_Gather(workspace.outputs, scratch, policy, some, f"{number}.parquet") for number, some in groups]
        counts = workspace.engine.run("gathering held-out documents", tasks)
        files = tuple(task.file for task, count in zip(tasks, counts, strict=True) if count)
        yield HeldOut(workspace.outputs, scratch, policy, files)


def without_held_out_copies(pools: Sequence[ChunkList], policy: Policy) -> list[ChunkList]:
    """Each source's pages, with an output that removes the copies of the documents whose files landed with a split."""
    held_out, revisions = [], []
    for source, pool in enumerate(pools):
        own = [
            Chunk.from_json(chunk)
            for chunk in ChunkList(pool, OUTPUT, OUTPUT).cached_total("units", [], partial(_with_splits, pool))
        ]
        folders = {chunk.folder for chunk in own}
        held_out += [SourceChunk(source, chunk) for chunk in own]
        revisions += [drop.revision for drop in pool.drops if drop.folder in folders]
    nearnesses = [one and (one.threshold, stage_key(one.signatures)) for one in (*policy.within, policy.across)]
    identity = cache_key(VERSION, nearnesses, [(one.source, one.chunk.top.key) for one in held_out], revisions)
    return [_WithoutCopies(pool, cache_key(identity, at), at, policy, held_out) for at, pool in enumerate(pools)]


def _with_splits(pool: ChunkList, found: list[Any], drops: range) -> list[Any]:
    return found + [chunk for chunk in pool.chunks(drops) if chunk.outputs[0].statistics.counts.get(HELD_OUT)]


def _comparisons(policy: Policy, source: int) -> dict[str, Nearness]:
    both = {"within": policy.within[source], "across": policy.across}
    return {name: nearness for name, nearness in both.items() if nearness}


def _keys(store: Store, chunk: Chunk, nearness: Nearness, rows: Rows) -> U64:
    """Also as they are without targets: a test set often lacks the labels that its copies in training have."""
    keys, targets = band_keys(store, chunk, nearness, rows), target_salts(store, chunk, nearness, rows)
    return np.hstack([keys, salted_keys(keys, targets)]) if targets.any() else keys


def _features(store: Store, chunk: Chunk, nearness: Nearness, rows: Rows) -> pa.ChunkedArray:
    content = read_columns(store, chunk, nearness.signatures.reads, rows)
    return pa.chunked_array([as_lists(*nearness.signatures.features(batch)) for batch in batches(content)])


@dataclass(frozen=True)
class _Gather:
    store: Store
    scratch: Store
    policy: Policy
    chunks: Sequence[SourceChunk]
    file: str

    def __str__(self) -> str:
        return f"the held-out documents of {self.chunks[0].chunk}"

    def run(self) -> int:
        tables = []
        for own in self.chunks:
            rows = own.rows(self.store, held_out=True)
            if not len(rows):
                continue
            table = read_columns(self.store, own.chunk, ["id", "key"], rows)
            table = table.append_column("source", pa.array(np.full(len(rows), own.source, np.int32)))
            targets = np.zeros(len(rows), np.uint64)
            for name in ("within", "across"):
                bands = features = as_lists(np.zeros(0, np.uint64), np.zeros(len(rows) + 1, np.int64))
                if nearness := _comparisons(self.policy, own.source).get(name):
                    keys = _keys(self.store, own.chunk, nearness, rows)
                    targets = target_salts(self.store, own.chunk, nearness, rows)
                    bands = as_lists(keys.ravel(), np.arange(len(rows) + 1) * keys.shape[1])
                    features = _features(self.store, own.chunk, nearness, rows)
                table = table.append_column(f"{name} bands", bands).append_column(f"{name} features", features)
            tables.append(table.append_column("targets", pa.array(targets)))
        if tables:
            write_output(self.scratch, self.file, pa.concat_tables(tables))
        return sum(map(len, tables))


class _Buckets:
    """The documents that have each key."""

    def __init__(self, keys: U64, documents: I64) -> None:
        order = np.argsort(keys, kind="stable")
        self._keys, self._documents = keys[order], documents[order]

    def candidates(self, keys: U64) -> I64:
        """Two rows: places in `keys`, and for each a document that shares one of them."""
        starts, stops = self._keys.searchsorted(keys), self._keys.searchsorted(keys, "right")
        pairs = {
            (place, document)
            for place, band in np.argwhere((starts < stops) & (keys != 0)).tolist()
            for document in self._documents[starts[place, band] : stops[place, band]][:BUCKET_LIMIT].tolist()
        }
        return np.array(sorted(pairs), np.int64).reshape(-1, 2).T


class _Index:
    def __init__(self, held_out: HeldOut) -> None:
        self._scratch, self._files = held_out.scratch, held_out.files
        self._buckets: dict[str, _Buckets] = {}

    @cached_property
    def _tables(self) -> list[pa.Table]:
        return [read_output(self._scratch, file, ["id", "key", "source", "targets"]) for file in self._files]

    @cached_property
    def documents(self) -> pa.Table:
        return pa.concat_tables(self._tables).combine_chunks()

    @cached_property
    def sources(self) -> I64:
        return self.documents["source"].to_numpy()

    @cached_property
    def targets(self) -> U64:
        return self.documents["targets"].to_numpy()

    @cached_property
    def by_id(self) -> _Buckets:
        return _Buckets(id_numbers(self.documents["id"])[:, 0], np.arange(len(self.documents)))

    def by_bands(self, column: str) -> _Buckets:
        if column not in self._buckets:
            bands = pa.concat_tables(read_output(self._scratch, file, [f"{column} bands"]) for file in self._files)[0]
            lists = bands.combine_chunks()
            self._buckets[column] = _Buckets(lists.flatten().to_numpy(), lists.value_parent_indices().to_numpy())
        return self._buckets[column]

    def features(self, column: str, documents: I64) -> pa.ChunkedArray:
        """The documents' numbers ascend."""
        found: list[pa.Array] = []
        first = 0
        for file, table in zip(self._files, self._tables, strict=True):
            rows = documents[(first <= documents) & (documents < first + len(table))] - first
            found += read_output(self._scratch, file, [f"{column} features"], rows)[0].chunks if len(rows) else []
            first += len(table)
        return pa.chunked_array(found)


class _WithoutCopies(ChunkList):
    def __init__(
        self, below: ChunkList, identity: str, source: int, policy: Policy, chunks: Sequence[SourceChunk]
    ) -> None:
        super().__init__(below, OUTPUT, identity)
        self._source, self._policy, self._held_out = source, policy, chunks

    def compute(self, places: Sequence[Place]) -> list[ChunkPage]:
        pages = self.below.load(places)
        with gathered(self.workspace, self._policy, self._held_out) as held_out:
            chunks = [SourceChunk(self._source, chunk) for page in pages for chunk in page.chunks]
            tasks = [_Remove(held_out, own, cache_key(self.identity, own.chunk.top.key)) for own in chunks]
            outputs = iter(self.workspace.engine.run("copies of held-out documents", tasks))
        return self.keep([page.under(list(islice(outputs, len(page.chunks)))) for page in pages])


@dataclass(frozen=True)
class _Remove:
    held_out: HeldOut
    own: SourceChunk
    key: str

    def __str__(self) -> str:
        return f"the copies of held-out documents in {self.own.chunk}"

    def run(self) -> StageOutput:
        store, chunk, watch = self.held_out.store, self.own.chunk, Stopwatch()
        before, twins = read_base(store, chunk), self.held_out.twins(self.own)
        rows = twins["row"].to_numpy()
        kinds = 2 * (twins["source"].to_numpy() != self.own.source) + twins["is_near"].to_numpy()
        after = with_reasons(before, spread(pa.array(REASONS).take(kinds), rows, len(before)))
        for name in COLUMNS:
            after = after.append_column(name, spread(twins[name], rows, len(before)))
        write_output(store, output_path(chunk.folder, OUTPUT, self.key), after)
        return StageOutput(OUTPUT, self.key, COLUMNS, watch.stamp(compare(before, after)))

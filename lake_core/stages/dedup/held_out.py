"""Finding the training documents that are copies of held-out ones, whichever landed first.

Dedup keeps the earlier of two copies, which is wrong when the later one is for testing. Held-out documents are few, so
they are gathered first, and each worker compares its chunks with all of them.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress

import numpy as np
import pyarrow as pa

from lake_core.base.keys import cache_key
from lake_core.base.parallel import batched
from lake_core.runtime.buffers import id_numbers
from lake_core.runtime.chunk_lists import ChunkList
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
from lake_core.runtime.totals import CachedTotal
from lake_core.runtime.work import Inputs, Work
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup.decisions import COLUMNS
from lake_core.stages.dedup.policy import BUCKET_LIMIT, I64, REASONS, U64, VERSION, Nearness, Policy, salted_keys
from lake_core.stages.dedup.signatures import band_keys, target_salts
from lake_core.stages.dedup.verification import as_lists
from lake_core.stages.extract.contract import GIVEN_SPLIT, HELD_OUT
from lake_core.stages.select.placement import Splits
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
    drawn: Splits = field(default_factory=Splits)  # the splits that count beside the given ones

    @property
    def where(self) -> str:
        return self.chunk.where

    def rows(self, store: Store, *, held_out: bool) -> Rows:
        """Its kept documents of the other splits, or those for training."""
        kept = kept_rows(read_base(store, self.chunk))
        known = read_columns(store, self.chunk, [*self.drawn.reads, GIVEN_SPLIT], kept)
        is_drawn = self.drawn.numbers(known) > 0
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
        groups = list(batched(chunks, _CHUNKS_A_FILE))
        files = [f"{number}.parquet" for number in range(len(groups))]
        gather = partial(_gather, workspace.outputs, scratch, policy)
        counts = workspace.engine.map("gathering held-out documents", gather, groups, files)
        yield HeldOut(workspace.outputs, scratch, policy, tuple(compress(files, counts)))


def plan_held_out_copies(given: Sequence[Inputs], policy: Policy) -> list[ChunkList]:
    """Where `remove_held_out_copies` writes, going by the held-out chunks that earlier builds found."""
    return _without_copies([_held_out_total(inputs) for inputs in given], policy)[1]


def remove_held_out_copies(given: Sequence[Inputs], policy: Policy) -> list[ChunkList]:
    """Each source's chunks, with an output that removes the copies of the documents that landed with a split."""
    totals = [_held_out_total(inputs) for inputs in given]
    for total in (total for total in totals if total.new_drops):
        new = [one for one in total.chunks.read(total.new_drops) if one.outputs[0].statistics.counts.get(HELD_OUT)]
        total.update(total.value + new)
    chunks, lists = _without_copies(totals, policy)
    planned = [Work.to_finish(inputs, own) for inputs, own in zip(given, lists, strict=True)]
    needed = chunks if any(work.unfinished for work in planned) else []
    with gathered(given[0].workspace, policy, needed) as held_out:
        return [
            work.map(partial(_remove, held_out, at, work.chunks.identity)).chunks for at, work in enumerate(planned)
        ]


def _held_out_total(inputs: Inputs) -> CachedTotal:
    """The chunks that have documents with a split."""
    return CachedTotal(inputs.chunks, OUTPUT, [])


def _without_copies(totals: Sequence[CachedTotal], policy: Policy) -> tuple[list[SourceChunk], list[ChunkList]]:
    held_out, revisions = [], []
    for source, total in enumerate(totals):
        own = [Chunk.from_json(chunk) for chunk in total.value]
        folders = {chunk.folder for chunk in own}
        held_out += [SourceChunk(source, chunk) for chunk in own]
        revisions += [drop.revision for drop in total.chunks.drops if drop.folder in folders]
    nearnesses = [one and (one.threshold, stage_key(one.signatures)) for one in (*policy.within, policy.across)]
    identity = cache_key(VERSION, nearnesses, [(one.source, one.chunk.top.key) for one in held_out], revisions)
    return held_out, [ChunkList(total.chunks, OUTPUT, cache_key(identity, at)) for at, total in enumerate(totals)]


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


def _gather(store: Store, scratch: Store, policy: Policy, chunks: Sequence[SourceChunk], file: str) -> int:
    tables = []
    for own in chunks:
        rows = own.rows(store, held_out=True)
        if not len(rows):
            continue
        table = read_columns(store, own.chunk, ["id", "key"], rows)
        table = table.append_column("source", pa.array(np.full(len(rows), own.source, np.int32)))
        targets = np.zeros(len(rows), np.uint64)
        for name in ("within", "across"):
            bands = features = as_lists(np.zeros(0, np.uint64), np.zeros(len(rows) + 1, np.int64))
            if nearness := _comparisons(policy, own.source).get(name):
                keys = _keys(store, own.chunk, nearness, rows)
                targets = target_salts(store, own.chunk, nearness, rows)
                bands = as_lists(keys.ravel(), np.arange(len(rows) + 1) * keys.shape[1])
                features = _features(store, own.chunk, nearness, rows)
            table = table.append_column(f"{name} bands", bands).append_column(f"{name} features", features)
        tables.append(table.append_column("targets", pa.array(targets)))
    if tables:
        write_output(scratch, file, pa.concat_tables(tables))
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


def _remove(held_out: HeldOut, source: int, identity: str, chunk: Chunk) -> StageOutput:
    store, key, watch = held_out.store, cache_key(identity, chunk.top.key), Stopwatch()
    before, twins = read_base(store, chunk), held_out.twins(SourceChunk(source, chunk))
    rows = twins["row"].to_numpy()
    kinds = 2 * (twins["source"].to_numpy() != source) + twins["is_near"].to_numpy()
    after = with_reasons(before, spread(pa.array(REASONS).take(kinds), rows, len(before)))
    for name in COLUMNS:
        after = after.append_column(name, spread(twins[name], rows, len(before)))
    write_output(store, output_path(chunk.folder, OUTPUT, key), after)
    return StageOutput(OUTPUT, key, COLUMNS, watch.stamp(compare(before, after)))

"""Writing the segments that have no shards yet, in batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from lake_core.base.keys import cache_key
from lake_core.base.parallel import each
from lake_core.base.stored import stored_as
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import Chunk
from lake_core.runtime.hashed import hash_files, hash_in_name
from lake_core.runtime.markers import marker_path, read_marker, write_marker
from lake_core.runtime.statistics import KEPT_ROWS, Statistics, add_counts, added_by_worker
from lake_core.runtime.workspace import Workspace
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.shards.rows import RowShape
from lake_core.stages.shards.tasks import COUNTED, assemble, bucket_ranges, tokenize
from lake_format.manifest import Shard
from lake_format.published import index_key, shard_key

STAGE = "shards"
VERSION = 2
_BATCH_SEGMENTS = 256
_BATCH_BYTES = 512 << 20  # of documents per worker: it bounds scratch space, and the work that a crash loses


@dataclass(frozen=True)
class SourceRows:
    """What one source gives a dataset."""

    shape: RowShape
    screening: ScreeningStage
    ledgers: ChunkList


@dataclass(frozen=True)
class Written:
    """One segment's shards. Only rows that passed the second scan are in them."""

    source: str
    shards: Sequence[Shard]
    counts: Mapping[str, Mapping[str, int]]
    statistics: Sequence[Statistics] = stored_as("figures")

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Written":
        shards, statistics = [Shard(**s) for s in values["shards"]], [Statistics(**f) for f in values["figures"]]
        return cls(values["source"], shards, values["counts"], statistics)


@dataclass(frozen=True)
class _Segment:
    chunks: tuple[Chunk, ...]
    marker: str


def write_segments(
    workspace: Workspace, dataset: str, source: SourceRows, shard_size: int, planned: Iterable[tuple[Chunk, ...]]
) -> Iterator[Written]:
    """One for each that is planned, in order."""
    shape = source.shape.identity(source.shape.schema.names)

    def segment(chunks: tuple[Chunk, ...]) -> _Segment:
        chunks = tuple(chunk for chunk in chunks if chunk.top.statistics.records_out)
        # The key follows which rows are kept, not why, so a change upstream that keeps the same rows costs nothing.
        rows = [(u.folder, u.up_to(source.screening.name).top.key, u.top.statistics.counts[KEPT_ROWS]) for u in chunks]
        return _Segment(chunks, marker_path(f"segments/{dataset}", STAGE, cache_key(VERSION, shape, shard_size, rows)))

    nothing = Written(source.shape.source, [], {name: {} for name in COUNTED}, [])
    for batch in _batches(map(segment, planned), _BATCH_BYTES * workspace.engine.workers):
        written = _still_stored(workspace, dataset, [one.marker for one in batch if one.chunks])
        if due := [one for one in batch if one.chunks and one.marker not in written]:
            for one, result in zip(due, _write_batch(workspace, dataset, source, due, shard_size), strict=True):
                write_marker(workspace.outputs, one.marker, result)
                written[one.marker] = result
        yield from (written.get(one.marker, nothing) for one in batch)


def are_intact(workspace: Workspace, dataset: str, shards: Iterable[Shard], marker: str) -> bool:
    """A file that has changed since the marker was written is hashed, so that no version inherits damage."""
    keys = [key for s in shards for key in (shard_key(dataset, s.sha256), index_key(dataset, s.index))]
    store, stamp = workspace.published, workspace.outputs.stat(marker)
    entries = [entry for entry in each(store, store.stat, keys) if entry]
    if stamp is None or len(entries) < len(keys):
        return False
    doubtful = [entry for entry in entries if entry.modified >= stamp.modified]
    hashes = hash_files(workspace.engine, "checking shards", store, doubtful)
    return all(found == hash_in_name(key) for key, found in hashes.items())


def _still_stored(workspace: Workspace, dataset: str, markers: Sequence[str]) -> dict[str, Written]:
    found = zip(markers, each(workspace.outputs, partial(read_marker, workspace.outputs), markers), strict=True)
    stored = {marker: Written.from_json(values) for marker, values in found if values}
    return {marker: one for marker, one in stored.items() if are_intact(workspace, dataset, one.shards, marker)}


def _batches(segments: Iterable[_Segment], most_bytes: int) -> Iterator[list[_Segment]]:
    batch: list[_Segment] = []
    size = 0
    for segment in segments:
        batch.append(segment)
        size += sum(chunk.top.statistics.bytes_out for chunk in segment.chunks)
        if size >= most_bytes or len(batch) == _BATCH_SEGMENTS:
            yield batch
            batch, size = [], 0
    yield batch


def _write_batch(
    workspace: Workspace, dataset: str, source: SourceRows, batch: Sequence[_Segment], shard_size: int
) -> list[Written]:
    engine, chunks = workspace.engine, [chunk for segment in batch for chunk in segment.chunks]
    with workspace.scratch() as scratch:
        send = partial(tokenize, workspace.outputs, scratch, source.shape, source.screening)
        sent = iter(engine.map("tokens", send, chunks, map(str, range(len(chunks)))))
        tokenized = [list(islice(sent, len(segment.chunks))) for segment in batch]
        assembling = [list(bucket_ranges(done, shard_size)) for done in tokenized]
        parts = [part for own in assembling for part in own]
        threads = 1 if engine.is_cluster else max(1, engine.workers // max(len(parts), 1))  # with the cores left over
        write = partial(assemble, scratch, workspace.dataset_store(dataset), source.shape, shard_size, threads)
        assembled = iter(engine.map(STAGE, write, parts))
    written = []
    for done, tasks in zip(tokenized, assembling, strict=True):
        own = list(islice(assembled, len(tasks)))
        counts = {name: add_counts(result.counts[name] for result in done) for name in COUNTED}
        statistics = added_by_worker([result.statistics for result in done] + [statistics for _, statistics in own])
        written.append(Written(source.shape.source, [s for shards, _ in own for s in shards], counts, statistics))
    return written

"""Writing the segments that have no shards yet, in waves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from lake_core.base.keys import cache_key, stored_sha256
from lake_core.runtime.figures import Figures, add_counts
from lake_core.runtime.hashed import hash_files, hash_in_name
from lake_core.runtime.memos import memo_path, recall, remember
from lake_core.runtime.units import DropUnits, Unit
from lake_core.runtime.workspace import Workspace
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.select.ledger import KEPT_ROWS
from lake_core.stages.shards.rows import RowShape
from lake_core.stages.shards.segments import plan_segments
from lake_core.stages.shards.tasks import COUNTED, Assemble, Tokenize, bucket_ranges
from lake_format.manifest import Shard
from lake_format.published import index_key, shard_key, tokenizer_key

STAGE = "shards"
VERSION = 1
_WAVE_BYTES = 512 << 20  # of documents per worker: it bounds scratch space, and the work that a crash loses


@dataclass(frozen=True)
class SourceRows:
    """What one source gives a dataset."""

    shape: RowShape
    screening: ScreeningStage
    ledgers: Sequence[DropUnits]


@dataclass(frozen=True)
class Written:
    """One segment's shards. Only rows that passed the second scan are in them."""

    source: str
    shards: Sequence[Shard]
    counts: Mapping[str, Mapping[str, int]]
    figures: Sequence[Figures]

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Written":
        shards, figures = [Shard(**s) for s in values["shards"]], [Figures(**f) for f in values["figures"]]
        return cls(values["source"], shards, values["counts"], figures)


@dataclass(frozen=True)
class _Segment:
    source: SourceRows
    units: tuple[Unit, ...]
    memo: str


def write_shards(workspace: Workspace, dataset: str, sources: Sequence[SourceRows], shard_size: int) -> list[Written]:
    segments = [segment for source in sources for segment in _segments(dataset, source, shard_size)]
    written = _still_stored(workspace, dataset, segments)
    for wave in _waves([s for s in segments if s.memo not in written], _WAVE_BYTES * workspace.engine.workers):
        for segment, result in zip(wave, _write_wave(workspace, dataset, wave, shard_size), strict=True):
            remember(workspace.outputs, segment.memo, result)
            written[segment.memo] = result
    tokenizer = sources[0].shape.tokenizer
    if tokenizer and tokenizer.file:
        key = tokenizer_key(dataset, tokenizer.file.sha256)
        if stored_sha256(workspace.published, key) != tokenizer.file.sha256:
            workspace.published.write(key, tokenizer.file.read())
    return [written[segment.memo] for segment in segments]


def _still_stored(workspace: Workspace, dataset: str, segments: Sequence[_Segment]) -> dict[str, Written]:
    """By memo. A file that has changed since its memo was written is hashed, so that no version inherits damage."""
    store = workspace.published
    present = {entry.key: entry for folder in ("shards", "indexes") for entry in store.list(f"{dataset}/{folder}")}
    memos = {entry.key: entry.modified for entry in workspace.outputs.list(f"segments/{dataset}")}
    written, doubtful = {}, {}
    for memo in (segment.memo for segment in segments if segment.memo in memos):
        if found := recall(workspace.outputs, memo):
            stored = Written.from_json(found)
            keys = [key for s in stored.shards for key in (shard_key(dataset, s.sha256), index_key(dataset, s.index))]
            if all(key in present for key in keys):
                written[memo] = stored
                doubtful[memo] = [present[key] for key in keys if present[key].modified >= memos[memo]]
    hashes = hash_files(workspace.engine, "checking shards", store, [e for own in doubtful.values() for e in own])
    for memo, entries in doubtful.items():
        if any(hashes[entry.key] != hash_in_name(entry.key) for entry in entries):
            del written[memo]
        elif entries:
            remember(workspace.outputs, memo, written[memo])
    return written


def _segments(dataset: str, source: SourceRows, shard_size: int) -> Iterator[_Segment]:
    shape = source.shape.identity(source.shape.schema.names)
    for planned in plan_segments(source.ledgers, shard_size):
        if units := tuple(unit for unit in planned if unit.top.figures.records_out):
            # The key follows which rows are kept, not why, so a change upstream that keeps the same rows costs nothing.
            rows = [(u.folder, u.up_to(source.screening.name).top.key, u.top.figures.counts[KEPT_ROWS]) for u in units]
            key = cache_key(VERSION, shape, shard_size, rows)
            yield _Segment(source, units, memo_path(f"segments/{dataset}", STAGE, key))


def _waves(segments: Sequence[_Segment], most_bytes: int) -> Iterator[list[_Segment]]:
    wave: list[_Segment] = []
    size = 0
    for segment in segments:
        wave.append(segment)
        size += sum(unit.top.figures.bytes_out for unit in segment.units)
        if size >= most_bytes or segment is segments[-1]:
            yield wave
            wave, size = [], 0


def _write_wave(workspace: Workspace, dataset: str, wave: Sequence[_Segment], shard_size: int) -> list[Written]:
    with workspace.scratch() as scratch:
        tokenizing = [
            [
                Tokenize(workspace.outputs, scratch, segment.source.shape, segment.source.screening, unit, f"{n}-{at}")
                for at, unit in enumerate(segment.units)
            ]
            for n, segment in enumerate(wave)
        ]
        results = iter(workspace.engine.run("tokens", [task for tasks in tokenizing for task in tasks]))
        tokenized = [list(islice(results, len(tasks))) for tasks in tokenizing]
        assembling = [
            [
                Assemble(scratch, workspace.shelf(dataset), tasks[0].shape, shard_size, senders, buckets)
                for senders in [tuple(task.key for task in tasks)]
                for buckets in bucket_ranges(sum((r.bucket_sizes for r in done[1:]), done[0].bucket_sizes), shard_size)
            ]
            for tasks, done in zip(tokenizing, tokenized, strict=True)
        ]
        assembled = iter(workspace.engine.run(STAGE, [task for tasks in assembling for task in tasks]))
    written = []
    for segment, done, tasks in zip(wave, tokenized, assembling, strict=True):
        own = list(islice(assembled, len(tasks)))
        counts = {name: add_counts(result.counts[name] for result in done) for name in COUNTED}
        figures = [result.figures for result in done] + [figures for _, figures in own]
        written.append(Written(segment.source.shape.source, [s for shards, _ in own for s in shards], counts, figures))
    return written

"""Writing the segments that have no shards yet, in waves."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from lake_core.base.keys import cache_key
from lake_core.base.parallel import each
from lake_core.runtime.figures import KEPT_ROWS, Figures, add_counts, added_by_worker
from lake_core.runtime.hashed import hash_files, hash_in_name
from lake_core.runtime.memos import memo_path, recall, remember
from lake_core.runtime.pages import Pages
from lake_core.runtime.units import Unit
from lake_core.runtime.workspace import Workspace
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.shards.rows import RowShape
from lake_core.stages.shards.tasks import COUNTED, Assemble, Tokenize, bucket_ranges
from lake_format.manifest import Shard
from lake_format.published import index_key, shard_key

STAGE = "shards"
VERSION = 2
_WAVE_SEGMENTS = 256
_WAVE_BYTES = 512 << 20  # of documents per worker: it bounds scratch space, and the work that a crash loses


@dataclass(frozen=True)
class SourceRows:
    """What one source gives a dataset."""

    shape: RowShape
    screening: ScreeningStage
    ledgers: Pages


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
    units: tuple[Unit, ...]
    memo: str


def write_segments(
    workspace: Workspace, dataset: str, source: SourceRows, shard_size: int, planned: Iterable[tuple[Unit, ...]]
) -> Iterator[Written]:
    """One for each that is planned, in order."""
    shape = source.shape.identity(source.shape.schema.names)

    def segment(units: tuple[Unit, ...]) -> _Segment:
        units = tuple(unit for unit in units if unit.top.figures.records_out)
        # The key follows which rows are kept, not why, so a change upstream that keeps the same rows costs nothing.
        rows = [(u.folder, u.up_to(source.screening.name).top.key, u.top.figures.counts[KEPT_ROWS]) for u in units]
        return _Segment(units, memo_path(f"segments/{dataset}", STAGE, cache_key(VERSION, shape, shard_size, rows)))

    nothing = Written(source.shape.source, [], {name: {} for name in COUNTED}, [])
    for wave in _waves(map(segment, planned), _WAVE_BYTES * workspace.engine.workers):
        written = _still_stored(workspace, dataset, [one.memo for one in wave if one.units])
        if due := [one for one in wave if one.units and one.memo not in written]:
            for one, result in zip(due, _write_wave(workspace, dataset, source, due, shard_size), strict=True):
                remember(workspace.outputs, one.memo, result)
                written[one.memo] = result
        yield from (written.get(one.memo, nothing) for one in wave)


def are_intact(workspace: Workspace, dataset: str, shards: Iterable[Shard], memo: str) -> bool:
    """A file that has changed since the memo was written is hashed, so that no version inherits damage."""
    keys = [key for s in shards for key in (shard_key(dataset, s.sha256), index_key(dataset, s.index))]
    store, stamp = workspace.published, workspace.outputs.stat(memo)
    entries = [entry for entry in each(store, store.stat, keys) if entry]
    if stamp is None or len(entries) < len(keys):
        return False
    doubtful = [entry for entry in entries if entry.modified >= stamp.modified]
    hashes = hash_files(workspace.engine, "checking shards", store, doubtful)
    return all(found == hash_in_name(key) for key, found in hashes.items())


def _still_stored(workspace: Workspace, dataset: str, memos: Sequence[str]) -> dict[str, Written]:
    found = zip(memos, each(workspace.outputs, partial(recall, workspace.outputs), memos), strict=True)
    stored = {memo: Written.from_json(values) for memo, values in found if values}
    return {memo: one for memo, one in stored.items() if are_intact(workspace, dataset, one.shards, memo)}


def _waves(segments: Iterable[_Segment], most_bytes: int) -> Iterator[list[_Segment]]:
    wave: list[_Segment] = []
    size = 0
    for segment in segments:
        wave.append(segment)
        size += sum(unit.top.figures.bytes_out for unit in segment.units)
        if size >= most_bytes or len(wave) == _WAVE_SEGMENTS:
            yield wave
            wave, size = [], 0
    yield wave


def _write_wave(
    workspace: Workspace, dataset: str, source: SourceRows, wave: Sequence[_Segment], shard_size: int
) -> list[Written]:
    with workspace.scratch() as scratch:
        tokenizing = [
            [
                Tokenize(workspace.outputs, scratch, source.shape, source.screening, unit, f"{n}-{at}")
                for at, unit in enumerate(segment.units)
            ]
            for n, segment in enumerate(wave)
        ]
        results = iter(workspace.engine.run("tokens", [task for tasks in tokenizing for task in tasks]))
        tokenized = [list(islice(results, len(tasks))) for tasks in tokenizing]
        assembling = [
            [
                Assemble(scratch, workspace.shelf(dataset), source.shape, shard_size, senders, buckets)
                for senders, buckets in bucket_ranges(done, shard_size)
            ]
            for done in tokenized
        ]
        assembled = iter(workspace.engine.run(STAGE, [task for tasks in assembling for task in tasks]))
    written = []
    for done, tasks in zip(tokenized, assembling, strict=True):
        own = list(islice(assembled, len(tasks)))
        counts = {name: add_counts(result.counts[name] for result in done) for name in COUNTED}
        figures = added_by_worker([result.figures for result in done] + [figures for _, figures in own])
        written.append(Written(source.shape.source, [s for shards, _ in own for s in shards], counts, figures))
    return written

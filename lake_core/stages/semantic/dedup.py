"""The `semantic_dedup` stage: in order, a document goes if a kept one is close enough to it.

One task decides for the whole dataset, with the kept documents' vectors in a USearch index. So every removal has a kept
twin, and the result does not depend on the number of workers.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import cache_key
from lake_core.base.tasks import Needs
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import (
    Chunk,
    StageOutput,
    kept_rows,
    output_path,
    read_base,
    read_columns,
    with_reasons,
    write_output,
)
from lake_core.runtime.stage import JointStage, stage_key
from lake_core.runtime.statistics import Stopwatch, compare
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.stages.dedup.targets import targets_in
from lake_core.stages.extract.contract import GIVEN_SPLIT
from lake_core.stages.semantic.model import check_extra
from lake_core.stages.semantic.stage import EMBEDDING
from lake_format.errors import SettingsError
from lake_format.schema import IMAGES
from lake_format.storage import Store

STAGE = "semantic_dedup"
MOST_DOCUMENTS = 20_000_000
_BYTES_A_DOCUMENT = 1200
_TWIN = {"duplicate_of": pa.string(), "similarity": pa.float64(), "twin_key": pa.uint64()}
_BESIDE_THE_TEXT = ("label", "rejected", "tools", IMAGES)  # which an embedding does not show

Removals = dict[int, tuple[str, float, int]]  # by row of a chunk: the values of `_TWIN`


@dataclass(frozen=True)
class SemanticCopies(JointStage):
    name = STAGE
    version = 1
    reads = (EMBEDDING, "id", "key", GIVEN_SPLIT, "metadata", *_BESIDE_THE_TEXT)
    writes = tuple(_TWIN)
    libraries = ("usearch",)
    replayed = True

    threshold: float
    rank: int  # of its source, by the dataset's `prefer`

    def identity(self) -> Mapping[str, Any]:
        return {"threshold": self.threshold, "rank": self.rank}

    def warm_up(self) -> None:
        check_extra()

    @classmethod
    def plan_together(cls, sources: Sequence[tuple[Any, Inputs]]) -> list[Work]:
        given = [
            (stage_key(stage), one.chunks.key, [drop.revision for drop in one.chunks.drops]) for stage, one in sources
        ]
        return [Work.to_finish(one, ChunkList(one.chunks, STAGE, cache_key(given))) for _, one in sources]

    @classmethod
    def run_together(cls, sources: Sequence[tuple[Any, Work]]) -> list[StageResult]:
        (first, work), removals = sources[0], {}
        if any(work.unfinished for _, work in sources):
            chunks = [
                chunk for _, one in sorted(sources, key=lambda pair: pair[0].rank) for chunk in one.inputs.chunks.read()
            ]
            count = sum(chunk.top.statistics.records_out for chunk in chunks)
            if count > MOST_DOCUMENTS:
                raise SettingsError(
                    f"`semantic_dedup` takes up to {MOST_DOCUMENTS:,} documents, and would get {count:,}. Narrow the "
                    "dataset with `where`, or split it into several and mix those."
                )
            decide = partial(_decide, work.chunks.store, first.threshold)
            [found] = work.workspace.engine.map(STAGE, decide, [chunks], needs=Needs(memory=count * _BYTES_A_DOCUMENT))
            removals = {chunk.path(chunk.top): own for chunk, own in zip(chunks, found, strict=True)}
        write = partial(_write, work.chunks.store)
        return [one.map(write, lambda chunk: removals[chunk.path(chunk.top)]) for _, one in sources]


def _documents(store: Store, chunks: Sequence[Chunk], held_out: bool) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """With the chunk's position and the row."""
    for at, chunk in enumerate(chunks):
        rows = kept_rows(read_base(store, chunk))
        is_held_out = read_columns(store, chunk, [GIVEN_SPLIT], rows)[0].is_valid().to_numpy()
        rows = rows[is_held_out == held_out]
        table = read_columns(store, chunk, SemanticCopies.reads, rows)
        is_whole = targets_in(table["metadata"].combine_chunks()).is_null()
        for name in _BESIDE_THE_TEXT:
            is_whole = pc.and_(is_whole, table[name].is_null())
        table = table.select([EMBEDDING, "id", "key"]).append_column("is_whole", is_whole)
        yield from ((at, row, one) for row, one in zip(rows.tolist(), table.to_pylist(), strict=True) if one[EMBEDDING])


def _decide(store: Store, threshold: float, chunks: Sequence[Chunk]) -> list[Removals]:
    """Documents that landed in a held-out split come first, and all stay."""
    from usearch.index import Index

    removals: list[Removals] = [{} for _ in chunks]
    index: Any = None
    kept: list[tuple[str, int]] = []
    for held_out in (True, False):
        for at, row, document in _documents(store, chunks, held_out):
            vector = np.frombuffer(document[EMBEDDING], "<f2")
            if index is None:
                index = Index(ndim=len(vector), metric="cos", dtype="f16")
            if kept and document["is_whole"] and not held_out:
                nearest = index.search(vector, 1, threads=1)
                similarity = min(1, round(1 - float(nearest.distances[0]), 4))
                if similarity >= threshold:
                    id, key = kept[int(nearest.keys[0])]
                    removals[at][row] = id, similarity, key
                    continue
            index.add(len(kept), vector, threads=1)
            kept.append((document["id"], document["key"]))
    return removals


def _write(store: Store, chunk: Chunk, removals: Removals) -> StageOutput:
    watch, before = Stopwatch(), read_base(store, chunk)
    twins = [removals.get(row) for row in range(len(before))]
    after = with_reasons(before, pa.array([twin and f"{STAGE}:copy" for twin in twins], pa.string()))
    for at, (name, kind) in enumerate(_TWIN.items()):
        after = after.append_column(name, pa.array([twin and twin[at] for twin in twins], kind))
    key = cache_key(STAGE, chunk.top.key, sorted(removals.items()))
    write_output(store, output_path(chunk.folder, STAGE, key), after)
    return StageOutput(STAGE, key, tuple(_TWIN), watch.stamp(compare(before, after)))

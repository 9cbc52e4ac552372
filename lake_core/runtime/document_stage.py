"""Stages that judge each document on its own."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import cache_key
from lake_core.base.tasks import ONE_CORE
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import (
    BATCH_BYTES,
    Chunk,
    StageOutput,
    batches,
    kept_rows,
    output_path,
    read_base,
    read_columns,
    spread,
    write_output,
)
from lake_core.runtime.markers import marker_path, read_marker, write_marker
from lake_core.runtime.one_pass import Step
from lake_core.runtime.stage import Stage, stage_key
from lake_core.runtime.statistics import Stopwatch, add_counts, compare
from lake_core.runtime.work import StageResult, Work
from lake_format.errors import SettingsError
from lake_format.storage import Store


@dataclass(frozen=True)
class Verdicts:
    """What a stage says about a batch. Every array has one entry per document of the batch."""

    # Strings: null keeps the document, and the name of a rule removes it. None keeps them all.
    rules: pa.Array | None = None
    # New columns, the same names and types for every batch. Under the name of an earlier column, such as `text`,
    # a value replaces the earlier one and a null leaves it, so that text is copied only where it changes.
    columns: Mapping[str, pa.Array] = field(default_factory=dict)
    # Added up over batches and shown with the stage's statistics.
    counts: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Measure:
    """One value that a stage measured on one document, for `lake explain`."""

    rule: str
    value: float | str
    limit: str  # in words, such as "at least 50"
    passed: bool


class RecordError(SettingsError):
    """A stage failed on one row of a batch. The place of its record is added to the message."""

    def __init__(self, problem: str, fix: str = "", row: int = 0) -> None:
        super().__init__(f"{problem}. {fix}")
        self.problem, self.fix, self.row = problem, fix, row


class DocumentStage(Stage):
    """A pure function from a batch of documents and its settings to verdicts."""

    @property
    def batch_bytes(self) -> int:
        return BATCH_BYTES

    @property
    def is_repeatable(self) -> bool:
        """False if its values may differ from one build to the next. `lake reproduce` then takes the stored ones."""
        return True

    @abstractmethod
    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        """Judge a few megabytes of documents that every earlier stage kept, possibly none.

        A document's verdict never depends on its neighbours. Text columns are `pa.string()`, and may be slices.
        """

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        """The values behind the verdict on a batch of one document."""
        return []

    def recount(self, stored: Mapping[str, Any]) -> list[Measure]:
        """What a record's row of this stage's output tells, for a stage that `lake explain` does not run again."""
        return []

    def for_drop(self, store: Store, chunks: Iterable[Chunk]) -> Self:
        """Itself with what it has to know of a whole drop. `chunks` are that drop's, after all the earlier ones."""
        return self

    def run(self, work: Work) -> StageResult:
        judge = partial(judge_chunk, work.chunks.store, self, stage_key(self), work.chunks.content)
        return work.map(judge, needs=self.needs)

    def step(self, results: Mapping[str, StageResult], chunks: ChunkList) -> Step | None:
        if self.needs != ONE_CORE:
            return None
        return partial(judge_step, chunks.store, self, stage_key(self), chunks.content)


def judge_step(store: Store, stage: DocumentStage, identity: str, content: str, chunk: Chunk) -> Chunk:
    return chunk.under(judge_chunk(store, stage, identity, content, chunk))


def output_key(identity: str, chunk: Chunk) -> str:
    return cache_key(identity, chunk.top.key)


def judge_chunk(store: Store, stage: DocumentStage, identity: str, content: str, chunk: Chunk) -> StageOutput:
    """The stage's output for one chunk, which is computed unless it is stored."""
    key = output_key(identity, chunk)
    marker = marker_path(chunk.folder, stage.name, key)
    if found := read_marker(store, marker):
        return StageOutput.from_json(found)
    output = judge_afresh(store, stage, content, chunk, key)
    write_marker(store, marker, output)
    return output


def judge_afresh(store: Store, stage: DocumentStage, content: str, chunk: Chunk, key: str) -> StageOutput:
    watch, before = Stopwatch(), read_base(store, chunk)
    rows = kept_rows(before)
    judged: list[tuple[int, Verdicts]] = []
    for batch in batches(read_columns(store, chunk, stage.reads, rows), stage.batch_bytes):
        try:
            judged.append((len(batch), stage.judge(batch)))
        except RecordError as error:
            row = rows[sum(length for length, _ in judged) + error.row]
            place = f"drop {chunk.drop}, file {before['file'][row]}, record {before['record'][row]}"
            raise SettingsError(f"{error.problem}, at {place}. {error.fix}") from None
    output = write_verdicts(store, stage, content, chunk, key, before, judged)
    return replace(output, statistics=watch.stamp(output.statistics))


def write_verdicts(
    store: Store,
    stage: Stage,
    content: str,
    chunk: Chunk,
    key: str,
    before: pa.Table,
    judged: Sequence[tuple[int, Verdicts]],
) -> StageOutput:
    """`judged` has the length of each batch of the kept rows, with the verdicts on it."""
    rows = kept_rows(before)

    def column(parts: list[pa.Array]) -> pa.ChunkedArray:
        return spread(pa.chunked_array(parts), rows, len(before))

    added = {label: column([v.columns[label] for _, v in judged]) for label in stage.writes}
    rules = column([pa.nulls(n, pa.string()) if v.rules is None else v.rules.cast(pa.string()) for n, v in judged])
    reasons = pc.coalesce(before["reason"], pc.binary_join_element_wise(stage.name, rules, ":"))
    sizes = before["size"]
    if content in added:
        sizes = pc.coalesce(pc.binary_length(added[content]).cast(pa.int64()), sizes)
    after = pa.table({"file": before["file"], "record": before["record"], "reason": reasons, "size": sizes} | added)
    write_output(store, output_path(chunk.folder, stage.name, key), after)
    statistics = replace(compare(before, after), counts=add_counts(v.counts for _, v in judged))
    return StageOutput(stage.name, key, tuple(added), statistics)

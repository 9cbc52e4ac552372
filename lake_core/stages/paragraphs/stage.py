"""The `paragraph_dedup` stage. It is exact: no Bloom filter, so no size to choose and no race between threads."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.metrics import Metric, metric_of
from lake_core.runtime.stage import Stage, stage_key
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.settings.cleaning import ParagraphDedup
from lake_core.settings.rules import Rule
from lake_core.stages.dedup.batch import Batch, Judged
from lake_core.stages.dedup.incremental import Decided, Dedup, run_dedup
from lake_core.stages.dedup.index import Run
from lake_core.stages.dedup.policy import Policy
from lake_core.stages.dedup.sizes import Sizes
from lake_core.stages.paragraphs.tasks import DECISIONS, STAGE, decide, join_ngrams, send_ngrams

_BYTES_A_WORD = 6


@dataclass(frozen=True)
class RepeatedParagraphs(Stage):
    name = STAGE
    version = 1
    replayed = True

    settings: ParagraphDedup

    @property
    def reads(self) -> tuple[str, ...]:
        return ("text",)

    @property
    def writes(self) -> tuple[str, ...]:
        return ("text", *DECISIONS)

    def identity(self) -> Mapping[str, Any]:
        return self.settings.model_dump() | {"unicode": unicodedata.unidata_version}

    def setting_behind(self, rule: str) -> str:
        return f"{STAGE}.threshold"

    def metrics(self, batch: pa.RecordBatch, written: Mapping[str, pa.Array]) -> list[Metric]:
        rule = Rule("repeated", "seen_share", "at most", self.settings.threshold, is_share=True)
        return [metric_of(rule.measure, written[rule.measure], rule, self.setting_behind(rule.name))]

    def plan(self, inputs: Inputs) -> Work:
        return Work.to_finish(inputs, _ParagraphDedup(inputs.chunks, self).decided[0])

    def run(self, work: Work) -> StageResult:
        return run_dedup(STAGE, [work])[0]

    def other_files(self, result: StageResult) -> Iterable[str]:
        assert isinstance(result.chunks, Decided)
        return result.chunks.other_files()


class _Sizes(Sizes):
    @property
    def entries(self) -> int:
        return self.bytes // _BYTES_A_WORD


class _ParagraphDedup(Dedup):
    """A signature is an n-gram's hash. It is exact, so there are no candidates to verify."""

    output = STAGE

    def __init__(self, chunks: ChunkList, stage: RepeatedParagraphs) -> None:
        super().__init__([chunks], [stage_key(stage)])
        self._stage = stage

    def new_sizes(self, workers: int) -> Sizes:
        return _Sizes(Policy(()), workers, weight=4)

    def judge(self, batch: Batch) -> Judged:
        engine, scratch, settings = batch.engine, batch.scratch, self._stage.settings
        groups = batch.sizes.groups
        joins = batch.sizes.joins(batch.tiers) if groups else 0
        send = partial(send_ngrams, batch.store, scratch, settings.ngram, joins)
        keys, _ = engine.shuffle("signatures", send, groups, scratch, joins)
        run = Run.new(max(joins, 1), batch.sizes.entries, bare=True)
        join = partial(join_ngrams, batch.index, batch.tiers, run, keys)
        seen, indexed = engine.shuffle("buckets", join, range(joins), scratch, len(groups))
        keys.discard()
        write = partial(decide, batch.store, settings.threshold, stage_key(self._stage), seen)
        return Judged(write, sum(indexed), (run,) if groups else ())

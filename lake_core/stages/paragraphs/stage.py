"""The `paragraph_dedup` stage. It is exact: no Bloom filter, so no size to choose and no race between threads."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.metrics import Metric, metric_of
from lake_core.runtime.stage import Inputs, Stage, StageResult, stage_key
from lake_core.runtime.workspace import Workspace
from lake_core.settings.cleaning import ParagraphDedup
from lake_core.settings.rules import Rule
from lake_core.stages.dedup.batch import Batch
from lake_core.stages.dedup.candidates import Turn
from lake_core.stages.dedup.index import Run, Tier
from lake_core.stages.dedup.passes import Decided, Pass
from lake_core.stages.dedup.policy import Policy
from lake_core.stages.dedup.pool import Team
from lake_core.stages.dedup.sizes import Sizes
from lake_core.stages.paragraphs.tasks import DECISIONS, STAGE, Join, Mark, Spread
from lake_format.storage import Store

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

    def run(self, workspace: Workspace, inputs: Inputs) -> StageResult:
        return StageResult.of_chunks(_Pass(workspace, inputs.pages, self).decided[0])

    def other_files(self, workspace: Workspace, inputs: Inputs, output: StageResult) -> Iterable[str]:
        assert isinstance(output.pages, Decided)
        return output.pages.other_files()


class _Sizes(Sizes):
    @property
    def entries(self) -> int:
        return self.bytes // _BYTES_A_WORD


class _Pass(Pass):
    output = STAGE

    def __init__(self, workspace: Workspace, pool: ChunkList, stage: RepeatedParagraphs) -> None:
        super().__init__(workspace, STAGE, [pool], [stage_key(stage)])
        self._stage = stage

    def _sizes(self) -> Sizes:
        return _Sizes(Policy(()), self._workspace.engine.workers, weight=4)

    def _new_batch(self, scratch: Store, sizes: Sizes) -> Batch:
        return _Batch(self._workspace, scratch, self.index, sizes, self._stage)


class _Batch(Batch):
    def __init__(
        self, workspace: Workspace, scratch: Store, index: Store, sizes: Sizes, stage: RepeatedParagraphs
    ) -> None:
        super().__init__(workspace, scratch, index, STAGE, sizes)
        self._stage = stage

    def judge(self, tiers: Sequence[Tier], turns: Sequence[Turn]) -> tuple[int, tuple[Run, ...]]:
        if not self._teams:
            return 0, ()
        keys, ngram = self._exchange("keys", len(self._teams), self._sizes.joins(tiers)), self._stage.settings.ngram
        self._step("n-grams", (Spread(self._store, ngram, keys, *one) for one in enumerate(self._teams)), keys)
        seen = self._verdicts = self._exchange("seen", keys.parts, len(self._teams))
        fresh = Run.new(keys.parts, self._sizes.entries, bare=True)
        indexed = self._step("join", (Join(self._index, tiers, fresh, keys, seen, n) for n in range(keys.parts)), seen)
        keys.discard()
        return sum(indexed), (fresh,)

    def _mark(self, keys: Mapping[int, str], number: int, team: Team) -> Mark:
        assert self._verdicts
        return Mark(self._store, self._stage.settings, stage_key(self._stage), self._verdicts, number, team)

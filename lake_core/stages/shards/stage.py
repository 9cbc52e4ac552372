"""The `shards` stage: it draws the sample, writes the ledger, and tokenizes what is left into shards."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lake_core.base.keys import cache_key, stored_sha256
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.stage import Inputs, JointStage, StageResult
from lake_core.runtime.statistics import added, in_steps
from lake_core.runtime.workspace import Workspace
from lake_core.settings.model import Sample
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.select import ledger
from lake_core.stages.select.sample import sample_fraction
from lake_core.stages.shards.copies import count_copies
from lake_core.stages.shards.coverage import check_coverage, coverage_warnings
from lake_core.stages.shards.lists import list_shards
from lake_core.stages.shards.repeats import Counts, Repeated
from lake_core.stages.shards.rows import RowShape
from lake_core.stages.shards.writing import STAGE, VERSION, SourceRows
from lake_format.fingerprint import fingerprint
from lake_format.manifest import Shard, summands
from lake_format.pages import paged
from lake_format.published import tokenizer_key


@dataclass(frozen=True)
class Shards(JointStage):
    name = STAGE
    version = VERSION
    publishes = True

    dataset: str
    shape: RowShape
    screening: ScreeningStage  # every row is scanned once more
    shard_size: int
    sample: Sample | None
    max_unknown: float = 1
    counts: Counts | None = None  # in place of its own, for a version that an erasure has taken copies from

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.shape.reads(self.shape.schema.names), *ledger.READS)

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers", *["duckdb"] * bool(self.shape.upsample))

    @property
    def columns(self) -> Mapping[str, str]:
        return self.shape.added

    def setting_behind(self, rule: str) -> str:
        return "upsample" if self.shape.upsample and not rule else self.name

    def warm_up(self) -> None:
        if self.shape.upsample:
            self.shape.upsample.check()

    def identity(self) -> Mapping[str, Any]:
        return {
            "columns": self.shape.identity(self.shape.schema.names),
            "shard_size": self.shard_size,
            "sample": self.sample and self.sample.model_dump(),
            "ledger": ledger.FORMAT,
            "max_unknown": self.max_unknown,
        }

    @classmethod
    def run_together(cls, workspace: Workspace, sources: Sequence[tuple[Any, Inputs]]) -> list[StageResult]:
        first: Shards = sources[0][0]
        fraction, seed, tokenizer = 1.0, 0, first.shape.tokenizer
        if first.sample:
            fraction = sample_fraction(first.sample, [(stage.shape, inputs.pages) for stage, inputs in sources])
            seed = first.sample.seed
        ledgers = [ledger.ledgers_of(inputs.pages, fraction, seed) for _, inputs in sources]
        copies = [count_copies(own, first.dataset) for own in ledgers]
        counts = first.counts or Counts(workspace.published, first.dataset, [table for own in copies for table in own])
        outputs = [
            replace(stage._output(workspace, own, counts), fraction=fraction, copies=tables)
            for (stage, _), own, tables in zip(sources, ledgers, copies, strict=True)
        ]
        if tokenizer and tokenizer.file and workspace.due is None:
            key = tokenizer_key(first.dataset, tokenizer.file.sha256)
            if stored_sha256(workspace.published, key) != tokenizer.file.sha256:
                workspace.published.write(key, tokenizer.file.read())
        return outputs

    def _output(self, workspace: Workspace, ledgers: ChunkList, counts: Counts) -> StageResult:
        steps = in_steps(added(ledgers.totals()[0]), ledger.STAGES)
        by_copies = self.shape.upsample and self.shape.upsample.by_copies
        rows = Repeated(ledgers, self.shape, counts) if by_copies else ledgers
        listed = list_shards(workspace, self.dataset, SourceRows(self.shape, self.screening, rows), self.shard_size)
        rest = listed.rest
        coverage = added(rest.statistics).counts
        if workspace.due is None:
            check_coverage(coverage, self.shape.source, self.dataset, self.max_unknown)
        shards = paged(Shard, self.dataset, listed.pages, rest.shards, workspace.published.read)
        return StageResult(
            key=cache_key(fingerprint(summands(shards)), self.shard_size),
            pages=ledgers,
            statistics=rest.statistics,
            shards=shards,
            warnings=[*self._warnings(), *coverage_warnings(coverage, self.shape.source, self.dataset)],
            counts=rest.counts,
            ledger={stage: [steps[stage]] for stage in ledger.STAGES},
        )

    def _warnings(self) -> Iterator[str]:
        tokenizer = self.shape.tokenizer
        if self.shape.conversations and tokenizer and tokenizer.file and not tokenizer.template:
            yield (
                f"The conversations of `{self.shape.source}` are tokenized as plain `role: content` text. For a "
                f"model's own tokens, set `chat_template: tokenizer` on `{self.dataset}`."
            )

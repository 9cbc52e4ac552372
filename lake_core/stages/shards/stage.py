"""The `shards` stage: it draws the sample, writes the ledger, and tokenizes what is left into shards."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lake_core.base.keys import cache_key, stored_sha256
from lake_core.base.tasks import Engine
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.stage import JointStage
from lake_core.runtime.statistics import added, in_steps
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.settings.model import Sample
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.select import ledger
from lake_core.stages.select.sample import sample_fraction
from lake_core.stages.shards.copies import copies_counted, count_copies
from lake_core.stages.shards.coverage import check_coverage, coverage_warnings
from lake_core.stages.shards.lists import list_shards, shards_total
from lake_core.stages.shards.repeats import Counts, repeats_of, write_repeats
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
    def plan_together(cls, sources: Sequence[tuple[Any, Inputs]]) -> list[Work]:
        """The work is that of the ledgers, and of the drops that the cached list of shards does not cover."""
        first: Shards = sources[0][0]
        fraction, seed = first._sample(sources, None)
        ledgers = [ledger.plan_ledgers(inputs, fraction, seed) for _, inputs in sources]
        tables = [t for own in ledgers if first._by_copies for t in copies_counted(own.chunks, first.dataset)]
        counts = first.counts or Counts(ledgers[0].workspace.published, first.dataset, tables)
        planned = []
        for (stage, _), work in zip(sources, ledgers, strict=True):
            total = shards_total(first.dataset, stage._rows(work.chunks, counts), first.shard_size)
            unfinished = dict.fromkeys(total.new_drops, 0) | dict(work.unfinished)
            planned.append(replace(work, unfinished=dict(sorted(unfinished.items()))))
        return planned

    @classmethod
    def run_together(cls, sources: Sequence[tuple[Any, Work]]) -> list[StageResult]:
        first: Shards = sources[0][0]
        workspace, given = sources[0][1].workspace, [(stage, work.inputs) for stage, work in sources]
        fraction, seed = first._sample(given, workspace.engine)
        planned = [ledger.plan_ledgers(inputs, fraction, seed) for _, inputs in given]
        ledgers = [ledger.write_ledgers(work, fraction, seed) for work in planned]
        copies = [count_copies(workspace, own.chunks, first.dataset) for own in ledgers]
        counts = first.counts or Counts(workspace.published, first.dataset, [table for own in copies for table in own])
        results = [
            replace(stage._write(inputs, own, counts), fraction=fraction, copies=tables)
            for (stage, inputs), own, tables in zip(given, ledgers, copies, strict=True)
        ]
        tokenizer = first.shape.tokenizer
        if tokenizer and tokenizer.file:
            key = tokenizer_key(first.dataset, tokenizer.file.sha256)
            if stored_sha256(workspace.published, key) != tokenizer.file.sha256:
                workspace.published.write(key, tokenizer.file.read())
        return results

    def _sample(self, sources: Sequence[tuple["Shards", Inputs]], engine: Engine | None) -> tuple[float, int]:
        """Its share and its seed."""
        if self.sample is None:
            return 1.0, 0
        given = [(stage.shape, inputs.chunks) for stage, inputs in sources]
        return sample_fraction(self.sample, given, engine), self.sample.seed

    @property
    def _by_copies(self) -> bool:
        return bool(self.shape.upsample and self.shape.upsample.by_copies)

    def _rows(self, ledgers: ChunkList, counts: Counts) -> SourceRows:
        chunks = repeats_of(ledgers, self.shape, counts) if self._by_copies else ledgers
        return SourceRows(self.shape, self.screening, chunks)

    def _write(self, inputs: Inputs, ledgers: StageResult, counts: Counts) -> StageResult:
        workspace, rows = inputs.workspace, self._rows(ledgers.chunks, counts)
        steps = in_steps(added(ledgers.statistics), ledger.STAGES)
        if self._by_copies:
            write_repeats(Work.to_finish(inputs, rows.ledgers), self.shape, counts)
        listed = list_shards(workspace, self.dataset, rows, self.shard_size)
        rest = listed.rest
        coverage = added(rest.statistics).counts
        check_coverage(coverage, self.shape.source, self.dataset, self.max_unknown)
        shards = paged(Shard, self.dataset, listed.pages, rest.shards, workspace.published.read)
        return StageResult(
            key=cache_key(fingerprint(summands(shards)), self.shard_size),
            chunks=ledgers.chunks,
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
                f"model's own tokens, set `chat_template: tokenizer` on `{self.dataset}`, unless they have pictures."
            )

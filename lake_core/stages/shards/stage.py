"""The `shards` stage: it draws the sample, writes the ledger, and tokenizes what is left into shards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lake_core.base.keys import cache_key
from lake_core.runtime.figures import add_counts, in_steps
from lake_core.runtime.stage import Inputs, JointStage, Output
from lake_core.runtime.units import DropUnits, units_of
from lake_core.runtime.workspace import Workspace
from lake_core.settings.model import Sample
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.select import ledger
from lake_core.stages.select.sample import sample_fraction
from lake_core.stages.shards.rows import RowShape
from lake_core.stages.shards.tasks import COUNTED
from lake_core.stages.shards.waves import STAGE, VERSION, SourceRows, Written, write_shards
from lake_format.fingerprint import fingerprint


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

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.shape.reads(self.shape.schema.names), *ledger.READS)

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers",)

    def identity(self) -> Mapping[str, Any]:
        return {
            "columns": self.shape.identity(self.shape.schema.names),
            "shard_size": self.shard_size,
            "sample": self.sample and self.sample.model_dump(),
            "ledger": ledger.FORMAT,
        }

    @classmethod
    def run_together(cls, workspace: Workspace, sources: Sequence[tuple[Any, Inputs]]) -> list[Output]:
        first: Shards = sources[0][0]
        fraction, seed = 1.0, 0
        if first.sample:
            fraction = sample_fraction(workspace, first.sample, first.shape.tokenizer, [i.drops for _, i in sources])
            seed = first.sample.seed
        rows = [
            SourceRows(stage.shape, stage.screening, ledger.write_ledgers(workspace, inputs.drops, fraction, seed))
            for stage, inputs in sources
        ]
        written = write_shards(workspace, first.dataset, rows, first.shard_size)
        return [
            first._output(own.ledgers, [one for one in written if one.source == own.shape.source], fraction)
            for own in rows
        ]

    def _output(self, ledgers: Sequence[DropUnits], written: Sequence[Written], fraction: float) -> Output:
        shards = [shard for segment in written for shard in segment.shards]
        steps = [in_steps(unit.top.figures, ledger.STAGES) for unit in units_of(ledgers)]
        return Output(
            key=cache_key(fingerprint(shards), self.shard_size),
            drops=ledgers,
            figures=[figures for segment in written for figures in segment.figures],
            shards=shards,
            counts={name: add_counts(segment.counts[name] for segment in written) for name in COUNTED},
            fraction=fraction,
            ledger={stage: [step[stage] for step in steps] for stage in ledger.STAGES},
        )

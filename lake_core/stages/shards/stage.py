"""The `shards` stage: it draws the sample, writes the ledger, and tokenizes what is left into shards."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lake_core.base.keys import cache_key, stored_sha256
from lake_core.runtime.figures import added, in_steps
from lake_core.runtime.pages import Pages
from lake_core.runtime.stage import Inputs, JointStage, Output
from lake_core.runtime.workspace import Workspace
from lake_core.settings.model import Sample
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.select import ledger
from lake_core.stages.select.sample import sample_fraction
from lake_core.stages.shards.lists import list_shards
from lake_core.stages.shards.rows import RowShape
from lake_core.stages.shards.waves import STAGE, VERSION, SourceRows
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
        }

    @classmethod
    def run_together(cls, workspace: Workspace, sources: Sequence[tuple[Any, Inputs]]) -> list[Output]:
        first: Shards = sources[0][0]
        fraction, seed, tokenizer = 1.0, 0, first.shape.tokenizer
        if first.sample:
            fraction = sample_fraction(first.sample, [(stage.shape, inputs.pages) for stage, inputs in sources])
            seed = first.sample.seed
        outputs = [
            stage._output(workspace, ledger.ledgers_of(i.pages, fraction, seed), fraction) for stage, i in sources
        ]
        if tokenizer and tokenizer.file and workspace.due is None:
            key = tokenizer_key(first.dataset, tokenizer.file.sha256)
            if stored_sha256(workspace.published, key) != tokenizer.file.sha256:
                workspace.published.write(key, tokenizer.file.read())
        return outputs

    def _output(self, workspace: Workspace, ledgers: Pages, fraction: float) -> Output:
        steps = in_steps(added(ledgers.totals()[0]), ledger.STAGES)
        listed = list_shards(workspace, self.dataset, SourceRows(self.shape, self.screening, ledgers), self.shard_size)
        rest = listed.rest
        shards = paged(Shard, self.dataset, listed.pages, rest.shards, workspace.published.read)
        return Output(
            key=cache_key(fingerprint(summands(shards)), self.shard_size),
            pages=ledgers,
            figures=rest.figures,
            shards=shards,
            warnings=list(self._warnings()),
            counts=rest.counts,
            fraction=fraction,
            ledger={stage: [steps[stage]] for stage in ledger.STAGES},
        )

    def _warnings(self) -> Iterator[str]:
        tokenizer = self.shape.tokenizer
        if self.shape.conversations and tokenizer and tokenizer.file and not tokenizer.template:
            yield (
                f"The conversations of `{self.shape.source}` are tokenized as plain `role: content` text. For a "
                f"model's own tokens, set `chat_template: tokenizer` on `{self.dataset}`."
            )

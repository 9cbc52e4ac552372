"""The `labels` stage: it reads the dataset's tables, and the ledgers of the sources that they describe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lake_core.base.keys import cache_key
from lake_core.runtime.stage import JointStage
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.settings.model import LabelSettings
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.shards.labels import VERSION, Attachment, write_labels


@dataclass(frozen=True)
class Labels(JointStage):
    name = "labels"
    version = VERSION
    publishes = True

    dataset: str
    taken: tuple[str, ...]  # the columns that the dataset's stages add
    # These two are None for a source that is described.
    table: LabelSettings | None = None
    screening: ScreeningStage | None = None
    of_pictures: bool = False

    @property
    def reads(self) -> tuple[str, ...]:
        return ("id", *self.screening.reads) if self.screening else ()

    def identity(self) -> Mapping[str, Any]:
        return {"table": self.table and self.table.model_dump(), "taken": self.taken} | (
            {"pictures": True} if self.of_pictures else {}
        )

    def plan(self, inputs: Inputs) -> Work:
        return Work(inputs, inputs.chunks)

    @classmethod
    def run_together(cls, sources: Sequence[tuple[Any, Work]]) -> list[StageResult]:
        first: Labels = sources[0][0]
        ledgers = {work.inputs.source: work.chunks for stage, work in sources if not stage.table}
        only = next(iter(ledgers), "")
        attachments = [
            Attachment(
                stage.table, stage.screening, work.chunks, ledgers.get(stage.table.of or only), stage.of_pictures
            )
            for stage, work in sources
            if stage.table and work.chunks.drops
        ]
        written = write_labels(sources[0][1].workspace, first.dataset, attachments, first.taken)
        results = []
        for inputs in (work.inputs for _, work in sources):
            own = [table for table, _ in written if table.source == inputs.source]
            warnings = [
                f"Keys of `{table.source}` that match no document of {first.dataset}: {table.unmatched:,}."
                for table in own
                if table.unmatched
            ]
            warnings += [one for table, said in written if table.source == inputs.source for one in said]
            results.append(
                StageResult(cache_key([t.sha256 for t in own]), inputs.chunks, inputs.passed_on(), warnings, labels=own)
            )
        return results

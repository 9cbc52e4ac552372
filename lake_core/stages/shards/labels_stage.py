"""The `labels` stage: it reads the dataset's tables, and the ledgers of the sources that they describe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lake_core.base.keys import cache_key
from lake_core.runtime.stage import Inputs, JointStage, StageResult
from lake_core.runtime.statistics import passed_on
from lake_core.runtime.workspace import Workspace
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

    @property
    def reads(self) -> tuple[str, ...]:
        return ("id", *self.screening.reads) if self.screening else ()

    def identity(self) -> Mapping[str, Any]:
        return {"table": self.table and self.table.model_dump(), "taken": self.taken}

    @classmethod
    def run_together(cls, workspace: Workspace, sources: Sequence[tuple[Any, Inputs]]) -> list[StageResult]:
        first: Labels = sources[0][0]
        ledgers = {inputs.source: inputs.pages for stage, inputs in sources if not stage.table}
        only = next(iter(ledgers), "")
        attachments = [
            Attachment(stage.table, stage.screening, inputs.pages, ledgers.get(stage.table.of or only))
            for stage, inputs in sources
            if stage.table and inputs.landed and workspace.due is None
        ]
        written = write_labels(workspace, first.dataset, attachments, first.taken)
        outputs = []
        for _, inputs in sources:
            own = [table for table, _ in written if table.source == inputs.source]
            statistics = [passed_on(one) for one in inputs.pages.totals()[0]]
            warnings = [
                f"Keys of `{table.source}` that match no document of {first.dataset}: {table.unmatched:,}."
                for table in own
                if table.unmatched
            ]
            warnings += [one for table, said in written if table.source == inputs.source for one in said]
            outputs.append(
                StageResult(cache_key([t.sha256 for t in own]), inputs.pages, statistics, warnings, labels=own)
            )
        return outputs

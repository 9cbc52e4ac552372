"""The `scores` stage: several models' scores as columns, with no cut."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from lake_core.base.tasks import Needs
from lake_core.runtime.chunk_lists import ChunkList, ChunkPage, Place
from lake_core.runtime.chunks import Chunk, Rows, StageOutput, output_path, read_output
from lake_core.runtime.document_stage import DocumentStage, Judge, Measure, Verdicts
from lake_core.runtime.layers import Layered
from lake_core.runtime.stage import Inputs, StageResult, stage_key
from lake_core.runtime.statistics import charged
from lake_core.runtime.workspace import Workspace
from lake_core.stages.filters.scores import ScoringStage
from lake_format.storage import Store


@dataclass(frozen=True)
class NamedScores(DocumentStage):
    """Each model has an output of its own beside the chunk's, so adding or changing one runs no other again."""

    name = "scores"
    version = 1

    models: Mapping[str, ScoringStage]

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for model in self.models.values() for name in model.reads))

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(self.models)

    @property
    def columns(self) -> Mapping[str, str]:
        return dict.fromkeys(self.models, "float")

    @property
    def libraries(self) -> tuple[str, ...]:
        return tuple({name for model in self.models.values() for name in model.libraries})

    @property
    def needs(self) -> Needs:
        return max((model.needs for model in self.models.values()), key=lambda needs: needs.gpus)

    def identity(self) -> Mapping[str, Any]:
        return {name: stage_key(model) for name, model in self.models.items()}

    def warm_up(self) -> None:
        for model in self.models.values():
            model.warm_up()

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        return _verdicts({name: model.judge(batch).columns[model.column] for name, model in self.models.items()})

    def recount(self, stored: Mapping[str, Any]) -> list[Measure]:
        return [Measure(n, "not scored" if stored[n] is None else stored[n], "any", True) for n in self.models]

    def run(self, workspace: Workspace, inputs: Inputs) -> StageResult:
        return StageResult.of_chunks(_Scored(inputs.pages, self))

    def other_files(self, workspace: Workspace, inputs: Inputs, output: StageResult) -> Iterable[str]:
        for chunk in inputs.pages.chunks():
            for model in self.models.values():
                yield output_path(chunk.folder, model.name, _scoring(workspace.outputs, model, chunk).key)


def _verdicts(columns: Mapping[str, pa.Array]) -> Verdicts:
    return Verdicts(None, columns, {f"unscored:{name}": own.null_count for name, own in columns.items()})


def _scoring(store: Store, model: ScoringStage, chunk: Chunk) -> Judge:
    return Judge(store, model, stage_key(model), chunk, "")


class _Scored(Layered):
    def __init__(self, below: ChunkList, stage: NamedScores) -> None:
        identity, store = stage_key(stage), below.workspace.outputs
        super().__init__(
            below, stage.name, identity, lambda chunk: _Gather(store, stage, identity, chunk, below.content)
        )
        self._models = stage.models

    def compute(self, places: Sequence[Place]) -> list[ChunkPage]:
        chunks = [chunk for page in self.below.load(places) for chunk in page.chunks]
        for name, model in self._models.items():
            tasks = [_scoring(self.workspace.outputs, model, chunk) for chunk in chunks]
            self.workspace.engine.run(f"{self.stage}: {name}", tasks, model.needs)
        return super().compute(places)


@dataclass(frozen=True)
class _Gather(Judge):
    stage: NamedScores

    def write(self, key: str) -> StageOutput:
        output = super().write(key)
        for own in self._outputs().values():
            output = replace(output, statistics=charged(output.statistics, own.statistics, 1))
        return output

    def verdicts(self, base: pa.Table, rows: Rows) -> list[tuple[int, Verdicts]]:
        columns = {
            name: read_output(self.store, self.chunk.path(output), output.columns, rows)[0].combine_chunks()
            for name, output in self._outputs().items()
        }
        return [(len(rows), _verdicts(columns))]

    def _outputs(self) -> dict[str, StageOutput]:
        return {name: _scoring(self.store, model, self.chunk).run() for name, model in self.stage.models.items()}

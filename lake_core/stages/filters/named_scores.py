"""The `scores` stage: several models' scores as columns, with no cut."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from lake_core.base.tasks import Needs
from lake_core.runtime.document_stage import DocumentStage, Judge, Measure, Verdicts
from lake_core.runtime.figures import charged
from lake_core.runtime.layers import Layered
from lake_core.runtime.pages import Page, Pages, Place
from lake_core.runtime.stage import Inputs, Output, stage_key
from lake_core.runtime.units import Layer, Rows, Unit, layer_path, read_layer
from lake_core.runtime.workspace import Workspace
from lake_core.stages.filters.scores import ScoringStage
from lake_format.storage import Store


@dataclass(frozen=True)
class NamedScores(DocumentStage):
    """Each model has a layer of its own beside the unit's, so adding or changing one runs no other again."""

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

    def run(self, workspace: Workspace, inputs: Inputs) -> Output:
        return Output.of_layers(_Scored(inputs.pages, self))

    def other_files(self, workspace: Workspace, inputs: Inputs, output: Output) -> Iterable[str]:
        for unit in inputs.pages.units():
            for model in self.models.values():
                yield layer_path(unit.folder, model.name, _scoring(workspace.outputs, model, unit).key)


def _verdicts(columns: Mapping[str, pa.Array]) -> Verdicts:
    return Verdicts(None, columns, {f"unscored:{name}": own.null_count for name, own in columns.items()})


def _scoring(store: Store, model: ScoringStage, unit: Unit) -> Judge:
    return Judge(store, model, stage_key(model), unit, "")


class _Scored(Layered):
    def __init__(self, below: Pages, stage: NamedScores) -> None:
        identity, store = stage_key(stage), below.workspace.outputs
        super().__init__(below, stage.name, identity, lambda unit: _Gather(store, stage, identity, unit, below.content))
        self._models = stage.models

    def compute(self, places: Sequence[Place]) -> list[Page]:
        units = [unit for page in self.below.load(places) for unit in page.units]
        for name, model in self._models.items():
            tasks = [_scoring(self.workspace.outputs, model, unit) for unit in units]
            self.workspace.engine.run(f"{self.stage}: {name}", tasks, model.needs)
        return super().compute(places)


@dataclass(frozen=True)
class _Gather(Judge):
    stage: NamedScores

    def write(self, key: str) -> Layer:
        layer = super().write(key)
        for own in self._layers().values():
            layer = replace(layer, figures=charged(layer.figures, own.figures, 1))
        return layer

    def verdicts(self, base: pa.Table, rows: Rows) -> list[tuple[int, Verdicts]]:
        columns = {
            name: read_layer(self.store, self.unit.path(layer), layer.columns, rows)[0].combine_chunks()
            for name, layer in self._layers().items()
        }
        return [(len(rows), _verdicts(columns))]

    def _layers(self) -> dict[str, Layer]:
        return {name: _scoring(self.store, model, self.unit).run() for name, model in self.stage.models.items()}

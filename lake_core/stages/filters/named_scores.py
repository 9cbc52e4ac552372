"""The `scores` stage: several models' scores as columns, with no cut."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from lake_core.base.tasks import Needs
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import Chunk, StageOutput, kept_rows, output_path, read_base, read_output
from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts, judge_chunk, output_key, write_verdicts
from lake_core.runtime.one_pass import Step
from lake_core.runtime.stage import stage_key
from lake_core.runtime.statistics import Stopwatch, charged
from lake_core.runtime.work import StageResult, Work
from lake_core.settings.filters import ClassifierSettings, FilterSettings, PerplexitySettings
from lake_core.stages.filters.scores import ScoringStage
from lake_core.stages.functions.document import OWN_COLUMNS
from lake_format.errors import SettingsError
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

    @property
    def is_repeatable(self) -> bool:
        return all(model.is_repeatable for model in self.models.values())

    def identity(self) -> Mapping[str, Any]:
        return {name: stage_key(model) for name, model in self.models.items()}

    def warm_up(self) -> None:
        for model in self.models.values():
            model.warm_up()

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        return _verdicts({name: model.judge(batch).columns[model.column] for name, model in self.models.items()})

    def recount(self, stored: Mapping[str, Any]) -> list[Measure]:
        return [Measure(n, "not scored" if stored[n] is None else stored[n], "any", True) for n in self.models]

    def run(self, work: Work) -> StageResult:
        store, engine = work.chunks.store, work.workspace.engine
        for pages, chunks in work.batches():
            scored = []
            for name, model in self.models.items():
                score = partial(judge_chunk, store, model, stage_key(model), "")
                scored.append(engine.map(f"{self.name}: {name}", score, chunks, needs=model.needs))
            gather = partial(_gather, store, self, stage_key(self))
            work.chunks.finish_with(pages, engine.map(self.name, gather, chunks, zip(*scored, strict=True)))
        return work.result()

    def step(self, results: Mapping[str, StageResult], chunks: ChunkList) -> Step | None:
        return None

    def other_files(self, result: StageResult) -> Iterable[str]:
        for chunk in result.chunks.below.read():
            for model in self.models.values():
                yield output_path(chunk.folder, model.name, output_key(stage_key(model), chunk))


def named_scores(
    settings: FilterSettings, model_of: Callable[[PerplexitySettings | ClassifierSettings], ScoringStage]
) -> NamedScores | None:
    for name in OWN_COLUMNS.intersection(settings.scores):
        raise SettingsError(f"The lake has its own column `{name}`. Give that score another name.")
    models = {name: model_of(one.as_filter) for name, one in sorted(settings.scores.items()) if one}
    return NamedScores(models) if models else None


def _verdicts(columns: Mapping[str, pa.Array]) -> Verdicts:
    return Verdicts(None, columns, {f"unscored:{name}": own.null_count for name, own in columns.items()})


def _gather(
    store: Store, stage: NamedScores, identity: str, chunk: Chunk, scored: Sequence[StageOutput]
) -> StageOutput:
    """The models' outputs as one."""
    watch, before = Stopwatch(), read_base(store, chunk)
    rows = kept_rows(before)
    columns = {
        name: read_output(store, chunk.path(own), own.columns, rows)[0].combine_chunks()
        for name, own in zip(stage.models, scored, strict=True)
    }
    key = output_key(identity, chunk)
    output = write_verdicts(store, stage, "", chunk, key, before, [(len(rows), _verdicts(columns))])
    statistics = watch.stamp(output.statistics)
    for own in scored:
        statistics = charged(statistics, own.statistics, 1)
    return replace(output, statistics=statistics)

"""Where stages run. `plan` says what is left to do and changes nothing; `run` does it.

Running a stage first runs whatever it reads. So a version cannot come from a source that is stale or has failed,
whichever assets the orchestrator asked for.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from lake_core.base.tasks import NotStoredError
from lake_core.pipeline.graph import StageChain
from lake_core.pipeline.specs import DatasetSpec, SourceSpec
from lake_core.runtime.chunk_lists import LandedDrops, MissingPageError
from lake_core.runtime.one_pass import Step
from lake_core.runtime.stage import Stage
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.runtime.workspace import Workspace
from lake_core.stages.losses import check_losses

T = TypeVar("T")
Results = dict[str, StageResult]  # of one source, by stage


class SourceExecutor:
    """For one source's own stages."""

    def __init__(self, workspace: Workspace, spec: SourceSpec, *, checks_losses: bool = True) -> None:
        """With `checks_losses` it warns of settings that remove much, and fails if they leave nothing."""
        self.workspace, self.spec, self._checks_losses = workspace, spec, checks_losses
        self.results: Results = {}

    def plan(self) -> dict[str, Work]:
        """By stage, in order."""
        planned, results = {}, Results()
        for stage in self.spec.chain.stages:
            planned[stage.name] = stage.plan(self.inputs(self.spec.chain, stage.name, results))
            results[stage.name] = planned[stage.name].result_so_far()
        return planned

    def is_stored(self, stage: str) -> bool:
        """Whether it has nothing left to do. What it reads has run."""
        chain = self.spec.chain
        return (
            stage in self.results or not chain.by_name[stage].plan(self.inputs(chain, stage, self.results)).unfinished
        )

    def run(self, stage: str, later: Iterable[str] = ()) -> StageResult:
        """`later` are stages that will be asked for next. Its tasks do what they can for those."""
        if self.spec.lacks_drops:
            raise NotStoredError(f"`{self.spec.name}` has not read all of its parent yet. Run `lake build`.")
        if stage not in self.results:
            _mending(self.workspace, [self.results], partial(self._run_stages, [*self.results, stage], list(later)))
        return self.results[stage]

    def _run_stages(self, wanted: Sequence[str], later: Sequence[str]) -> None:
        chain = self.spec.chain
        for name in chain.with_ancestors(wanted):
            if name not in self.results:
                stage = chain.by_name[name]
                work = stage.plan(self.inputs(chain, name, self.results))
                if work.unfinished and not stage.aside:
                    work = replace(work, steps=self._steps_after(name, work, [*wanted, *later]))
                result = stage.run(work)
                if name == chain.last and self._checks_losses:
                    losses = check_losses(
                        self.spec.name, self.spec.settings, chain.stages, self.results | {name: result}
                    )
                    result = replace(result, warnings=[*result.warnings, *losses])
                self.results[name] = result

    def _steps_after(self, first: str, work: Work, wanted: Sequence[str]) -> list[Step]:
        """Of the run of stages after `first` that can be done chunk by chunk."""
        names, steps = self.spec.chain.with_ancestors(wanted), []
        results = self.results | {first: work.result_so_far()}
        for stage in (self.spec.chain.by_name[name] for name in names[names.index(first) + 1 :]):
            if step := stage.step(results, work.chunks):
                steps.append(step)
            elif not stage.aside:
                break
        return steps

    def inputs(self, chain: StageChain, stage: str, results: Mapping[str, StageResult]) -> Inputs:
        previous = chain.previous[stage]
        chunks = results[previous].chunks if previous else LandedDrops(self.workspace.outputs, self.spec.drops)
        return Inputs(self.workspace, self.spec.name, {name: results[name] for name in chain.inputs[stage]}, chunks)


class DatasetExecutor:
    """For a dataset's own stages, each of which works on all of its sources at once."""

    def __init__(self, workspace: Workspace, spec: DatasetSpec, sources: Sequence[SourceExecutor] = ()) -> None:
        """`sources` are the executors of `spec.inputs`, where a build has them already."""
        self.workspace, self.spec = workspace, spec
        sources = sources or [SourceExecutor(workspace, one) for one in spec.inputs]
        self.sources = {source.spec.name: source for source in sources}
        self._results: dict[str, dict[str, StageResult]] = {}  # by stage, then by source

    def plan(self) -> dict[str, list[Work]]:
        """By stage, in order."""
        planned, results = {}, {}
        for name, source in self.sources.items():
            results[name] = {stage: work.result_so_far() for stage, work in source.plan().items()}
        for stage in self.spec.stages:
            planned[stage] = self._plan_stage(stage, results)
            for work in planned[stage]:
                results[work.inputs.source][stage] = work.result_so_far()
        return planned

    def run(self, stage: str) -> dict[str, StageResult]:
        """By source."""
        results: list[dict[str, Any]] = [self._results, *(source.results for source in self.sources.values())]
        return _mending(self.workspace, results, lambda: self._run_up_to(stage))

    def _run_up_to(self, last: str) -> dict[str, StageResult]:
        if last not in self._results:
            stages, results = self.spec.stages[last], {}
            for source in stages:
                results[source] = {name: self._input(name, source) for name in self.spec.chains[source].inputs[last]}
            planned = list(zip(stages.values(), self._plan_stage(last, results), strict=True))
            self._results[last] = dict(zip(stages, self._kind(last).run_together(planned), strict=True))
        return self._results[last]

    def _input(self, stage: str, source: str) -> StageResult:
        return self._run_up_to(stage)[source] if stage in self.spec.stages else self.sources[source].run(stage)

    def _plan_stage(self, name: str, results: Mapping[str, Results]) -> list[Work]:
        given = []
        for source, stage in self.spec.stages[name].items():
            inputs = self.sources[source].inputs(self.spec.chains[source], name, results[source])
            given.append((stage, replace(inputs, workspace=self.workspace)))  # which says where its shards go
        return self._kind(name).plan_together(given)

    def _kind(self, stage: str) -> type[Stage]:
        return type(next(iter(self.spec.stages[stage].values())))

    def result(self, stage: str, source: str) -> StageResult:
        """Of any stage, the dataset's or the source's. It is run if it has not been."""
        if source in self._results.get(stage, ()):
            return self._results[stage][source]
        return self.run(stage)[source] if stage in self.spec.stages else self.sources[source].run(stage)

    def published(self) -> list[StageResult]:
        """Of the stages that write to the published zone."""
        return [result for name in self.spec.publishing for result in self.run(name).values()]


def _mending(workspace: Workspace, results: Sequence[dict[str, Any]], run: Callable[[], T]) -> T:
    """If a completion marker turns out to be lost, the stages are planned again, so that its work is repeated."""
    while True:
        try:
            return run()
        except MissingPageError as error:
            if error.identity in workspace.damaged:
                raise
            workspace.damaged.add(error.identity)
            for own in results:
                own.clear()

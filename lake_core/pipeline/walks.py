"""Walking the stage graph. Asking for a stage runs whatever it reads that is not stored yet.

So a version cannot come from a source that is stale or has failed, whatever the orchestrator ran.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lake_core.pipeline.graph import Chain
from lake_core.pipeline.plans import DatasetPlan, SourcePlan
from lake_core.runtime.chunk_lists import LandedDrops
from lake_core.runtime.stage import Inputs, StageResult
from lake_core.runtime.workspace import Workspace
from lake_core.stages.losses import check_losses


def _inputs(walk: "SourceWalk", chain: Chain, stage: str, output: Callable[[str], StageResult]) -> Inputs:
    outputs, previous, plan = {name: output(name) for name in chain.inputs[stage]}, chain.previous[stage], walk.plan
    pages = outputs[previous].pages if previous else LandedDrops(walk.workspace, plan.drops)
    return Inputs(plan.name, plan.drops, outputs, pages)


class SourceWalk:
    def __init__(self, workspace: Workspace, plan: SourcePlan) -> None:
        self.workspace, self.plan = workspace, plan
        self.outputs: dict[str, StageResult] = {}

    def inputs(self, stage: str) -> Inputs:
        return _inputs(self, self.plan.chain, stage, self.output)

    def output(self, stage: str) -> StageResult:
        if stage not in self.outputs:
            plan, chain = self.plan, self.plan.chain
            output = chain.by_name[stage].run(self.workspace, self.inputs(stage))
            if stage == chain.last and self.workspace.due is None and chain.by_name[stage].is_computed:
                losses = check_losses(plan.name, plan.settings, chain.stages, self.outputs | {stage: output})
                output = replace(output, warnings=[*output.warnings, *losses])
            self.outputs[stage] = output
        return self.outputs[stage]


class DatasetWalk:
    def __init__(self, workspace: Workspace, plan: DatasetPlan, sources: Sequence[SourceWalk] = ()) -> None:
        """`sources` are the walks of `plan.inputs`, where a build has them already."""
        self.workspace, self.plan = workspace, plan
        self.sources = {walk.plan.name: walk for walk in sources or [SourceWalk(workspace, one) for one in plan.inputs]}
        self._outputs: dict[str, dict[str, StageResult]] = {}

    def inputs(self, stage: str, source: str) -> Inputs:
        return _inputs(self.sources[source], self.plan.chains[source], stage, lambda n: self.output(n, source))

    def outputs(self, stage: str) -> dict[str, StageResult]:
        """Of one of the dataset's own stages, by source."""
        if stage not in self._outputs:
            own = self.plan.stages[stage]
            given = [(instance, self.inputs(stage, source)) for source, instance in own.items()]
            self._outputs[stage] = dict(zip(own, given[0][0].run_together(self.workspace, given), strict=True))
        return self._outputs[stage]

    def output(self, stage: str, source: str) -> StageResult:
        return self.outputs(stage)[source] if stage in self.plan.stages else self.sources[source].output(stage)

    def published(self) -> list[StageResult]:
        """Of the stages that write to the published zone."""
        return [output for name in self.plan.publishing for output in self.outputs(name).values()]

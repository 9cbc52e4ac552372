"""The steps that assets call: one stage of a source, or of a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lake_core.pipeline.build import Build
from lake_core.pipeline.funnel import UnbalancedError
from lake_core.runtime.stage import StageResult
from lake_core.runtime.statistics import by_worker, summarize
from lake_core.stages.registry import RAW
from lake_format.manifest import StageStatistics


@dataclass(frozen=True)
class StageReport:
    """What one stage did to one source."""

    key: str
    total: StageStatistics
    workers: Mapping[str, StageStatistics]
    warnings: Sequence[str]

    @classmethod
    def of(cls, stage: str, output: StageResult) -> "StageReport":
        return cls(
            output.key, summarize(stage, output.statistics), by_worker(stage, output.statistics), output.warnings
        )


def curate(build: Build, source: str, stage: str) -> StageReport:
    build.give_way()
    plan = build.planner.source(source)
    with build.attempts.of("source", source, plan.key):
        walk = build.source(source)
        if stage != RAW:  # which is reported at once, so that a run that is cancelled leaves the rest stale
            build.warm_up(source)
        was_whole = walk.outputs.keys() == plan.chain.by_name.keys()
        report = StageReport.of(stage, walk.output(stage))
        previous = plan.chain.previous[stage]
        if previous and previous != RAW and not plan.chain.by_name[stage].aside:
            before = summarize(previous, walk.output(previous).statistics)
            gone = abs(before.records_out - report.total.records_in)
            if gone and gone > build.lake.history.count_erased(drop.folder for drop in plan.drops):
                raise UnbalancedError.between(before, report.total)
        if not was_whole and walk.outputs.keys() == plan.chain.by_name.keys():
            warnings = [warning for output in walk.outputs.values() for warning in output.warnings]
            build.attempts.finish("source", source, plan.key, warnings)
    return report


def assemble(build: Build, dataset: str, stage: str) -> dict[str, StageReport]:
    """By source."""
    build.give_way()
    with build.attempts.of("dataset", dataset, build.planner.dataset(dataset).key):
        outputs = build.dataset(dataset).outputs(stage)
    return {source: StageReport.of(stage, output) for source, output in outputs.items()}

"""The steps that assets call: one stage of a source, or of a dataset."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from lake_core.pipeline.build import Build
from lake_core.pipeline.funnel import UnbalancedError
from lake_core.runtime.statistics import by_worker, summarize
from lake_core.runtime.work import StageResult
from lake_core.stages.registry import RAW
from lake_format.manifest import StageStatistics


@dataclass(frozen=True)
class StageReport:
    """What one stage did to one source."""

    stage: str
    result: StageResult

    @cached_property
    def total(self) -> StageStatistics:
        return summarize(self.stage, self.result.statistics)

    @property
    def workers(self) -> Mapping[str, StageStatistics]:
        return by_worker(self.stage, self.result.statistics)


def run_source_stage(build: Build, source: str, stage: str, later: Iterable[str] = ()) -> StageReport:
    """`later` are the stages that the caller will ask for next."""
    if not build.attempts.is_done("source", source, build.specs.source(source).key):
        build.give_way()
        build.derive([source])
    spec = build.specs.source(source)
    with build.attempts.of("source", source, spec.key):
        executor = build.source(source)
        if stage != RAW:  # which is reported at once, so that a run that is cancelled leaves the rest stale
            build.warm_up(source)
        was_whole = executor.results.keys() == spec.chain.by_name.keys()
        report = StageReport(stage, executor.run(stage, later))
        previous = spec.chain.previous[stage]
        if previous and previous != RAW and not spec.chain.by_name[stage].aside:
            before = executor.run(previous).statistics
            gone = abs(sum(one.records_out for one in before) - report.total.records_in)
            if gone and gone > build.lake.history.count_erased(drop.folder for drop in spec.drops):
                raise UnbalancedError.between(summarize(previous, before), report.total)
        if not was_whole and executor.results.keys() == spec.chain.by_name.keys():
            warnings = [warning for result in executor.results.values() for warning in result.warnings]
            build.attempts.finish("source", source, spec.key, warnings)
    return report


def run_dataset_stage(build: Build, dataset: str, stage: str) -> dict[str, StageReport]:
    """By source."""
    build.give_way()
    build.derive(build.specs.inputs_of(dataset))
    with build.attempts.of("dataset", dataset, build.specs.dataset(dataset).key):
        results = build.dataset(dataset).run(stage)
    return {source: StageReport(stage, result) for source, result in results.items()}

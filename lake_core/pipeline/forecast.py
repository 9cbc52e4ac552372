"""What a build would compute, and what that cost in this lake's latest versions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from lake_core.base.drop import Drop
from lake_core.base.tasks import NoEngine
from lake_core.lake import Lake
from lake_core.pipeline.state import Survey
from lake_core.pipeline.walks import DatasetWalk, SourceWalk
from lake_core.runtime.stage import Stage
from lake_format.errors import SettingsError
from lake_format.manifest import Manifest


@dataclass(frozen=True)
class Step:
    """The estimates are None for a stage that no version has been through."""

    of: str  # a source or a dataset
    stage: str
    drops: int
    bytes: int  # that landed in them
    cpu_seconds: float | None = None
    requests: int | None = None
    bytes_written: int | None = None


def forecast(lake: Lake, names: Sequence[str] = ()) -> Iterator[Step]:
    """For these datasets, or for all sources and datasets. Nothing is computed."""
    survey, due = Survey(lake), dict[tuple[str, str], Sequence[Drop]]()
    planner, workspace = survey.planner, replace(lake.workspace(NoEngine()), due=due)
    datasets = [name for name in names or lake.settings.datasets if name not in lake.settings.mixes]
    needed = {source for name in datasets for source in (plan.name for plan in planner.outline(name).inputs)}
    latest = [one for name in lake.settings.datasets if (one := lake.published.latest(name))]

    def steps(name: str, stage: Stage, run: Callable[[], object]) -> Iterator[Step]:
        known = set(due)
        run()
        drops = {drop.folder: drop for key in due.keys() - known for drop in due[key]}
        if drops:
            step = Step(name, stage.name, len(drops), sum(drop.bytes for drop in drops.values()))
            yield _estimated(step, stage, latest)

    for name in (name for name in planner.source_names() if name in needed or not names):
        walk = SourceWalk(workspace, planner.source(name))
        for stage in walk.plan.chain.stages:
            yield from steps(name, stage, partial(walk.output, stage.name))
    for status in map(survey.dataset, datasets):
        if status.state == "invalid":
            raise SettingsError(status.message)
        if status.state not in ("current", "waiting", "erased"):
            dataset = DatasetWalk(workspace, planner.runnable(status.name))
            for name, own in dataset.plan.stages.items():
                stage = next(iter(own.values()))
                with lake.document.located(("datasets", status.name, stage.setting_behind(""))):
                    stage.warm_up()
                yield from steps(status.name, stage, partial(dataset.outputs, name))


def _estimated(step: Step, stage: Stage, versions: Sequence[Manifest]) -> Step:
    """From the costs per landed byte, in a version of the same source or dataset if there is one."""

    def is_own(version: Manifest) -> bool:
        return step.of in (version.dataset, *(source.name for source in version.sources))

    # A dataset of one whole source takes over its source's dedup, and so has no costs of its own for it.
    for name in (stage.name, *stage.uses):
        for version in sorted(versions, key=is_own, reverse=True):
            seconds = sum(statistics.cpu_seconds for statistics in version.stages if statistics.name == name)
            if seconds and (landed := sum(drop.bytes for source in version.sources for drop in source.drops)):
                scale, costs = step.bytes / landed, version.provenance.get("costs", {}).get(name, {})
                counts = {kind: round(count * scale) for kind, count in costs.items()}
                return replace(step, cpu_seconds=round(seconds * scale, 3), **counts)
    return step

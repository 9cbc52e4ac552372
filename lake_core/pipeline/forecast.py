"""What a build would compute, and what that cost in this lake's latest versions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lake_core.base.tasks import NoEngine
from lake_core.derivation.preview import calls_left
from lake_core.derivation.spec import Derivation
from lake_core.lake import Lake
from lake_core.pipeline.executor import DatasetExecutor, SourceExecutor
from lake_core.pipeline.plan import Plan
from lake_core.publishing.staging import workspace_for
from lake_core.runtime.stage import Stage
from lake_core.runtime.work import Work
from lake_format.manifest import Manifest


@dataclass(frozen=True)
class Estimate:
    """The estimates are None for a stage that no version has been through."""

    of: str  # a source or a dataset
    stage: str
    drops: int
    bytes: int  # that landed in them
    cpu_seconds: float | None = None
    requests: int | None = None
    bytes_written: int | None = None
    # Of `generate`, for the documents that have no stored answer:
    calls: int | None = None
    prompt_tokens: int | None = None


def forecast(lake: Lake, names: Sequence[str] = ()) -> Iterator[Estimate]:
    """For these datasets, or for all sources and datasets. Nothing is computed."""
    plan, workspace = Plan(lake), lake.workspace(NoEngine())
    latest = [one for name in lake.settings.datasets if (one := lake.published.latest(name))]
    counted: set[str] = set()  # a dataset of one whole source takes over its source's dedup

    def estimate(name: str, stage: Stage, planned: Sequence[Work]) -> Iterator[Estimate]:
        drops = {drop.folder: drop for work in planned if work.chunks.key not in counted for drop in work.drops}
        counted.update(work.chunks.key for work in planned)
        if drops:
            yield _estimated(
                Estimate(name, stage.name, len(drops), sum(d.bytes for d in drops.values())), stage, latest
            )

    sources, datasets = plan.due(names)
    for source in sources:
        if source.derivation and source.lacks_drops:
            yield _of_derivation(lake, source.name, source.derivation)
            continue
        for name, work in SourceExecutor(workspace, source).plan().items():
            yield from estimate(source.name, source.chain.by_name[name], [work])
    for dataset in datasets:
        spec = plan.specs.runnable(dataset)
        stages = {name: next(iter(own.values())) for name, own in spec.stages.items()}
        for stage in stages.values():
            with lake.document.located(("datasets", dataset, stage.setting_behind(""))):
                stage.warm_up()
        if any(source.lacks_drops for source in spec.sources):
            continue
        for name, planned in DatasetExecutor(workspace_for(lake, workspace, dataset), spec).plan().items():
            yield from estimate(dataset, stages[name], planned)


def _of_derivation(lake: Lake, source: str, derivation: Derivation) -> Estimate:
    """What the later stages will cost hangs on what this one makes."""
    size = sum(shard.bytes for unit in derivation.missing for shard in unit.shards)
    if not derivation.maker.prompt:
        return Estimate(source, "from_dataset", len(derivation.missing), size)
    return Estimate(source, "generate", len(derivation.missing), size, **vars(calls_left(lake.zones.raw, derivation)))


def _estimated(step: Estimate, stage: Stage, versions: Sequence[Manifest]) -> Estimate:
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

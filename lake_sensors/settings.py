"""The sensors that follow lake.yaml: whether it can be used, and which partitions a change leaves as they were."""

from itertools import islice

import dagster as dg

from lake_assets.results import NOT_CONFIGURED
from lake_assets.settings import ASSET, CHECK, problem_metadata, settings_problem
from lake_assets.sources import source_stamp
from lake_assets.versions import Stamp, last_record
from lake_core.base.keys import cache_key
from lake_core.lake import Lake
from lake_core.pipeline.shape import SKIPPED, Shape
from lake_core.pipeline.specs import SourceSpec, Specs
from lake_format.errors import LakeError
from lake_resources.lake import LakeResource
from lake_resources.names import Names

_SOURCES_PER_TICK = 50
_RENEWED = "Unchanged: the new settings are those of another source."


def check_settings(names: Names, context: dg.SensorEvaluationContext, resource: LakeResource) -> dg.SensorResult:
    """The check is reported when its outcome changes."""
    try:
        problem = settings_problem(resource)
    except LakeError as error:  # storage or the catalog is down, which says nothing about the settings
        return dg.SensorResult(skip_reason=str(error))
    outcome = dg.AssetCheckEvaluation(names.key(ASSET), CHECK, passed=not problem, metadata=problem_metadata(problem))
    events = [] if context.cursor == cache_key(problem) else [outcome]
    return dg.SensorResult(
        skip_reason=problem or "lake.yaml can be used.", asset_events=events, cursor=cache_key(problem)
    )


class UnaffectedSources:
    """Dagster has one code version for all of an asset's partitions, so one source's change makes them all stale.

    This reports the last materialization of each other source again, under the new code version.
    """

    def __init__(self, names: Names, loaded: Shape) -> None:
        self._names, self._loaded = names, loaded
        self._seen: set[str] = set()

    def tick(self, context: dg.SensorEvaluationContext, lake: Lake) -> str:
        specs = Specs(lake)
        if not (waiting := [name for name in specs.source_names() if name not in self._seen]):
            self._seen.clear()  # a run that began before the change may have ended since
            return "Every source has been looked at."
        if (present := Shape.of(lake)).problems or present.nodes != self._loaded.nodes:
            return "Waiting for the definitions to be reloaded."
        for source in islice(waiting, _SOURCES_PER_TICK):
            self._renew(context.instance, specs.source(source))
            self._seen.add(source)
        return f"Looked at {min(len(waiting), _SOURCES_PER_TICK)} sources."

    def _renew(self, instance: dg.DagsterInstance, spec: SourceSpec) -> None:
        for stage, node in self._loaded.nodes.items():
            key, settings = self._names.key(stage), spec.chain.settings_keys.get(stage, SKIPPED)
            record = last_record(instance, key, spec.name)
            if record and record.asset_materialization:
                last = record.asset_materialization
                tags = last.tags or {}
                found = Stamp.of(tags)
                due = source_stamp(self._names, node, found.data, settings)
                if found.settings == settings and found != due:
                    again = dg.AssetMaterialization(key, _RENEWED, last.metadata, spec.name, due.tags(instance, tags))
                    instance.report_runless_asset_event(again)
            elif settings == SKIPPED:  # another source has brought the stage into the graph
                tags = source_stamp(self._names, node, SKIPPED, SKIPPED).tags(instance)
                instance.report_runless_asset_event(dg.AssetMaterialization(key, None, NOT_CONFIGURED, spec.name, tags))

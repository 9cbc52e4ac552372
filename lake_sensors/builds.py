"""The sensors that turn a folder in the inbox into a published version.

Each tick compares the lake's state with the last attempts. A
condition on Dagster's events would publish although a source's newest drop has just failed.
"""

import time

import dagster as dg

from lake_assets.partitions import add_partitions, cover_dataset, run_partition
from lake_core.base import clock
from lake_core.base.keys import cache_key
from lake_core.lake import Lake
from lake_core.landing.inbox import complete_arrivals, look
from lake_core.pipeline.plan import Plan
from lake_core.pipeline.shape import landed_inputs
from lake_core.publishing.commit import finish_publishing
from lake_core.settings.model import LakeSettings
from lake_sensors.runs import OwnRuns

_REPEAT_SECONDS = 120
# A dataset is published when its sources are at rest. One that is fed without pause is published this often.
_LONGEST_WAIT_SECONDS = 600
_PAUSE_SECONDS = 60
_NOT_LOADED = "`{}` is built once the code location is reloaded."
_STOPPED = "The run of `{}` was terminated. It stays stopped until its input changes, or someone starts it."


def _run_key(cause: str) -> str:
    """A run can fail before it records an attempt, if the engine is down, say. This spaces out its repeats."""
    return cache_key(cause, time.time() // _REPEAT_SECONDS)


def new_drops(runs: OwnRuns, context: dg.SensorEvaluationContext, lake: Lake) -> list[dg.RunRequest] | str:
    job, busy, plan = runs.names.source_job, runs.under_way(context.instance, lake.catalog), Plan(lake)
    statuses = [plan.source(name) for name in plan.specs.source_names()]
    stamps = {(job, status.name): status.stamp for status in statuses}
    due = {(job, status.name) for status in statuses if status.due}
    inbox = look(lake.zones.inbox, lake.settings)
    for arrival in inbox.complete(lake.settings.settle_seconds):
        stamps[job, arrival.source] = cache_key(stamps.get((job, arrival.source)), ascii(arrival))
        due.add((job, arrival.source))
    add_partitions(context.instance, runs.names.sources, sorted(source for _, source in stamps))
    stopped = runs.stopped(context, stamps)
    busy |= {(job, source) for source in giving_way(lake.settings, plan)}
    requests = [
        dg.RunRequest(_run_key(stamps[work]), job_name=job, partition_key=work[1])
        for work in sorted(due - busy - stopped)
    ]
    return requests or " ".join([*inbox.problems, *(_STOPPED.format(source) for _, source in sorted(stopped & due))])


def stale_datasets(runs: OwnRuns, context: dg.SensorEvaluationContext, lake: Lake) -> list[dg.RunRequest] | str:
    # In this order, a drop cannot slip between the inbox, its run and the catalog unseen.
    arriving = {arrival.source for arrival in complete_arrivals(lake.zones.inbox, lake.settings)}
    busy, plan, settings = runs.under_way(context.instance, lake.catalog), Plan(lake), lake.settings
    curating = {source for _, source in busy if source}
    statuses = {name: plan.dataset(name) for name in settings.datasets if name in runs.shape.datasets}
    statuses |= {name: plan.mix(name) for name in settings.mixes if name in runs.shape.mixes}
    works = {name: (runs.names.publish_job(name), "") for name in statuses}
    stopped = runs.stopped(context, {works[name]: status.stamp for name, status in statuses.items()})
    requests, waiting = [], []
    for name, status in statuses.items():
        tags, ready = {}, works[name] not in busy
        if name in settings.datasets:
            sources = landed_inputs(plan.specs, name)
            cover_dataset(context.instance, runs.names, name, sources)
            tags = run_partition(plan.specs, sources) if status.due else {}
            if ready:
                finish_publishing(lake, name)
            awaited = _awaited(settings, plan, name, arriving, curating) if ready and status.due else ""
            if awaited or status.state == "blocked":
                waiting.append(f"`{name}` waits. {awaited or status.message}")
                ready = False
        if ready and status.due and works[name] not in stopped:
            requests.append(dg.RunRequest(_run_key(status.stamp), job_name=works[name][0], tags=tags))
    waiting += [_STOPPED.format(name) for name in statuses if works[name] in stopped and statuses[name].due]
    waiting += [_NOT_LOADED.format(name) for name in (*settings.datasets, *settings.mixes) if name not in statuses]
    return requests or " ".join(waiting)


def giving_way(settings: LakeSettings, plan: Plan) -> set[str]:
    """The sources whose next run waits a moment, so that a dataset that is overdue finds them at rest."""
    overdue = [name for name in settings.datasets if _is_overdue(settings, plan, name)]
    statuses = (plan.source(source) for name in overdue for source in landed_inputs(plan.specs, name))
    return {
        one.name
        for one in statuses
        if one.state == "current" and one.last and clock.seconds_since(one.last.updated) < _PAUSE_SECONDS
    }


def _is_overdue(settings: LakeSettings, plan: Plan, dataset: str) -> bool:
    if not settings.datasets[dataset].auto_publish or not plan.dataset(dataset).due:
        return False
    return plan.unpublished_seconds(dataset) > _LONGEST_WAIT_SECONDS


def _awaited(settings: LakeSettings, plan: Plan, dataset: str, arriving: set[str], curating: set[str]) -> str:
    """What keeps it from being published, if anything.

    It never goes past a source that is being curated or was stopped: the dataset's run would do that work itself.
    """
    if not settings.datasets[dataset].auto_publish:
        return "It has `auto_publish: false`, so materialize it or run `lake build`."
    sources = landed_inputs(plan.specs, dataset)
    for status in map(plan.source, sources):
        if status.state != "current":
            return f"Its source `{status.name}` is not curated yet. {status.message}"
    own = {*sources, *map(settings.origin, sources)}
    busy = own.union(settings.sources_of(dataset, arriving | curating)) & (arriving | curating)
    if not busy or (own.isdisjoint(curating) and _is_overdue(settings, plan, dataset)):
        return ""
    return f"Its source `{min(busy)}` is taking in a drop."

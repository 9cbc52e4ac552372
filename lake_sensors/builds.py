"""The sensors that turn a folder in the inbox into a published version.

They keep no cursor and listen to no run's status: each tick compares the lake's state with the last attempts. A
condition on Dagster's events would publish although a source's newest drop has just failed.
"""

import time

import dagster as dg

from lake_assets.datasets import publish_job
from lake_assets.partitions import SOURCES, add_partitions, cover_dataset
from lake_assets.shape import Shape
from lake_assets.sources import SOURCE_JOB
from lake_core.base.keys import cache_key
from lake_core.lake import Lake
from lake_core.landing.inbox import complete_arrivals
from lake_core.pipeline.state import Survey
from lake_core.publishing.commit import repair
from lake_sensors.ticks import RunsUnderWay

_REPEAT_SECONDS = 120
# A dataset is published when its sources are at rest. One that is fed without pause is published this often.
_LONGEST_WAIT_SECONDS = 600


def _run_key(cause: str) -> str:
    """A run can fail before it records an attempt, if the engine is down, say. This spaces out its repeats."""
    return cache_key(cause, time.time() // _REPEAT_SECONDS)


def new_drops(context: dg.SensorEvaluationContext, lake: Lake) -> list[dg.RunRequest]:
    busy, survey = RunsUnderWay(context.instance, lake).sources, Survey(lake)
    names = survey.planner.source_names()
    wanted = {standing.name: standing.stamp for standing in map(survey.source, names) if standing.due}
    for arrival in complete_arrivals(lake):
        wanted[arrival.source] = wanted.get(arrival.source, "") + ascii(arrival)
    add_partitions(context.instance, SOURCES, sorted({*names, *wanted}))
    return [
        dg.RunRequest(_run_key(cause), job_name=SOURCE_JOB, partition_key=source)
        for source, cause in wanted.items()
        if source not in busy
    ]


def stale_datasets(loaded: Shape, context: dg.SensorEvaluationContext, lake: Lake) -> list[dg.RunRequest]:
    # In this order, a drop cannot slip between the inbox, its run and the catalog unseen.
    arriving = {arrival.source for arrival in complete_arrivals(lake)}
    under_way, survey, settings = RunsUnderWay(context.instance, lake), Survey(lake), lake.settings
    unsettled = arriving | under_way.sources
    requests = []
    for name, sources in Shape.of(lake).datasets.items():
        tags = cover_dataset(context.instance, name, sources)
        if name not in loaded.datasets or publish_job(name) in under_way.jobs:
            continue
        repair(lake, name)
        inputs = {*sources, *map(settings.origin, sources), *settings.sources_of(name, unsettled)}
        if settings.datasets[name].auto_publish and (standing := survey.dataset(name)).due:
            at_rest = inputs.isdisjoint(unsettled) and all(survey.source(one).state == "current" for one in sources)
            if at_rest or survey.unpublished_seconds(name) > _LONGEST_WAIT_SECONDS:
                requests.append(dg.RunRequest(_run_key(standing.stamp), job_name=publish_job(name), tags=tags))
    for name in settings.mixes:
        if name in loaded.mixes and publish_job(name) not in under_way.jobs and (standing := survey.mix(name)).due:
            requests.append(dg.RunRequest(_run_key(standing.stamp), job_name=publish_job(name)))
    return requests

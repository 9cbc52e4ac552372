"""The sensor for Kafka topics."""

import random
import time

import dagster as dg

from lake_assets.partitions import add_partitions
from lake_core.lake import Lake
from lake_core.landing.kafka import is_due, topic_sources
from lake_core.landing.messages import KafkaError
from lake_core.pipeline.plan import Plan
from lake_sensors.builds import giving_way
from lake_sensors.runs import OwnRuns

_TICK_SECONDS = 20  # after which no further topic is asked, since Dagster ends a tick at 60


def topic_messages(runs: OwnRuns, context: dg.SensorEvaluationContext, lake: Lake) -> list[dg.RunRequest] | str:
    if not (sources := topic_sources(lake.settings)):
        return "No source names a topic."
    busy = {source for _, source in runs.under_way(context.instance, lake.catalog)}
    due, problems = [], []
    waiting, deadline = (
        sorted(set(sources) - busy - giving_way(lake.settings, Plan(lake))),
        time.monotonic() + _TICK_SECONDS,
    )
    random.shuffle(waiting)  # so that a cluster that is down does not always use up the same topics' time
    for source in waiting:
        try:
            due += [source] if time.monotonic() < deadline and is_due(lake, source) else []
        except KafkaError as error:
            problems.append(str(error))  # one cluster that is down must not hold up the others
    add_partitions(context.instance, runs.names.sources, due)
    # The run key keeps a topic that cannot be landed from being tried at every tick.
    period = int(time.time() // 20)
    requests = [
        dg.RunRequest(f"{source} {period}", job_name=runs.names.source_job, partition_key=source) for source in due
    ]
    return requests or " ".join(problems) or "No topic has enough messages, or old enough ones, for a drop."

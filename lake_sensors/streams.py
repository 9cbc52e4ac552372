"""The sensor for Kafka topics."""

import time

import dagster as dg

from lake_assets.partitions import add_partitions
from lake_core.lake import Lake
from lake_core.landing.kafka import KafkaError, is_due, topic_sources
from lake_sensors.runs import OwnRuns


def topic_messages(runs: OwnRuns, context: dg.SensorEvaluationContext, lake: Lake) -> list[dg.RunRequest] | str:
    if not (sources := topic_sources(lake.settings)):
        return "No source names a topic."
    busy = {source for _, source in runs.under_way(context.instance, lake.catalog)}
    due, problems = [], []
    for source in sorted(set(sources) - busy):
        try:
            due += [source] if is_due(lake, source) else []
        except KafkaError as error:
            problems.append(str(error))  # one cluster that is down must not hold up the others
    add_partitions(context.instance, runs.names.sources, due)
    # The run key keeps a topic that cannot be landed from being tried at every tick.
    period = int(time.time() // 20)
    requests = [
        dg.RunRequest(f"{source} {period}", job_name=runs.names.source_job, partition_key=source) for source in due
    ]
    return requests or " ".join(problems) or "No topic has enough messages, or old enough ones, for a drop."

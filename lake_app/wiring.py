"""Putting assets, jobs, sensors and resources together for one lake."""

import warnings
from functools import partial
from pathlib import Path

import dagster as dg

from lake_app.drawn import Drawn
from lake_assets.datasets import dataset_definitions
from lake_assets.erasure import erasure_definitions
from lake_assets.lineage import lineage_specs
from lake_assets.mixes import mix_definitions
from lake_assets.reviews import review_definitions
from lake_assets.scrub import scrub_definitions
from lake_assets.settings import settings_definitions
from lake_assets.sources import source_definitions
from lake_core.lake import Lake
from lake_core.pipeline.shape import Shape
from lake_resources.names import Names
from lake_resources.resources import lake_resources
from lake_sensors.builds import new_drops, stale_datasets
from lake_sensors.erasures import pending_erasures
from lake_sensors.lineage import GraphWatch, lineage_delivery, run_reports
from lake_sensors.reload import RELOAD_BY_HAND, reload_definitions
from lake_sensors.reviews import report_reviews
from lake_sensors.runs import OwnRuns
from lake_sensors.settings import UnaffectedSources, check_settings
from lake_sensors.streams import topic_messages
from lake_sensors.ticks import lake_sensor, running_sensor

# The engine's workers run within a step, so a process for the step would only add seconds.
IN_PROCESS = dg.Definitions(executor=dg.in_process_executor)


def job_definitions(names: Names, shape: Shape) -> dg.Definitions:
    return dg.Definitions.merge(
        source_definitions(names, shape.nodes),
        erasure_definitions(names),
        *(dataset_definitions(names, shape, name) for name in shape.datasets),
        *(mix_definitions(names, name, node) for name, node in shape.mixes.items()),
    )


def lake_definitions(folder: Path) -> dg.Definitions:
    """For a code location that holds nothing else."""
    warnings.filterwarnings("ignore", category=dg.BetaWarning)  # Dagster warns of its own use of a sensor's `owners`
    names = Names(str(folder))
    return dg.Definitions.merge(all_definitions(names, lake_resources(names), reload=True), IN_PROCESS)


def all_definitions(names: Names, resources: dict[str, object], *, reload: bool) -> dg.Definitions:
    """This never fails on a bad lake: a failed load would take away the sensors that notice the mend."""
    watch = GraphWatch(names)
    drawn = Drawn.load(Path(names.folder), resources[names.of("lake")], watch)
    computed = job_definitions(names, drawn.shape)
    taken = {key for asset in computed.assets or () for key in getattr(asset, "keys", ())}
    specs = lineage_specs(names, drawn.graph, taken)

    def graph_changes(context: dg.SensorEvaluationContext, lake: Lake) -> str:
        if Drawn.of(lake, watch, drawn) == drawn:
            return "The graph is up to date."
        return reload_definitions(context) if reload else RELOAD_BY_HAND

    runs, sensor = OwnRuns(names, drawn.shape), partial(lake_sensor, names)
    jobs = {job.name: job for job in computed.jobs or ()}
    curating, erasing = [jobs.pop(names.source_job)], [jobs.pop(names.erase_job)]
    sensors = [
        sensor("new_drops", "Curates each source that has new drops or settings.", partial(new_drops, runs), curating),
        sensor(
            "stale_datasets",
            "Publishes each dataset that has changed, once all of its sources are curated.",
            partial(stale_datasets, runs),
            list(jobs.values()),
        ),
        sensor("topic_messages", "Lands Kafka topics as drops.", partial(topic_messages, runs), curating),
        sensor("pending_erasures", "Finishes erasures that were cut short.", partial(pending_erasures, runs), erasing),
        sensor("graph_changes", "Reloads the definitions when the lake has outgrown them.", graph_changes),
        sensor("graph_figures", "Gives sources, versions and models their statistics.", watch.report_statistics),
        sensor(
            "unaffected_sources",
            "Keeps a source fresh when another source's settings change.",
            UnaffectedSources(names, drawn.shape).tick,
        ),
        sensor("run_reports", "Takes training jobs' reports into the catalog.", run_reports),
        sensor("lineage_delivery", "Sends the OpenLineage events that wait in the outbox.", lineage_delivery),
        running_sensor(
            names,
            "settings_check",
            "Fails the check of lake_yaml while it cannot be used.",
            partial(check_settings, names),
        ),
    ]
    if reviewed := drawn.shape.reviewed:
        publishing = [jobs[names.publish_job(name)] for name in reviewed]
        report = partial(report_reviews, names, drawn.shape)
        sensors.append(running_sensor(names, "reviews", "Shows candidates, and decisions on them.", report, publishing))
    reviews = [review_definitions(names, drawn.shape, name) for name in reviewed]
    own = dg.Definitions(assets=specs, sensors=sensors, resources=resources)
    return dg.Definitions.merge(
        computed, settings_definitions(names), scrub_definitions(names, drawn.scrub_schedule), *reviews, own
    )

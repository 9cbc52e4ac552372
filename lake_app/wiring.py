"""Putting assets, jobs, sensors and resources together for one lake."""

import warnings
from functools import partial
from pathlib import Path

import dagster as dg

from lake_assets.lineage import lineage_specs
from lake_assets.shape import Shape
from lake_assets.sources import SOURCE_JOB
from lake_core.base.progress import log
from lake_core.lake import Lake
from lake_core.lineage.graph import Graph
from lake_core.pipeline.build import Build
from lake_resources.lake import EngineResource, build_resource, storage_resources
from lake_sensors.builds import new_drops, stale_datasets
from lake_sensors.erasures import erasure_sensors
from lake_sensors.lineage import GraphWatch, lineage_delivery, run_reports
from lake_sensors.reload import reload_definitions
from lake_sensors.streams import topic_messages
from lake_sensors.ticks import lake_sensor


def job_definitions(folder: Path, shape: Shape, shared: Build | None = None) -> dg.Definitions:
    resources = {**storage_resources(folder), "engine": EngineResource(), "build": build_resource(shared)}
    # The engine's workers run within a step; a process for each step would only add seconds.
    return dg.Definitions.merge(
        *shape.definitions(), dg.Definitions(resources=resources, executor=dg.in_process_executor)
    )


def lake_definitions(folder: Path) -> dg.Definitions:
    """This never fails on a bad lake: a failed load would take away the sensors that notice the mend."""
    warnings.filterwarnings("ignore", category=dg.BetaWarning)  # Dagster warns of its own use of a sensor's `owners`
    try:
        shape = Shape.of(Lake(folder))
    except Exception as error:
        log.warning("Only the sources' assets are loaded. %s", error)
        shape = Shape()

    definitions, watch = job_definitions(folder, shape), GraphWatch()
    try:
        graph = watch.current(Lake(folder))
    except Exception as error:
        log.warning("Versions and models are left out of the graph. %s", error)
        graph = Graph()

    def graph_changes(context: dg.SensorEvaluationContext, lake: Lake) -> str:
        same = Shape.of(lake) == shape and watch.current(lake) == graph
        return "The graph is up to date." if same else reload_definitions(context)

    specs = lineage_specs(graph, {key for asset in definitions.assets or () for key in getattr(asset, "keys", ())})
    jobs = {job.name: job for job in definitions.jobs or ()}
    publishing = [job for name, job in jobs.items() if name.startswith("publish_")]
    sensors = [
        lake_sensor("new_drops", "Curates each source that has new drops or settings.", new_drops, [jobs[SOURCE_JOB]]),
        lake_sensor(
            "stale_datasets",
            "Publishes each dataset that has changed, once all of its sources are curated.",
            partial(stale_datasets, shape),
            publishing,
        ),
        lake_sensor("graph_changes", "Reloads the definitions when the lake has outgrown them.", graph_changes),
        lake_sensor("graph_figures", "Gives sources, versions and models their figures.", watch.report_figures),
        lake_sensor("run_reports", "Takes training jobs' reports into the catalog.", run_reports),
        lake_sensor("lineage_delivery", "Sends the OpenLineage events that wait in the outbox.", lineage_delivery),
        lake_sensor("topic_messages", "Lands Kafka topics as drops.", topic_messages, [jobs[SOURCE_JOB]]),
        *erasure_sensors(jobs),
    ]
    return dg.Definitions.merge(definitions, dg.Definitions(assets=specs, sensors=sensors))

"""What the sensors share."""

import time
from collections.abc import Callable, Sequence

import dagster as dg

from lake_assets.sources import SOURCE_JOB
from lake_core.lake import Lake
from lake_format.errors import LakeError
from lake_resources.lake import LakeResource, run_lock

Tick = Callable[[dg.SensorEvaluationContext, Lake], Sequence[dg.RunRequest] | str]

_UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
_START_UP_SECONDS = 90  # a run has this long to take its lock


def lake_sensor(name: str, description: str, tick: Tick, jobs: Sequence[object] = ()) -> dg.SensorDefinition:
    """A sensor that is on by default. `tick` gives the runs to request, or says why there are none."""

    @dg.sensor(
        name=name,
        description=description,
        jobs=list(jobs) or None,  # type: ignore[arg-type]
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext, lake: LakeResource) -> dg.SensorResult:
        try:
            result = tick(context, lake.open())
        except LakeError as error:
            result = str(error)
        if isinstance(result, str) or not result:
            return dg.SensorResult(skip_reason=str(result or "Nothing to do."))
        return dg.SensorResult(run_requests=result)

    return sensor


class RunsUnderWay:
    """The sources and jobs that a live run is working on. Runs whose process is gone are marked as failed."""

    def __init__(self, instance: dg.DagsterInstance, lake: Lake) -> None:
        self.sources: set[str] = set()
        self.jobs: set[str] = set()
        for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
            run = record.dagster_run
            age = time.time() - record.update_timestamp.timestamp()
            waiting = run.status == dg.DagsterRunStatus.QUEUED
            if not waiting and age > _START_UP_SECONDS and not lake.catalog.is_locked(run_lock(run.run_id)):
                instance.report_run_failed(run, "Its process is gone. The next run goes on from what it stored.")
            elif run.job_name == SOURCE_JOB:
                self.sources.add(run.tags.get("dagster/partition", ""))
            else:
                self.jobs.add(run.job_name)

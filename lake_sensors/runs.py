"""The lake's own runs: those under way, those that died, and those that a person stopped. No other is touched."""

import json
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

import dagster as dg

from lake_core.catalog.database import Catalog
from lake_core.pipeline.shape import Shape
from lake_core.stages.registry import PUBLISHED
from lake_resources.lake import run_lock
from lake_resources.names import Names

Status = dg.DagsterRunStatus
Work = tuple[str, str]  # a job, and its source if it is the sources' job

_UNFINISHED = [Status.QUEUED, Status.NOT_STARTED, Status.STARTING, Status.STARTED, Status.CANCELING]
# How long a run may be silent without holding its lock. It is longer while it may be waiting for a machine.
_SILENT_SECONDS, _LAUNCH_SECONDS = 60, 900


class OwnRuns:
    def __init__(self, names: Names, shape: Shape) -> None:
        self.names, self.shape = names, shape
        self._jobs = {names.key(stage): names.source_job for stage in shape.nodes}
        self._jobs |= {names.key(mix, PUBLISHED): names.publish_job(mix) for mix in shape.mixes}
        for name, dataset in shape.datasets.items():
            self._jobs |= {names.key(name, stage): names.publish_job(name) for stage in dataset.nodes}

    def under_way(self, instance: dg.DagsterInstance, catalog: Catalog) -> set[Work]:
        """A run whose process is gone is ended, and does not count."""
        found: set[Work] = set()
        for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
            run = record.dagster_run
            if not self._is_all_ours(run):
                continue
            if not _is_dead(instance, catalog, record):
                found.update(self._work_of(run))
            elif run.status == Status.CANCELING:
                instance.report_run_canceled(run)
            else:
                instance.report_run_failed(run, "Its process is gone. The next run goes on from what it stored.")
        return found

    def stopped(self, context: dg.SensorEvaluationContext, stamps: Mapping[Work, str]) -> set[Work]:
        """The work whose run a person terminated, for as long as its stamp stays as it then was.

        This is all that the sensor's cursor holds.
        """
        since, held = json.loads(context.cursor or "null") or (time.time(), [])
        stopped = {(job, source) for job, source, stamp in held if stamps.get((job, source)) == stamp}
        recent = dg.RunsFilter(statuses=[Status.CANCELED], updated_after=datetime.fromtimestamp(since, UTC))
        for record in context.instance.get_run_records(recent):
            since = max(since, record.update_timestamp.timestamp())
            stopped.update(work for work in self._work_of(record.dagster_run) if work in stamps)
        context.update_cursor(json.dumps([since, [[*work, stamps[work]] for work in sorted(stopped)]]))
        return stopped

    def _is_all_ours(self, run: dg.DagsterRun) -> bool:
        return self._has_our_tag(run) or bool(run.asset_selection and run.asset_selection <= self._jobs.keys())

    def _has_our_tag(self, run: dg.DagsterRun) -> bool:
        return self.names.run_tags.items() <= run.tags.items()

    def _work_of(self, run: dg.DagsterRun) -> Iterator[Work]:
        """A run from the UI's Materialize button belongs to none of our jobs, and is known by its assets."""
        selected = {self._jobs[key] for key in run.asset_selection or () if key in self._jobs}
        for job in [run.job_name] if self._has_our_tag(run) else selected:
            yield job, run.tags.get("dagster/partition", "") if job == self.names.source_job else ""


def _is_dead(instance: dg.DagsterInstance, catalog: Catalog, record: dg.RunRecord) -> bool:
    run = record.dagster_run
    if run.status == Status.QUEUED or catalog.is_locked(run_lock(run.run_id)):
        return False
    events = [one.event_log_entry for one in instance.get_records_for_run(run.run_id, limit=1, ascending=False).records]
    last_sign = max([record.update_timestamp.timestamp(), *(event.timestamp for event in events)])
    launching = run.status in (Status.NOT_STARTED, Status.STARTING) or any(
        event.dagster_event_type == dg.DagsterEventType.STEP_WORKER_STARTING for event in events
    )
    return time.time() - last_sign > (_LAUNCH_SECONDS if launching else _SILENT_SECONDS)

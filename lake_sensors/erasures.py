"""The sensor that finishes an erasure which was cut short."""

import time

import dagster as dg

from lake_assets.erasure import erasure_config
from lake_core.base.tasks import InlineEngine
from lake_core.erasure.journal import pending
from lake_core.erasure.upstream import follow_erasures, is_behind
from lake_core.lake import Lake
from lake_sensors.runs import OwnRuns

_RETRY_SECONDS = 300


def pending_erasures(runs: OwnRuns, context: dg.SensorEvaluationContext, lake: Lake) -> list[dg.RunRequest]:
    """A terminated erasure is started again too: nothing is published until it is finished."""
    if is_behind(lake):  # another lake has erased something that this one was made from
        lake.prepare()
        with lake.in_use():
            follow_erasures(lake, InlineEngine())
    job, waiting = runs.names.erase_job, pending(lake.history)
    if not waiting or (job, "") in runs.under_way(context.instance, lake.catalog):
        return []
    key = f"{waiting[-1]}-{time.time() // _RETRY_SECONDS:.0f}"  # one that fails is not tried at every tick
    return [dg.RunRequest(run_key=key, job_name=job, run_config=erasure_config(runs.names, waiting[-1]))]

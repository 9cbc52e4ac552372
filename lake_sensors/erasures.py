"""The sensor that finishes an erasure which was cut short."""

import time
from collections.abc import Mapping

import dagster as dg

from lake_assets.erasure import ERASE_JOB, erasure_config
from lake_core.erasure.journal import pending
from lake_core.lake import Lake
from lake_sensors.ticks import RunsUnderWay, lake_sensor

_RETRY_SECONDS = 300


def pending_erasures(context: dg.SensorEvaluationContext, lake: Lake) -> list[dg.RunRequest]:
    if not (waiting := pending(lake)) or ERASE_JOB in RunsUnderWay(context.instance, lake).jobs:
        return []
    key = f"{waiting[-1]}-{time.time() // _RETRY_SECONDS:.0f}"  # one that fails is not tried at every tick
    return [dg.RunRequest(run_key=key, job_name=ERASE_JOB, run_config=erasure_config(waiting[-1]))]


def erasure_sensors(jobs: Mapping[str, object]) -> list[dg.SensorDefinition]:
    return [
        lake_sensor("pending_erasures", "Finishes erasures that were cut short.", pending_erasures, [jobs[ERASE_JOB]])
    ]

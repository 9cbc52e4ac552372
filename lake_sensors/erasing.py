"""The sensor that finishes an erasure which was cut short."""

from collections.abc import Mapping

import dagster as dg


def erasure_sensors(jobs: Mapping[str, object]) -> list[dg.SensorDefinition]:
    return []

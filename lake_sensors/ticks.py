"""What the sensors share."""

from collections.abc import Callable, Sequence

import dagster as dg

from lake_core.lake import Lake
from lake_format.errors import LakeError
from lake_resources.lake import LakeResource
from lake_resources.names import Names

Tick = Callable[[dg.SensorEvaluationContext, Lake], Sequence[dg.RunRequest] | str]


def lake_sensor(
    names: Names, name: str, description: str, tick: Tick, jobs: Sequence[object] = ()
) -> dg.SensorDefinition:
    """`tick` gives the runs to request, or says why there are none."""

    def evaluate(context: dg.SensorEvaluationContext, resource: LakeResource) -> dg.SensorResult:
        try:
            result = tick(context, resource.open())
        except LakeError as error:
            result = str(error)
        if isinstance(result, str) or not result:
            return dg.SensorResult(skip_reason=str(result or "Nothing to do."))
        return dg.SensorResult(run_requests=result)

    return running_sensor(names, name, description, evaluate, jobs)


def running_sensor(
    names: Names,
    name: str,
    description: str,
    evaluate: Callable[[dg.SensorEvaluationContext, LakeResource], dg.SensorResult],
    jobs: Sequence[object] = (),
) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of(name),
        description=description,
        jobs=list(jobs) or None,  # type: ignore[arg-type]
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys={names.of("lake")},
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        return evaluate(context, getattr(context.resources, names.of("lake")))

    return sensor

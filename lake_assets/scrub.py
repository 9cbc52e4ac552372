"""The job that reads every file of the lake, and its schedule."""

import dagster as dg

from lake_resources.names import Names

_WEEKLY = "0 3 * * 0"
_MOST_SHOWN = 100


def scrub_definitions(names: Names, cron: str | None) -> dg.Definitions:
    """The schedule is there to be switched on in the UI. With `cron`, it is on from the start."""

    @dg.op(name=names.of("verify_all"), required_resource_keys={names.of("lake"), names.of("engine")})
    def scrub_all(context: dg.OpExecutionContext) -> None:
        from lake_core.audit.repair.scrub import verify_all  # it loads the parsers

        lake = getattr(context.resources, names.of("lake")).open()
        with getattr(context.resources, names.of("engine")).open(lake) as engine:
            faults = verify_all(lake, engine).faults
        if faults:
            shown = dg.MetadataValue.text("\n".join(fault.problem for fault in faults[:_MOST_SHOWN]))
            problem = f"Lost or damaged: {len(faults):,}. Run `lake repair`."
            raise dg.Failure(problem, {"faults": shown}, allow_retries=False)

    @dg.job(name=names.of("scrub"), description="Checks every file, as `lake verify --all` does.")
    def scrub() -> None:
        scrub_all()

    status = dg.DefaultScheduleStatus.RUNNING if cron else dg.DefaultScheduleStatus.STOPPED
    schedule = dg.ScheduleDefinition(
        name=names.of("scrub_schedule"), job=scrub, cron_schedule=cron or _WEEKLY, default_status=status
    )
    return dg.Definitions(jobs=[scrub], schedules=[schedule])

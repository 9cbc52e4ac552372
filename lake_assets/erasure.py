"""The job that carries out an erasure."""

import dagster as dg

from lake_core.erasure.receipts import read_receipt
from lake_core.pipeline.build import Build

ERASE_JOB = "erase"


class ErasureConfig(dg.Config):
    # Dagster keeps run configuration for ever, so it gets the id of a recorded request and nothing else.
    request: str


def erasure_config(request: str) -> dict[str, object]:
    return {"ops": {"carry_out": {"config": {"request": request}}}}


@dg.op
def carry_out(context: dg.OpExecutionContext, config: ErasureConfig, build: dg.ResourceParam[Build]) -> None:
    build.finish_erasures()
    receipt = read_receipt(build.lake, config.request)
    context.add_output_metadata({name: receipt[name] for name in ("documents", "withdrawn", "published", "models")})


@dg.job(name=ERASE_JOB, description="Finishes a request that `lake erase --yes` has recorded, and those before it.")
def erase() -> None:
    carry_out()


def erasure_definitions() -> dg.Definitions:
    return dg.Definitions(jobs=[erase])

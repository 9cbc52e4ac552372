"""The job that carries out an erasure."""

import dagster as dg
from pydantic import Field

from lake_core.erasure.journal import read_receipt
from lake_core.pipeline.build import Build
from lake_resources.names import Names


class ErasureConfig(dg.Config):
    # Dagster keeps run configuration for ever, so it must not take a name or a URL.
    request: int = Field(description="The number of an erasure that `lake erase --yes` has recorded.")


def erasure_config(names: Names, request: str) -> dict[str, object]:
    return {"ops": {names.of("carry_out"): {"config": {"request": int(request)}}}}


def erasure_definitions(names: Names) -> dg.Definitions:
    @dg.op(name=names.of("carry_out"), required_resource_keys={names.of("build")})
    def carry_out(context: dg.OpExecutionContext, config: ErasureConfig) -> None:
        build: Build = getattr(context.resources, names.of("build"))
        build.finish_erasures()
        receipt = read_receipt(build.lake.history, str(config.request))
        context.add_output_metadata({name: receipt[name] for name in ("documents", "withdrawn", "published", "models")})

    description = "Finishes a request that `lake erase --yes` has recorded, and those before it."

    @dg.job(name=names.erase_job, description=description, tags=names.run_tags)
    def erase() -> None:
        carry_out()

    return dg.Definitions(jobs=[erase])

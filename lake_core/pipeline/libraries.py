"""What the workers of any build import. Naming it imports nothing, so that they can begin before the driver has."""

from lake_core.base.tasks import Import

BUILD_LIBRARIES = Import(
    (
        "lake_core.stages.extract.documents",
        "lake_core.stages.extract.extraction",
        "lake_core.stages.dedup.passes",
        "duckdb",
        "numba",
    )
)

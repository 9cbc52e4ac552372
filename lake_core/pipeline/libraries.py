"""What the workers of any build import. Naming it imports nothing, so that they can begin before the driver has."""

from lake_core.engine.base import Import

BUILD_LIBRARIES = Import(
    ("lake_core.intake.documents", "lake_core.drops.extraction", "lake_core.dedup.passes", "duckdb", "numba")
)

"""What the workers of any build import. Naming it imports nothing, so that they can begin before the driver has."""

from importlib import import_module

_MODULES = (
    "lake_core.stages.extract.documents",
    "lake_core.stages.extract.extraction",
    "lake_core.stages.dedup.copies",
    "duckdb",
    "numba",
)


def import_libraries() -> None:
    for module in _MODULES:
        import_module(module)

"""For a stage of your own."""

from lake_core.stages.functions.definition import stage

__all__ = ["stage"]

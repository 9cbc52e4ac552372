"""The lake within a Dagster code location of your own."""

import os
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from lake_app.wiring import all_definitions
from lake_format.names import check_name
from lake_resources.names import Names, identifier
from lake_resources.resources import lake_resources

__all__ = ["LakeComponent", "build_lake_definitions"]


def build_lake_definitions(
    folder: str | os.PathLike[str],
    *,
    key_prefix: str | Sequence[str] = (),
    s3: object | None = None,
    workers: int | None = None,
    reload: bool = False,
) -> dg.Definitions:
    """The assets, jobs, sensors and resources of the lake whose lake.yaml is in `folder`. docs/dagster.md has more."""
    parts = [part for part in key_prefix.split("/") if part] if isinstance(key_prefix, str) else key_prefix
    prefix = tuple(check_name(part, "key prefix") for part in parts)
    names = Names(str(Path(folder).expanduser().resolve()), prefix, "_".join(map(identifier, prefix)) or "lake")
    return all_definitions(names, lake_resources(names, s3, workers), reload=reload)


class LakeComponent(dg.Component, dg.Model, dg.Resolvable):
    """A training data lake. `folder` holds its lake.yaml, and is relative to the project's root."""

    folder: str
    key_prefix: str | list[str] = ""
    workers: int | None = None
    reload: bool = False

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        folder = context.project_root / Path(self.folder).expanduser()
        return build_lake_definitions(folder, key_prefix=self.key_prefix, workers=self.workers, reload=self.reload)

"""All of a lake's resources: the lake, its engine, and the build that a run's steps share."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import dagster as dg

from lake_core.base.tasks import Engine
from lake_core.engine.choice import make_engine
from lake_core.lake import Lake
from lake_core.pipeline.build import Build
from lake_core.team.applying import apply_if_alone
from lake_format.errors import LakeError
from lake_format.storage.s3 import S3Store
from lake_resources.lake import LakeResource, run_lock
from lake_resources.names import Names


def lake_resources(
    names: Names, s3: object | None = None, workers: int | None = None, shared: Build | None = None
) -> dict[str, object]:
    resources = {
        **_storage_resources(names.folder, s3),
        "engine": EngineResource(workers=workers),
        "build": _build_resource(names, shared),
    }
    return {names.of(name): resource for name, resource in resources.items()}


def _storage_resources(folder: str, s3: Any) -> dict[str, object]:
    """`lake`, and `s3` if a zone is there. Importing dagster-aws takes seconds, which other lakes are spared."""
    with suppress(LakeError):  # runs and ticks report bad settings
        if s3 or any(isinstance(store, S3Store) for _, store in Lake(folder, contact=False).zones):
            from lake_resources.s3 import S3LakeResource, s3_from_environment

            s3 = s3 or s3_from_environment()
            return {"lake": S3LakeResource(folder=folder, s3=s3), "s3": s3}
    return {"lake": LakeResource(folder=folder)}


class EngineResource(dg.ConfigurableResource[None]):
    """The engine that lake.yaml names, with `workers` processes: by default one per core."""

    workers: int | None = None

    def open(self, lake: Lake) -> Engine:
        return make_engine(lake.settings, self.workers)


def _build_resource(names: Names, shared: Build | None) -> dg.ResourceDefinition:
    """A build of the run's own; or the `shared` one, whose workers serve all the runs of one `lake build`."""

    @contextmanager
    def own(context: dg.InitResourceContext, lake: Lake) -> Iterator[Build]:
        with suppress(LakeError):  # the check of lake_yaml tells of it, and an erasure must go on
            apply_if_alone(lake)
        with getattr(context.resources, names.of("engine")).open(lake) as engine, Build(lake, engine) as build:
            yield build

    @dg.resource(
        required_resource_keys={names.of("lake"), names.of("engine")},
        description="The state that the steps of a run share.",
    )
    def build(context: dg.InitResourceContext) -> Iterator[Build]:
        assert context.run is not None
        lake = shared.lake if shared else getattr(context.resources, names.of("lake")).open()
        # The lock comes first: opening a build can wait a long time for an erasure.
        with (
            lake.catalog.lock(run_lock(context.run.run_id), shared=True),
            nullcontext(shared) if shared else own(context, lake) as opened,
        ):
            yield opened

    return build

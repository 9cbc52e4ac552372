"""Running the lake's jobs from the command line, on the Dagster instance that the UI shows."""

import warnings
from collections.abc import Mapping
from typing import Self

import dagster as dg

from lake_app.wiring import IN_PROCESS, job_definitions
from lake_assets.erasure import erasure_config
from lake_assets.partitions import add_partitions, cover_dataset, run_partition
from lake_core.pipeline.build import Build
from lake_core.pipeline.shape import Shape
from lake_format.errors import LakeError
from lake_resources.instance import dagster_home, explained_storage, kept_open, terminal_overrides
from lake_resources.names import Names
from lake_resources.resources import lake_resources

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Runs:
    """Each method is one run, and raises what made it fail."""

    def __init__(self, build: Build) -> None:
        warnings.filterwarnings("ignore", category=dg.BetaWarning)
        self._build, self._shape = build, Shape.of(build.lake)
        self._names = Names(str(build.lake.folder))
        resources = dg.Definitions(resources=lake_resources(self._names, shared=build))
        self._definitions = dg.Definitions.merge(job_definitions(self._names, self._shape), resources, IN_PROCESS)
        with (
            explained_storage(build.lake),
            build.lake.catalog.lock("Dagster's storage"),
        ):  # two first builds would both create it
            self._home = dagster_home(build.lake)
            self._instance = dg.DagsterInstance.local_temp(str(self._home), terminal_overrides(self._home))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._instance.dispose()

    def check(self, dataset: str) -> None:
        """Not a run: it finds what would make the dataset's run fail, before its sources take hours."""
        self._build.dataset(dataset)

    def curate(self, source: str) -> None:
        with explained_storage(self._build.lake):
            add_partitions(self._instance, self._names.sources, [source])
        self._execute(self._names.source_job, {"dagster/partition": source})

    def publish(self, name: str) -> None:
        sources = self._shape.datasets[name].sources if name in self._shape.datasets else []
        if sources:
            with explained_storage(self._build.lake):
                cover_dataset(self._instance, self._names, name, sources)
        self._execute(self._names.publish_job(name), run_partition(self._build.specs, sources))

    def erase(self, request: str) -> None:
        self._execute(self._names.erase_job, {}, erasure_config(self._names, request))

    def _execute(self, job: str, tags: Mapping[str, str], config: Mapping[str, object] | None = None) -> None:
        try:
            with explained_storage(self._build.lake), kept_open(self._home):
                self._definitions.resolve_job_def(job).execute_in_process(
                    run_config=_QUIET | dict(config or {}), instance=self._instance, tags=tags
                )
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except dg.DagsterError as error:
            if isinstance(error.__cause__, LakeError):
                raise error.__cause__ from None
            raise

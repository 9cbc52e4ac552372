"""Running the lake's jobs from the command line, on the Dagster instance that the UI shows."""

import warnings
from collections.abc import Mapping
from typing import Self

import dagster as dg

from lake_app.wiring import job_definitions
from lake_assets.datasets import publish_job
from lake_assets.partitions import SOURCES, add_partitions, cover_dataset
from lake_assets.shape import Shape
from lake_assets.sources import SOURCE_JOB
from lake_core.pipeline.build import Build
from lake_format.errors import LakeError
from lake_resources.instance import dagster_home, explained_storage

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Runs:
    """Each method is one run, and raises what made it fail."""

    def __init__(self, build: Build) -> None:
        warnings.filterwarnings("ignore", category=dg.BetaWarning)
        self._build, self._shape = build, Shape.of(build.lake)
        self._definitions = job_definitions(build.lake.folder, self._shape, build)
        with build.lake.catalog.lock("Dagster's storage"):  # two first builds would both create it
            self._instance = dg.DagsterInstance.from_config(str(dagster_home(build.lake)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._instance.dispose()

    def check(self, dataset: str) -> None:
        """Not a run: it finds what would make the dataset's run fail, before its sources take hours."""
        self._build.check(dataset)

    def curate(self, source: str) -> None:
        with explained_storage(self._build.lake):
            add_partitions(self._instance, SOURCES, [source])
        self.execute(SOURCE_JOB, {"dagster/partition": source})

    def publish(self, name: str) -> None:
        sources = self._shape.datasets.get(name)
        with explained_storage(self._build.lake):
            tags = cover_dataset(self._instance, name, sources) if sources else {}
        self.execute(publish_job(name), tags)

    def execute(self, job: str, tags: Mapping[str, str], config: Mapping[str, object] | None = None) -> None:
        try:
            with explained_storage(self._build.lake):
                self._definitions.resolve_job_def(job).execute_in_process(
                    run_config=_QUIET | dict(config or {}), instance=self._instance, tags=tags
                )
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except dg.DagsterError as error:
            if isinstance(error.__cause__, LakeError):
                raise error.__cause__ from None
            raise

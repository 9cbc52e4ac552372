"""Telling Dagster and OpenLineage what a step did, to the assets that its run selected and to any others."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any

import dagster as dg

from lake_assets.checks import failed_result
from lake_assets.versions import Stamp, last_materialization, outdated
from lake_core.events.steps import Step, recorded
from lake_core.pipeline.build import Build
from lake_format.errors import LakeError
from lake_resources.names import Names

Metadata = Mapping[str, Any]
Partitions = Mapping[Any, Metadata]  # the one key of an asset without partitions is None

_SKIPPED = {"outcome": dg.MetadataValue.text("Skipped: lake.yaml does not configure this stage here.")}


class Results:
    def __init__(self, context: dg.AssetExecutionContext, names: Names) -> None:
        self.names, self._context, self._instance = names, context, context.instance
        self.build: Build = getattr(context.resources, names.of("build"))

    def is_selected(self, key: dg.AssetKey) -> bool:
        return key in self._context.selected_asset_keys

    def is_wanted(self, key: dg.AssetKey) -> bool:
        """A run may be of an asset's checks alone."""
        return self.is_selected(key) or any(check.asset_key == key for check in self._context.selected_asset_check_keys)

    def is_outdated(self, key: dg.AssetKey, partitions: Sequence[str | None], stamp: Stamp) -> bool:
        return bool(outdated(self._instance, key, partitions, stamp))

    def announced(self, steps: Mapping[str, Step]) -> AbstractContextManager[None]:
        return recorded(
            self.build.lake.catalog,
            self.build.lake.event_names,
            steps,
            self._context.run.job_name,
            self._context.run.run_id,
        )

    def warn(self, warnings: Sequence[str]) -> None:
        for warning in warnings:
            self._context.log.warning(warning)

    def materialized(self, key: dg.AssetKey, stamp: Stamp, partitions: Partitions) -> Iterator[object]:
        """A partition that the run did not select is reported if Dagster knows it otherwise."""
        own = self._own(key)
        others = outdated(self._instance, key, [one for one in partitions if one not in own], stamp)
        tags = stamp.tags(self._instance) if own or others else {}
        for partition in others:
            self._context.log_event(dg.AssetMaterialization(key, None, partitions[partition], partition, tags))
        for partition in own if len(own) > 1 else ():
            if partitions.get(partition):
                self._context.add_asset_metadata(partitions[partition], key, partition)
        if own:
            version, metadata = dg.DataVersion(stamp.data), partitions.get(own[0]) if len(own) == 1 else None
            yield dg.MaterializeResult(asset_key=key, metadata=metadata, data_version=version, tags=tags)

    def unchanged(self, key: dg.AssetKey, metadata: Metadata) -> None:
        """An observation: it sets off nothing downstream."""
        for partition in self._own(key):
            self._context.log_event(dg.AssetObservation(key, partition=partition, metadata=metadata))

    def skipped(self, key: dg.AssetKey, stamp: Stamp) -> Iterator[object]:
        """Dagster cannot take a materialization back, so one from when the stage was configured is overwritten."""
        own = self._own(key)
        if any(last_materialization(self._instance, key, partition) for partition in own):
            yield from self.materialized(key, stamp, dict.fromkeys(own, _SKIPPED))
        else:
            self.unchanged(key, _SKIPPED)

    def checked(self, result: dg.AssetCheckResult) -> Iterator[object]:
        """Dagster holds back only other steps, so a failed check also ends this one."""
        key = result.asset_key
        assert key is not None
        if dg.AssetCheckKey(key, str(result.check_name)) in self._context.selected_asset_check_keys:
            yield result
        if not result.passed:
            raise LakeError(f"The check {result.check_name} of {key.to_user_string()} failed, so the build stopped.")

    def failed(self, key: dg.AssetKey, check: str, error: LakeError) -> Iterator[object]:
        """For a check that the work itself has failed. The caller raises the error, which says more."""
        with suppress(LakeError):
            yield from self.checked(failed_result(key, check, error))

    def _own(self, key: dg.AssetKey) -> Sequence[str | None]:
        return self._partitions if self.is_selected(key) else []

    @cached_property
    def _partitions(self) -> Sequence[str | None]:
        """Dagster asks its database each time."""
        return self._context.partition_keys if self._context.assets_def.partitions_def else [None]

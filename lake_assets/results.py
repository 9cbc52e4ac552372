"""Telling Dagster and OpenLineage what a step did, to the assets that its run selected and to any others."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any

import dagster as dg

from lake_assets.checks import failed_result
from lake_assets.versions import Stamp, last_record
from lake_core.events.steps import PartitionRun, recorded
from lake_core.pipeline.build import Build
from lake_format.errors import LakeError
from lake_resources.names import Names

Metadata = Mapping[str, Any]
Partitions = Mapping[Any, Metadata]  # the one key of an asset without partitions is None

NOT_CONFIGURED = {"outcome": dg.MetadataValue.text("Skipped: lake.yaml does not configure this stage here.")}
_BACKFILL, _PARTITION = "dagster/backfill", "dagster/partition"
_MOST_FAILURES = 500


class Results:
    def __init__(self, context: dg.AssetExecutionContext, names: Names) -> None:
        self.names, self._context, self._instance = names, context, context.instance
        self.build: Build = getattr(context.resources, names.of("build"))
        self._reported: set[tuple[dg.AssetKey, str | None]] = set()

    def is_selected(self, key: dg.AssetKey) -> bool:
        return key in self._context.selected_asset_keys

    def is_wanted(self, key: dg.AssetKey) -> bool:
        """A run may be of an asset's checks alone."""
        return self.is_selected(key) or any(check.asset_key == key for check in self._context.selected_asset_check_keys)

    def is_outdated(self, key: dg.AssetKey, partitions: Sequence[str | None], stamp: Stamp) -> bool:
        return bool(self._outdated(key, partitions, stamp))

    def announced(self, steps: Mapping[str, PartitionRun]) -> AbstractContextManager[None]:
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
        others = self._outdated(key, [one for one in partitions if one not in own], stamp)
        tags = stamp.tags(self._instance) if own or others else {}
        for partition in others:
            self._report(key, partition, partitions[partition], tags)
        self._reported.update((key, partition) for partition in own)
        for partition in own if len(own) > 1 else ():
            if partitions.get(partition):
                self._context.add_asset_metadata(partitions[partition], key, partition)
        if own:
            version, metadata = dg.DataVersion(stamp.data), partitions.get(own[0]) if len(own) == 1 else None
            yield dg.MaterializeResult(asset_key=key, metadata=metadata, data_version=version, tags=tags)

    def published(self, key: dg.AssetKey, stamp: Stamp, partitions: Partitions) -> Iterator[object]:
        """A version that Dagster knows is an observation, which sets off nothing downstream.

        A backfill takes anything but a materialization for a failure, so it always gets one.
        """
        if _BACKFILL in self._context.run.tags or self._outdated(key, list(partitions), stamp):
            yield from self.materialized(key, stamp, partitions)
            return
        outcome = {"outcome": next(iter(partitions.values()))["outcome"]}
        for partition in self._own(key):
            self._context.log_event(dg.AssetObservation(key, partition=partition, metadata=outcome))

    def skipped(self, key: dg.AssetKey, stamp: Stamp, sources: Sequence[str]) -> Iterator[object]:
        """A partition with nothing to do is materialized too, or Dagster would call it missing or stale."""
        if self._own(key):
            yield from self.materialized(key, stamp, dict.fromkeys(self._own(key), NOT_CONFIGURED))
            return
        for source in sources:
            if any((earlier, source) in self._reported for earlier in stamp.inputs):
                self._report(key, source, NOT_CONFIGURED, stamp.tags(self._instance))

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

    def _report(self, key: dg.AssetKey, partition: str | None, metadata: Metadata, tags: Mapping[str, str]) -> None:
        self._context.log_event(dg.AssetMaterialization(key, None, metadata, partition, tags))
        self._reported.add((key, partition))

    def _outdated(self, key: dg.AssetKey, partitions: Sequence[str | None], stamp: Stamp) -> list[str | None]:
        """Those that Dagster knows otherwise, or not at all, or as failed."""

        def is_current(partition: str | None) -> bool:
            last = last_record(self._instance, key, partition)
            if last is None or Stamp.of(last.event_log_entry.tags or {}) != stamp:
                return False
            since = (one.dagster_run for one in self._failures if one.update_timestamp.timestamp() > last.timestamp)
            return not any(self._was_for(run, key, partition) for run in since)

        return [partition for partition in partitions if not is_current(partition)]

    def _was_for(self, run: dg.DagsterRun, key: dg.AssetKey, partition: str | None) -> bool:
        if run.tags.get(_PARTITION, partition) != partition:
            return False
        return key in run.asset_selection if run.asset_selection else run.job_name == self.names.job_of(key)

    @cached_property
    def _failures(self) -> Sequence[dg.RunRecord]:
        return self._instance.get_run_records(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]), _MOST_FAILURES)

    def _own(self, key: dg.AssetKey) -> Sequence[str | None]:
        return self._partitions if self.is_selected(key) else []

    @cached_property
    def _partitions(self) -> Sequence[str | None]:
        """Dagster asks its database each time."""
        return self._context.partition_keys if self._context.assets_def.partitions_def else [None]

"""Telling Dagster and OpenLineage what a step did, to the assets that its run selected and to any others."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import dagster as dg

from lake_assets.checks import failed_result
from lake_assets.versions import Stamp, last_record, last_stamps
from lake_core.events.steps import PartitionRun, recorded
from lake_core.pipeline.build import Build
from lake_format.errors import LakeError
from lake_resources.names import Names

Metadata = Mapping[str, Any]
Stamps = Mapping[Any, Stamp]  # by partition. The one key of an asset without partitions is None

NOT_CONFIGURED = {"outcome": dg.MetadataValue.text("Skipped: lake.yaml does not configure this stage here.")}
_BACKFILL, _PARTITION = "dagster/backfill", "dagster/partition"
_MOST_FAILURES = 500


class Results:
    def __init__(self, context: dg.AssetExecutionContext, names: Names) -> None:
        self.names, self._context, self._instance = names, context, context.instance
        self.build: Build = getattr(context.resources, names.of("build"))
        self._reported: set[tuple[dg.AssetKey, str | None]] = set()
        self._data_versions: dict[tuple[dg.AssetKey, str | None], str] = {}
        self._known: dict[dg.AssetKey, dict[Any, Stamp]] = {}

    def is_selected(self, key: dg.AssetKey) -> bool:
        return key in self._context.selected_asset_keys

    def is_wanted(self, key: dg.AssetKey) -> bool:
        """A run may be of an asset's checks alone."""
        return self.is_selected(key) or any(check.asset_key == key for check in self._context.selected_asset_check_keys)

    def own(self, key: dg.AssetKey) -> Sequence[str | None]:
        """The partitions that the run is for."""
        return self._partitions if self.is_selected(key) else []

    def outdated(self, key: dg.AssetKey, stamps: Stamps) -> list[Any]:
        """The partitions that Dagster knows otherwise, or not at all, or as failed."""
        known = self._last_stamps(key, stamps)
        return [one for one, stamp in stamps.items() if known.get(one) != stamp or self._has_failed_since(key, one)]

    def is_known(self, key: dg.AssetKey, stamps: Stamps) -> bool:
        """Whether Dagster has this version, and no partition that is missing, failed or of other settings."""
        known = self._last_stamps(key, stamps)
        for partition, stamp in stamps.items():
            if partition not in known or known[partition].code != stamp.code or self._has_failed_since(key, partition):
                return False
        return any(known[partition].data == stamp.data for partition, stamp in stamps.items())

    def data_version(self, key: dg.AssetKey, partition: str) -> str | None:
        """As this step has found it, or else as Dagster knows it."""
        if (key, partition) in self._data_versions:
            return self._data_versions[key, partition]
        known = self._last_stamps(key, [partition]).get(partition)
        return known.data if known else None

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

    def materialized(self, key: dg.AssetKey, stamps: Stamps, metadata: Callable[[Any], Metadata]) -> Iterator[object]:
        """The run's own partitions, and those others that Dagster knows otherwise."""
        self._data_versions |= {(key, partition): stamp.data for partition, stamp in stamps.items()}
        own = {partition: stamps[partition] for partition in self.own(key) if partition in stamps}
        others = self.outdated(key, {one: stamp for one, stamp in stamps.items() if one not in own})
        for partition in others:
            self._report(key, partition, stamps[partition], metadata(partition))
        if len({stamp.data for stamp in own.values()}) > 1:  # a step's result has one data version for all
            for partition, stamp in own.items():
                self._report(key, partition, stamp, metadata(partition))
        elif own:
            yield self._result(key, own, metadata)

    def published(self, key: dg.AssetKey, stamps: Stamps, metadata: Metadata) -> Iterator[object]:
        """A version that Dagster knows is an observation, which sets off nothing downstream.

        A backfill takes anything but a materialization for a failure, so it always gets one. Another partition than the
        run's is reported only if its own rows have changed.
        """
        if _BACKFILL not in self._context.run.tags and self.is_known(key, stamps):
            self.observed(key, metadata)
            return
        changed = self._changed_partitions(key, stamps) | set(self.own(key)).intersection(stamps)
        due = {partition: stamps[partition] for partition in stamps if partition in changed}
        yield from self.materialized(key, due or stamps, lambda _: metadata)

    def observed(self, key: dg.AssetKey, metadata: Metadata) -> None:
        for partition in self.own(key):
            observed = dg.AssetObservation(key, partition=partition, metadata={"outcome": metadata["outcome"]})
            self._context.log_event(observed)

    def _changed_partitions(self, key: dg.AssetKey, stamps: Stamps) -> set[Any]:
        """Those that are out of date in anything but the version's name."""
        known = self._last_stamps(key, stamps)
        renamed = {
            one: replace(stamp, data=known[one].data) if one in known else stamp for one, stamp in stamps.items()
        }
        return set(self.outdated(key, renamed))

    def skipped(self, key: dg.AssetKey, stamp: Stamp, sources: Sequence[str]) -> Iterator[object]:
        """A partition with nothing to do is materialized too, or Dagster would call it missing or stale."""
        if self.own(key):
            yield from self.materialized(key, dict.fromkeys(self.own(key), stamp), lambda _: NOT_CONFIGURED)
            return
        for source in sources:
            if any((earlier, source) in self._reported for earlier in stamp.inputs):
                self._report(key, source, stamp, NOT_CONFIGURED)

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

    def _result(self, key: dg.AssetKey, own: Stamps, metadata: Callable[[Any], Metadata]) -> dg.MaterializeResult[Any]:
        self._reported.update((key, partition) for partition in own)
        (first, stamp), *others = own.items()
        if others:
            stamp = replace(stamp, given="")
            for partition in own:
                self._context.add_asset_metadata(metadata(partition), key, partition)
        version, tags = dg.DataVersion(stamp.data), stamp.tags(self._instance)
        shared = None if others else metadata(first)
        return dg.MaterializeResult(asset_key=key, metadata=shared, data_version=version, tags=tags)

    def _report(self, key: dg.AssetKey, partition: str | None, stamp: Stamp, metadata: Metadata) -> None:
        self._context.log_event(dg.AssetMaterialization(key, None, metadata, partition, stamp.tags(self._instance)))
        self._reported.add((key, partition))
        self._data_versions[key, partition] = stamp.data

    def _last_stamps(self, key: dg.AssetKey, partitions: Collection[Any]) -> Mapping[Any, Stamp]:
        """As they were when this step first asked."""
        if None in partitions:
            record = last_record(self._instance, key, None)
            return {None: Stamp.of(record.event_log_entry.tags or {})} if record else {}
        if partitions and key not in self._known:
            self._known[key] = last_stamps(self._instance, key)
        return self._known.get(key, {})

    def _has_failed_since(self, key: dg.AssetKey, partition: str | None) -> bool:
        failed = [one.update_timestamp for one in self._failures if self._was_for(one.dagster_run, key, partition)]
        last = last_record(self._instance, key, partition) if failed else None
        return last is not None and max(failed).timestamp() > last.timestamp

    def _was_for(self, run: dg.DagsterRun, key: dg.AssetKey, partition: str | None) -> bool:
        if run.tags.get(_PARTITION, partition) != partition:
            return False
        return key in run.asset_selection if run.asset_selection else run.job_name == self.names.job_of(key)

    @cached_property
    def _failures(self) -> Sequence[dg.RunRecord]:
        return self._instance.get_run_records(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]), _MOST_FAILURES)

    @cached_property
    def _partitions(self) -> Sequence[str | None]:
        """Dagster asks its database each time."""
        return self._context.partition_keys if self._context.assets_def.partitions_def else [None]

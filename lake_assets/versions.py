"""Data and code versions, in the tags from which Dagster works out what is stale.

Dagster writes them itself only for the assets that a run selected, and from their inputs as they were when it began.
A step of the lake may bring an input up to date first, so it writes them too.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import dagster as dg

from lake_core.base.parallel import batched

CODE_VERSION, DATA_VERSION = "dagster/code_version", "dagster/data_version"
SETTINGS = "lake/settings"  # the part of the code version that is this partition's own
GIVEN = "lake/inputs"  # stands for the data versions of the partitions that this one was made from
_INPUT_VERSION, _INPUT_EVENT = "dagster/input_data_version/", "dagster/input_event_pointer/"
_NONE = "NULL"
_RECORDS_AT_ONCE = 500


@dataclass(frozen=True)
class Stamp:
    """All that tells one materialization of a partition from another."""

    data: str
    code: str
    inputs: frozenset[dg.AssetKey]
    settings: str = ""
    given: str = ""

    @classmethod
    def of(cls, tags: Mapping[str, str]) -> "Stamp":
        inputs = [tag.removeprefix(_INPUT_EVENT) for tag in tags if tag.startswith(_INPUT_EVENT)]
        keys = frozenset(map(dg.AssetKey.from_user_string, inputs))
        data, code, settings, given = (tags.get(tag, "") for tag in (DATA_VERSION, CODE_VERSION, SETTINGS, GIVEN))
        return cls(data, code, keys, settings, given)

    def tags(self, instance: dg.DagsterInstance, earlier: Mapping[str, str] | None = None) -> dict[str, str]:
        """Each input is as it was in the `earlier` tags, else as it is now."""
        tags = {DATA_VERSION: self.data, CODE_VERSION: self.code, "dagster/data_version_is_user_provided": "true"}
        for key in self.inputs:
            version, event = _INPUT_VERSION + key.to_user_string(), _INPUT_EVENT + key.to_user_string()
            if earlier and event in earlier:
                tags |= {version: earlier.get(version, _NONE), event: earlier[event]}
            elif records := instance.fetch_materializations(key, 1).records:
                found = records[0].event_log_entry.tags or {}
                tags |= {version: found.get(DATA_VERSION, _NONE), event: str(records[0].storage_id)}
            else:
                tags |= {version: _NONE, event: _NONE}
        return tags | {tag: value for tag, value in {SETTINGS: self.settings, GIVEN: self.given}.items() if value}


def last_stamps(instance: dg.DagsterInstance, key: dg.AssetKey) -> dict[str, Stamp]:
    """Of each partition's last materialization.

    Reading an event takes milliseconds, so their tags are cached in Dagster's key-value store, with the events' ids.
    """
    latest = instance.get_latest_storage_id_by_partition(key, dg.DagsterEventType.ASSET_MATERIALIZATION)
    cache, name = instance.daemon_cursor_storage, f"lake/stamps/{key.to_user_string()}"
    known = json.loads(cache.get_cursor_values({name}).get(name, "{}"))
    unread = [id for partition, id in latest.items() if partition not in known or known[partition]["id"] != id]
    for ids in batched(unread, _RECORDS_AT_ONCE):
        for record in instance.fetch_materializations(dg.AssetRecordsFilter(key, storage_ids=ids), len(ids)).records:
            known[record.partition_key] = {"id": record.storage_id, "tags": record.event_log_entry.tags or {}}
    if unread:
        cache.set_cursor_values({name: json.dumps(known)})
    return {partition: Stamp.of(known[partition]["tags"]) for partition in latest if partition in known}


def last_record(instance: dg.DagsterInstance, key: dg.AssetKey, partition: str | None) -> dg.EventLogRecord | None:
    """Of the partition's last materialization."""
    wanted = dg.AssetRecordsFilter(key, asset_partitions=[partition] if partition else None)
    records = instance.fetch_materializations(wanted, 1).records
    return records[0] if records else None

"""Taking training jobs' reports from the runs zone into the catalog.

A report that is in the catalog moves to the curated zone, so the work follows the number of new reports alone.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from lake_core.base.progress import log
from lake_core.catalog.outbox import enqueue
from lake_core.catalog.runs import record_reports
from lake_core.events.delivery import deliver
from lake_core.history.entries import Fact
from lake_core.lake import Lake
from lake_core.lineage import edges
from lake_core.lineage.screening import screened
from lake_format.errors import LakeError, MissingObjectError, NewerFormatError, StorageError
from lake_format.run_report import MOST_BYTES, RunReport
from lake_format.storage import Store

TAKEN, SET_ASIDE = "run-reports/taken", "run-reports/set-aside"
_AT_ONCE = 2000


def take_reports(lake: Lake) -> int:
    """Returns how many were taken. Taking one twice, as after a crash, changes nothing."""
    if not _waiting(lake.zones.runs):
        return 0
    lake.history.check()
    if lake.read_only and not lake.history.is_snapshot:
        lake.use_copy_of_catalog()
    opened: set[str] = set()
    with lake.catalog.lock("the run reports"):
        keys = _waiting(lake.zones.runs)
        taken = sum(_take(lake, keys[first : first + _AT_ONCE], opened) for first in range(0, len(keys), _AT_ONCE))
    if not lake.read_only:
        _index_versions(lake, opened)
    return taken


def _index_versions(lake: Lake, opened: set[str]) -> None:
    """A writer can die before the catalog has its version, which jobs and other versions then read all the same.

    No source would lead to those jobs' models.
    """
    tried: set[str] = set()
    while datasets := _datasets_behind(lake, opened) - tried:
        from lake_core.publishing.commit import finish_publishing  # with Arrow, which a trace does without

        tried |= datasets
        for dataset in sorted(datasets):
            try:
                finish_publishing(lake, dataset)
            except LakeError as error:
                log.warning("The catalog lacks a version of `%s` that a run has read. %s", dataset, error)


def _datasets_behind(lake: Lake, opened: set[str]) -> set[str]:
    """Those of which the catalog lacks one of these versions, a part of one, or a version that one was made from."""
    with lake.catalog.read() as connection:
        names = edges.with_ancestors(connection, opened)
        return {name.partition("@")[0] for name in names - edges.version_rows(connection, names).keys()}


def catch_up(lake: Lake) -> None:
    """Take new reports in and deliver what waits. Neither can fail the work that this follows."""
    try:
        take_reports(lake)
    except LakeError as error:
        log.warning("Run reports are left for later. %s", error)
    deliver(lake)


@contextmanager
def announcing_reports(lake: Lake) -> Iterator[None]:
    """For a question: new reports are in before it, and their events go out after it. Without any, nothing is sent."""
    taken = take_reports(lake)
    try:
        yield
    finally:
        if taken and not lake.read_only:
            deliver(lake)


def _waiting(zone: Store) -> list[str]:
    folder = zone.local_path()
    if folder is None:
        return sorted(entry.key for entry in zone.list() if "/" not in entry.key)
    # Other users write here. Their links could lead to what they may not read, and their folders may be closed to us.
    try:
        with os.scandir(folder) as items:
            return sorted(i.name for i in items if i.is_file(follow_symlinks=False) and not i.name.startswith("."))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise StorageError(f"Cannot list the runs zone {folder}: {error.strerror}. Run as the lake's owner.") from None


def _take(lake: Lake, keys: Sequence[str], opened: set[str]) -> int:
    """The versions that their runs have read are added to `opened`."""
    from lake_core.lineage.run_events import run_events

    reports = {key: report for key in keys if (report := _read(lake, key))}
    if not reports:
        return 0
    lines = b"".join(report.to_json() + b"\n" for report in reports.values())
    day = min(report.time for report in reports.values())[:10]
    path = f"curated/{TAKEN}/{day}/{hashlib.sha256(lines).hexdigest()[:32]}.jsonl"
    signing = lake.history.can_sign()  # else they are answered from, and stay for someone who has the key
    if signing and not lake.history.hashes([path]):
        lake.history.append(Fact("runs", details={"reports": len(reports)}), {path: lines})
    with lake.catalog.write() as connection:
        changes = record_reports(connection, list(reports.values()))
        enqueue(
            connection, [event for before, after in changes for event in run_events(lake.event_names, before, after)]
        )
    opened.update(name for _, after in changes for name in after.uses)
    for key in reports if signing else ():
        lake.zones.runs.delete(key)
    return len(reports)


def _read(lake: Lake, key: str) -> RunReport | None:
    zones, zone = lake.zones, lake.zones.runs
    try:
        data = zone.read_range(key, 0, MOST_BYTES + 1)
    except MissingObjectError:
        return None
    except StorageError as error:
        log.warning("A run report is left for later. %s", error)
        return None
    try:
        report = screened(RunReport.from_json(data))
        report.to_json()  # with defaults filled in, it must still be of a size that can be kept
    except NewerFormatError as error:
        log.warning("The run report %s is left for later. %s", zone.url(key), error)
    except LakeError as error:
        if lake.read_only:
            log.warning("The run report %s is malformed. %s", zone.url(key), error)
            return None
        place = f"{SET_ASIDE}/{hashlib.sha256(os.fsencode(key) + data).hexdigest()[:32]}"
        log.warning("A malformed run report was set aside as %s. %s", zones.curated.url(place), error)
        with suppress(MissingObjectError), zone.open(key) as file:
            zones.curated.write(place, file)
        zone.delete(key)
    else:
        return report
    return None

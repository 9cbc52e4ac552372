"""The inbox: `SOURCE/DROP/files`, or loose files in `SOURCE/`."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from lake_core.base.drop import Drop
from lake_core.base.drop_names import drop_order, name_from_time, usable_name
from lake_core.base.keys import cache_key
from lake_core.base.progress import log
from lake_core.base.tasks import Engine
from lake_core.base.zones import OWN
from lake_core.lake import Lake
from lake_core.landing.cards import CardError
from lake_core.landing.copies import ChangedFileError, Incoming
from lake_core.landing.dataset_folders import Folder, described, doubtful
from lake_core.landing.drops import land
from lake_core.landing.given import tell_given, under_settings
from lake_core.settings.model import LakeSettings
from lake_core.stages.extract.contract import is_skipped
from lake_format.contact_details import without_contact_details
from lake_format.errors import AccessDeniedError, MissingObjectError
from lake_format.names import NAME_RULE, is_name
from lake_format.storage import Entry, Store

_MARKER = "_SUCCESS"
_SEEN = f"{OWN}/seen"
UNFINISHED = (".part", ".partial", ".crdownload", ".filepart", "._copying_")
# Of the files that are not landed, only these are deleted: another hidden file might matter to someone.
_LITTER = frozenset({_MARKER, ".DS_Store", "Thumbs.db", "desktop.ini"})
_LONGEST_WAIT = 60


@dataclass(frozen=True)
class Arrival:
    """A drop that lies in the inbox."""

    source: str
    folder: str  # empty for loose files
    entries: tuple[Entry, ...]
    appeared: float = 0  # when the last of its backdated files was first seen

    def name_of(self, entry: Entry) -> str:
        return entry.key.split("/", 2 if self.folder else 1)[-1]

    @property
    def data(self) -> list[Entry]:
        return [entry for entry in self.entries if not is_skipped(self.name_of(entry))]

    @property
    def drop(self) -> str:
        if self.folder:
            return usable_name(without_contact_details(self.folder))
        # The same name again if a crash comes between landing the files and deleting them.
        return name_from_time(datetime.fromtimestamp(max(entry.modified for entry in self.data), UTC))

    def seconds_to_wait(self, settle_seconds: float) -> float:
        """How long until it counts as complete, if nothing changes."""
        if any(entry.is_unfinished or entry.key.lower().endswith(UNFINISHED) for entry in self.entries):
            return float("inf")
        # rsync and `aws s3 sync` copy in order of name, so the marker can come before the data that it vouches for.
        newest = max(entry.modified for entry in self.data)
        if any(self.name_of(entry) == _MARKER and entry.modified >= newest for entry in self.entries):
            return 0
        return max(0, max(self.appeared, *(entry.modified for entry in self.entries)) + settle_seconds - time.time())


@dataclass(frozen=True)
class Inbox:
    arrivals: list[Arrival]
    problems: list[str]  # about what cannot be landed; they name files and folders, so they are never kept

    def complete(self, settle_seconds: float) -> list[Arrival]:
        complete = [one for one in self.arrivals if not one.seconds_to_wait(settle_seconds)]
        return sorted(complete, key=lambda arrival: drop_order(arrival.drop))


def look(inbox: Store, settings: LakeSettings, source: str | None = None) -> Inbox:
    grouped: dict[tuple[str, str], list[Entry]] = {}
    problems, refusal_of = set(), cache(settings.refusal_of)
    for entry in inbox.list(source or ""):
        top, *rest = entry.key.split("/")
        if is_skipped(top):
            continue
        if not rest:
            problems.add(f"{top} lies directly in the inbox. Move it into a source's folder, such as inbox/news/.")
        elif not is_name(top):
            problems.add(f"The inbox folder {top!r} cannot name a source. Rename it, using {NAME_RULE}.")
        elif version := settings.source(top).from_dataset:
            problems.add(f"`{top}` is made from `{version.name}` and takes no drops. Move them to another source.")
        elif parent := settings.source(top).derived_from:
            problems.add(f"`{top}` is derived from `{parent}` and takes no drops. Move them to inbox/{parent}/.")
        elif refusal := refusal_of(top):
            problems.add(f"The drops of `{top}` stay in the inbox. {refusal}")
        elif len(rest) == 1 or not (is_skipped(rest[0]) or is_skipped(f"{rest[0]}/file")):
            grouped.setdefault((top, rest[0] if len(rest) > 1 else ""), []).append(entry)
    arrivals = [
        Arrival(top, folder, tuple(entries), _appeared(inbox, entries))
        for (top, folder), entries in sorted(grouped.items())
    ]
    return Inbox([arrival for arrival in arrivals if arrival.data], sorted(problems))


def _sighting(entries: Sequence[Entry]) -> str | None:
    backdated = sorted(repr(entry) for entry in entries if entry.is_backdated)
    return f"{_SEEN}/{cache_key(backdated)}" if backdated else None


def _appeared(inbox: Store, entries: Sequence[Entry]) -> float:
    """S3 dates an upload in parts by its start. So an empty file is left, whose date says when it was seen."""
    if (key := _sighting(entries)) is None:
        return 0
    if not inbox.exists(key):
        with suppress(AccessDeniedError):
            inbox.write(key, b"")
    return seen.modified if (seen := inbox.stat(key)) else time.time()


def complete_arrivals(inbox: Store, settings: LakeSettings, source: str | None = None) -> list[Arrival]:
    return look(inbox, settings, source).complete(settings.settle_seconds)


def wait_until_settled(inbox: Store, settings: LakeSettings) -> None:
    """Give drops that have just been copied, or still are, up to a minute to become complete."""
    deadline, said = time.monotonic() + _LONGEST_WAIT, False
    while True:
        waits = {
            a: wait for a in look(inbox, settings).arrivals if (wait := a.seconds_to_wait(settings.settle_seconds))
        }
        if not (soon := [wait for wait in waits.values() if time.monotonic() + wait < deadline]):
            break
        if not said:
            log.info("Waiting for the inbox to stop changing. A %s file in a drop says that it is complete.", _MARKER)
            said = True
        time.sleep(min(max(soon), 1) + 0.01)
    for arrival in waits:
        log.warning("Drop %s of %s is still being copied, so it stays in the inbox.", arrival.drop, arrival.source)


def land_inbox(lake: Lake, source: str, engine: Engine | None = None) -> list[Drop]:
    """Land the source's complete drops, and take them out of the inbox."""
    landed, denied, flawed = [], [], []
    with lake.catalog.lock(f"the inbox of {source}"):
        for arrival in complete_arrivals(lake.zones.inbox, lake.settings, source):
            try:
                landed.append(_land(lake, arrival, engine))
            except (ChangedFileError, MissingObjectError):
                log.warning("Drop %s of %s changed as it was read, so it stays in the inbox.", arrival.drop, source)
            except CardError as error:
                flawed.append(f"Drop {arrival.drop} of {source} stays in the inbox. {error} Mend it there.")
            except AccessDeniedError as error:
                if lake.zones.inbox.url() not in str(error):
                    raise
                denied.append(arrival.drop)  # the error names a file, and would reach Dagster's log
    if denied:
        raise AccessDeniedError(
            f"A file of drop {denied[0]} in {lake.zones.inbox.url(source)} cannot be read or removed. "
            "Give the lake's user the right to do both."
        )
    if flawed:
        raise CardError(flawed[0])
    return [drop for drop in landed if drop]


def _land(lake: Lake, arrival: Arrival, engine: Engine | None) -> Drop | None:
    files = [Incoming.stored(arrival.name_of(e), e.size, lake.zones.inbox, e.key) for e in arrival.data]
    settings, place = lake.settings.source(arrival.source), f"drop {arrival.drop} of {arrival.source}"
    files = described([Folder(arrival.folder, files)], is_code=settings.kind == "code")
    drop = land(lake, arrival.source, arrival.drop, under_settings(files, settings), engine)
    tell_given(files, place, settings)
    if count := len(doubtful(files, arrival.folder)):
        log.warning(
            "Files in %s that are named like a held-out split, and landed as training data: %d. To hold them out, set "
            "them aside and land them with `lake ingest --split NAME`.",
            *(place, count),
        )
    if empty := sum(not entry.size for entry in arrival.data):
        log.warning("Empty files in %s: %d. If they should have content, copy them to the inbox again.", place, empty)
    if skipped := sum(arrival.name_of(entry) != _MARKER for entry in arrival.entries) - len(files):
        log.info("Hidden and marker files skipped in drop %s of %s: %d.", arrival.drop, arrival.source, skipped)
    _clear(lake.zones.inbox, arrival)
    return drop


def _clear(inbox: Store, arrival: Arrival) -> None:
    litter = [entry for entry in arrival.entries if entry.key.rpartition("/")[2] in _LITTER]
    for entry in [*sorted(arrival.data, key=lambda entry: entry.modified), *litter]:
        if inbox.stat(entry.key) == entry:  # else it has changed since, and lands again
            inbox.delete(entry.key)
    if key := _sighting(arrival.entries):
        inbox.delete(key)
    if arrival.folder:
        inbox.delete_empty_folders(f"{arrival.source}/{arrival.folder}")

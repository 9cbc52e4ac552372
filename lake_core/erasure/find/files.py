"""The files that a search reads: those of drops, those in the inbox, and those that no drop lists."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key, stored_sha256
from lake_core.base.listing import EDITION, RawFile, RegisteredFile, place_of
from lake_core.base.zones import MARKER, OWN, Zones
from lake_core.history.log import History
from lake_core.publishing.inventory import all_recipes
from lake_core.runtime.parents import ParentShard
from lake_core.settings.model import LakeSettings, SourceSettings
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract.contract import is_skipped, suffix_of
from lake_core.stages.modalities import MODALITIES
from lake_format.storage import Entry, Store

Place = tuple[int, int]  # a file set's position in the search, and a file's number in that set


@dataclass(frozen=True)
class StoredFile:
    name: str
    key: str
    bytes: int
    sha256: str | None = None  # that it should have, if it has landed
    outside: str | None = None  # where it is read, if the lake has no copy
    original: str | None = None  # the object that was registered, which the lake cannot change
    modified: float = 0  # of one in the inbox, which can change under its name
    edition: int = EDITION

    @classmethod
    def landed(cls, file: RawFile, rewritten: Mapping[str, str]) -> "StoredFile":
        url = file.url if isinstance(file, RegisteredFile) else None
        return cls(file.name, file.key, file.bytes, file.hash_now(rewritten), file.outside, url, edition=file.edition)

    def is_damaged(self, store: Store) -> bool:
        return self.sha256 is not None and stored_sha256(*place_of(self.outside, store, self.key)) != self.sha256

    def open(self, store: Store) -> BinaryIO:
        store, key = place_of(self.outside, store, self.key)
        return store.open(key)

    @property
    def read_as(self) -> str:
        """A hidden file is read by its content too, so that its other records can survive."""
        return f"file.{suffix_of(self.name)}" if is_skipped(self.name) else self.name


@dataclass(frozen=True)
class FileSet:
    """A drop; or, with no `folder`, files in the inbox or files that a failed landing left in raw."""

    source: str
    drop: str
    folder: str | None
    store: Store
    files: tuple[StoredFile, ...]
    readings: tuple[ReadingSettings, ...]  # each way in which its records become documents, or once did
    is_derived: bool = False  # whether it was made from a version
    parent: ParentShard | None = None  # in another lake, whose records are not searched where they lie

    @property
    def is_table(self) -> bool:
        return any(not MODALITIES[reading.modality].holds_documents for reading in self.readings)

    @property
    def has_sidecars(self) -> bool:
        return any(MODALITIES[reading.modality].sidecars for reading in self.readings)

    @property
    def has_conversations(self) -> bool:
        return any(reading.has_conversations for reading in self.readings)

    def describe(self, number: int) -> str:
        """Without the file's name, which can be personal."""
        if self.folder:
            return f"file {number} of drop {self.drop} of {self.source}"
        return f"a file in {self.store.url(self.source)} that has not landed"


def sources_reading(settings: LakeSettings, origin: str) -> list[SourceSettings]:
    """The source that has the drops, and those that take them with `from`."""
    names = [origin, *(name for name in settings.sources if settings.origin(name) == origin)]
    return [settings.source(name) for name in names]


def current_readings(settings: LakeSettings, origin: str) -> list[ReadingSettings]:
    return list(dict.fromkeys(source.reading for source in sources_reading(settings, origin)))


def reading_key(settings: LakeSettings, origin: str) -> str:
    """Other settings can find other text in the same records, so a search holds only while this is the same."""
    readings = sorted(reading.model_dump_json() for reading in current_readings(settings, origin))
    tables = ((one, dataset) for dataset in settings.datasets.values() for one in dataset.labels)
    keys = {(one.key, one.of or dataset.sources[0]) for one, dataset in tables if settings.origin(one.source) == origin}
    return cache_key(readings, *sorted(keys))


def files_of_drop(history: History, drop: Drop, readings: Sequence[ReadingSettings]) -> FileSet:
    listed = history.listing(drop.folder)
    rewritten = history.hashes(file.path for file in listed)
    files = tuple(StoredFile.landed(file, rewritten) for file in listed)
    if drop.revision and history.head() is None:  # a lake of format 1 has no hash of a file that an erasure rewrote
        files = tuple(replace(file, sha256=None) for file in files)
    file_set = FileSet(drop.source, drop.name, drop.folder, history.zones.raw, files, tuple(readings))
    if drop.made_from is None:
        return file_set
    parent = ParentShard.of(drop.made_from, history.zones.published) if drop.made_from.lake else None
    return replace(file_set, is_derived=True, parent=parent)


def all_file_sets(history: History, settings: LakeSettings) -> list[FileSet]:
    former: defaultdict[str, list[ReadingSettings]] = defaultdict(list)
    for _, recipe in all_recipes(history):
        for used in (*recipe.sources, *recipe.tables):
            former[used.origin].append(SourceSettings.recorded(used.settings).reading)

    def readings(source: str) -> list[ReadingSettings]:
        return list(dict.fromkeys([*current_readings(settings, source), *former[source]]))

    file_sets = [files_of_drop(history, d, readings(d.source)) for own in history.drops().values() for d in own]
    listed = {file.key for file_set in file_sets for file in file_set.files if not file.outside}
    strays = tuple(StoredFile("file", e.key, e.size) for e in raw_files(history.zones) if e.key not in listed)
    file_sets.append(FileSet("", "", None, history.zones.raw, strays, (ReadingSettings(),)))
    waiting: defaultdict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in sorted(history.zones.inbox.list(), key=lambda entry: entry.key):
        if entry.key != MARKER:
            waiting[tuple(entry.key.split("/")[:-1][:2])].append(entry)
    for folders, entries in waiting.items():
        source, drop = (*folders, "", "")[:2]
        files = tuple(
            StoredFile(e.key.split("/", len(folders))[-1], e.key, e.size, modified=e.modified) for e in entries
        )
        file_sets.append(FileSet(source, drop, None, history.zones.inbox, files, tuple(readings(source))))
    return file_sets


def raw_files(zones: Zones) -> list[Entry]:
    return [entry for entry in zones.raw.list() if entry.key != MARKER and not entry.key.startswith(f"{OWN}/")]

"""Every place where the lake holds files as they were received."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from lake_core.base.keys import cache_key
from lake_core.base.listing import listing_key, read_listing
from lake_core.base.zones import MARKER
from lake_core.lake import Lake
from lake_core.publishing.inventory import all_manifests
from lake_core.publishing.recipe import read_recipe
from lake_core.settings.model import LakeSettings, SourceSettings
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract.contract import is_skipped, suffix_of
from lake_format.storage import Entry, Store


@dataclass(frozen=True)
class HeldFile:
    name: str
    key: str
    bytes: int

    @property
    def read_as(self) -> str:
        """A hidden file is read by its content too, so that its other records can survive."""
        return f"file.{suffix_of(self.name)}" if is_skipped(self.name) else self.name


@dataclass(frozen=True)
class Holding:
    """A drop; or, with no `folder`, files in the inbox or files that a failed landing left in raw."""

    source: str
    drop: str
    folder: str | None
    store: Store
    files: tuple[HeldFile, ...]
    readings: tuple[ReadingSettings, ...]  # each way in which its records become documents, or once did

    def describe(self, number: int) -> str:
        """Without the file's name, which can be personal."""
        if self.folder:
            return f"file {number} of drop {self.drop} of {self.source}"
        return f"a file in {self.store.url(self.source)} that has not landed"


def current_readings(settings: LakeSettings, origin: str) -> list[ReadingSettings]:
    names = [origin, *(name for name in settings.sources if settings.origin(name) == origin)]
    return list(dict.fromkeys(settings.source(name).reading for name in names))


def reading_key(settings: LakeSettings, origin: str) -> str:
    """Other settings can find other text in the same records, so a search holds only while this is the same."""
    return cache_key(sorted(reading.model_dump_json() for reading in current_readings(settings, origin)))


def drop_folders(curated: Store) -> Iterator[tuple[str, str, str]]:
    """Source, name and folder of each drop with a listing, whether or not its landing got as far as the catalog."""
    for source in sorted(curated.folders("drops")):
        for name in sorted(curated.folders(f"drops/{source}")):
            if curated.exists(listing_key(folder := f"drops/{source}/{name}")):
                yield source, unquote(name), folder


def landed_holding(
    curated: Store, raw: Store, source: str, drop: str, folder: str, readings: list[ReadingSettings]
) -> Holding:
    files = tuple(HeldFile(file.name, file.key, file.bytes) for file in read_listing(curated, folder))
    return Holding(source, drop, folder, raw, files, tuple(readings))


def all_holdings(lake: Lake) -> list[Holding]:
    former: defaultdict[str, list[ReadingSettings]] = defaultdict(list)
    for manifest in {one.recipe: one for one in all_manifests(lake.published) if one.recipe}.values():
        recipe = read_recipe(lake.zones.curated, manifest)
        for used in (*recipe.sources, *recipe.tables):
            former[used.origin].append(SourceSettings.model_validate(used.settings).reading)

    def readings(source: str) -> list[ReadingSettings]:
        return list(dict.fromkeys([*current_readings(lake.settings, source), *former[source]]))

    holdings = [
        landed_holding(lake.zones.curated, lake.zones.raw, *place, readings(place[0]))
        for place in drop_folders(lake.zones.curated)
    ]
    listed = {MARKER, *(file.key for holding in holdings for file in holding.files)}
    strays = tuple(HeldFile("file", e.key, e.size) for e in lake.zones.raw.list() if e.key not in listed)
    holdings.append(Holding("", "", None, lake.zones.raw, strays, (ReadingSettings(),)))
    waiting: defaultdict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in sorted(lake.zones.inbox.list(), key=lambda entry: entry.key):
        if entry.key != MARKER:
            waiting[tuple(entry.key.split("/")[:-1][:2])].append(entry)
    for folders, entries in waiting.items():
        source, drop = (*folders, "", "")[:2]
        files = tuple(HeldFile(e.key.split("/", len(folders))[-1], e.key, e.size) for e in entries)
        holdings.append(Holding(source, drop, None, lake.zones.inbox, files, tuple(readings(source))))
    return holdings

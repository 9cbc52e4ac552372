"""A lake: its settings, its zones and its catalog."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from lake_core.base.openlineage import EventNames
from lake_core.base.zones import MARKER, PRIVATE_ZONES, ZONES_FILE, Zones
from lake_core.runtime.artifacts import Artifacts
from lake_core.settings.load import SETTINGS_FILE, load_settings
from lake_format.errors import MissingObjectError, SettingsError, StorageError, UsageError
from lake_format.published import LAKE_FILE, LakeInfo, Published
from lake_format.storage import LocalStore, Store, open_store
from lake_format.storage.s3 import S3Store
from lake_format.storage.s3_client import STANDARD, Connection

if TYPE_CHECKING:
    from lake_core.catalog.database import Catalog

# Other users may add files to the runs zone, but not list it or replace each other's.
_MODES = {"inbox": 0o700, "raw": 0o700, "curated": 0o700, "published": 0o755, "runs": 0o1733}
# Storage that does not answer at the start is more likely misnamed than busy, and no work is at stake yet.
_FIRST_CONTACT_SECONDS = 5.0


def check_folder(folder: Path) -> None:
    if found := re.search("%[0-9A-Fa-f]{2}", str(folder)):
        raise UsageError(
            f"Dagster cannot keep its files under {folder}, for the `{found[0]}` in it. Use another folder."
        )


class Lake:
    def __init__(self, folder: str | os.PathLike[str], *, contact: bool = True, s3: Connection = STANDARD) -> None:
        """Without `contact`, only lake.yaml is read."""
        self.folder = Path(folder).expanduser().resolve()
        check_folder(self.folder)
        self._s3 = s3
        self.settings, self.document = load_settings(self.folder / SETTINGS_FILE)
        self.zones = Zones(**{name: self._zone(name) for name in _MODES})
        self.published = Published(self.zones.published)
        self.event_names = EventNames(self.zones, self.settings.lineage.namespace)
        self._held: bool | None = None  # whether the hold of `in_use` is exclusive
        self._check_zones_apart()
        if contact:
            self.contact()

    def contact(self) -> None:
        """Raise if the storage cannot be reached, or holds a lake of a newer format."""
        with suppress(MissingObjectError):
            Published(impatient(self.zones.published)).info()

    @cached_property
    def catalog(self) -> "Catalog":
        from lake_core.catalog.database import Catalog, catalog_url

        try:
            url = catalog_url(self.settings.catalog, self.folder)
        except SettingsError as error:
            raise self.document.error(("catalog",), str(error)) from None
        return Catalog(url)

    def artifacts(self, recorded: dict[str, str] | None = None) -> Artifacts:
        return Artifacts(self.zones.curated.child("artifacts"), self.folder, recorded)

    @contextmanager
    def in_use(self, *, exclusive: bool = False) -> Iterator[None]:
        """Held by all that adds to the lake, any number at once, and exclusively by what rewrites or deletes files."""
        if self._held is not None:
            assert self._held or not exclusive, "a shared hold cannot become exclusive"
            yield
            return
        with self.catalog.lock("the lake", shared=not exclusive):
            self._held = exclusive
            try:
                yield
            finally:
                self._held = None

    def prepare(self) -> None:
        """Make the zones, closed to other users, and tell readers where things are. Every writer starts with this."""
        for name, mode in _MODES.items():
            if (folder := getattr(self.zones, name).local_path()) and not folder.is_dir():
                try:
                    folder.mkdir(mode, parents=True, exist_ok=True)
                    folder.chmod(mode)
                except OSError as error:
                    raise StorageError(f"Cannot make the {name} zone {folder}: {error.strerror}.") from None
            elif not folder and name in PRIVATE_ZONES:
                _keep(getattr(self.zones, name), MARKER, name.encode())
        if directions := self.zones.directions():
            _keep(self.zones.published, ZONES_FILE, directions)
        elif self.zones.published.exists(ZONES_FILE):
            self.zones.published.delete(ZONES_FILE)
        published, runs = self.zones.published.local_path(), self.zones.runs.local_path()
        where = os.path.relpath(runs, published) if published and runs else self.zones.runs.url()
        _keep(
            self.zones.published, LAKE_FILE, orjson.dumps(LakeInfo(runs=where, require_run=self.settings.require_run))
        )
        if published == self.folder / "published":
            LocalStore(self.folder).delete(".published")
        else:
            _keep(LocalStore(self.folder), ".published", f"{self.zones.published.url()}\n".encode())

    def _zone(self, name: str) -> Store:
        own = getattr(self.settings.zones, name)
        try:
            store = open_store(own, self.folder) if own else open_store(self.settings.storage, self.folder).child(name)
        except UsageError as error:
            raise self.document.error(("zones", name) if own else ("storage",), str(error)) from None
        if isinstance(store, S3Store):
            s3 = self.settings.s3
            storage_class = getattr(s3.storage_class, name, None)
            return replace(store, storage_class=storage_class, connection=self._s3, patience=s3.retry_seconds)
        return store

    def _check_zones_apart(self) -> None:
        """Overlapping zones would show raw data to trainers, or let the emptying of the inbox delete it."""
        urls = {name: getattr(self.zones, name).url().rstrip("/") + "/" for name in _MODES}
        for name, url in urls.items():
            for other, outer in urls.items():
                if other != name and url.startswith(outer):
                    place = ("zones", name if getattr(self.settings.zones, name) else other)
                    raise self.document.error(place, f"the {name} zone lies within the {other} zone. Keep them apart.")


def impatient(store: Store) -> Store:
    return replace(store, patience=min(store.patience, _FIRST_CONTACT_SECONDS)) if isinstance(store, S3Store) else store


def _keep(store: Store, key: str, data: bytes) -> None:
    with suppress(MissingObjectError):
        if store.read(key) == data:
            return
    store.write(key, data)

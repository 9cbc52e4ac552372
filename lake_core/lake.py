"""A lake: its settings, its zones and its catalog."""

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lake_core.base import clock
from lake_core.base.checkout import Checkout
from lake_core.base.openlineage import EventNames
from lake_core.base.tasks import Engine
from lake_core.base.zones import MARKER, OWN, PRIVATE_ZONES, ZONES_FILE, Zones
from lake_core.runtime.artifacts import Artifacts
from lake_core.settings.document import Document
from lake_core.settings.load import SETTINGS_FILE, load_settings, settings_of
from lake_core.settings.model import LakeSettings
from lake_core.settings.shared import with_own_values
from lake_format.envelope import PublicKey
from lake_format.errors import (
    AccessDeniedError,
    DamagedError,
    MissingObjectError,
    SettingsError,
    StorageError,
    UsageError,
)
from lake_format.published import LAKE_FILE, LakeInfo, Published
from lake_format.storage import BucketStore, LocalStore, Store, open_store
from lake_format.storage.s3 import S3Store
from lake_format.storage.s3_client import STANDARD, Connection

if TYPE_CHECKING:
    from lake_core.catalog.database import Catalog
    from lake_core.history.log import History
    from lake_core.history.settings import Record
    from lake_core.runtime.workspace import Workspace

# Other users may add files to the runs zone, but not list it or replace each other's.
_MODES = {"inbox": 0o700, "raw": 0o700, "curated": 0o700, "published": 0o755, "runs": 0o1733}
# Storage that does not answer at the start is more likely misnamed than busy, and no work is at stake yet.
_FIRST_CONTACT_SECONDS = 5.0
REPAIRING = f"{OWN}/repairing"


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
        self._s3, self.opened = s3, clock.now()
        self.settings, self.document = load_settings(self.folder / SETTINGS_FILE)
        self.checkout, self.own_document = Checkout(self.folder), self.document
        self.record: Record | None = None  # that it follows, in place of the folder's settings
        self.files_of_record: Mapping[str, str] = {}  # that stand in for the folder's
        self.zones = Zones(**{name: self._zone(name) for name in _MODES})
        self.published = Published(self.zones.published)
        self.event_names = EventNames(self.zones, self.settings.lineage.namespace)
        self.read_only = self._is_writer = False
        self._held: bool | None = None  # whether the hold of `in_use` is exclusive
        self._check_zones_apart()
        self._check_s3_settings_apply()
        if contact:
            self.contact()

    def reopened(self) -> "Lake":
        """With the settings as they are now."""
        return Lake(self.folder, contact=False, s3=self._s3).follow_record()

    def is_alone(self, record: "Record") -> bool:
        """Whether one person has the lake, and last applied its settings from this folder. Then lake.yaml counts."""
        head = self.history.head()
        return not (head and head.people.is_team) and self.checkout.seen().get(record.id, False)

    def follow_record(self) -> "Lake":
        """Go by the settings of record, and by lake.yaml only for how to reach the lake."""
        if record := self._binding_record():
            self.settings, self.document = self.settings_of(record)
            self.record, self.files_of_record = record, record.paths
        return self

    def settings_in_force(self) -> LakeSettings:
        """As of now, for a decision that a build makes long after it began."""
        record = self._binding_record()
        return self.settings_of(record)[0] if record and record != self.record else self.settings

    def settings_of(self, record: "Record") -> tuple[LakeSettings, Document]:
        values = with_own_values(record.values, self.own_document)
        document = Document(self.own_document.path, values, title=f"The settings of record, {record}")
        return settings_of(document).model_copy(update={"engine": self.settings.engine}), document

    def _binding_record(self) -> "Record | None":
        from lake_core.history.settings import newest_record

        record, head = newest_record(self.history), self.history.head()
        if record is None and head and head.people.settings and head.people.is_team:
            raise SettingsError(
                "The settings of record were given up as lost. Have an admin run `lake settings apply` in a checkout "
                "that is up to date."
            )
        return None if record is None or self.is_alone(record) else record

    def contact(self) -> None:
        """Raise if the storage cannot be reached, or holds a lake of a newer format."""
        with suppress(MissingObjectError, DamagedError):  # the next writer puts it right
            Published(impatient(self.zones.published)).info()

    @cached_property
    def catalog(self) -> "Catalog":
        return self.open_catalog()

    @cached_property
    def history(self) -> "History":
        from lake_core.history.log import History

        history = History(self.zones, self.catalog, self.key_path)
        history.read_only = self.read_only
        return history

    @property
    def key_path(self) -> Path:
        return self.folder / Path(self.settings.signing_key).expanduser()

    def open_catalog(self, *, migrate: bool = True) -> "Catalog":
        from lake_core.catalog.database import Catalog, catalog_url

        try:
            url = catalog_url(self.settings.catalog, self.folder)
        except SettingsError as error:
            raise self.document.error(("catalog",), str(error)) from None
        return Catalog(url, migrate=migrate)

    def for_reading(self) -> "Lake":
        """For an identity that may not write, such as an auditor's, scratch files go to a temporary folder."""
        from lake_core.catalog.database import Catalog
        from lake_core.runtime.overlay import Overlay

        if self.read_only:
            return self
        file, curated = self.open_catalog(migrate=False).file, self.zones.curated
        if file and not os.access(file.parent, os.W_OK):  # a copy, beside which it can take locks
            self.catalog, self.read_only = Catalog.temporary(copy_of=file), True
        if _is_closed_to_writing(curated):
            folder = Path(tempfile.mkdtemp(prefix="lake-reading-"))
            self.zones = replace(self.zones, curated=Overlay(LocalStore(folder, durable=False), curated))
            weakref.finalize(self.zones.curated, shutil.rmtree, folder, ignore_errors=True)
            self.settings = self.settings.model_copy(update={"engine": "local"})  # no other machine sees that folder
            self.read_only = True
        return self

    def use_copy_of_catalog(self) -> None:
        """So that a reader can take in the run reports that no writer has yet."""
        self.history.check()
        with self.history.lock():
            self.catalog = self.history.catalog = self.catalog.copy()
        self.history.is_snapshot = True

    def workspace(self, engine: Engine) -> "Workspace":
        from lake_core.runtime.workspace import Workspace  # with Arrow, which a search does without

        zones = self.zones
        stores = zones.raw, zones.curated, zones.published, zones.published_copies
        return Workspace(engine, *stores, self.history, versions=zones.published)

    def artifacts(self, recorded: dict[str, str] | None = None) -> Artifacts:
        return Artifacts(self.zones.curated.child("artifacts"), self.folder, recorded, self.files_of_record)

    def own_artifacts(self) -> Artifacts:
        """With the files as this folder has them."""
        return Artifacts(self.zones.curated.child("artifacts"), self.folder)

    @contextmanager
    def in_use(self, *, exclusive: bool = False) -> Iterator[None]:
        """Held by all that adds to the lake, any number at once, and exclusively by what rewrites or deletes files."""
        if self._held is not None:
            assert self._held or not exclusive, "a shared hold cannot become exclusive"
            yield
            return
        with (self.history.turn if self._is_writer else self.catalog.lock)("the lake", shared=not exclusive):
            self._held = exclusive
            try:
                yield
            finally:
                self._held = None

    def prepare(self, *, needs_key: bool = True) -> None:
        """Every writer starts with this. It refuses if the catalog is not in step with storage."""
        if self.read_only:
            raise AccessDeniedError("This identity may only read the lake, so nothing was changed.")
        self.check_repaired()
        self.make_zones()
        self.history.ready()
        if needs_key:
            self.history.require_key()
            with suppress(DamagedError, SettingsError):  # what needs the settings of record says so
                self.write_info()
        self._is_writer = True

    def check_repaired(self) -> None:
        """A repair mends the catalog first, so after one that was killed nothing else shows that the rest is due."""
        if not self._held and self.zones.curated.exists(REPAIRING):
            with self.in_use():
                if self.zones.curated.exists(REPAIRING):
                    raise DamagedError("A repair was cut short. Finish it with `lake repair --yes`.")

    def make_zones(self) -> None:
        """Closed to other users, and with what tells readers where things are."""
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
        if not self.zones.published.exists(LAKE_FILE):
            self.zones.published.write(LAKE_FILE, self.info(self.settings).to_json())
        if self.zones.published.local_path() == self.folder / "published":
            LocalStore(self.folder).delete(".published")
        else:
            _keep(LocalStore(self.folder), ".published", f"{self.zones.published.url()}\n".encode())

    def public_key(self) -> PublicKey:
        """The admin's key that vouches for the others. A lake that has none yet gets one."""
        self.history.check()
        if (head := self.history.head()) is None:
            self.prepare()
            return self.public_key()
        return PublicKey(bytes.fromhex(head.public_key))

    def write_info(self) -> None:
        _keep(self.zones.published, LAKE_FILE, self.info(self.settings_in_force()).to_json())

    def info(self, settings: LakeSettings) -> LakeInfo:
        published, runs = self.zones.published.local_path(), self.zones.runs.local_path()
        where = os.path.relpath(runs, published) if published and runs else self.zones.runs.url()
        require_run = settings.require_run or settings.policy.require_run
        return LakeInfo(runs=where, require_run=require_run, kms_key=settings.s3.kms_key)

    def _zone(self, name: str) -> Store:
        own = getattr(self.settings.zones, name)
        try:
            store = open_store(own, self.folder) if own else open_store(self.settings.storage, self.folder).child(name)
        except UsageError as error:
            raise self.document.error(("zones", name) if own else ("storage",), str(error)) from None
        s3 = self.settings.s3
        if isinstance(store, S3Store):
            storage_class = getattr(s3.storage_class, name, None)
            store = replace(store, storage_class=storage_class, connection=self._s3, kms_key=s3.kms_key)
        return replace(store, patience=s3.retry_seconds) if isinstance(store, BucketStore) else store

    def _check_s3_settings_apply(self) -> None:
        """A key that encrypts nothing must not pass for one that does."""
        clouds = {store.cloud for _, store in self.zones if isinstance(store, BucketStore)}
        if clouds and S3Store.cloud not in clouds:
            for name in sorted(self.settings.s3.model_dump(exclude_defaults=True).keys() - {"retry_seconds"}):
                raise self.document.error(
                    ("s3", name), "no zone is on S3. On other clouds, make it a setting of the bucket itself."
                )

    def _check_zones_apart(self) -> None:
        """Overlapping zones would show raw data to trainers, or let the emptying of the inbox delete it."""
        urls = {name: getattr(self.zones, name).url().rstrip("/") + "/" for name in _MODES}
        for name, url in urls.items():
            if str(self.key_path.resolve()).startswith(url):
                raise self.document.error(
                    ("signing_key",), f"it lies within the {name} zone. Keep it outside them all."
                )
            for other, outer in urls.items():
                if other != name and url.startswith(outer):
                    place = ("zones", name if getattr(self.settings.zones, name) else other)
                    raise self.document.error(place, f"the {name} zone lies within the {other} zone. Keep them apart.")


def impatient(store: Store) -> Store:
    return store.impatient(_FIRST_CONTACT_SECONDS) if isinstance(store, BucketStore) else store


def _is_closed_to_writing(store: Store) -> bool:
    if isinstance(store, BucketStore):
        return not store.impatient(_FIRST_CONTACT_SECONDS).may_write()
    return os.path.isdir(store.url()) and not os.access(store.url(), os.W_OK, effective_ids=True)


def _keep(store: Store, key: str, data: bytes) -> None:
    with suppress(MissingObjectError):
        if store.read(key) == data:
            return
    store.write(key, data)

"""Connecting to the catalog, and bringing its schema up to date."""

import json
import os
import re
import shutil
import tempfile
import traceback
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from lake_core.catalog import tables
from lake_core.catalog.locks import AdvisoryLocks, LockHeldError, file_lock
from lake_format.errors import REPAIR, LakeError, MissingExtraError, NewerFormatError, SettingsError

REVISION_TABLE = "lake_revision"
_MIGRATIONS = Path(__file__).with_name("migrations")
# In the URL, so that Iceberg and Dagster also give up on a server that has gone silent.
_TIMEOUTS = {"connect_timeout": "10", "keepalives_idle": "30", "keepalives_interval": "10", "keepalives_count": "3"}
_DAMAGE = re.compile(
    "malformed|not a database|unsupported file format|no such (table|column)|has no column|Could not decode"
    "|(table|relation|index) \\S+ already exists|(relation|column) \\S+ does not exist"
)


class CatalogError(LakeError):
    """The catalog could not be reached, or refused a statement."""


class DamagedCatalogError(CatalogError):
    """Its file or its tables are not what they should be."""


def _is_from_a_row(error: Exception) -> bool:
    return any("sqlalchemy" in frame.filename for frame in traceback.extract_tb(error.__traceback__))


def catalog_url(text: str, folder: Path) -> sa.URL:
    """The `catalog` setting as a URL, with a SQLite path made absolute."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        return url.set(database=str((folder / url.database).resolve()))
    if url and url.get_backend_name() in ("postgres", "postgresql"):
        if "@" in f"{url.host}{url.database}":  # part of the password would be shown as the host's name
            raise SettingsError("write an @ in the password as %40, or leave the password out and set PGPASSWORD.")
        return url.set(drivername="postgresql+psycopg2", query={**_TIMEOUTS, **url.query})
    raise SettingsError("expected sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE.")


class Catalog:
    def __init__(self, url: sa.URL, *, migrate: bool = True) -> None:
        self.url = url
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self._advisory, self._engine = AdvisoryLocks(), _engine_for(url, os.getpid())
        if migrate:
            self.migrate()

    @classmethod
    def temporary(cls, copy_of: Path | None = None) -> "Catalog":
        """In a private folder that goes with it."""
        folder = Path(tempfile.mkdtemp(prefix="lake-catalog-"))
        if copy_of and copy_of.exists():
            shutil.copyfile(copy_of, folder / "catalog.db")
        catalog = cls(catalog_url("sqlite:///catalog.db", folder), migrate=False)
        weakref.finalize(catalog, shutil.rmtree, folder, ignore_errors=True)
        if copy_of:
            catalog.migrate()
        else:
            with catalog.write() as connection:
                tables.metadata.create_all(connection, checkfirst=False)
        return catalog

    def copy(self) -> "Catalog":
        """A temporary one with the same rows, but for Iceberg's."""
        other = Catalog.temporary()
        with self.read() as source, other.write() as target:
            for table in tables.metadata.sorted_tables:
                for rows in source.execute(sa.select(table)).mappings().partitions(5000):
                    target.execute(table.insert(), [dict(row) for row in rows])
        return other

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self.explained(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, which commits unless the block raises or a lock has been lost."""
        with self.explained(), self._engine.execution_options(lake_writes=True).begin() as connection:
            yield connection
            self.confirm_locks()

    def lock(self, name: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[None]:
        """Wait for a lock that holds across processes, and frees itself if its holder dies. It is not re-entrant."""
        if self.file:
            return file_lock(self.file.with_name(f".{self.file.name}.locks"), name, shared, wait)
        return self._advisory_lock(name, shared, wait)

    def confirm_locks(self) -> None:
        """Raise if a lock has been lost with its connection. Call it just before a write that relies on one."""
        self._advisory.confirm()

    def may_write(self) -> bool:
        if self.file:
            return os.access(self.file, os.W_OK, effective_ids=True)
        with self.read() as connection:
            return bool(connection.scalar(sa.select(sa.func.has_table_privilege("history", "INSERT, UPDATE, DELETE"))))

    def is_locked(self, name: str) -> bool:
        """Whether anyone holds it. The probe is exclusive, since a shared one would pass a shared holder."""
        try:
            with self.lock(name, wait=False):
                return False
        except LockHeldError:
            return True

    def __str__(self) -> str:
        """Where it is, without the password."""
        return str(self.file or self.url.set(drivername="postgresql", query={}))

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            cause = " ".join(str(error.orig).split()).rstrip(".")
            fix = "Check `catalog` in lake.yaml, and that this user can reach it and write to it."
            if _DAMAGE.search(cause):
                raise DamagedCatalogError(f"The catalog at {self} is damaged: {cause}. {REPAIR}") from None
            if "password" in cause:
                fix = "Set PGPASSWORD to the password of the user that `catalog` in lake.yaml names."
            if "is full" in cause or "No space" in cause:
                fix = "Free some space and run it again."
            raise CatalogError(f"The catalog at {self} failed: {cause}. {fix}") from None
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            if not _is_from_a_row(error):
                raise
            raise DamagedCatalogError(f"The catalog at {self} has a damaged row. {REPAIR}") from None

    @contextmanager
    def _advisory_lock(self, name: str, shared: bool, wait: bool) -> Iterator[None]:
        with self.read() as connection, self._advisory.hold(connection, name, shared, wait):
            yield

    def migrate(self) -> None:
        if self.file and not self.file.exists():
            try:
                self.file.parent.mkdir(parents=True, exist_ok=True)
                self.file.touch(mode=0o600)
            except OSError as error:
                raise CatalogError(f"Cannot create the catalog {self.file}: {error.strerror}.") from None
        # Importing Alembic is slow, so the newest revision is read from the migrations' file names.
        newest = max(path.name.partition("_")[0] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))
        with self.read() as connection:
            started = sa.inspect(connection).has_table(REVISION_TABLE)
            found = connection.scalar(sa.text(f"SELECT version_num FROM {REVISION_TABLE}")) if started else None
        if found and not re.fullmatch("[0-9]{4}", str(found)):
            raise DamagedCatalogError(f"The catalog at {self} has a damaged revision. {REPAIR}")
        if found and found > newest:
            raise NewerFormatError(
                f"The catalog has revision {found}, and this release knows up to {newest}. "
                "Upgrade training-data-lake to open this lake."
            )
        if found != newest:
            from alembic import command
            from alembic.config import Config

            with self.lock("the catalog's schema"), self.write() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
                command.upgrade(config, "head")


@lru_cache(maxsize=8)  # it keeps the compiled statements, which every sensor tick would else compile again
def _engine_for(url: sa.URL, process: int) -> sa.Engine:
    """By process, so that no connection is shared with a child."""
    is_file = url.get_backend_name() == "sqlite"
    try:
        # Signing in to PostgreSQL costs far more than a query. A SQLite file may be replaced, so none is kept open.
        pooled = {"pool_size": 3, "max_overflow": -1, "pool_pre_ping": True}
        options = {"poolclass": sa.NullPool, "connect_args": {"timeout": 60}} if is_file else pooled
        engine = sa.create_engine(url, hide_parameters=True, **options)
    except ImportError:
        raise MissingExtraError.of("postgres", "A PostgreSQL catalog") from None
    if is_file:
        sa.event.listen(engine, "connect", _configure_sqlite)
        sa.event.listen(engine, "begin", _begin_sqlite)
    return engine


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # `_begin_sqlite` starts transactions, so that schema changes are in them too
    connection.execute("PRAGMA secure_delete = ON")


def _begin_sqlite(connection: sa.Connection) -> None:
    # A transaction that reads and then writes would fail at once, without waiting, if another had written meanwhile.
    if connection.get_execution_options().get("lake_writes"):
        connection.exec_driver_sql("BEGIN IMMEDIATE")

"""REST and Glue catalogs, as places that hold a pointer to a table's metadata. Nothing is committed through them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from pyiceberg.catalog import METADATA_LOCATION
from pyiceberg.catalog.glue import GlueCatalog, _construct_table_input
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError, ServerError, TableAlreadyExistsError
from pyiceberg.table import StaticTable
from requests import Session

from lake_core.publishing.iceberg.files import file_access
from lake_core.settings.deployment import IcebergCatalog
from lake_format.errors import LakeError
from lake_format.storage import Store

_SECONDS = (5, 20)  # to connect, and to answer


class CatalogError(LakeError):
    """Another Iceberg catalog could not be reached, or refused."""


class _Rest(RestCatalog):
    def _create_session(self) -> Session:
        session: Any = super()._create_session()
        session.request = partial(session.request, timeout=_SECONDS)  # pyiceberg would wait for ever
        return session

    def location_of(self, table: str) -> str:
        return self.load_table(table).metadata_location

    def repoint(self, table: str, location: str) -> None:
        try:
            self.register_table(table, location, overwrite=True)
        except TableAlreadyExistsError:  # a server from before `overwrite`
            self.drop_table(table, purge_requested=False)
            self.register_table(table, location)


class _Glue(GlueCatalog):
    def location_of(self, table: str) -> str:
        """Without reading the file, which may be gone."""
        found = self._get_glue_table(*self.identifier_to_database_and_table(table))
        return found.get("Parameters", {}).get(METADATA_LOCATION, "a place that is no Iceberg table")

    def repoint(self, table: str, location: str) -> None:
        """pyiceberg cannot, and dropping the table would drop what Lake Formation grants on it."""
        database, name = self.identifier_to_database_and_table(table)
        try:
            found = self._get_glue_table(database, name)
        except NoSuchTableError:
            self.register_table(table, location)
            return
        metadata = StaticTable.from_metadata(location, self.properties).metadata
        before = found.get("Parameters", {}).get(METADATA_LOCATION)
        changed = _construct_table_input(name, location, {}, metadata, found, before)
        self._update_glue_table(database, name, changed, found["VersionId"])


class OtherCatalog:
    def __init__(self, name: str, catalog: _Rest | _Glue) -> None:
        self._name, self._catalog = name, catalog

    def make_namespace(self, namespace: str) -> None:
        """It asks first, so that one which an administrator has made takes no right to make it."""
        try:
            self._catalog.load_namespace_properties(namespace)
        except NoSuchNamespaceError:
            self._catalog.create_namespace_if_not_exists(namespace)

    def point(self, table: str, location: str | None, own_folder: str, was_ours: bool) -> None:
        """With no location the table is dropped. One whose metadata lies outside `own_folder` is never touched."""
        present = None
        # A server reads the metadata file, so it answers in these ways also if the lake has deleted that since.
        with suppress(NoSuchTableError, ServerError):
            present = self._catalog.location_of(table)
        if present and not present.removeprefix("file://").startswith(own_folder):
            if location is None:
                return
            raise CatalogError(
                f"The Iceberg catalog `{self._name}` has another table named {table}, at {present}. "
                "Drop it there, or set another `namespace`."
            )
        if location is None:
            with suppress(NoSuchTableError):
                self._catalog.drop_table(table)
        elif present is None:
            self.make_namespace(table.partition(".")[0])
            (self._catalog.repoint if was_ours else self._catalog.register_table)(table, location)
        elif present != location:
            self._catalog.repoint(table, location)


@contextmanager
def connected(name: str, settings: IcebergCatalog, published: Store) -> Iterator[OtherCatalog]:
    try:
        with _open(name, settings, published) as catalog:
            yield OtherCatalog(name, catalog)
    except LakeError:
        raise
    except Exception as error:  # those of pyiceberg, requests and boto3 have no base in common
        cause = re.sub(r"://[^/\s]*@", "://", " ".join(str(error).split()))[:300]
        raise CatalogError(
            f"Cannot use the Iceberg catalog `{name}` ({type(error).__name__}: {cause}). Check its address and "
            "credentials, and that it may read the published zone and lets tables be registered."
        ) from None


def _open(name: str, settings: IcebergCatalog, published: Store) -> Any:
    given = {key: _as_property(value) for key, value in settings.properties.items()} | file_access(published)
    if settings.type == "rest":
        return _Rest(name, **given | {"uri": str(settings.uri)})
    # boto3 does not read AWS_REGION, and would keep a sensor waiting through ten tries.
    defaults = {"glue.endpoint": settings.uri, "client.region": os.environ.get("AWS_REGION")}
    given["glue.max-retries"] = int(given.get("glue.max-retries", 2))
    return _Glue(name, **{key: value for key, value in defaults.items() if value} | given)


def _as_property(value: object) -> Any:
    """pyiceberg takes text, but for a few nested mappings."""
    return str(value).lower() if isinstance(value, int | float) else value

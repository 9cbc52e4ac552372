"""Copies of versions outside the lake."""

import getpass

from lake_core.base import clock
from lake_core.catalog.database import Catalog
from lake_core.catalog.tables import exports
from lake_format.manifest import Manifest


def record_export(catalog: Catalog, manifest: Manifest, format: str, location: str) -> int:
    row = {"version": manifest.name, "fingerprint": manifest.fingerprint, "format": format, "location": location}
    with catalog.write() as connection:
        values = row | {"exported": clock.now(), "exported_by": getpass.getuser()}
        return connection.execute(exports.insert().returning(exports.c.id), values).scalar_one()


def forget_export(catalog: Catalog, id: int) -> None:
    with catalog.write() as connection:
        connection.execute(exports.delete().where(exports.c.id == id))

"""Keeping the catalogs of `iceberg_catalogs` pointed at the lake's Iceberg tables.

A catalog that is down stops neither a commit nor an erasure. A marker says what each was last told, so the next build
or sensor tick goes on from there, and asks nothing of one that is current.
"""

import re
import time

from lake_core.base.keys import cache_key
from lake_core.base.progress import log
from lake_core.lake import Lake
from lake_core.publishing.iceberg.names import DATASETS, table_locations
from lake_core.runtime.markers import read_marker, write_marker
from lake_core.settings.deployment import IcebergCatalog
from lake_format.errors import LakeError

_PAUSE_SECONDS = 60.0  # after a failure, in this process: a sensor ticks far more often
_failed: dict[tuple[str, str], float] = {}  # by marker


def register_tables(lake: Lake, dataset: str) -> None:
    """The caller holds the dataset's lock."""
    for name in catalogs_behind(lake, dataset):
        try:
            register_in(lake, name, dataset)
        except LakeError as error:
            _failed[lake.zones.curated.url(), _marker(lake, name, dataset)] = time.monotonic()
            log.warning("%s It is behind on `%s` until a build or `lake doctor` gets through.", error, dataset)


def catalogs_behind(lake: Lake, dataset: str) -> list[str]:
    return [
        name for name in lake.settings.iceberg_catalogs if _told(lake, name, dataset) != _wanted(lake, name, dataset)
    ]


def catalogs_due(lake: Lake, dataset: str) -> bool:
    """Whether one is behind, and has not just failed."""
    markers = ((lake.zones.curated.url(), _marker(lake, name, dataset)) for name in catalogs_behind(lake, dataset))
    return any(time.monotonic() - _failed.get(marker, float("-inf")) >= _PAUSE_SECONDS for marker in markers)


def register_in(lake: Lake, name: str, dataset: str) -> list[str]:
    """Returns the names that the dataset's tables have there. The caller holds the dataset's lock."""
    from lake_core.publishing.iceberg.other_catalogs import connected

    told, wanted, published = _told(lake, name, dataset), _wanted(lake, name, dataset), lake.zones.published
    with connected(name, lake.settings.iceberg_catalogs[name], published) as catalog:
        for table, location in wanted.items():
            catalog.point(table, location, f"{published.url(dataset)}/", was_ours=table in told)
        for table in told.keys() - wanted.keys():
            catalog.point(table, None, f"{published.url(dataset)}/", was_ours=True)
    write_marker(lake.zones.curated, _marker(lake, name, dataset), wanted)
    return sorted(wanted)


def _wanted(lake: Lake, name: str, dataset: str) -> dict[str, str]:
    """Each table's metadata file, by its name in that catalog."""
    settings = lake.settings.iceberg_catalogs[name]
    return {_name(settings, *table): location for table, location in table_locations(lake.catalog, dataset).items()}


def _name(settings: IcebergCatalog, namespace: str, table: str) -> str:
    table = table.replace("+", "__")
    if settings.type == "glue":  # Athena and Spark take no other signs there
        table = re.sub("[^a-z0-9]", "_", table.lower())
    return f"{settings.namespace}{'' if namespace == DATASETS else f'_{namespace}'}.{table}"


def _told(lake: Lake, name: str, dataset: str) -> dict[str, str]:
    return read_marker(lake.zones.curated, _marker(lake, name, dataset)) or {}


def _marker(lake: Lake, name: str, dataset: str) -> str:
    """Another address makes another catalog, and a new token does not."""
    settings = lake.settings.iceberg_catalogs[name]
    places = [settings.properties.get(key) for key in ("warehouse", "prefix", "glue.id", "glue.region")]
    return f"iceberg-catalogs/{name}/{dataset}-{cache_key([settings.type, settings.uri, *places])}.json"

"""The language and licence of each published row, which disclosures count.

They are read from the shard. Before a withdrawn version's shard is deleted, they are kept in the curated zone.
"""

from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from lake_core.base.parallel import each
from lake_core.base.zones import Zones
from lake_core.runtime.chunks import read_output, write_output
from lake_core.stages.shards.tasks import license_name
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.index import document_table
from lake_format.manifest import Manifest, Shard
from lake_format.published import index_key, shard_key

FOLDER = "row-facts"
_SCHEMA = pa.schema({"id": pa.string(), "language": pa.string(), "license": pa.string(), "token_count": pa.int64()})
COLUMNS = _SCHEMA.names


def row_facts(zones: Zones, dataset: str, shard: Shard, stated_license: str) -> pa.Table:
    """The licence is null if the shard was lost, or deleted by a release that kept nothing of it."""
    path = _path(dataset, shard)
    for store, key in ((zones.curated, path), (zones.copies, f"curated/{path}")):
        with suppress(DamagedError, MissingObjectError):
            return read_output(store, key, COLUMNS)
    if (table := _from_shard(zones, dataset, shard, stated_license)) is not None:
        return table
    index = document_table(shard, zones.published.read(index_key(dataset, shard.index)))
    unknown = pa.nulls(len(index), pa.string())
    return pa.table([index["id"], unknown, unknown, index[1].cast(pa.int64())], schema=_SCHEMA)


def keep_row_facts(zones: Zones, shards: Iterable[tuple[Manifest, Shard]]) -> None:
    def keep(held: tuple[Manifest, Shard]) -> None:
        manifest, shard = held
        table = _from_shard(zones, manifest.dataset, shard, stated_license(manifest, shard))
        if table is not None:
            write_output(zones.copies, f"curated/{_path(manifest.dataset, shard)}", table)
            write_output(zones.curated, _path(manifest.dataset, shard), table)

    list(each(zones.published, keep, [(manifest, shard) for manifest, shard in shards if shard.documents]))


def stated_license(manifest: Manifest, shard: Shard) -> str:
    return next(source.license for source in manifest.sources if source.name == shard.source)


def _path(dataset: str, shard: Shard) -> str:
    return f"{FOLDER}/{dataset}/{shard.sha256}.parquet"


def _from_shard(zones: Zones, dataset: str, shard: Shard, stated: str) -> pa.Table | None:
    try:
        with zones.published.open(shard_key(dataset, shard.sha256)) as file:
            table = pq.ParquetFile(file).read(COLUMNS, use_threads=False).cast(_SCHEMA)
    except (MissingObjectError, OSError, pa.ArrowException):
        return None
    licenses = table["license"].combine_chunks().dictionary_encode()
    names = pa.array([license_name(name, stated) for name in licenses.dictionary.to_pylist()], pa.string())
    return table.set_column(2, "license", names.take(licenses.indices))

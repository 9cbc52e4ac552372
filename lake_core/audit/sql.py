"""SQL over published versions and their ledgers."""

import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import partial
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from lake_core.audit.arrow_files import arrow_files
from lake_core.base.duck import connect
from lake_core.lake import Lake
from lake_core.publishing.mixes import data_manifests
from lake_format.errors import REPAIR, LakeError, MissingObjectError, StorageError, UsageError
from lake_format.manifest import Manifest
from lake_format.published import Published, labels_key, shard_key
from lake_format.schema import COPIES, shard_schema
from lake_reader.upstream import upstreams_of

_UNKNOWN_TABLE = re.compile(r'Table with name "?(.+?)"? does not exist')
_LEDGER = "/ledger"
_EVERY_COLUMN = re.compile(r"(?<!count\()\*|\bcolumns\b|\(\s*from\b")
_NO_COPIES = pa.schema({"id": pa.string(), "others": pa.int64()}).empty_table()
_S3_FAILURE = re.compile(r"AWS Error (\w+)")


@contextmanager
def run_query(lake: Lake, query: str) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
    """The names of the result's columns, and its rows. The query can read versions and nothing else."""
    failures: list[LakeError] = []
    with tempfile.TemporaryDirectory(prefix="lake-sql-") as spill, connect({}, spill_to=spill) as database:
        try:
            _execute(lake, database, query, failures)
            columns = [column[0] for column in database.description or ()]
            yield columns, (row for rows in iter(lambda: database.fetchmany(1000), []) for row in rows)
        except duckdb.Error as error:
            if failures:
                raise failures[0] from None
            if failure := _S3_FAILURE.search(str(error)):
                raise StorageError(
                    f"Cannot read the shards in {lake.published.store.url()} ({failure[1]}). `lake doctor` says more."
                ) from None
            if "Failed to open local file" in str(error):
                raise MissingObjectError(f"A shard in {lake.published.store.url()} is missing. {REPAIR}") from None
            hint = (
                ' Write a version in double quotes, as in: FROM "web@3"'
                if re.search(r'(?<!")\b\w+@\d+\b(?!")', query)
                else ""
            )
            raise UsageError(f"{str(error).rstrip()}{hint and chr(10)}{hint.strip()}") from None


def _execute(lake: Lake, database: duckdb.DuckDBPyConnection, query: str, failures: list[LakeError]) -> None:
    """DuckDB knows best which names in a query are tables, so each version is attached when it asks for it."""
    if not (statements := database.extract_statements(query)):
        raise UsageError('The query is empty. Try: SELECT count(*) FROM "web@3"')
    attached: set[str] = set()
    for statement in statements:
        while True:
            try:
                database.execute(statement)
                break
            except duckdb.CatalogException as error:
                if not (unknown := _UNKNOWN_TABLE.search(str(error))) or unknown[1] in attached:
                    raise
                attached.add(unknown[1])
                attach = _attach_ledger if unknown[1].endswith(_LEDGER) else partial(_attach, failures=failures)
                attach(lake, database, unknown[1], query)


def _attach_ledger(lake: Lake, database: duckdb.DuckDBPyConnection, name: str, query: str) -> None:
    from lake_core.audit.ledger import LedgerTable  # it loads the stages

    manifest = lake.published.manifest(name.removesuffix(_LEDGER))
    database.register(name, LedgerTable(lake, manifest, partial(_may_read, query)))


def _may_read(query: str, columns: Collection[str]) -> bool:
    query = query.lower()
    if any(get_close_matches(word, columns, 1, 0.85) for word in re.findall(r"\w{5,}", query)):
        return True  # so that DuckDB can suggest it
    return any(name.lower() in query for name in columns) or "select" not in query or bool(_EVERY_COLUMN.search(query))


def _attach(lake: Lake, database: duckdb.DuckDBPyConnection, ref: str, query: str, failures: list[LakeError]) -> None:
    if "/" in ref:
        raise UsageError(f'There is no table "{ref}". A version\'s ledger is "{ref.partition("/")[0]}{_LEDGER}".')
    published = lake.published
    selects = []
    for part in data_manifests(published, published.live_manifest(ref)):
        published.check_live(part.dataset, part.number)
        for upstream in upstreams_of(published, [part]):
            upstream.check()
        # These names are made of checked names and numbers alone.
        database.register(f"{part.name} shards", _shards(published, part, failures))
        columns, joins = "*", ""
        for labels in part.labels:
            database.register(f"{part.name} {labels.source} labels", _side_table(published, part, labels.sha256))
            joins += f' LEFT JOIN "{part.name} {labels.source} labels" USING (id)'
        if part.offers_copies and COPIES in query.lower():
            tables = [_side_table(published, part, table.sha256) for table in part.copies or ()]
            database.register(f"{part.name} copies", pa.concat_tables(tables or [_NO_COPIES]))
            counts = f'SELECT id, sum(others) + 1 AS {COPIES} FROM "{part.name} copies" GROUP BY id'
            columns, joins = (
                f"* REPLACE (coalesce({COPIES}, 1)::BIGINT AS {COPIES})",
                f"{joins} LEFT JOIN ({counts}) USING (id)",
            )
        selects.append(f'SELECT {columns} FROM "{part.name} shards"{joins}')
    database.execute(f'CREATE VIEW "{ref}" AS {" UNION ALL BY NAME ".join(selects)}')


def _side_table(published: Published, manifest: Manifest, sha256: str) -> pa.Table:
    return pq.read_table(pa.BufferReader(published.store.read(labels_key(manifest.dataset, sha256))))


def _shards(published: Published, manifest: Manifest, failures: list[LakeError]) -> ds.Dataset:
    shards = [(shard_key(manifest.dataset, shard.sha256), shard.bytes) for shard in manifest.shards]
    files, paths = arrow_files(published.store, dict(shards), failures)
    schema = shard_schema(manifest.modality, manifest.columns)
    return ds.FileSystemDataset.from_paths([paths[key] for key, _ in shards], schema, ds.ParquetFileFormat(), files)

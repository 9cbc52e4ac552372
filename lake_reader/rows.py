"""Reading a group's rows from checked bytes, and joining labels to them."""

import mmap
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lake_format.index import IndexHead
from lake_format.manifest import Manifest, Shard
from lake_format.schema import COPIES, LOSS_MASK
from lake_reader.fetch import Fetcher
from lake_reader.packing import Array

_TOKEN_COLUMNS = {"token_count", "tokens"}


class RowReader:
    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._footers = lru_cache(64)(self._footer)

    def read(self, version: str, shard: Shard, head: IndexHead, group: int, columns: list[str]) -> pa.Table:
        """Those of the columns that the shard has. The group must not be empty."""
        metadata = self._footers(version, shard, head.footer_start, head.footer_checksum)
        start, tokens_start, _, end, _, _, columns_checksum, tokens_checksum = head.groups[group].item()
        ranges = [(start, tokens_start, columns_checksum)] if set(columns) - _TOKEN_COLUMNS else []
        ranges += [(tokens_start, end, tokens_checksum)] if set(columns) & {*_TOKEN_COLUMNS, LOSS_MASK} else []
        # The Parquet reader sees a file that is blank but for the checked ranges. Blank pages take no memory.
        image = mmap.mmap(-1, shard.bytes, mmap.MAP_PRIVATE)
        for first, last, expected in ranges:
            image[first:last] = self._fetcher.shard_range(version, shard, first, last, expected)
        file = pq.ParquetFile(pa.BufferReader(pa.py_buffer(image)), metadata=metadata, pre_buffer=False)
        stored = int(np.count_nonzero(head.groups["documents"][:group]))
        names = file.schema_arrow.names
        return file.read_row_group(stored, [name for name in columns if name in names], use_threads=False)

    def _footer(self, version: str, shard: Shard, start: int, expected: int) -> pq.FileMetaData:
        data = self._fetcher.shard_range(version, shard, start, shard.bytes, expected)
        return pq.read_metadata(pa.BufferReader(data))


class Labels:
    """The label tables of a version's parts and their counts of copies, held in memory."""

    def __init__(self, fetcher: Fetcher, manifests: Sequence[Manifest], columns: Sequence[str]) -> None:
        self._tables: dict[str, list[tuple[Array, pa.Table]]] = {manifest.name: [] for manifest in manifests}
        self._counted: set[str] = set()
        for manifest in manifests:
            for listed in manifest.labels:
                if wanted := [name for name in listed.columns if name in columns]:
                    file = pq.ParquetFile(pa.BufferReader(fetcher.labels(manifest.dataset, listed)))
                    table = file.read(["id", *wanted], use_threads=False).sort_by("id").combine_chunks()
                    self._tables[manifest.name].append((_keys(table), table.select(wanted)))
            if COPIES in columns and manifest.offers_copies:
                self._counted.add(manifest.name)
                self._tables[manifest.name].append(_copies(fetcher, manifest))
        self.types = {
            name: _common_type([t[name].type for ts in self._tables.values() for _, t in ts if name in t.schema.names])
            for name in columns
        }

    def joined(self, version: str, rows: pa.Table) -> pa.Table:
        """`rows` with every label column: null where no table has the document, else from the first that does."""
        keys, matches = _keys(rows), []
        for known, table in self._tables[version]:
            if len(known):
                places = known.searchsorted(keys).clip(max=len(known) - 1)
                matches.append(table.take(pa.array(places, mask=known[places] != keys)))
        for name, kind in self.types.items():
            options = [table[name].cast(kind) for table in matches if name in table.schema.names]
            column = options[0] if options else pa.nulls(len(rows), kind)
            for other in options[1:]:
                column = column.fill_null(other)
            if name == COPIES and version in self._counted:
                column = column.fill_null(pa.scalar(1).cast(kind))
            rows = rows.append_column(name, column)
        return rows


def _copies(fetcher: Fetcher, manifest: Manifest) -> tuple[Array, pa.Table]:
    keys, others = [np.zeros(0, "S32")], [np.zeros(0, np.int64)]
    for listed in manifest.copies or ():
        table = pq.ParquetFile(pa.BufferReader(fetcher.labels(manifest.dataset, listed))).read(use_threads=False)
        keys.append(_keys(table))
        others.append(table["others"].to_numpy())
    ids, places = np.unique(np.concatenate(keys), return_inverse=True)
    return ids, pa.table({COPIES: 1 + np.bincount(places, np.concatenate(others)).astype(np.int64)})


def _keys(table: pa.Table) -> Array:
    return np.array(table["id"].to_pylist(), "S32")


def _common_type(kinds: list[pa.DataType]) -> pa.DataType:
    try:
        return pa.unify_schemas([pa.schema([("", kind)]) for kind in kinds], promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.string()

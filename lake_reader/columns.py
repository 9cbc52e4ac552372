"""The columns that a caller asks for, whether shards store them or labels add them."""

from collections.abc import Sequence

import pyarrow as pa

from lake_format.errors import UsageError
from lake_format.index import IndexHead
from lake_format.manifest import Manifest, Shard
from lake_format.names import did_you_mean
from lake_format.schema import COPIES, shard_schema
from lake_reader.fetch import Fetcher
from lake_reader.opened import Opened
from lake_reader.rows import Labels, RowReader


class ColumnReader:
    def __init__(self, opened: Opened, fetcher: Fetcher, columns: list[str]) -> None:
        stored = shard_schema(opened.manifest.modality, opened.manifest.columns)
        labels = [name for name in columns if name not in stored.names]
        self._rows, self._labels = RowReader(fetcher), Labels(fetcher, [part.manifest for part in opened.parts], labels)
        self._stored = [name for name in stored.names if name in columns or (labels and name == "id")]
        self.schema = pa.schema(
            [(name, self._labels.types[name]) if name in labels else stored.field(name) for name in columns]
        )

    def read(self, manifest: Manifest, shard: Shard, head: IndexHead, group: int) -> pa.Table:
        """The group must not be empty."""
        table = self._rows.read(manifest.name, shard, head, group, self._stored)
        for name in set(self._stored).difference(table.column_names):  # another source's stages added it
            table = table.append_column(name, pa.nulls(len(table)))
        if self._labels.types:
            table = self._labels.joined(manifest.name, table)
        return table.select(self.schema.names).cast(self.schema)


def label_columns(opened: Opened) -> list[str]:
    return [name for part in opened.parts for table in part.manifest.labels for name in table.columns]


def checked_columns(opened: Opened, columns: Sequence[str] | None) -> list[str]:
    known = list(
        dict.fromkeys([*shard_schema(opened.manifest.modality, opened.manifest.columns).names, *label_columns(opened)])
    )
    if columns is None:
        return known
    known += [COPIES] * any(part.manifest.offers_copies for part in opened.parts)
    wanted = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    if not wanted:
        raise UsageError("`columns` is empty. Name at least one column, or leave it out to get them all.")
    for name in wanted:
        if name not in known:
            raise UsageError(f"{opened.manifest.name} has no column {name!r}.{did_you_mean(str(name), known)}")
    return wanted

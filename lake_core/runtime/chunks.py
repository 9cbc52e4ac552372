"""Chunks and their outputs.

A chunk is a bounded run of one drop's records. Each stage adds an output to it: a Parquet file with one row per record,
kept or not. Every output starts with `file`, `record`, `reason` (null while the record is kept) and `size` (bytes of
content), so the top output alone says what is left, and erasure can find a record in any output.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from lake_core.base.keys import sha256_of
from lake_core.base.stored import stored_as
from lake_core.runtime.statistics import Statistics
from lake_format.errors import REPAIR, DamagedError, MissingObjectError
from lake_format.storage import Store

Rows = npt.NDArray[np.int64]
Records = Mapping[int, Sequence[int] | None]  # by file number; None is all of the file's

BASE_COLUMNS = ("file", "record", "reason", "size")
LANDED_ID = "landed_id"  # `source_id` as it was before screening
ERASED = "erased"  # the reason of a record that an erasure removed

BATCH_BYTES = 2 << 20
# An output's footer holds the checksum of the whole file, taken with zeros in its place.
_CHECK_KEY, _UNCHECKED = b"lake-xxh3", b"xxh3=" + b"0" * 16
_FOOTER_END = 4096
_LEDGER_GROUP_ROWS = 10_000
_DAMAGE = (pa.ArrowException, OSError, UnicodeError)
# Within `kept_in_memory`: the columns that have been written or read, by their output's path.
_in_memory: ContextVar[dict[str, dict[str, pa.ChunkedArray]] | None] = ContextVar("in_memory", default=None)


@dataclass(frozen=True)
class StageOutput:
    stage: str
    key: str
    columns: tuple[str, ...]
    statistics: Statistics = stored_as("figures")
    sha256: str = ""  # of a ledger as it was written; the history has its hash after an erasure

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "StageOutput":
        return cls(
            values["stage"],
            values["key"],
            tuple(values["columns"]),
            Statistics(**values["figures"]),
            values.get("sha256", ""),
        )


@dataclass(frozen=True)
class Chunk:
    folder: str  # where its drop's outputs lie
    drop: str
    files: tuple[int, int]  # the numbers of its first and last file
    rows: int
    weight: int  # its share of the drop's landed bytes, or more if they were highly compressed
    outputs: tuple[StageOutput, ...] = stored_as("layers")

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Chunk":
        outputs = tuple(map(StageOutput.from_json, values["layers"]))
        return cls(values["folder"], values["drop"], tuple(values["files"]), values["rows"], values["weight"], outputs)

    @property
    def top(self) -> StageOutput:
        return self.outputs[-1]

    @property
    def columns(self) -> set[str]:
        return {column for output in self.outputs for column in output.columns}

    def under(self, output: StageOutput) -> "Chunk":
        return replace(self, outputs=(*self.without_notes().outputs, output))

    def without_notes(self) -> "Chunk":
        """Notes can name a record's fields, so they are kept only where an erasure looks for them."""
        first, *others = self.outputs
        if not first.statistics.notes:
            return self
        return replace(self, outputs=(replace(first, statistics=replace(first.statistics, notes=())), *others))

    def up_to(self, stage: str) -> "Chunk":
        """The chunk as that stage left it."""
        return replace(self, outputs=self.outputs[: [output.stage for output in self.outputs].index(stage) + 1])

    def path(self, output: StageOutput) -> str:
        return output_path(self.folder, output.stage, output.key)

    @property
    def where(self) -> str:
        first, last = self.files
        return f"drop {self.drop}, " + (f"file {first}" if first == last else f"files {first} to {last}")

    def __str__(self) -> str:
        return self.where


def output_path(folder: str, stage: str, key: str) -> str:
    return f"{folder}/{stage}-{key}.parquet"


def encode_output(table: pa.Table, group_rows: int | None = None) -> memoryview:
    # Small row groups let later steps fetch a few documents without decoding the rest.
    group_rows = group_rows or max(1, len(table) * BATCH_BYTES // max(table.nbytes, 1))
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="lz4",  # read several times in a build, so speed counts for more than size
        use_dictionary=["reason"],
        column_encoding={"file": "DELTA_BINARY_PACKED", "record": "DELTA_BINARY_PACKED"},
        write_statistics=False,  # they would hold text
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        writer.write_table(table, group_rows)
        writer.add_key_value_metadata({_CHECK_KEY: _UNCHECKED})
    data = memoryview(sink.getvalue()).cast("B")
    place = _place_of_check(data)
    assert place is not None
    data[place] = xxhash.xxh3_64_hexdigest(data).encode()
    return data


@contextmanager
def kept_in_memory() -> Iterator[None]:
    """For the work on one chunk. No column of its outputs is decoded twice, and none that was just written at all."""
    token = _in_memory.set({})
    try:
        yield
    finally:
        _in_memory.reset(token)


def write_output(store: Store, path: str, table: pa.Table) -> None:
    store.write(path, encode_output(table))
    kept = _in_memory.get()
    if kept is not None:
        kept[path] = dict(zip(table.column_names, table.combine_chunks().columns, strict=True))


def encode_ledger(table: pa.Table) -> memoryview:
    """The same rows give the same bytes, however they came to be."""
    return encode_output(table.combine_chunks(), _LEDGER_GROUP_ROWS)


def write_ledger(store: Store, path: str, table: pa.Table) -> str:
    """Returns its SHA-256."""
    data = encode_ledger(table)
    store.write(path, data)
    return sha256_of(data)


def is_whole(data: bytes) -> bool:
    """Of an output's file. One from a lake of format 1 has the checksums of its pages alone."""
    if place := _place_of_check(data):
        zeroed = bytearray(data)
        zeroed[place] = b"0" * 16
        return xxhash.xxh3_64_hexdigest(zeroed).encode() == data[place]
    try:
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        return b"ARROW:schema" in (file.metadata.metadata or {}) and len(file.read(use_threads=False)) > 0
    except _DAMAGE:
        return False


def _place_of_check(data: bytes | memoryview) -> slice | None:
    start = max(0, len(data) - _FOOTER_END)
    found = bytes(data[start:]).rfind(_UNCHECKED[:5])
    return None if found < 0 else slice(start + found + 5, start + found + len(_UNCHECKED))


def read_output(store: Store, path: str, columns: Sequence[str] | None = None, rows: Rows | None = None) -> pa.Table:
    """Columns of one output; with ascending `rows`, only those rows, decoding only their row groups."""
    kept = _in_memory.get()
    if kept is None or columns is None:
        return read_stored(store, path, columns, rows)
    known = kept.setdefault(path, {})
    if unread := [name for name in columns if name not in known]:
        known |= zip(unread, read_stored(store, path, unread, None).combine_chunks().columns, strict=True)
    table = pa.table({name: known[name] for name in columns})
    return table if rows is None or len(rows) == len(table) else table.take(rows)


def read_stored(store: Store, path: str, columns: Sequence[str] | None, rows: Rows | None) -> pa.Table:
    try:
        with store.open(path) as file:
            parquet = pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=store.local_path() is None)
            table = _read_rows(parquet, columns, rows)
            due = parquet.metadata.num_rows if rows is None else len(rows)
            if len(table) == due and set(columns or BASE_COLUMNS) <= set(table.column_names):
                return table
    except MissingObjectError:
        raise MissingObjectError(f"The stage output {store.url(path)} is missing. {REPAIR}") from None
    except (*_DAMAGE, IndexError):
        pass
    raise DamagedError(f"The stage output {store.url(path)} is damaged. {REPAIR}")


def _read_rows(parquet: pq.ParquetFile, columns: Sequence[str] | None, rows: Rows | None) -> pa.Table:
    if rows is None or len(rows) == parquet.metadata.num_rows:
        return parquet.read(columns, use_threads=False)
    sizes = np.array([parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)])
    ends = np.cumsum(sizes)
    groups, places = np.unique(np.searchsorted(ends, rows, side="right"), return_inverse=True)
    parts = [
        parquet.read_row_group(group, columns, use_threads=False).take(
            rows[places == place] - (ends[group] - sizes[group])
        )
        for place, group in enumerate(groups.tolist())
    ]
    return pa.concat_tables(parts) if parts else parquet.read_row_groups([], columns, use_threads=False)


def read_top(store: Store, chunk: Chunk, columns: Sequence[str] | None = None) -> pa.Table:
    table = read_output(store, chunk.path(chunk.top), columns)
    if len(table) != chunk.rows:
        raise DamagedError(f"The stage output {store.url(chunk.path(chunk.top))} has lost or gained rows. {REPAIR}")
    return table


def read_base(store: Store, chunk: Chunk) -> pa.Table:
    return read_top(store, chunk, BASE_COLUMNS)


def rows_among(table: pa.Table, records: Records) -> npt.NDArray[np.bool_]:
    files, numbers = table["file"].to_numpy(), table["record"].to_numpy()
    mask = np.zeros(len(table), bool)
    for file in set(np.unique(files).tolist()) & records.keys():
        own = records[file]
        mask |= (files == file) & (own is None or np.isin(numbers, own))
    return mask


def kept_rows(table: pa.Table) -> Rows:
    return np.flatnonzero(table["reason"].is_null().to_numpy())


def with_reasons(base: pa.Table, reasons: pa.Array | pa.ChunkedArray) -> pa.Table:
    """A record keeps the reason that it has."""
    return base.set_column(2, "reason", pc.coalesce(base["reason"], reasons))


def read_columns(store: Store, chunk: Chunk, columns: Sequence[str], rows: Rows) -> pa.Table:
    """The rows' current values: of each column, the highest output's that is not null. Absent columns are null."""
    found = {"drop": pa.chunked_array([pa.repeat(chunk.drop, len(rows))])} if "drop" in columns else {}
    if LANDED_ID in columns:
        found[LANDED_ID] = read_output(store, chunk.path(chunk.outputs[0]), ["source_id"], rows)[0]
    for output in reversed(chunk.outputs):
        names = [name for name in columns if name in output.columns and (name not in found or found[name].null_count)]
        if names:
            table = read_output(store, chunk.path(output), names, rows)
            found |= {name: _overlay(found.get(name), table[name]) for name in names}
    return pa.table({name: found.get(name, pa.nulls(len(rows), pa.string())) for name in columns})


def _overlay(upper: pa.ChunkedArray | None, lower: pa.ChunkedArray) -> pa.ChunkedArray:
    return lower if upper is None or upper.null_count == len(upper) else pc.coalesce(upper, lower)


def batches(table: pa.Table, size: int = BATCH_BYTES) -> Iterator[pa.RecordBatch]:
    """The table in contiguous batches of about `size` bytes; one empty batch if it has no rows."""
    if not len(table):
        yield pa.RecordBatch.from_pylist([], schema=table.schema)
        return
    # By its largest column, so that stages which read the same texts get the same batches, and can share work.
    step = max(1, len(table) * size // max(1, *(column.nbytes for column in table.columns)))
    for start in range(0, len(table), step):
        yield from table.slice(start, step).combine_chunks().to_batches()


def spread(values: pa.Array | pa.ChunkedArray, rows: Rows, length: int) -> pa.Array | pa.ChunkedArray:
    """A column of `length` that holds the values at `rows`, and null elsewhere."""
    if len(rows) == length:
        return values
    places = np.full(length, -1)
    places[rows] = np.arange(len(rows))
    return values.take(pa.array(places, mask=places < 0))

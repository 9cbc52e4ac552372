"""Parquet: a record for each row."""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow.parquet as pq

from lake_core.stages.extract.confined import OverLimit, confined
from lake_core.stages.extract.contract import RecordRange
from lake_core.stages.extract.formats.arrow import ERRORS, records_of
from lake_core.stages.extract.records import RawRecord, too_large, unreadable
from lake_core.stages.extract.streams import EXPANSION_RATIO, Damage, LandedFile

_BATCH_BYTES = 2 << 20
_WORST_BATCH_BYTES = 64 << 20
_VALUES_DECODED, _BYTES_DECODED = 64 << 20, 256 << 20


def _open(file: Any) -> pq.ParquetFile:
    try:
        # Spark's INT96 times reach far beyond what 64 bits of nanoseconds hold, and would wrap round.
        options = {"page_checksum_verification": True, "coerce_int96_timestamp_unit": "us"}
        return pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, **options)
    except ERRORS:
        raise Damage("the Parquet footer is missing or damaged, as when a file is cut short; copy it again") from None


def split(file: Any, target_bytes: int) -> list[RecordRange]:
    metadata = _open(file).metadata
    pieces = []
    first = rows = size = 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        if size >= target_bytes and rows > first and group.num_rows:
            pieces.append(RecordRange(first, rows))
            first, size = rows, 0
        rows += group.num_rows
        size += group.total_byte_size
    return [*pieces, RecordRange(first)]


def read(file: Any, size: int, landed: LandedFile, piece: RecordRange) -> Iterator[RawRecord]:
    parquet = _open(file)
    groups = [parquet.metadata.row_group(index) for index in range(parquet.num_row_groups)]
    total = sum(max(group.total_byte_size, 1) for group in groups)
    first, values = 0, _count_values(file, parquet.metadata)
    for index, group in enumerate(groups):
        rows = group.num_rows
        if rows > 0 and first >= piece.first_record and (piece.end_record is None or first < piece.end_record):
            share = size * max(group.total_byte_size, 1) // total
            for row, record in enumerate(_read_group(parquet, index, values[index], landed)):
                record.raw_bytes = share * (row + 1) // rows - share * row // rows
                yield record
        first += max(rows, 0)


def _count_values(file: Any, metadata: pq.FileMetaData) -> list[int]:
    """Of each row group, if it has lists. pyarrow aborts its process when the columns' metadata is damaged."""
    with suppress(OverLimit, *ERRORS):
        if any(column.max_repetition_level for column in metadata.schema):
            file.seek(-metadata.serialized_size - 8, io.SEEK_END)
            return confined(_values_by_group, b"PAR1" + file.read(metadata.serialized_size + 8), seconds=60)
    return [0] * metadata.num_row_groups


def _values_by_group(footer: bytes) -> list[int]:
    metadata = pq.read_metadata(io.BytesIO(footer))
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [sum(group.column(at).num_values for at in range(group.num_columns)) for group in groups]


def _read_group(parquet: pq.ParquetFile, index: int, values: int, landed: LandedFile) -> Iterator[RawRecord]:
    """Exactly as many records as the footer promises, so that damage moves no later record's number."""
    group = parquet.metadata.row_group(index)
    left = group.num_rows
    # A row is decoded whole before its size is known, and a few bytes can stand for a billion values.
    too_many_values = values > _VALUES_DECODED + EXPANSION_RATIO * group.total_byte_size
    if too_many_values or group.total_byte_size > _BYTES_DECODED * left:
        for _ in range(left):
            landed.charge(64)
            yield too_large(f"a row in row group {index}", 0)
        return
    try:
        for batch in parquet.iter_batches(_batch_size(group, values), [index], use_threads=False):
            landed.charge(batch.nbytes // 16)  # a column of one value rightly expands far more than gzip can
            for record in records_of(batch.slice(0, left), f"row group {index}"):
                left -= 1
                yield record
    except ERRORS:
        pass
    for _ in range(left):
        landed.charge(64)
        yield unreadable(f"row group {index} of the Parquet file is damaged; copy the file again", b"", lost=True)


def _batch_size(group: pq.RowGroupMetaData, values: int) -> int:
    """The footer counts a dictionary's value once, so any row may be nearly as large as the whole group."""
    size = max(group.total_byte_size, values, 1)
    return max(1, min(256, _BATCH_BYTES * group.num_rows // size, max(32, _WORST_BATCH_BYTES // size)))

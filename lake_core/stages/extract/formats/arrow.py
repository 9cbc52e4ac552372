"""Arrow files and streams, as `datasets` and Feather save them: a record for each row."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord, too_large, unreadable
from lake_core.stages.extract.streams import Damage, LandedFile, Readable, Stream
from lake_core.stages.extract.values import plain

# A damaged file fails in its metadata, in a decoder, or when a value becomes a Python object.
ERRORS = (pa.ArrowException, OSError, ValueError, OverflowError, LookupError)
MAX_VALUES = 8 << 20  # in one row
_ROWS_AT_ONCE = 256


def read(stream: Stream, landed: LandedFile) -> Iterator[RawRecord]:
    if stream.peek(6) == b"ARROW1":  # a file is a stream with an index after it
        stream.read(8)
    try:
        for batch in pa.ipc.open_stream(Readable(stream), options=pa.ipc.IpcReadOptions(use_threads=False)):
            landed.charge(batch.nbytes // 16 + len(batch))
            batch.validate(full=True)
            share = max(1, batch.nbytes // max(len(batch), 1))
            for at in range(0, len(batch), _ROWS_AT_ONCE):
                for record in records_of(batch.slice(at, _ROWS_AT_ONCE), "the Arrow file"):
                    record.raw_bytes = share
                    yield record
    except ERRORS:
        raise Damage(f"the Arrow file is damaged or cut short near byte {stream.position:,}; copy it again") from None


def records_of(batch: pa.RecordBatch, place: str) -> list[RawRecord]:
    if batch.nbytes <= MAX_RECORD_BYTES and sum(map(_count_values, batch.columns)) <= MAX_VALUES:
        try:
            columns = [_values(column) for column in batch.columns]
            rows = zip(*columns, strict=True)
            return [RawRecord("row", 0, fields=dict(zip(batch.schema.names, row, strict=True))) for row in rows]
        except ERRORS:
            if len(batch) == 1:
                detail = f"a row in {place} has a value that is not valid for its type; write it again"
                return [unreadable(detail, b"", lost=True)]
    elif len(batch) == 1:
        return [too_large(f"a row in {place}", 0)]
    return [record for row in range(len(batch)) for record in records_of(batch.slice(row, 1), place)]


def _count_values(column: pa.Array) -> int:
    """With those in its lists and structs. A boolean takes one bit here, and eight bytes in a Python list."""
    kind = column.type
    if pa.types.is_struct(kind):
        return len(column) + sum(map(_count_values, column.flatten()))
    if pa.types.is_map(kind):
        column = column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    return len(column) + (_count_values(column.flatten()) if hasattr(column.type, "value_field") else 0)


def _values(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_integer(kind):
        return column.to_pylist()
    if getattr(kind, "unit", None) == "ns":
        return column.cast(pa.string()).to_pylist()  # Python's own types stop at microseconds
    if pa.types.is_float32(kind):
        column = column.cast(pa.string()).cast(pa.float64())  # 0.1 stays 0.1
    return [plain(value) for value in column.to_pylist(maps_as_pydicts="strict" if pa.types.is_map(kind) else None)]

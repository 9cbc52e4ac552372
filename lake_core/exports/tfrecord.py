"""TFRecord: a `tf.train.Example` for each document, in which a null is a feature that is absent."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import google_crc32c
import numpy as np
import pyarrow as pa

from lake_core.exports.base import Format, streamed
from lake_core.exports.rows import Rows
from lake_format.schema import LOSS_MASK
from lake_format.storage import Store

_BYTES_LIST, _FLOAT_LIST, _INT64_LIST = 1, 2, 3  # the fields of a Feature
_SHIFTS = np.arange(0, 35, 7, dtype=np.uint32)  # a varint has 7 bits in each byte
Encoder = Callable[[Any], bytes]  # of a value, as a Feature


class TfRecord(Format):
    def file_name(self, number: int, split: str | None, place: int, count: int) -> str:
        return f"{split}-{place:05d}-of-{count:05d}.tfrecord"

    def write(self, rows: Rows, store: Store, name: str) -> None:
        store.write(name, streamed(map(_framed, _examples(rows))))


def _examples(rows: Rows) -> Iterator[bytes]:
    features = [(column, _field(1, name.encode()), encode) for name, column, encode in _features(rows)]
    for record in (record for batch in rows.batches for record in batch.to_pylist()):
        entries = (
            _field(1, key + _field(2, encode(record[column])))
            for column, key, encode in features
            if record[column] is not None
        )
        yield _field(1, b"".join(entries))


def _features(rows: Rows) -> Iterator[tuple[str, str, Encoder]]:
    """Each feature's name, its column, and how its values are written."""
    for name, kind in zip(rows.schema.names, rows.schema.types, strict=True):
        if name == "tokens":
            if rows.tokenizer:
                yield name, name, partial(_integers, rows.tokenizer.width)
        elif name == LOSS_MASK and kind == pa.binary():
            yield name, name, partial(_integers, 1)
        elif pa.types.is_list(kind):
            yield name, name, partial(_list, kind.value_type)
        elif pa.types.is_floating(kind):
            yield name, name, _float
            if kind == pa.float64():  # an Example's floats have only 32 bits
                yield f"{name}/float64", name, lambda value: _bytes(struct.pack("<d", value))
        elif pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            yield name, name, lambda value: _field(_INT64_LIST, _field(1, _varint(value % (1 << 64))))
        else:
            yield name, name, _bytes


def _bytes(value: str | bytes) -> bytes:
    return _field(_BYTES_LIST, _field(1, value.encode() if isinstance(value, str) else value))


def _list(kind: pa.DataType, values: Sequence[Any]) -> bytes:
    if pa.types.is_string(kind):
        return _field(_BYTES_LIST, b"".join(_field(1, value.encode()) for value in values))
    if pa.types.is_binary(kind):
        return _field(_BYTES_LIST, b"".join(_field(1, value) for value in values))
    if pa.types.is_floating(kind):
        return _float(values)
    return _field(_INT64_LIST, _field(1, b"".join(_varint(value % (1 << 64)) for value in values)))


def _float(value: float | Sequence[float]) -> bytes:
    with np.errstate(over="ignore"):
        return _field(_FLOAT_LIST, _field(1, np.array(value).astype("<f4").tobytes()))


def _integers(width: int, packed: bytes) -> bytes:
    """As `_varint` of each, all at once."""
    rest = np.frombuffer(packed, f"<u{width}")[:, None] >> _SHIFTS[: width + 1]
    is_needed = rest > 0
    is_needed[:, 0] = True
    return _field(_INT64_LIST, _field(1, (rest & 0x7F | (rest > 0x7F) << 7)[is_needed].astype(np.uint8).tobytes()))


def _varint(number: int) -> bytes:
    written = bytearray()
    while number > 0x7F:
        written.append(number & 0x7F | 0x80)
        number >>= 7
    written.append(number)
    return bytes(written)


def _field(number: int, content: bytes) -> bytes:
    """A protocol buffer's field of bytes, of a message, or of packed numbers."""
    return b"%c%b%b" % (number << 3 | 2, _varint(len(content)), content)


def _framed(example: bytes) -> bytes:
    length = struct.pack("<Q", len(example))
    return length + _masked_crc(length) + example + _masked_crc(example)


def _masked_crc(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

"""The format that erasure rewrites a raw file into.

It is valid zstd. The first frame stores `lake-survivors 0001` and a newline uncompressed, so its bytes are fixed.
The second holds, for every record: its number, two lengths, a JSON description, and the bytes that this refers to.
"""

import struct
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, BinaryIO

import orjson
import zstandard

from lake_core.stages.extract import compression
from lake_core.stages.extract.contract import RecordRange
from lake_core.stages.extract.formats.jsonl import fields_of
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.streams import Stream
from lake_format.errors import REPAIR, DamagedError, check_format

FORMAT = 1
# A frame header for 20 bytes of content, the header of one raw block, and the start of that block.
MAGIC = b"\x28\xb5\x2f\xfd\x20\x14\xa1\x00\x00lake-survivors "

_ENTRY = struct.Struct("<QII")


def write(records: Iterable[RawRecord], out: BinaryIO) -> None:
    out.write(MAGIC + b"%04d\n" % FORMAT)
    compressor = zstandard.ZstdCompressor(level=3, write_checksum=True).compressobj()
    for record in records:
        blobs = bytearray()
        description = b"" if record.reason == "erased" and not record.body else orjson.dumps(_describe(record, blobs))
        out.write(compressor.compress(_ENTRY.pack(record.number, len(description), len(blobs)) + description + blobs))
    out.write(compressor.flush())


def erased(number: int, policy: bytes = b"") -> RawRecord:
    return RawRecord("none", 0, policy, reason="erased", number=number)


def read(stream: Stream, piece: RecordRange) -> Iterator[RawRecord]:
    version = stream.read(len(MAGIC) + 5)[len(MAGIC) : -1]
    check_format("A raw file that erasure rewrote", int(version) if version.isdigit() else None, FORMAT)
    entries = Stream(compression.zstd_chunks(stream))
    try:
        while header := entries.read(_ENTRY.size):
            number, described, stored = _ENTRY.unpack(header)
            if number == piece.end_record:
                return
            if number < piece.first_record:
                entries.skip(described + stored)
            elif described:
                yield _restore(orjson.loads(entries.read(described)), entries.read(stored), number)
            else:
                yield erased(number)
    except (*compression.ERRORS, struct.error, ValueError, LookupError, TypeError, ArithmeticError):
        raise DamagedError(f"A raw file that erasure rewrote is damaged. {REPAIR}") from None


def _describe(record: RawRecord, blobs: bytearray) -> dict[str, Any]:
    def store(value: bytes) -> list[int]:
        blobs.extend(value)
        return [len(blobs) - len(value), len(blobs)]

    def pack(value: Any) -> Any:
        """Every list is tagged, which leaves room for the two types that JSON lacks."""
        if isinstance(value, dict):
            return {key: pack(item) for key, item in value.items()}
        if isinstance(value, list):
            return ["list", *map(pack, value)]
        if isinstance(value, bytes):
            return ["bytes", *store(value)]
        return ["decimal", str(value)] if isinstance(value, Decimal) else value

    description = {
        "form": record.form,
        "raw_bytes": record.raw_bytes,
        "body": store(record.body),
        "fields": None if record.form == "json" else pack(record.fields),
        "reason": record.reason,
        "detail": record.detail,
        "path": record.path,
        "remarks": record.remarks or None,
        "attached": [_describe(part, blobs) for part in record.attached] or None,
    }
    return {key: value for key, value in description.items() if value is not None}


def _restore(description: dict[str, Any], blobs: bytes, number: int) -> RawRecord:
    def unpack(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: unpack(item) for key, item in value.items()}
        if not isinstance(value, list):
            return value
        tag, *items = value
        if tag == "list":
            return list(map(unpack, items))
        return blobs[slice(*items)] if tag == "bytes" else Decimal(items[0])

    body = blobs[slice(*description.pop("body"))]
    fields = fields_of(body) if description["form"] == "json" else unpack(description.pop("fields", None))
    attached = tuple(_restore(part, blobs, number) for part in description.pop("attached", ()))
    remarks = tuple(description.pop("remarks", ()))
    return RawRecord(body=body, fields=fields, attached=attached, remarks=remarks, number=number, **description)

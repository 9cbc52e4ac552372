"""Looking for a marker in every byte of a lake, with none of the lake's own readers."""

import bz2
import contextlib
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard


def files_holding(folder, marker):
    files = (path for path in Path(folder).rglob("*"))
    return sorted(
        str(path.relative_to(folder))
        for path in files
        if holds(str(path.relative_to(folder)).encode(), marker)
        or (path.is_file() and holds(path.read_bytes(), marker))
    )


def holds(data, marker):
    # Without zero bytes, UTF-16 and the ids of the `bytes` tokenizer read as text. SQLite's free pages are plain bytes.
    if isinstance(marker, bytes):
        return any(marker in one for one in readings(data))
    return any(marker.lower().encode() in one.replace(b"\0", b"").lower() for one in readings(data))


def readings(data):
    """The bytes, and all that is packed within them."""
    yield data
    for part in _inside(data):
        yield from readings(part)


def _inside(data):
    if data.startswith(b"\x1f\x8b"):
        yield gzip.decompress(data)
    elif data.startswith(b"BZh"):
        yield bz2.decompress(data)
    elif data.startswith(b"\xfd7zXZ"):
        yield lzma.decompress(data)
    elif data.startswith(b"\x28\xb5\x2f\xfd"):
        plain = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data), read_across_frames=True).read()
        yield plain
    elif data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield from map(archive.read, archive.namelist())
    elif data[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            yield from (archive.extractfile(member).read() for member in archive if member.isfile())
    elif data.startswith(b"PAR1"):
        for column in pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False).columns:
            yield b"-" + b"\n".join(map(_as_bytes, column.to_pylist()))
    elif data.startswith(b"Obj\x01"):
        yield from _avro_blocks(data)


def _as_bytes(value):
    if value and isinstance(value, list) and isinstance(value[0], bytes):
        return b"\n".join(value)
    return value if isinstance(value, bytes) else str(value).encode()


def _avro_blocks(data):
    assert re.search(b"avro.codec.(deflate|null)", data, re.DOTALL), "an Avro codec that this search cannot read"
    for block in data.split(data[-16:])[1:-1]:
        start = re.match(b"(?:[\x80-\xff]*[\x00-\x7f]){2}", block).end()  # a count and a length
        with contextlib.suppress(zlib.error):
            yield b"-" + zlib.decompress(block[start:], -15)

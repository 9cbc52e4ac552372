"""Compression, recognised by content and undone in bounded steps."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import zstandard

from lake_core.stages.extract.streams import CHUNK, Damage, LandedFile, Readable, Stream

SUFFIXES = frozenset({"gz", "gzip", "zst", "zstd", "bz2", "xz"})
ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError)

_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\0)"
)
_OPENERS: dict[str, Callable[[Any], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
# Four bytes of zstd can stand for 128 KiB and a call's output cannot be capped, so its input is: 64 MiB at worst.
_ZSTD_STEP = 2048
_DICTIONARY_FRAME = b"\x5d\x2a\x4d\x18"
_DICTIONARY_STARTS = (b"\x37\xa4\x30\xec", b"\x28\xb5\x2f\xfd")  # as it is, or itself compressed
_MAX_DICTIONARY = 16 << 20


def compression_of(head: bytes) -> str | None:
    found = _MAGIC.match(head)
    return found.lastgroup if found else None


def decompressed(stream: Stream, compression: str, landed: LandedFile) -> Iterator[bytes]:
    try:
        if compression == "zstd":
            chunks = zstd_chunks(stream, None if landed.is_first_edition else _dictionary(stream))
        else:
            chunks = _library_chunks(stream, compression)
        for chunk in chunks:
            landed.charge(len(chunk))
            yield chunk
    except ERRORS as error:
        # The libraries' own messages quote the bytes that they met.
        fault = "is cut short" if isinstance(error, EOFError) else "is corrupt or fails its checksum"
        raise Damage(f"the {compression} data {fault} near byte {stream.position:,}; copy the file again") from None


def _library_chunks(stream: Stream, compression: str) -> Iterator[bytes]:
    with _OPENERS[compression](Readable(stream)) as file:
        # `read1` hands over each step's output before the next step can fail.
        yield from iter(lambda: file.read1(CHUNK), b"")


def _dictionary(stream: Stream) -> bytes | None:
    """The one that a `.warc.zst` begins with, in a frame that other readers skip."""
    if not stream.peek(12).startswith(_DICTIONARY_FRAME) or stream.peek(12)[8:] not in _DICTIONARY_STARTS:
        return None
    size = int.from_bytes(stream.take(8)[4:], "little")
    data = stream.take(min(size, _MAX_DICTIONARY))
    return Stream(zstd_chunks(Stream(iter([data])))).read(_MAX_DICTIONARY) if compression_of(data) else data


def zstd_chunks(stream: Stream, dictionary: bytes | None = None) -> Iterator[bytes]:
    given = zstandard.ZstdCompressionDict(dictionary) if dictionary else None
    decompressor = zstandard.ZstdDecompressor(given, max_window_size=1 << 31)  # as written by `zstd --long=31`
    frame = None
    while data := stream.read(_ZSTD_STEP):
        while data:
            frame = frame or decompressor.decompressobj()
            if chunk := frame.decompress(data):
                yield chunk
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError

"""Compression, recognised by content and undone in bounded steps."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import zstandard

from lake_core.stages.extract.streams import CHUNK, Damage, LandedFile, Stream

SUFFIXES = frozenset({"gz", "gzip", "zst", "zstd", "bz2", "xz"})
ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError)

_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\0)"
)
_OPENERS: dict[str, Callable[[Any], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
# Four bytes of zstd can stand for 128 KiB and a call's output cannot be capped, so its input is: 64 MiB at worst.
_ZSTD_STEP = 2048


def compression_of(head: bytes) -> str | None:
    found = _MAGIC.match(head)
    return found.lastgroup if found else None


def decompressed(stream: Stream, compression: str, landed: LandedFile) -> Iterator[bytes]:
    try:
        for chunk in zstd_chunks(stream) if compression == "zstd" else _library_chunks(stream, compression):
            landed.charge(len(chunk))
            yield chunk
    except ERRORS as error:
        # The libraries' own messages quote the bytes that they met.
        fault = "is cut short" if isinstance(error, EOFError) else "is corrupt or fails its checksum"
        raise Damage(f"the {compression} data {fault} near byte {stream.position:,}; copy the file again") from None


def _library_chunks(stream: Stream, compression: str) -> Iterator[bytes]:
    with _OPENERS[compression](_Readable(stream.read)) as file:
        # `read1` hands over each step's output before the next step can fail.
        yield from iter(lambda: file.read1(CHUNK), b"")


class _Readable:
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self.read = read


def zstd_chunks(stream: Stream) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31)  # as written by `zstd --long=31`
    frame = None
    while data := stream.read(_ZSTD_STEP):
        while data:
            frame = frame or decompressor.decompressobj()
            if chunk := frame.decompress(data):
                yield chunk
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError

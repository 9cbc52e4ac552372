"""The body of a captured HTTP message, without its transfer and content encodings."""

import re
import zlib
from collections.abc import Callable
from functools import partial

import pyarrow as pa

from lake_core.stages.extract.records import MAX_RECORD_BYTES

_CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,16})[ \t]*(?:;[^\n]*)?\r?\n")


def content(body: bytes, transfer_encoding: str, content_encoding: str) -> bytes:
    """Crawlers often undo an encoding and leave its header, and cut long bodies short. Both are read."""
    for name in reversed(re.findall(r"[\w-]+", f"{content_encoding} {transfer_encoding}".lower())[:4]):
        for decoder in _DECODERS.get(name, ()):
            try:
                decoded = decoder(body)
            except (OSError, zlib.error, pa.ArrowException):
                continue
            if decoded:
                body = decoded
                break
    return body


def _unchunked(body: bytes) -> bytes:
    parts, at = [], 0
    while (found := _CHUNK_SIZE.match(body, at)) and (size := int(found[1], 16)):
        parts.append(body[found.end() : found.end() + size])
        at = min(found.end() + size, len(body))
    # Past the last chunk's size line there is at most the start of another. Else it never was in chunks.
    return b"".join(parts) if found or len(body) - at < 20 else b""


def _inflated(window: int, body: bytes) -> bytes:
    return zlib.decompressobj(window).decompress(body, MAX_RECORD_BYTES + 1)


def _by_arrow(codec: str, body: bytes) -> bytes:
    file, found = pa.CompressedInputStream(pa.BufferReader(body), codec), bytearray()
    while len(found) <= MAX_RECORD_BYTES and (part := file.read(1 << 16)):
        found += part
    return bytes(found)


_GZIP_OR_ZLIB, _RAW_DEFLATE = partial(_inflated, 47), partial(_inflated, -15)
_DECODERS: dict[str, tuple[Callable[[bytes], bytes], ...]] = {
    "chunked": (_unchunked,),
    "gzip": (_GZIP_OR_ZLIB,),
    "x-gzip": (_GZIP_OR_ZLIB,),
    "deflate": (_GZIP_OR_ZLIB, _RAW_DEFLATE),
    "br": (partial(_by_arrow, "brotli"),),
    "zstd": (partial(_by_arrow, "zstd"),),
}

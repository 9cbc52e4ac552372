"""Taking metadata out of an image file while leaving its compressed pixels as they are.

Each function keeps only the parts that it knows a decoder needs, and drops whatever follows the picture's end.
A picture that is stored turned gets a new EXIF block that holds its orientation and nothing else.
"""

import re
import struct
import zlib
from collections.abc import Callable, Iterator

# Within a scan, 0xFF is followed only by a zero, a restart number or more 0xFF.
_JPEG_MARKER = re.compile(rb"\xff[^\0\x01\xd0-\xd7\xff]")
_PNG_KEPT = {b"IHDR", b"PLTE", b"IDAT", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT", b"bKGD"}
_PNG_KEPT |= {b"acTL", b"fcTL", b"fdAT"}
_WEBP_KEPT = {b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP"}
_WEBP_EXIF, _WEBP_XMP = 0x08, 0x04

# What a file that is not laid out as its format says makes these functions raise.
MALFORMED = (ValueError, IndexError, struct.error)


def _exif(orientation: int) -> bytes:
    return b"MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x0112, 3, 1, orientation, 0, 0)


def _jpeg(data: bytes, orientation: int) -> bytes:
    jfif, kept = b"", []
    at = 2
    while (found := _JPEG_MARKER.search(data, at)) and (marker := found[0][1]) != 0xD9:
        start = found.start()
        at = start + 2 + max(2, struct.unpack_from(">H", data, start + 2)[0])
        content = data[start + 4 : at]
        if marker == 0xDA:
            scan_end = _JPEG_MARKER.search(data, at)
            at = scan_end.start() if scan_end else len(data)
        if marker == 0xE0 and content.startswith(b"JFIF\0"):
            jfif = _segment(0xE0, content[:12].ljust(14, b"\0"))  # without its thumbnail
        elif marker == 0xEE and content.startswith(b"Adobe"):
            kept.append(_segment(0xEE, content[:12]))  # says how the colours are coded
        elif marker < 0xE0 or (marker == 0xE2 and content.startswith(b"ICC_PROFILE\0")):
            kept.append(data[start:at])
    turned = _segment(0xE1, b"Exif\0\0" + _exif(orientation)) if orientation != 1 else b""
    return b"".join([b"\xff\xd8", jfif, turned, *kept, b"\xff\xd9"])


def _segment(marker: int, content: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def png_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The kind and the whole of each chunk before the end mark."""
    at = 8
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IEND":
            return
        yield kind, data[at : at + 12 + length]
        at += 12 + length


def _png(data: bytes, orientation: int) -> bytes:
    kept = [chunk for kind, chunk in png_chunks(data) if kind in _PNG_KEPT]
    if orientation != 1:
        kept.insert(1, _png_chunk(b"eXIf", _exif(orientation)))
    return b"".join([data[:8], *kept, _png_chunk(b"IEND", b"")])


def _png_chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def _webp(data: bytes, orientation: int) -> bytes:
    kept, turned = [], b""
    at, end = 12, min(len(data), 8 + struct.unpack_from("<I", data, 4)[0])
    while at + 8 <= end:
        kind, length = struct.unpack_from("<4sI", data, at)
        chunk = bytearray(data[at : at + 8 + length + length % 2])
        at += len(chunk)
        if kind == b"VP8X":
            chunk[8] &= ~(_WEBP_EXIF | _WEBP_XMP)
            if orientation != 1:
                chunk[8] |= _WEBP_EXIF
                exif = _exif(orientation)
                turned = b"EXIF" + struct.pack("<I", len(exif)) + exif
        if kind in _WEBP_KEPT:
            kept.append(chunk)
    content = b"".join([b"WEBP", *kept, turned])
    return b"RIFF" + struct.pack("<I", len(content)) + content


def _gif(data: bytes, _orientation: int) -> bytes:
    def palette_size(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    at = 13 + palette_size(data[10])
    kept = [data[:at]]
    while at < len(data) and data[at] != 0x3B:
        start, is_frame = at, data[at] == 0x2C
        if not is_frame and data[at] != 0x21:
            raise ValueError("not a GIF block")
        at += 11 + palette_size(data[at + 9]) if is_frame else 2
        while data[at]:
            at += data[at] + 1
        at += 1
        is_loop_count = data[start + 1 : start + 14] == b"\xff\x0bNETSCAPE2.0" and at - start == 19
        if is_frame or data[start + 1] == 0xF9 or is_loop_count:
            kept.append(data[start:at])
    return b"".join([*kept, b";"])


# By Pillow's name for the format. MPO is a JPEG with more pictures after its end.
STRIPPERS: dict[str, Callable[[bytes, int], bytes]] = {
    "JPEG": _jpeg,
    "MPO": _jpeg,
    "PNG": _png,
    "WEBP": _webp,
    "GIF": _gif,
}

"""The text in an image file that a search of its bytes would miss."""

import zlib
from typing import Any

from lake_core.stages.images.metadata_removal import png_chunks
from lake_core.stages.images.pictures import TooManyPixels, Undecodable, opened

_EXIF_DIRECTORIES = (0x8769, 0x8825)  # camera settings with the user's comment, and GPS
_MAX_TEXT = 8 << 20


def metadata_texts(data: bytes) -> tuple[list[str], bool]:
    """EXIF values, comments and PNG's compressed text, decoded, and whether all of them could be read."""
    values: list[Any] = []
    complete = True
    try:
        if data.startswith(b"\x89PNG"):
            for kind, chunk in png_chunks(data):
                if (packed := _packed_text(kind, chunk[8:-4])) is not None:
                    text = zlib.decompressobj().decompress(packed, _MAX_TEXT)
                    values.append(text)
                    complete &= len(text) < _MAX_TEXT
        with opened(data) as image:
            exif = image.getexif()
            values += [*image.info.values(), *exif.values()]
            for directory in _EXIF_DIRECTORIES:
                values += exif.get_ifd(directory).values()
    except (Undecodable, TooManyPixels, zlib.error):
        complete = False
    return [text for value in values for text in _readings(value)], complete


def _packed_text(kind: bytes, content: bytes) -> bytes | None:
    rest = content.partition(b"\0")[2]
    if kind == b"zTXt":
        return rest[1:]
    return rest[2:].split(b"\0", 2)[-1] if kind == b"iTXt" and rest[:1] == b"\1" else None


def _readings(value: Any) -> list[str]:
    if isinstance(value, bytes):
        return [value.decode(encoding, "replace") for encoding in ("utf-8", "cp1252", "utf-16-le", "utf-16-be")]
    return [str(value)]

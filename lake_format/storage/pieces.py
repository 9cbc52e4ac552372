"""Reading an object in ranges, and cutting a file into the parts of an upload."""

import io
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from lake_format.storage.usage import USAGE

READ_BUFFER = 4 << 20
_MOST_PARTS = 10_000


class RangeFile(io.RawIOBase):
    def __init__(self, read_range: Callable[[int, int], bytes], size: int) -> None:
        self._read_range, self._size, self._position = read_range, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("Cannot seek to before the start of an object.")
        self._position = position
        return position

    def readall(self) -> bytes:
        return self._take(self._size)

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _take(self, count: int) -> bytes:
        count = min(count, self._size - self._position)
        data = self._read_range(self._position, count) if count > 0 else b""
        self._position += len(data)
        return data


def parts_of(file: BinaryIO, least: int) -> Iterator[bytes]:
    """All but the last are of one size, as R2 demands, however little a read returns."""
    full = max(least, -(-_length(file) // _MOST_PARTS))
    while True:
        size, pieces = full, []
        while size and (piece := file.read(size)):
            pieces.append(piece)
            size -= len(piece)
        if pieces:
            USAGE.bytes_written += full - size
            yield b"".join(pieces)
        if size:
            return


def _length(file: BinaryIO) -> int:
    """A stream that cannot seek may state its `length`."""
    if not file.seekable():
        return getattr(getattr(file, "raw", file), "length", 0)
    start = file.tell()
    end = file.seek(0, io.SEEK_END)
    file.seek(start)
    return end - start

"""Bytes that arrive in chunks and may end in damage."""

import io
from collections.abc import Callable, Iterator
from typing import BinaryIO

from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord, unreadable
from lake_format.errors import StorageError

CHUNK = 1 << 18
MAX_DOCUMENT_BYTES = 128 << 20  # of a PDF, a workbook or a data frame, and of what a book or a DOCX unpacks to

# The most that one landed file may expand to, all layers together: an allowance plus a multiple of the bytes read.
EXPANSION_ALLOWANCE = 64 << 20
EXPANSION_RATIO = 400


class Damage(Exception):
    """Nothing more can be read from a stream. The message is fit for the ledger."""

    held = b""  # what was read of the record that the damage cut off

    def record(self, size: int) -> RawRecord:
        return unreadable(str(self), self.held, size, lost=True)


class Overexpansion(Damage):
    """Ends the whole file, where other damage ends one member of an archive."""


class LandedFile(io.RawIOBase):
    """A landed file that counts what is read from it, and tells a failing disk or network from damaged content."""

    def __init__(self, file: BinaryIO, edition: int) -> None:
        self._file = file
        self.is_first_edition = edition == 1  # see `EDITION`
        self._expanded = 0
        self.consumed = 0
        self.failure: Exception | None = None

    def read(self, size: int = -1) -> bytes:
        try:
            data = self._file.read(size)
            while 0 < len(data) < size and (more := self._file.read(size - len(data))):
                data += more
        except Exception as error:
            if isinstance(error, OSError):
                self.failure = StorageError(f"A landed file could not be read: {error.strerror or 'I/O error'}.")
                raise self.failure from None
            self.failure = error
            raise
        self.consumed += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(offset, whence)
        return self._file.tell()

    def tell(self) -> int:
        return self._file.tell()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def charge(self, expanded: int) -> None:
        self._expanded += expanded
        if self._expanded > EXPANSION_ALLOWANCE + EXPANSION_RATIO * self.consumed:
            raise Overexpansion(
                f"the file expands more than {EXPANSION_RATIO}-fold, which is the limit; "
                "if it is real data, land it uncompressed"
            )

    def chunks(self, size: int) -> Iterator[bytes]:
        """The next `size` bytes. The first chunk is small, so that a small read costs little on S3."""
        step = 1 << 16
        while size > 0 and (chunk := self.read(min(step, size))):
            size -= len(chunk)
            step = CHUNK
            yield chunk


class Stream:
    """A forward-only file over chunks. Every good byte is delivered before `Damage` is raised."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._buffer = b""
        self._at = 0
        self._damage: Damage | None = None
        self.position = 0

    @classmethod
    def of(cls, read: Callable[[int], bytes]) -> "Stream":
        return cls(iter(lambda: read(CHUNK), b""))

    def peek(self, size: int) -> bytes:
        """The next bytes, fewer than `size` only at the end or before damage."""
        missing = size - (len(self._buffer) - self._at)
        if missing > 0:
            parts = [self._buffer[self._at :]] if self._at < len(self._buffer) else []
            try:
                for chunk in self._chunks:
                    parts.append(chunk)
                    missing -= len(chunk)
                    if missing <= 0:
                        break
            except Damage as damage:
                self._damage = damage
            self._buffer, self._at = b"".join(parts), 0
        return self._buffer[self._at : self._at + size]

    def read(self, size: int) -> bytes:
        data = self.peek(size)
        if size and not data and self._damage:
            raise self._damage
        self._at += len(data)
        self.position += len(data)
        return data

    def take(self, size: int) -> bytes:
        """Like `read`, but a record that damage cuts short is never passed off as whole."""
        data = self.read(size)
        if len(data) < size and self._damage:
            self._damage.held = data
            raise self._damage
        return data

    def skip(self, size: int) -> int:
        """Pass over up to `size` bytes, and say how many there were."""
        return sum(map(len, self.up_to(size)))

    def up_to(self, size: int) -> Iterator[bytes]:
        while size and (chunk := self.read(min(size, CHUNK))):
            size -= len(chunk)
            yield chunk

    def chunks(self) -> Iterator[bytes]:
        return iter(lambda: self.read(CHUNK), b"")

    def lines(self) -> Iterator[bytes | int]:
        """Each line with its ending. A line over the record limit is not held, and comes as its length."""
        parts: list[bytes] = []
        size = 0
        try:
            for chunk in self.chunks():
                lines = io.BytesIO(chunk).readlines()
                rest = b"" if chunk.endswith(b"\n") else lines.pop()
                if lines and size:
                    size += len(lines[0])
                    yield size if size > MAX_RECORD_BYTES else b"".join([*parts, lines[0]])
                    parts, size = [], 0
                    del lines[0]
                yield from lines
                size += len(rest)
                if size <= MAX_RECORD_BYTES:
                    parts.append(rest)
        except Damage as damage:
            damage.held = b"".join(parts)
            raise
        if size:
            yield size if size > MAX_RECORD_BYTES else b"".join(parts)

    def whole(self, kind: str) -> bytes:
        """All of a file that its library must have at once."""
        data = self.take(MAX_DOCUMENT_BYTES + 1)
        if len(data) > MAX_DOCUMENT_BYTES:
            raise Damage(f"{kind} is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB; split it")
        return data


class Readable(io.RawIOBase):
    """A stream as a file, for libraries."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._stream.read(size)

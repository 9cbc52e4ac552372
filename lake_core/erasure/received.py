"""Reading received files for a search: each once, checked against its hash on the way."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

from lake_core.erasure.contents import Content, Readings
from lake_core.erasure.holdings import HeldFile, Holding
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract.files import read_records
from lake_format.errors import DamagedError
from lake_format.storage import Store

Place = tuple[int, int]  # a holding's position, and a file's number in it

_TASK_BYTES, _TASK_FILES = 32 << 20, 2000
_BATCH_BYTES = 2 << 20


@dataclass(frozen=True)
class Files:
    """A fair task's worth of one holding's files."""

    store: Store
    readings: tuple[ReadingSettings, ...]
    files: Mapping[Place, HeldFile]
    label: str
    source: str

    def batches(self, place: Place) -> Iterator[list[Content]]:
        """It raises at the end if the file is not what it should be."""
        file, batch, size = self.files[place], [], 0
        with file.open(self.store) as stored:
            hashing = _Hashing(stored)
            content = io.BufferedReader(hashing)
            for record in read_records(content, file.read_as, edition=file.edition):
                batch.append(Content(record, file, self._readings))
                size += 200 + max(record.raw_bytes, len(record.body))
                if size >= _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
            yield batch
            if file.sha256 is not None and hashing.whole_hash() != file.sha256:
                raise DamagedError(f"{self.label} does not match its SHA-256.")

    @cached_property
    def _readings(self) -> Readings:
        return Readings(self.readings)


def in_tasks(holdings: Sequence[Holding], places: Iterable[Place]) -> list[Files]:
    groups: list[dict[Place, HeldFile]] = []
    last = size = -1
    for at, number in sorted(places):
        if at != last or size >= _TASK_BYTES or len(groups[-1]) == _TASK_FILES:
            groups.append({})
            last, size = at, 0
        groups[-1][at, number] = holdings[at].files[number]
        size += holdings[at].files[number].bytes
    return [
        Files(
            holdings[at].store,
            holdings[at].readings,
            group,
            f"{holdings[at].describe(number)} and those after it",
            holdings[at].source,
        )
        for group in groups
        for at, number in [min(group)]
    ]


class _Hashing(io.RawIOBase):
    """Hashes a file from its start, as far as it is read in order."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._hash, self._hashed = file, hashlib.sha256(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        start, data = self._file.tell(), self._file.read(len(buffer))
        if start <= self._hashed < start + len(data):
            self._hash.update(memoryview(data)[self._hashed - start :])
            self._hashed = start + len(data)
        buffer[: len(data)] = data
        return len(data)

    def whole_hash(self) -> str:
        self.seek(self._hashed)
        while self.read(1 << 20):
            pass
        return self._hash.hexdigest()

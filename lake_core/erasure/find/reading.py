"""Reading files for a search: each once, checked against its hash on the way."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

from lake_core.erasure.find.content import Readings, RecordContent
from lake_core.erasure.find.files import FileSet, Place, StoredFile
from lake_core.runtime.parents import ParentShard
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract.derived import fill_in_parents
from lake_core.stages.extract.files import read_records
from lake_format.errors import DamagedError, LakeError
from lake_format.storage import Store

_TASK_BYTES, _TASK_FILES = 32 << 20, 2000
_BATCH_BYTES = 2 << 20


@dataclass(frozen=True)
class FileGroup:
    """The files that one task reads, all of one file set."""

    store: Store
    readings: tuple[ReadingSettings, ...]
    files: Mapping[Place, StoredFile]
    where: str
    source: str
    is_derived: bool = False
    parent: ParentShard | None = None

    def batches(self, place: Place) -> Iterator[list[RecordContent]]:
        """It raises at the end if the file is not what it should be."""
        file, batch, size = self.files[place], [], 0
        with file.open(self.store) as stored:
            hashing = _Hashing(stored)
            content = io.BufferedReader(hashing)
            for record in read_records(content, file.read_as, edition=file.edition):
                batch.append(RecordContent(record, file, self._readings))
                size += 200 + max(record.raw_bytes, len(record.body))
                if size >= _BATCH_BYTES:
                    yield self._with_parents(batch)
                    batch, size = [], 0
            yield self._with_parents(batch)
            if file.sha256 is not None and hashing.whole_hash() != file.sha256:
                raise DamagedError(f"{self.where} does not match its SHA-256.")

    def _with_parents(self, batch: list[RecordContent]) -> list[RecordContent]:
        with suppress(LakeError):  # what was read from them before is searched in the stage outputs
            fill_in_parents([content.record for content in batch], self.parent)
        return batch

    @cached_property
    def _readings(self) -> Readings:
        return Readings(self.readings)


def file_groups(file_sets: Sequence[FileSet], places: Iterable[Place]) -> list[FileGroup]:
    groups: list[FileGroup] = []
    files: dict[Place, StoredFile] = {}
    last = size = -1
    for at, number in sorted(places):
        own = file_sets[at]
        if at != last or size >= _TASK_BYTES or len(files) == _TASK_FILES:
            files, last, size = {}, at, 0
            where = f"{own.describe(number)} and those after it"
            groups.append(FileGroup(own.store, own.readings, files, where, own.source, own.is_derived, own.parent))
        files[at, number] = own.files[number]
        size += own.files[number].bytes
    return groups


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

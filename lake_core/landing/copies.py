"""Hashing the files that land, and bringing them into the raw zone."""

import hashlib
import io
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, BinaryIO

import xxhash

from lake_core.base.keys import stored_sha256
from lake_core.base.listing import EDITION, RawFile, RegisteredFile
from lake_core.base.progress import log
from lake_core.base.tasks import Engine, InlineEngine
from lake_core.history.log import History
from lake_core.landing.erased_files import ErasedFiles
from lake_core.runtime.hashed import file_batches
from lake_format.errors import DamagedError, LakeError
from lake_format.storage import LocalStore, Store

_CHUNK = 1 << 20
_HEAD = 16 << 20
_MANY_FILES = 100


class ChangedFileError(LakeError):
    """A file changed while it was being landed."""


@dataclass(frozen=True)
class Incoming:
    name: str  # its path within the drop
    size: int
    open: Callable[[], BinaryIO]
    place: tuple[Store, str] | None = None
    _: KW_ONLY
    download: Callable[[], BinaryIO] | None = None  # gives a local copy, where reading twice would cost too much
    sha256: str | None = None  # where its origin states one
    split: str | None = None
    license: str | None = None
    describes: bool = False
    declared: bool = False  # whether its dataset states its split, as against its name suggesting one

    def head(self) -> bytes:
        """Enough for a card or a .gitignore."""
        with self.open() as file:
            return file.read(_HEAD)

    @classmethod
    def stored(cls, name: str, size: int, store: Store, key: str) -> "Incoming":
        return cls(name, size, partial(store.open, key), (store, key))


def bring_in(
    history: History, engine: Engine, label: str, files: Sequence[Incoming], erased: ErasedFiles, *, in_place: bool
) -> list[RawFile]:
    """Those that are among `erased` are left out, and not copied."""
    raw = history.zones.raw
    # One flush for a heap of small files is far cheaper than two for each.
    flush_once = isinstance(raw, LocalStore) and len(files) > _MANY_FILES
    target = replace(raw, durable=False) if isinstance(raw, LocalStore) and flush_once else raw
    batches = file_batches(files, lambda file: file.size)
    # A cluster's workers may not see this machine's disk, and one task is not worth starting any.
    reachable = all(f.place and not (f.place[0].local_path() and engine.is_cluster) for f in files)
    workers = engine if reachable and len(batches) > 1 else InlineEngine(engine.progress)
    brought = workers.map(label, partial(_bring_batch, target, erased, in_place), batches)
    results = [result for own in brought for result in own]
    for incoming, (file, found) in zip(files, results, strict=True):
        if file in erased:
            continue
        # What is there stays, also if an erasure has rewritten it since, unless it is damaged.
        if found != file.sha256 and found == history.hashes([file.path]).get(file.path):
            log.warning("A file that lands is one that an erasure has rewritten, and its erased records stay out.")
        elif found != file.sha256:
            log.warning("%s was damaged, and the file that lands mends it.", raw.url(file.key))
            _bring(raw, erased, in_place, incoming, overwrite=True)
    if flush_once:
        os.sync()
    if any(file in erased for file, _ in results):
        log.warning(
            "A file that has landed before is one that an erasure has rewritten, and its erased records stay out."
        )
    return [file for file, _ in results if file not in erased]


def _bring_batch(
    raw: Store, erased: ErasedFiles, in_place: bool, files: Sequence[Incoming]
) -> list[tuple[RawFile, str]]:
    threads = ThreadPoolExecutor(2 if raw.local_path() else 16)
    try:
        return list(threads.map(partial(_bring, raw, erased, in_place), files))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _bring(
    raw: Store, erased: ErasedFiles, in_place: bool, incoming: Incoming, *, overwrite: bool = False
) -> tuple[RawFile, str]:
    """The file, with the hash of what is now stored in its place."""
    if incoming.sha256 and not overwrite:
        stated = _raw_file(incoming, incoming.sha256)
        if stated in erased or stored_sha256(raw, stated.key) == stated.sha256:
            return stated, stated.sha256
    place = incoming.place
    seen = place[0].stat(place[1]) if place and not place[0].local_path() else None
    with (incoming.download or incoming.open)() as file:
        sha256, check, size = hashlib.sha256(), xxhash.xxh3_64(), 0
        while chunk := file.read(_CHUNK):
            sha256.update(chunk)
            check.update(chunk)
            size += len(chunk)
        if size != incoming.size:
            raise _changed()
        landed = _raw_file(incoming, sha256.hexdigest())
        if incoming.sha256 not in (None, landed.sha256):
            raise DamagedError("A file came with other bytes than its origin lists, so no drop was made. Try again.")
        if landed in erased:
            return landed, landed.sha256
        if in_place and place:
            return RegisteredFile(**vars(landed), url=place[0].url(place[1])), landed.sha256
        found = None if overwrite else stored_sha256(raw, landed.key)
        if found:
            return landed, found
        if not (place and seen and raw.copy(landed.key, place[0], seen)):
            file.seek(0)
            raw.write(landed.key, io.BufferedReader(_SameAgain(file, check.intdigest(), size), _CHUNK))
    return landed, landed.sha256


def _raw_file(incoming: Incoming, sha256: str) -> RawFile:
    name = os.fsencode(incoming.name).decode(errors="backslashreplace")
    file = RawFile(name, sha256, incoming.size, edition=EDITION)
    return replace(file, split=incoming.split, license=incoming.license, describes=incoming.describes)


class _SameAgain(io.RawIOBase):
    """Reads a file a second time, and fails at its end if it is no longer what was hashed."""

    def __init__(self, file: BinaryIO, expected: int, length: int) -> None:
        self.length = length
        self._file, self._expected, self._check = file, expected, xxhash.xxh3_64()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._file.read(len(buffer))
        self._check.update(chunk)
        if not chunk and self._check.intdigest() != self._expected:
            raise _changed()
        buffer[: len(chunk)] = chunk
        return len(chunk)


def _changed() -> ChangedFileError:
    return ChangedFileError(
        "A file changed while it was being landed, so no drop was made. Land it once it is complete."
    )

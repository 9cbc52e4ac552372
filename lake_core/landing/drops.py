"""Copying files into the raw zone, and recording them as a drop."""

import hashlib
import io
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from typing import Any, BinaryIO

import xxhash

from lake_core.base import clock
from lake_core.base.drop import Drop
from lake_core.base.drop_names import check_drop_name, drop_order, join_name, split_name
from lake_core.base.keys import cache_key, stored_sha256
from lake_core.base.listing import RawFile, encode_listing, listing_path
from lake_core.base.progress import Progress, log
from lake_core.history.entries import Fact
from lake_core.history.log import History
from lake_core.lake import Lake
from lake_format.errors import LakeError, UsageError
from lake_format.names import check_name
from lake_format.storage import LocalStore, Store

_CHUNK = 1 << 20
_MANY_FILES = 100


class ChangedFileError(LakeError):
    """A file changed while it was being landed."""


@dataclass(frozen=True)
class Incoming:
    name: str  # its path within the drop
    size: int
    open: Callable[[], BinaryIO]


def land(
    lake: Lake,
    source: str,
    name: str,
    files: Sequence[Incoming],
    progress: Progress | None = None,
    offsets: Mapping[str, int] | None = None,
) -> Drop | None:
    """Land the files that have not landed under this name before. Returns None if there are none."""
    check_name(source, "source")
    check_drop_name(name)
    if parent := lake.settings.source(source).derived_from:
        raise UsageError(f"`{source}` is derived from `{parent}` and has no drops of its own. Land them in `{parent}`.")
    lake.prepare()
    with lake.in_use():
        with (progress or Progress()).bar(f"landing {source}", sum(file.size for file in files)) as advance:
            landed = sorted(_copy_all(lake.history, files, advance), key=lambda file: file.name)
        _warn_if_erased(lake.history, landed)
        with lake.catalog.lock(f"the drops of {source}"):
            known = lake.history.drops().get(source, [])
            namesakes = [drop for drop in known if split_name(drop.name)[0] == name]
            already = {file for drop in namesakes for file in lake.history.listing(drop.folder)}
            if not (new := [file for file in landed if file not in already]):
                return None
            size = sum(file.bytes for file in new)
            drop = Drop(source, join_name(name, len(namesakes)), cache_key(new), len(new), size, clock.now())
            drop = replace(drop, offsets=offsets or {})
            fact = Fact("land", f"{source}/{drop.name}", asdict(drop))
            lake.history.append(fact, {listing_path(drop.folder): encode_listing(new)})
    if known and drop_order(drop.name) < drop_order(known[-1].name):
        log.warning(
            "Drop %s of %s sorts before drop %s, so the next version may rewrite later shards. "
            "Names that sort in time avoid that.",
            *(drop.name, source, known[-1].name),
        )
    return drop


def _warn_if_erased(history: History, files: Sequence[RawFile]) -> None:
    due = history.hashes(file.path for file in files)
    if any(stored_sha256(*history.zones.at(path)) != sha256 for path, sha256 in due.items()):
        log.warning(
            "A file that was lost is back, with records that were erased. Run `lake repair --yes` to take them out."
        )


def _copy_all(history: History, files: Sequence[Incoming], advance: Callable[[int], None]) -> list[RawFile]:
    raw = history.zones.raw
    # One flush for a heap of small files is far cheaper than two for each.
    flush_once = isinstance(raw, LocalStore) and len(files) > _MANY_FILES
    target = replace(raw, durable=False) if isinstance(raw, LocalStore) and flush_once else raw
    threads = ThreadPoolExecutor(2 if raw.local_path() else 16)
    try:
        copied = list(threads.map(lambda file: _copy(target, history, file, advance), files))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    if flush_once:
        os.sync()
    return copied


def _copy(raw: Store, history: History, incoming: Incoming, advance: Callable[[int], None]) -> RawFile:
    with incoming.open() as file:
        sha256, check, size = hashlib.sha256(), xxhash.xxh3_64(), 0
        while chunk := file.read(_CHUNK):
            sha256.update(chunk)
            check.update(chunk)
            size += len(chunk)
            advance(len(chunk) // 2)
        if size != incoming.size:
            raise _changed()
        landed = RawFile(os.fsencode(incoming.name).decode(errors="backslashreplace"), sha256.hexdigest(), size)
        if _is_wanted(raw, history, landed):
            file.seek(0)
            raw.write(landed.key, io.BufferedReader(_SameAgain(file, check.intdigest(), size), _CHUNK))
    advance(size - size // 2)
    return landed


def _is_wanted(raw: Store, history: History, file: RawFile) -> bool:
    """What is there stays, also if an erasure has rewritten it since, unless it is damaged."""
    found = stored_sha256(raw, file.key)
    if found in (None, file.sha256):
        return found is None
    if found == history.hashes([file.path]).get(file.path):
        return False
    log.warning("%s was damaged, and the file that lands mends it.", raw.url(file.key))
    return True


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

"""A folder of checked byte ranges, of limited size, that any number of processes may share.

Callers check what they get against the index, so a file cut short by a kill is merely a miss. Writers hold a lock that
dies with its process, and count bytes before writing them, so the count may be too high and is never too low.
A cache that cannot be written is skipped: reading goes on without it.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from lake_format.errors import AccessDeniedError, UsageError
from lake_format.names import Ref
from lake_format.published import Published

_FOLDER = "lake-cache-1"  # nothing outside it is ever evicted; the number is the layout's format
_LOCK_SECONDS = 2.0
_COUNT_BYTES = 8
_EVICT_TO = 0.9  # of the limit, so that a full cache is not listed at every write


@dataclass(frozen=True)
class Cache:
    root: Path
    limit: int
    zone: str  # tells apart the lakes that share the folder

    @classmethod
    def at(cls, folder: str | os.PathLike[str], size: int | str, published: Published) -> "Cache":
        root, limit = Path(folder).expanduser().resolve() / _FOLDER, _parse_size(size)
        try:
            root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot keep a cache in {folder}: {error.strerror}. Choose another folder.") from error
        return cls(root, limit, hashlib.sha256(published.store.url().encode()).hexdigest()[:16])

    def get(self, version: str, name: str) -> bytes | None:
        path = self._folder(version) / name
        try:
            data = path.read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return data

    def put(self, version: str, name: str, data: bytes) -> None:
        room = self.limit - _COUNT_BYTES - len(data)
        if room < 0:
            return
        with contextlib.suppress(OSError), self._locked() as count:
            stored = count.read(_COUNT_BYTES)
            used = int.from_bytes(stored, "little")
            if len(stored) < _COUNT_BYTES or used > room:
                used = self._evict(int(room * _EVICT_TO))
            os.pwrite(count.fileno(), (used + len(data)).to_bytes(_COUNT_BYTES, "little"), 0)
            self._folder(version).mkdir(exist_ok=True)
            (self._folder(version) / name).write_bytes(data)

    def drop_withdrawn(self, published: Published) -> None:
        """Remove all that is held of this lake's withdrawn versions."""
        held = [Ref.parse(folder.name.partition(".")[2]) for folder in self.root.glob(f"{self.zone}.*@*")]
        for dataset in {ref.dataset for ref in held}:
            with contextlib.suppress(AccessDeniedError):  # another job's dataset, which that job looks after
                for number in published.withdrawn_numbers(dataset):
                    shutil.rmtree(self._folder(f"{dataset}@{number}"), ignore_errors=True)

    def _folder(self, version: str) -> Path:
        return self.root / f"{self.zone}.{version}"

    def _evict(self, target: int) -> int:
        """Remove the least recently used files until `target` bytes or fewer are left, and say how many are."""
        files = sorted((found.st_mtime_ns, found.st_size, path) for path, found in self._files())
        used = sum(size for _, size, _ in files)
        for _, size, path in files:
            if used <= target:
                break
            path.unlink(missing_ok=True)
            used -= size
        return used

    def _files(self) -> Iterator[tuple[Path, os.stat_result]]:
        for path in self.root.glob("*@*/*"):
            with contextlib.suppress(FileNotFoundError):
                yield path, path.stat()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        deadline = time.monotonic() + _LOCK_SECONDS
        with open(os.open(self.root / "used", os.O_RDWR | os.O_CREAT, 0o666), "r+b", buffering=0) as file:
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.005)
            try:
                yield file
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if a child was forked meanwhile


def _parse_size(size: int | str) -> int:
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *(?:([KMGT])(I?))?B?", str(size).strip().upper())
    if not match:
        raise UsageError(f"`cache_size` must be a number of bytes or a size such as '50GB', not {size!r}.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " KMGT".index(match[2] or " "))

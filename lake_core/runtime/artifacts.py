"""Models, eval sets, lists and tokenizers that settings name, kept in the curated zone by hash.

A stage holds an `Artifact`, not a path, so that its cache key follows the content, workers on other machines can
fetch it, and a version can be rebuilt after the original has changed.
"""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from lake_core.base.keys import cache_key, sha256_of, stored_sha256
from lake_format.errors import REPAIR, DamagedError, MissingObjectError, SettingsError
from lake_format.storage import Entry, LocalStore, Store

T = TypeVar("T")


@dataclass(frozen=True)
class Artifact:
    name: str  # as the settings wrote it
    sha256: str
    store: Store

    def read(self) -> bytes:
        data = self._stored(self.store.read)
        if sha256_of(data) != self.sha256:
            raise self._damaged()
        return data

    def path(self) -> Path:
        """A file with its content on this machine. Its name has no suffix."""
        if (path := self.store.local_path(self.sha256)) is None:
            copies = LocalStore(_local_folder())
            path = copies.local_path(self.sha256)
            if not _is_named_by_hash(path):
                with self._stored(self.store.open) as file:
                    copies.write(self.sha256, file)
        if not _is_named_by_hash(path):
            raise self._damaged()
        return path

    def _stored(self, get: Callable[[str], T]) -> T:
        try:
            return get(self.sha256)
        except MissingObjectError:
            raise self._damaged() from None

    def _damaged(self) -> DamagedError:
        return DamagedError(f"{self.store.url(self.sha256)}, the copy of {self.name}, is damaged or missing. {REPAIR}")


class Artifacts:
    """Turns the names in settings into artifacts, and remembers which were used."""

    def __init__(
        self,
        store: Store,
        folder: Path,
        recorded: Mapping[str, str] | None = None,
        of_record: Mapping[str, str] | None = None,
    ) -> None:
        """With `recorded` hashes, names mean what they meant in that earlier build, whatever is on disk now.

        `of_record` are the hashes, by path, of files of the settings of record that stand in for the folder's.
        """
        self.store = store
        self._folder = folder
        self._recorded, self._of_record = recorded, of_record or {}
        self.used: dict[str, str] = {}

    def with_files(self, of_record: Mapping[str, str]) -> "Artifacts":
        return Artifacts(self.store, self._folder, self._recorded, of_record)

    def locate(self, name: str) -> Path:
        """Where a path in lake.yaml points."""
        if not (files := files_at(name, self._of_record)):
            return self._folder / Path(name).expanduser()
        path = os.path.normpath(name)
        own = f"files/{Path(path).name}".removesuffix("/..")  # a library may go by the suffix
        below = ((own + one.removeprefix(path), Artifact(one, sha256, self.store)) for one, sha256 in files.items())
        return laid_out(below) / own

    def recorded(self, name: str) -> bool:
        """Whether the name comes from an earlier build, so that the disk has no say about it."""
        return self._recorded is not None and name in self._recorded

    def is_file_of_record(self, name: str) -> bool:
        return os.path.normpath(name) in self._of_record

    def pin(self, name: str, what: str, fetch: Callable[[], Path] | None = None) -> Artifact:
        """The file at the path `name`, or the one that `fetch` provides. `what` names the setting in errors."""
        if self._recorded is not None and name in self._recorded:
            self.used[name] = self._recorded[name]
        elif self.is_file_of_record(name):
            self.used[name] = self._of_record[os.path.normpath(name)]
        elif name not in self.used:
            path = fetch() if fetch else self.locate(name)
            try:
                self.used[name] = self._keep(path)
            except OSError as error:
                raise SettingsError(
                    f"Cannot read the {what} {path}: {error.strerror}. Paths are relative to lake.yaml."
                ) from error
        return Artifact(name, self.used[name], self.store)

    def pin_bytes(self, name: str, make: Callable[[], bytes]) -> Artifact:
        """The same for content that is in no file."""
        if self._recorded is not None and name in self._recorded:
            self.used[name] = self._recorded[name]
        elif name not in self.used:
            data = make()
            self.used[name] = hashlib.sha256(data).hexdigest()
            if not self.store.exists(self.used[name]):
                self.store.write(self.used[name], data)
        return Artifact(name, self.used[name], self.store)

    def pin_folder(self, name: str, what: str, find: Callable[[], Path]) -> tuple[tuple[str, Artifact], ...]:
        """Each file by its path in the folder. The list of them is kept too, so that a rebuild needs nothing else."""
        folder = Path() if self.recorded(name) else find()
        paths = json.loads(self.pin_bytes(name, lambda: json.dumps(files_in(folder)).encode()).read())
        return tuple((path, self.pin(f"{name}/{path}", what, partial(folder.joinpath, path))) for path in paths)

    def sha256_of_file(self, path: Path) -> str:
        """It is cached, since hashing a model of several gigabytes at every sensor tick would be too slow."""
        found = path.stat()
        seen = f"{path.resolve()}|{found.st_ino}|{found.st_size}|{found.st_mtime_ns}|{found.st_ctime_ns}"
        marker = f"seen/{hashlib.sha256(os.fsencode(seen)).hexdigest()}"
        with suppress(MissingObjectError):
            sha256, _, check = self.store.read(marker).decode(errors="replace").partition(" ")
            if check == cache_key(marker, sha256):
                return sha256
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        self.store.write(marker, f"{sha256} {cache_key(marker, sha256)}".encode())
        return sha256

    def _keep(self, path: Path) -> str:
        with path.open("rb") as file:  # first, since an editor may put another file in its place
            sha256 = self.sha256_of_file(path)
            if not self.store.exists(sha256):
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
                file.seek(0)
                self.store.write(sha256, file)
        return sha256


def files_at(name: str, hashes: Mapping[str, str]) -> dict[str, str]:
    """Of the hashes by path, that of the file of this name, or those of the files in this folder."""
    own = os.path.normpath(name)
    return {path: sha256 for path, sha256 in hashes.items() if path == own or path.startswith(f"{own}/")}


def laid_out(files: Iterable[tuple[str, Artifact]]) -> Path:
    """A folder that has each artifact under its path, for a library that loads a model from one."""
    targets = {path: file.path().resolve() for path, file in files}
    folder = _local_folder() / hashlib.sha256(ascii(targets).encode()).hexdigest()
    for path, target in targets.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (folder / path).symlink_to(target)
    return folder


def _is_named_by_hash(path: Path) -> bool:
    return local_sha256(path) == path.name


def local_sha256(path: Path) -> str | None:
    """None if there is no such file. It is read again only when it has changed."""
    entry = LocalStore(path.parent).stat(path.name)
    return _hash_once(path, entry) if entry else None


@cache
def _hash_once(path: Path, unchanged_since: Entry) -> str | None:
    return stored_sha256(LocalStore(path.parent), path.name)


def _local_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"lake-artifacts-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def files_in(folder: Path) -> list[str]:
    paths = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return [path for path in paths if not re.search(r"(^|/)(\.|__pycache__)", path)]

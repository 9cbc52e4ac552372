"""A store in a folder."""

import contextlib
import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from lake_format.errors import AccessDeniedError, MissingObjectError, StorageError
from lake_format.storage.base import Bytes, Entry, Store
from lake_format.storage.usage import USAGE

_PARTIAL = ".lake-partial-"


@dataclass(frozen=True)
class LocalStore(Store):
    root: Path
    durable: bool = True  # whether a finished write must survive a power cut; scratch files need not
    mode: int = 0o666  # of new files, less the umask

    def url(self, key: str = "") -> str:
        return str(self.local_path(key))

    def local_path(self, key: str = "") -> Path:
        return self.root / self._checked(key)

    def child(self, prefix: str) -> "LocalStore":
        return replace(self, root=self.local_path(prefix))

    def read(self, key: str) -> bytes:
        with self._explained("read", key):
            return self.local_path(key).read_bytes()

    def read_range(self, key: str, start: int, length: int) -> bytes:
        # The reader's hot path, so with no Path, file object or context manager.
        USAGE.requests += 1
        try:
            descriptor = os.open(f"{self.root}/{self._checked(key)}", os.O_RDONLY)
            try:
                data = os.pread(descriptor, length, start)
                while len(data) < length and (more := os.pread(descriptor, length - len(data), start + len(data))):
                    data += more
                return data
            finally:
                os.close(descriptor)
        except OSError:
            with self._explained("read", key):
                raise

    def open(self, key: str) -> BinaryIO:
        with self._explained("read", key):
            return open(self.local_path(key), "rb")

    def stat(self, key: str) -> Entry | None:
        with self._explained("read", key):
            try:
                found = self.local_path(key).stat()
            except (FileNotFoundError, NotADirectoryError):
                return None
        return Entry(key, found.st_size, _changed(found)) if stat.S_ISREG(found.st_mode) else None

    def list(self, prefix: str = "") -> Iterator[Entry]:
        return (entry for entry in self._walk(prefix.strip("/")) if _PARTIAL not in entry.key)

    def folders(self, prefix: str = "") -> Iterator[str]:
        return (item.name for item in self._scan(prefix) if item.is_dir())

    def names(self, prefix: str) -> Iterator[str]:
        return (item.name for item in self._scan(prefix) if item.is_file() and _PARTIAL not in item.name)

    def write(self, key: str, data: Bytes | BinaryIO) -> None:
        with self._staged(key, data) as partial:
            os.replace(partial, self.local_path(key))

    def create(self, key: str, data: Bytes | BinaryIO) -> bool:
        with self._staged(key, data) as partial:
            try:
                os.link(partial, self.local_path(key))
            except FileExistsError:
                return False
        return True

    def delete(self, key: str) -> None:
        with self._explained("delete", key):
            self.local_path(key).unlink(missing_ok=True)

    def delete_folder(self, prefix: str) -> None:
        with self._explained("delete", prefix), contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.local_path(prefix))

    def forget_history(self, key: str) -> None:
        """A file system keeps none."""

    def delete_empty_folders(self, prefix: str) -> None:
        for folder, _, _ in os.walk(self.local_path(prefix), topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(folder)

    def discard_partial_writes(self) -> None:
        for entry in self._walk(""):
            if _PARTIAL in entry.key:
                self.delete(entry.key)

    def _checked(self, key: str) -> str:
        if key.startswith("/") or ".." in key.split("/"):
            raise StorageError(f"The key {key!r} points outside {self.root}.")
        return key

    def _scan(self, prefix: str) -> tuple[os.DirEntry[str], ...]:
        with self._explained("list", prefix):
            try:
                with os.scandir(self.local_path(prefix)) as items:
                    return tuple(items)
            except (FileNotFoundError, NotADirectoryError):
                return ()

    def _walk(self, prefix: str) -> Iterator[Entry]:
        for item in self._scan(prefix):
            key = f"{prefix}/{item.name}" if prefix else item.name
            if item.is_dir(follow_symlinks=False):
                yield from self._walk(key)
            elif item.is_file():
                try:
                    found = item.stat()
                except FileNotFoundError:
                    continue
                yield Entry(key, found.st_size, _changed(found))

    @contextlib.contextmanager
    def _staged(self, key: str, data: Bytes | BinaryIO) -> Iterator[Path]:
        """The data under a hidden name beside its place, for the caller to give it the real name in one step."""
        folder = self.local_path(key).parent
        partial = folder / f"{_PARTIAL}{uuid.uuid4().hex}"
        with self._explained("write", key):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                with open(partial, "xb", opener=lambda path, flags: os.open(path, flags, self.mode)) as file:
                    if isinstance(data, bytes | bytearray | memoryview):
                        file.write(data)
                    else:
                        shutil.copyfileobj(data, file, 1 << 20)
                    USAGE.bytes_written += file.tell()
                    if self.durable:
                        file.flush()
                        os.fsync(file.fileno())
                yield partial
                if self.durable:
                    _sync_folder(folder)
            finally:
                partial.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _explained(self, action: str, key: str) -> Iterator[None]:
        USAGE.requests += 1
        try:
            yield
        except (FileNotFoundError, NotADirectoryError) as error:
            raise MissingObjectError(f"Cannot {action} {self.url(key)}: it does not exist.") from error
        except PermissionError as error:
            raise AccessDeniedError(
                f"Cannot {action} {self.url(key)}: permission denied. Run as a user who may, or ask the lake's owner."
            ) from error
        except OSError as error:
            fix = " Free some space and run it again." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
            raise StorageError(f"Cannot {action} {self.url(key)}: {error.strerror or error}.{fix}") from error


def _sync_folder(folder: Path) -> None:
    # A trainer may write into the runs zone but not open it for reading.
    with contextlib.suppress(PermissionError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _changed(found: os.stat_result) -> float:
    # A copy can keep the original's modification time, even one in the future, but cannot set this one.
    return found.st_ctime

"""Where an export goes. It overwrites nothing, and one that fails leaves nothing."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import orjson

from lake_format.errors import StorageError, UsageError
from lake_format.storage import LocalStore, Store

MARKER_FILE = "lake-export.json"  # it comes last, so an export that has it is whole
_PARTIAL = ".lake-partial-export"


class LeftBehindError(StorageError):
    """An export failed, and so did the removal of what it had written."""


def staged(destination: Store, names: Sequence[str]) -> AbstractContextManager[Store]:
    """The store in which to write the files of these names."""
    folder = destination.local_path()
    return _in_folder(folder) if folder else _in_bucket(destination, [*names, MARKER_FILE])


def _not_empty(place: object) -> UsageError:
    return UsageError(f"{place} is not an empty folder, and an export overwrites nothing. Choose another.")


@contextlib.contextmanager
def _in_folder(target: Path) -> Iterator[Store]:
    staging, existed = target / _PARTIAL, target.exists()
    try:
        if existed and (not target.is_dir() or any(path != staging for path in target.iterdir())):
            raise _not_empty(target)
        shutil.rmtree(staging, ignore_errors=True)  # what a killed export left
        staging.mkdir(parents=True)
        try:
            yield LocalStore(staging)
            LocalStore(staging).discard_partial_writes()  # of a worker that died, and whose task ran again
            for path in sorted(staging.iterdir(), key=lambda path: path.name == MARKER_FILE):
                path.rename(target / path.name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            if not existed and not any(target.iterdir()):
                target.rmdir()
    except OSError as error:
        raise StorageError(
            f"Cannot export to {target}: {error.strerror or error}. Mend that and run it again."
        ) from error


@contextlib.contextmanager
def _in_bucket(store: Store, names: Sequence[str]) -> Iterator[Store]:
    """A bucket cannot rename. So the names are put down first, and the next export knows what a killed one left."""
    left = {_PARTIAL, *orjson.loads(store.read(_PARTIAL))} if store.exists(_PARTIAL) else set()
    if any(entry.key not in left - {MARKER_FILE} for entry in store.list()):
        raise _not_empty(store.url())
    if left:
        _remove(store, left)
    if not store.create(_PARTIAL, orjson.dumps(names)):
        raise _not_empty(store.url())
    try:
        yield store
        store.delete(_PARTIAL)
    except BaseException as error:
        try:
            _remove(store, set(names))
        except StorageError as also:
            raise LeftBehindError(
                f"The export failed: {error}\nIts files may still be in {store.url()}, so delete them: {also}"
            ) from error
        raise


def _remove(store: Store, names: set[str]) -> None:
    for name in sorted(names.intersection(entry.key for entry in store.list()) - {_PARTIAL}):
        store.delete(name)
    with contextlib.suppress(StorageError):  # it takes a further right, and nobody can read such parts
        store.discard_partial_writes()
    store.delete(_PARTIAL)

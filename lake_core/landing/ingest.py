"""Landing files, folders and S3 URLs from outside the lake. The originals are left alone."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lake_core.base.drop import Drop
from lake_core.base.drop_names import name_from_time
from lake_core.base.progress import log
from lake_core.base.tasks import Engine
from lake_core.lake import Lake
from lake_core.landing.copies import Incoming
from lake_core.landing.drops import land
from lake_core.stages.extract.contract import is_skipped
from lake_format.errors import UsageError
from lake_format.storage import LocalStore, open_store


def ingest(
    lake: Lake,
    source: str,
    paths: Sequence[str],
    drop: str | None = None,
    engine: Engine | None = None,
    *,
    in_place: bool = False,
) -> Drop | None:
    found = [file for path in dict.fromkeys(paths) for file in _files(lake, path, prefixed=len(paths) > 1)]
    files = [file for file in found if not is_skipped(file.name)]
    if skipped := [file.name for file in found if is_skipped(file.name)]:
        log.info("Hidden and marker files skipped: %d, such as %s.", len(skipped), skipped[0])
    if not files:
        raise UsageError(f"There are no data files in {', '.join(paths)}.")
    if in_place:
        _check_registrable(lake, files)
    return land(
        lake, source, name_from_time() if drop is None else drop, _named_apart(files), engine, in_place=in_place
    )


def _check_registrable(lake: Lake, files: Sequence[Incoming]) -> None:
    zones = tuple(f"{store.url()}/" for _, store in lake.zones)
    for store, key in filter(None, (file.place for file in files)):
        if (url := store.url(key)).startswith(zones):
            raise UsageError(f"{url} is in one of the lake's zones, which may delete it. Land it without --in-place.")
        if url != url.encode(errors="replace").decode():
            raise UsageError(f"The path {url!a} is not valid UTF-8. Rename it, or land it without --in-place.")


def _files(lake: Lake, path: str, *, prefixed: bool) -> Iterator[Incoming]:
    if "://" in path:
        if any(f"{store.url()}/".startswith(f"{path.rstrip('/')}/") for _, store in lake.zones):
            raise _holds_the_lake(path)
        yield from _objects(path, prefixed)
        return
    local = Path(path).expanduser().absolute()
    if local.is_file():
        yield _local(local, local.name)
    elif not local.is_dir():
        raise UsageError(f"{path} is not a file or a folder. Check the path.")
    elif lake.folder.is_relative_to(local.resolve()):
        raise _holds_the_lake(path)
    else:
        yield from _walk(local, f"{local.resolve().name}/" if prefixed else "", ())


def _holds_the_lake(path: str) -> UsageError:
    return UsageError(f"{path} holds the lake itself. Name the files or the folders of data within it.")


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[Incoming]:
    if folder.resolve() in above:
        return  # a link that leads back up
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise UsageError(f"Cannot list {folder}: {error.strerror}.") from None
    for name in names:
        if (path := folder / name).is_dir():
            yield from _walk(path, f"{prefix}{name}/", (*above, folder.resolve()))
        elif path.is_file():
            yield _local(path, prefix + name)
        else:
            log.warning("Skipped %s: it is a broken link or not a regular file.", path)


def _local(path: Path, name: str) -> Incoming:
    return Incoming.stored(name, path.stat().st_size, LocalStore(path.parent), path.name)


def _objects(url: str, prefixed: bool) -> Iterator[Incoming]:
    parent, _, name = url.rstrip("/").rpartition("/")
    if not url.endswith("/") and not parent.endswith("/") and (entry := (store := open_store(parent)).stat(name)):
        yield Incoming.stored(name, entry.size, store, name)
        return
    store = open_store(url)
    for entry in store.list():
        yield Incoming.stored(f"{name}/{entry.key}" if prefixed else entry.key, entry.size, store, entry.key)


def _named_apart(files: Sequence[Incoming]) -> list[Incoming]:
    """Files from different folders can share a name; the later ones go under `2/`, `3/` and so on."""
    seen: Counter[str] = Counter()
    named = []
    for file in files:
        seen[file.name] += 1
        named.append(file if seen[file.name] == 1 else replace(file, name=f"{seen[file.name]}/{file.name}"))
    return named

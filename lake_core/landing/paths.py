"""The files at a path or a URL, and what is left out of them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from lake_core.base.progress import log
from lake_core.landing import hub
from lake_core.landing.cards import CARD, CardError, read_card
from lake_core.landing.copies import Incoming
from lake_core.landing.patterns import Patterns, Sieve
from lake_format.errors import UsageError
from lake_format.storage import LocalStore, open_store

_CARD_REACH = 3  # folders


@dataclass
class Tree:
    name: str  # of the folder; empty for a single file
    files: list[Incoming] = field(default_factory=list)  # all but those in a folder that is left out
    left_out: dict[str, str] = field(default_factory=dict)  # the cause for each file, and each folder with its `/`
    is_dataset: bool = False  # whether the place itself says so


def tree_at(path: str, patterns: Patterns) -> Tree:
    if path.startswith(hub.SCHEME):
        name, files = hub.list_dataset(path)
        tree = _sifted(name, files, patterns)
        tree.is_dataset = True
        return tree
    if "://" in path:
        return _objects(path, patterns)
    local = Path(path).expanduser().absolute()
    if local.is_file():
        return _with_card_above(_sifted("", [_local(local, local.name)], patterns), local.parent)
    if not local.is_dir():
        raise UsageError(f"{path} is not a file or a folder. Check the path.")
    tree = Tree(local.resolve().name)
    _walk(tree, Sieve(patterns, lambda name: (local / name).exists(), LocalStore(local).read), local, "", ())
    return _with_card_above(tree, local)


def _with_card_above(tree: Tree, folder: Path) -> Tree:
    """A part of a cloned dataset comes with the card that lists it, as it does from the Hub."""
    folder = folder.resolve()
    for top in () if any(file.name == CARD for file in tree.files) else (folder, *folder.parents[:_CARD_REACH]):
        prefix = "".join(f"{name}/" for name in folder.relative_to(top).parts)
        with suppress(OSError, CardError):
            card_file = _local(top / CARD, CARD)
            card = read_card(card_file.head(), surely=False, beside_code=True)
            if card and any(one.pattern.match(prefix + file.name) for one in card.listed for file in tree.files):
                files = [card_file, *(replace(file, name=prefix + file.name) for file in tree.files)]
                return Tree(top.name, files, {prefix + name: why for name, why in tree.left_out.items()}, True)
    return tree


def _walk(tree: Tree, sieve: Sieve, folder: Path, prefix: str, above: tuple[Path, ...]) -> None:
    if folder.resolve() in above:
        return  # a link that leads back up
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise UsageError(f"Cannot list {folder}: {error.strerror}. Mend that, or --exclude it.") from None
    for path in map(folder.joinpath, names):
        is_folder = path.is_dir()
        name = prefix + path.name + ("/" if is_folder else "")
        if cause := sieve.cause(name):
            tree.left_out[name] = cause
        if path.is_file():
            tree.files.append(_local(path, name))
        elif is_folder and not cause:
            _walk(tree, sieve, path, name, (*above, folder.resolve()))
        elif not cause:
            log.warning("Skipped %s: it is a broken link or not a regular file.", path)


def _local(path: Path, name: str) -> Incoming:
    return Incoming.stored(name, path.stat().st_size, LocalStore(path.parent), path.name)


def _objects(url: str, patterns: Patterns) -> Tree:
    parent, _, name = url.rstrip("/").rpartition("/")
    if not url.endswith("/") and not parent.endswith("/") and (entry := (store := open_store(parent)).stat(name)):
        name, entries = "", [entry]
    else:
        store = open_store(url)
        entries = list(store.list())
    for entry in (one for one in entries if one.is_unfinished):
        raise UsageError(f"The copy to {store.url(entry.key)} has not finished. Wait for it, or copy the file again.")
    return _sifted(name, [Incoming.stored(one.key, one.size, store, one.key) for one in entries], patterns)


def _sifted(name: str, listed: list[Incoming], patterns: Patterns) -> Tree:
    """As a walk would find a flat list."""
    files: Mapping[str, Incoming] = {file.name: file for file in listed}
    folders = {folder for file in listed for folder in _folders_of(file.name)}
    sieve = Sieve(patterns, lambda path: path in files or f"{path}/" in folders, lambda path: files[path].head())
    tree, cause_of = Tree(name), cache(sieve.cause)
    for path in sorted(files):
        closed = next((folder for folder in _folders_of(path) if cause_of(folder)), None)
        if cause := cause_of(closed) if closed else sieve.cause(path):
            tree.left_out[closed or path] = cause
        if not closed:
            tree.files.append(files[path])
    return tree


def _folders_of(path: str) -> Iterator[str]:
    end = 0
    while end := path.find("/", end) + 1:
        yield path[:end]

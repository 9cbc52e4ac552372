"""What the present identity may do in a zone, found out without changing it, whatever the answer."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lake_format.storage import BucketStore, Store

ACTIONS = ("list", "read", "write", "delete")

_MOST_FOLDERS = 2000


def allowed(store: Store, known_key: str) -> set[str]:
    """Those of ACTIONS that are allowed. `known_key` names an object that a lake in use has in this store."""
    if isinstance(store, BucketStore):
        return store.allowed(known_key)
    return _in_folder(Path(store.url()))


def can_change_below(folder: Path) -> bool:
    """Whether any folder or file in it is open to writing. In a huge tree, those nearest the top are looked at."""
    return any(_may(path, os.W_OK) for path in islice(_tree(folder), _MOST_FOLDERS))


def _tree(top: Path) -> Iterator[Path]:
    paths = [top]
    for path in paths:
        yield path
        with suppress(OSError), os.scandir(path) as items:
            paths += [Path(item.path) for item in islice(items, 100)]


def _may(path: Path, mode: int) -> bool:
    return os.access(path, mode, effective_ids=True)


def _in_folder(folder: Path) -> set[str]:
    """The kernel answers without anything being tried. A folder that is not there yet would be one's own."""
    if not os.path.exists(folder):
        above = next(parent for parent in folder.parents if os.path.exists(parent))
        return set(ACTIONS) if _may(above, os.W_OK | os.X_OK) else set()
    found, write = folder.stat(), _may(folder, os.W_OK | os.X_OK)
    others_too = not found.st_mode & stat.S_ISVTX or os.geteuid() in (0, found.st_uid)
    answers = (_may(folder, os.R_OK), _may(folder, os.X_OK), write, write and others_too)
    # In a folder that takes others' files but hides their random names, there is nothing to open.
    hidden = {"read"} if not answers[0] and not others_too else set()
    return {action for action, answer in zip(ACTIONS, answers, strict=True) if answer} - hidden

"""What a lake's folder remembers of the settings of record. It is no part of the lake, and stays out of git."""

import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from lake_core.base.keys import cache_key
from lake_format.errors import StorageError
from lake_format.storage import LocalStore

_FOLDER, _FILE = ".checkout", "settings.json"
_MOST = 1000  # enough that the newest of a restored backup is among them


@dataclass(frozen=True)
class Checkout:
    folder: Path

    @property
    def id(self) -> str:
        return cache_key(socket.gethostname(), ascii(self.folder))

    def seen(self) -> dict[str, bool]:
        """The ids of the records that it has had, oldest first, each with whether it was applied from here."""
        try:
            return dict(orjson.loads((self.folder / _FOLDER / _FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def keep_copy(self, file: Path) -> Path:
        """Of a file that a pull is about to change. No earlier copy is replaced."""
        store, number = LocalStore(self.folder / _FOLDER), 1
        store.create(".gitignore", b"*\n")
        while store.exists(f"saved/{number}/{file.name}"):
            number += 1
        with file.open("rb") as content:
            store.write(f"saved/{number}/{file.name}", content)
        return store.local_path(f"saved/{number}/{file.name}")

    def remember(self, id: str, *, applied: bool = False) -> None:
        seen, store = self.seen(), LocalStore(self.folder / _FOLDER)
        if id not in seen:
            with suppress(StorageError):  # a folder that is read-only has no edits to apply
                store.create(".gitignore", b"*\n")
                store.write(_FILE, orjson.dumps([*seen.items(), (id, applied)][-_MOST:]))

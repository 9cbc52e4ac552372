"""What a lake's folder remembers of the settings of record. It is no part of the lake, and stays out of git."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from lake_format.errors import StorageError
from lake_format.storage import LocalStore

_FOLDER, _FILE = ".checkout", "settings.json"
_MOST = 1000  # enough that the newest of a restored backup is among them


@dataclass(frozen=True)
class Checkout:
    folder: Path

    def seen(self) -> dict[str, bool]:
        """The ids of the records that it has had, oldest first, each with whether it was applied from here."""
        try:
            return dict(orjson.loads((self.folder / _FOLDER / _FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def remember(self, id: str, *, applied: bool = False) -> None:
        seen, store = self.seen(), LocalStore(self.folder / _FOLDER)
        if id not in seen:
            with suppress(StorageError):  # a folder that is read-only has no edits to apply
                store.create(".gitignore", b"*\n")
                store.write(_FILE, orjson.dumps([*seen.items(), (id, applied)][-_MOST:]))

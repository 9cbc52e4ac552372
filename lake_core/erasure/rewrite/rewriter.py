"""Rewriting a file whose hash is in the history, so that neither a kill nor damage is mistaken for the other."""

import hashlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from lake_core.base.keys import cache_key, stored_sha256
from lake_core.erasure.journal import FOLDER
from lake_core.runtime.markers import read_marker, write_marker
from lake_format.storage import Store

UNKNOWN = ""  # the hash of a file that was damaged when it was due to be rewritten


@dataclass(frozen=True)
class Rewriter:
    """A new hash is noted before its file is written, since the history learns of them all only at the end."""

    notes: Store

    def is_done(self, store: Store, key: str) -> str | None:
        noted = read_marker(self.notes, cache_key(key))
        return noted if noted and noted == stored_sha256(store, key) else None

    def write(self, store: Store, key: str, make: Callable[[BinaryIO], object]) -> str:
        # The file has no name, so not even a crash leaves it behind.
        with tempfile.TemporaryFile() as out:
            make(out)
            out.seek(0)
            sha256 = hashlib.file_digest(out, "sha256").hexdigest()
            write_marker(self.notes, cache_key(key), sha256)
            out.seek(0)
            store.write(key, out)
        return sha256


def rewriter_of(curated: Store, id: str) -> Rewriter:
    return Rewriter(curated.child(f"{FOLDER}/{id}/rewriting"))

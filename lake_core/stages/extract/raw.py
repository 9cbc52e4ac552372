"""Reading a landed file, checked against its hash."""

import io
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from lake_core.base.drop import Drop
from lake_core.base.keys import sha256_of, stored_sha256
from lake_core.base.listing import RawFile
from lake_core.stages.extract.captions import Table
from lake_format.errors import REPAIR, DamagedError, MissingObjectError
from lake_format.storage import Store


@dataclass(frozen=True)
class Landed:
    store: Store
    drop: Drop
    number: int
    file: RawFile
    sha256: str  # that it has now: the listing's, unless an erasure has rewritten it

    def check(self) -> None:
        self._compare(stored_sha256(*self.file.place(self.store)))

    def open(self) -> BinaryIO:
        store, key = self.file.place(self.store)
        return store.open(key)

    def in_memory(self) -> Callable[[], BinaryIO]:
        store, key = self.file.place(self.store)
        try:
            data = store.read(key)
        except MissingObjectError:
            data = None
        self._compare(None if data is None else sha256_of(data))
        return partial(io.BytesIO, data or b"")

    def as_table(self) -> Table:
        return Table(self.number, self.file.name, self.sha256, self.file.edition, self.checked)

    def checked(self) -> BinaryIO:
        return self.in_memory()()

    def _compare(self, found: str | None) -> None:
        if found == self.sha256:
            return
        drop, problem = self.drop, "is missing" if found is None else "does not match its SHA-256"
        fix = REPAIR if self.sha256 != self.file.sha256 else "Land the same file again, which mends it."
        place = self.store.url(self.file.key)
        if self.file.outside:
            place = "which was registered in place"
            fix = "Put it back as it was. A build that fails on it names it, as does `lake trace --version REF --json`."
        raise DamagedError(
            f"In drop {drop.name} of `{drop.source}`, file {self.number}, {place}, {problem}. "
            f"{fix} Or go on without it: lake set-aside {drop.source} {shlex.quote(drop.name)} --file {self.number}"
        )

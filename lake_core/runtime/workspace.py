"""Where a build reads and writes, and on what it runs."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

from lake_core.base.listing import RawFile
from lake_core.base.tasks import Engine
from lake_core.runtime.hashed import DatasetStore
from lake_format.errors import StorageError
from lake_format.storage import LocalStore, Store

SCRATCH = "scratch"


class HistoryView(Protocol):
    """What stages ask of the lake's history."""

    def listing(self, folder: str) -> list[RawFile]: ...

    def hashes(self, paths: Iterable[str]) -> dict[str, str]: ...

    def count_erased(self, folders: Iterable[str]) -> int: ...

    def erased_in(self, folder: str, *, pending: bool = True) -> dict[int, list[int] | None]: ...


@dataclass(frozen=True)
class Workspace:
    engine: Engine
    raw: Store
    outputs: (
        Store  # holds stage outputs, markers and scratch files: the curated zone, unless a version is being reproduced
    )
    published: Store
    copies: Store  # of its indexes and labels
    history: HistoryView
    versions: Store  # the lake's published zone, which `published` is not while a version is being reproduced
    # The chunk lists that have lost a completion marker, by identity. No cached total is trusted for these.
    damaged: set[str] = field(default_factory=set)

    def dataset_store(self, dataset: str) -> DatasetStore:
        return DatasetStore(self.published, self.copies, dataset)

    @contextmanager
    def scratch(self) -> Iterator[Store]:
        """A place that all workers can reach, for one step's temporary files."""
        folder = f"{SCRATCH}/{uuid.uuid4().hex}"
        store = self.outputs.child(folder)
        try:
            yield replace(store, durable=False) if isinstance(store, LocalStore) else store
        finally:
            with suppress(StorageError):  # `lake gc` frees what is left
                self.outputs.delete_folder(folder)

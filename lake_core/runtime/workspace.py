"""Where a build reads and writes, and on what it runs."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from lake_core.base.tasks import Engine
from lake_core.base.zones import Zones
from lake_format.errors import StorageError
from lake_format.storage import LocalStore, Store

SCRATCH = "scratch"


@dataclass(frozen=True)
class Workspace:
    engine: Engine
    raw: Store
    curated: Store  # holds the drops' file lists
    outputs: Store  # holds layers, memos and scratch files: the curated zone, unless a version is being reproduced
    published: Store

    @classmethod
    def of(cls, zones: Zones, engine: Engine) -> "Workspace":
        return cls(engine, zones.raw, zones.curated, zones.curated, zones.published)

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

"""pyiceberg's file access, through the lake's own stores: the same credentials, retries and atomic writes."""

import io
from typing import Any

from pyiceberg.io import FileIO, InputFile, InputStream, OutputFile, OutputStream

from lake_format.errors import MissingObjectError
from lake_format.storage import Store, open_store

ZONE = "lake.zone"


def file_access(published: Store) -> dict[str, Any]:
    """The properties that make a catalog use it."""
    return {ZONE: published, "py-io-impl": "lake_core.publishing.iceberg.files.StoreFileIO"}


class _Pending(io.BytesIO):
    """Stored when it is closed."""

    def __init__(self, store: Store, key: str) -> None:
        super().__init__()
        self._store, self._key = store, key

    def close(self) -> None:
        if not self.closed:
            data = self.getvalue()
            super().close()
            self._store.write(self._key, data)


class _Object(InputFile, OutputFile):
    def __init__(self, location: str, zone: Store) -> None:
        super().__init__(location)
        inside = location.startswith(f"{zone.url()}/")
        folder, _, name = location.rpartition("/")
        self.store, self.key = (zone, location[len(zone.url()) + 1 :]) if inside else (open_store(folder), name)

    def __len__(self) -> int:
        if entry := self.store.stat(self.key):
            return entry.size
        raise FileNotFoundError(self.location)

    def exists(self) -> bool:
        return self.store.exists(self.key)

    def open(self, seekable: bool = True) -> InputStream:
        try:
            return io.BytesIO(self.store.read(self.key))
        except MissingObjectError:
            raise FileNotFoundError(self.location) from None

    def create(self, overwrite: bool = False) -> OutputStream:
        return _Pending(self.store, self.key)  # pyiceberg gives every file a new name

    def to_input_file(self) -> InputFile:
        return self


class StoreFileIO(FileIO):
    """pyiceberg makes one by name, from its catalog's properties. The property `ZONE` is the published zone."""

    def new_input(self, location: str) -> InputFile:
        return _Object(location, self.properties[ZONE])

    def new_output(self, location: str) -> OutputFile:
        return _Object(location, self.properties[ZONE])

    def delete(self, location: str | InputFile | OutputFile) -> None:
        file = _Object(location if isinstance(location, str) else location.location, self.properties[ZONE])
        file.store.delete(file.key)

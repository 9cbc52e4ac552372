"""Storage: one interface over folders and S3."""

import os
from pathlib import Path

from lake_format.errors import UsageError
from lake_format.storage.base import Bytes, Entry, Store
from lake_format.storage.local import LocalStore

__all__ = ["Bytes", "Entry", "LocalStore", "Store", "open_store"]


def open_store(location: str | os.PathLike[str], base: Path | None = None) -> Store:
    """The store at a folder or an `s3://` URL. A relative folder starts from `base`, else the current folder."""
    text = os.fspath(location)
    if text.startswith("s3://"):
        from lake_format.storage.s3 import S3Store

        return S3Store.from_url(text)
    if "://" in text and not text.startswith("file://"):
        raise UsageError(f"Storage of kind {text.partition('://')[0]}:// is not supported. Use a folder or s3://.")
    return LocalStore(((base or Path()) / Path(text.removeprefix("file://")).expanduser()).resolve())

"""Storage: one interface over folders, S3, Google Cloud Storage and Azure Blob Storage."""

import os
from pathlib import Path

from lake_format.errors import UsageError
from lake_format.storage.azure import AzureStore
from lake_format.storage.base import Bytes, Entry, Store
from lake_format.storage.bucket import BucketStore
from lake_format.storage.gcs import GcsStore
from lake_format.storage.local import LocalStore
from lake_format.storage.s3 import S3Store

__all__ = ["SCHEMES", "BucketStore", "Bytes", "Entry", "LocalStore", "Store", "open_store"]

# Each imports its cloud's library with its first request.
SCHEMES: dict[str, type[BucketStore]] = {"s3": S3Store, "gs": GcsStore, "az": AzureStore, "abfss": AzureStore}


def open_store(location: str | os.PathLike[str], base: Path | None = None) -> Store:
    """The store at a folder or a bucket's URL. A relative folder starts from `base`, else the current folder."""
    text = os.fspath(location)
    scheme, is_url, _ = text.partition("://")
    if not is_url or scheme == "file":
        return LocalStore(((base or Path()) / Path(text.removeprefix("file://")).expanduser()).resolve())
    if scheme not in SCHEMES:
        known = ", ".join(f"{name}://" for name in SCHEMES)
        raise UsageError(f"Storage of kind {scheme}:// is not supported. Use a folder, or one of {known}.")
    return SCHEMES[scheme].from_url(text)

"""Cache keys."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib import metadata

import orjson

from lake_format.errors import MissingObjectError
from lake_format.storage import Bytes, Store


def cache_key(*parts: object) -> str:
    """128 bits, in hex, that stand for JSON values and dataclasses."""
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def sha256_of(data: Bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def stored_sha256(store: Store, key: str) -> str | None:
    """None if nothing is stored."""
    try:
        with store.open(key) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    except MissingObjectError:
        return None


def library_versions(names: Iterable[str]) -> dict[str, str]:
    return {name: _version(name) for name in sorted(names)}


@cache
def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "absent"  # the stage's warm-up names the missing extra

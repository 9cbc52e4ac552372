"""Cache keys."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib import metadata

import orjson


def cache_key(*parts: object) -> str:
    """128 bits, in hex, that stand for JSON values and dataclasses."""
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def library_versions(names: Iterable[str]) -> dict[str, str]:
    return {name: _version(name) for name in sorted(names)}


@cache
def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "absent"  # the stage's warm-up names the missing extra

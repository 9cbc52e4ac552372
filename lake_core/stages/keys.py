"""Cache keys."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING

import orjson

if TYPE_CHECKING:  # landing a drop needs keys, and should not pay for Arrow
    from lake_core.stages.stage import Stage


def cache_key(*parts: object) -> str:
    """128 bits, in hex, that stand for JSON values and dataclasses."""
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def library_versions(names: Iterable[str]) -> dict[str, str]:
    return {name: _version(name) for name in sorted(names)}


def stage_key(stage: "Stage") -> str:
    """Stands for everything that shapes a stage's output, apart from its input."""
    return cache_key(stage.name, stage.version, dict(stage.identity()), library_versions(stage.libraries))


@cache
def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "absent"  # the stage's warm-up names the missing extra

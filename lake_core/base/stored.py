"""Dataclasses as JSON, in which a field may have another name than in the code."""

from dataclasses import field, fields
from functools import cache
from typing import Any

import orjson


def stored_as(name: str) -> Any:
    """A required field, with the name that the stored format gives it."""
    return field(metadata={"stored_as": name})


def to_json(value: object) -> bytes:
    return orjson.dumps(value, _as_dict, orjson.OPT_PASSTHROUGH_DATACLASS)


def _as_dict(value: Any) -> dict[str, Any]:
    return {stored: getattr(value, name) for name, stored in _names(value.__class__)}


@cache
def _names(kind: Any) -> list[tuple[str, str]]:
    return [(one.name, one.metadata.get("stored_as", one.name)) for one in fields(kind)]

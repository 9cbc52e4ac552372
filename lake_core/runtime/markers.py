"""Small JSON records that say a piece of work is done, and what came of it.

A marker is written after the files it describes, so only work that was cut short is repeated.
"""

from collections.abc import Iterator
from typing import Any

import orjson
import xxhash

from lake_core.base.stored import to_json
from lake_core.runtime.chunks import output_path
from lake_format.errors import MissingObjectError
from lake_format.storage import Store


def marker_path(folder: str, stage: str, key: str) -> str:
    return f"{folder}/{stage}-{key}.json"


def read_marker(store: Store, path: str) -> Any:
    """What was remembered, or None if that is missing or damaged."""
    try:
        data = store.read(path)
        value = orjson.loads(data)
    except (MissingObjectError, orjson.JSONDecodeError):
        return None
    if not isinstance(value, dict) or value.keys().isdisjoint(("check", "memo")):
        return value  # from a lake of format 1, whose markers have no checksum
    return value["memo"] if data == _checked(data[_START:-1]) else None


def write_marker(store: Store, path: str, value: object) -> None:
    store.write(path, _checked(to_json(value)))


def _checked(value: bytes) -> bytes:
    return b'{"check":"%b","memo":%b}' % (xxhash.xxh3_64_hexdigest(value).encode(), value)


_START = len(_checked(b"")) - 1


def outputs_in(marker: Any, folder: str) -> Iterator[str]:
    """The paths of the outputs that a marker vouches for."""
    if isinstance(marker, dict) and "stage" in marker:
        yield output_path(folder, marker["stage"], marker["key"])
    elif isinstance(marker, dict | list):
        for item in marker.values() if isinstance(marker, dict) else marker:
            yield from outputs_in(item, folder)

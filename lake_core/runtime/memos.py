"""Small JSON records that say a piece of work is done, and what came of it.

A memo is written after the files it describes, so work that has one is never repeated, and work that was cut short is.
"""

from collections.abc import Iterator
from typing import Any

import orjson
import xxhash

from lake_core.runtime.units import layer_path
from lake_format.errors import MissingObjectError
from lake_format.storage import Store


def memo_path(folder: str, stage: str, key: str) -> str:
    return f"{folder}/{stage}-{key}.json"


def recall(store: Store, path: str) -> Any:
    """What was remembered, or None if that is missing or damaged."""
    try:
        data = store.read(path)
        value = orjson.loads(data)
    except (MissingObjectError, orjson.JSONDecodeError):
        return None
    if not isinstance(value, dict) or value.keys().isdisjoint(("check", "memo")):
        return value  # from a lake of format 1, whose memos have no checksum
    return value["memo"] if data == _checked(data[_START:-1]) else None


def remember(store: Store, path: str, value: object) -> None:
    store.write(path, _checked(orjson.dumps(value)))


def _checked(value: bytes) -> bytes:
    return b'{"check":"%b","memo":%b}' % (xxhash.xxh3_64_hexdigest(value).encode(), value)


_START = len(_checked(b"")) - 1


def layers_in(memo: Any, folder: str) -> Iterator[str]:
    """The paths of the layers that a memo vouches for."""
    if isinstance(memo, dict) and "stage" in memo:
        yield layer_path(folder, memo["stage"], memo["key"])
    elif isinstance(memo, dict | list):
        for item in memo.values() if isinstance(memo, dict) else memo:
            yield from layers_in(item, folder)

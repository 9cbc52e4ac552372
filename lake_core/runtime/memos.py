"""Small JSON records that say a piece of work is done, and what came of it.

A memo is written after the files it describes, so work that has one is never repeated, and work that was cut short is.
"""

from typing import Any

import orjson

from lake_format.errors import MissingObjectError
from lake_format.storage import Store


def memo_path(folder: str, stage: str, key: str) -> str:
    return f"{folder}/{stage}-{key}.json"


def recall(store: Store, path: str) -> Any:
    """What was remembered, or None."""
    try:
        return orjson.loads(store.read(path))
    except (MissingObjectError, orjson.JSONDecodeError):
        return None


def remember(store: Store, path: str, value: object) -> None:
    store.write(path, orjson.dumps(value))

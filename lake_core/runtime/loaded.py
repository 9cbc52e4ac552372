"""The models and lists that this process has loaded. A stage is pickled to workers, so it cannot hold them."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

# Enough for all that one source uses, while a process that builds many sources lets go of the earlier ones' models.
_LIMIT = 8
_recent: dict[Hashable, Any] = {}


def loaded(key: Hashable, load: Callable[[], T], recent: dict[Hashable, Any] = _recent) -> T:
    """What `load` gives. The key must hold the content hash of all that it reads."""
    value = recent.pop(key) if key in recent else load()
    recent[key] = value
    while len(recent) > _LIMIT:
        del recent[next(iter(recent))]
    return value

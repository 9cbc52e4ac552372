"""Small requests to storage, many at once."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from lake_format.storage import Store

T = TypeVar("T")
R = TypeVar("R")
_THREADS = 16


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def batched_by_size(
    items: Iterable[T], size_of: Callable[[T], int], size: int, most_items: int | None = None
) -> Iterator[list[T]]:
    """A batch ends with the item that brings it to `size`, or to `most_items`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size_of(item)
        if total >= size or len(batch) == most_items:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def each(store: Store, request: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """The results in order. On a local disk, threads would only add work."""
    if store.local_path():
        yield from map(request, items)
        return
    with ThreadPoolExecutor(_THREADS) as threads:
        for some in batched(items, 4 * _THREADS):
            yield from threads.map(request, some)

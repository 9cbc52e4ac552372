"""Long lists in a manifest. Their full pages are files named by hash, which versions share and readers load at need."""

import hashlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, Generic, TypeVar, overload

import orjson

from lake_format.errors import REPAIR, DamagedError, MissingObjectError

T = TypeVar("T")
Read = Callable[[str], bytes]  # a file of the published zone, by its key
_PAGES_HELD, _ITEMS_HELD = 4, 1 << 16


@dataclass(frozen=True, slots=True)
class Page:
    sha256: str
    count: int


def page_key(dataset: str, sha256: str) -> str:
    return f"{dataset}/pages/{sha256}.json"


def encode_page(items: Sequence[Any]) -> tuple[str, bytes]:
    """With its hash."""
    data = orjson.dumps(items)
    return hashlib.sha256(data).hexdigest(), data


@dataclass(frozen=True)
class Paged(Sequence[T], Generic[T]):
    """The items of the pages, then the rest."""

    kind: type[T]
    dataset: str
    pages: tuple[Any, ...]
    rest: tuple[T, ...]
    read: Read = field(compare=False, repr=False)
    _pages: dict[str, list[dict[str, Any]]] = field(default_factory=dict, init=False, compare=False, repr=False)
    _items: dict[int, T] = field(default_factory=dict, init=False, compare=False, repr=False)

    def __len__(self) -> int:
        return self.starts[-1] + len(self.rest)

    def __iter__(self) -> Iterator[T]:
        for page in self.pages:
            yield from self.items_of(page)
        yield from self.rest

    @overload
    def __getitem__(self, at: int) -> T: ...

    @overload
    def __getitem__(self, at: slice) -> list[T]: ...

    def __getitem__(self, at: int | slice) -> T | list[T]:
        if isinstance(at, slice):
            return [self[one] for one in range(len(self))[at]]
        if (at := range(len(self))[at]) >= self.starts[-1]:
            return self.rest[at - self.starts[-1]]
        if (item := self._items.get(at)) is None:
            if len(self._items) > _ITEMS_HELD:
                self._items.clear()
            page = bisect_right(self.starts, at) - 1
            item = self._items[at] = self.kind(**self._values(self.pages[page])[at - self.starts[page]])
        return item

    @cached_property
    def starts(self) -> list[int]:
        """Of each page, and of the rest."""
        return [0, *accumulate(page.count for page in self.pages)]

    def items_of(self, page: Page) -> list[T]:
        return [self.kind(**values) for values in self._values(page)]

    def _values(self, page: Page) -> list[dict[str, Any]]:
        if (values := self._pages.get(page.sha256)) is None:
            key = page_key(self.dataset, page.sha256)
            try:
                data = self.read(key)
            except MissingObjectError:
                data = b""
            if hashlib.sha256(data).hexdigest() != page.sha256:
                raise DamagedError(f"{key}, a page of a manifest, is damaged or missing. {REPAIR}")
            if len(self._pages) >= _PAGES_HELD:
                self._pages.clear()
            values = self._pages[page.sha256] = orjson.loads(data)
        return values


def paged(kind: type[T], dataset: str, pages: Sequence[Page], rest: Sequence[T], read: Read) -> Sequence[T]:
    return Paged(kind, dataset, tuple(pages), tuple(rest), read) if pages else tuple(rest)


def pages_of(items: Sequence[Any]) -> tuple[Any, ...]:
    return items.pages if isinstance(items, Paged) else ()


def rest_of(items: Sequence[T]) -> Sequence[T]:
    return items.rest if isinstance(items, Paged) else items


def unseen(items: Sequence[T], seen: set[Any]) -> Iterator[T]:
    """Those that earlier calls have not given, so that a walk over many versions reads each page once."""
    if isinstance(items, Paged):
        for page in items.pages:
            if page.sha256 not in seen:
                seen.add(page.sha256)
                yield from items.items_of(page)
    for item in rest_of(items):
        if item not in seen:
            seen.add(item)
            yield item

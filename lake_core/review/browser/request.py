"""What a page is asked for."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

from lake_core.base.tasks import Engine
from lake_core.lake import Lake
from lake_core.review.find import records_of
from lake_core.review.records import Measured, Place, Records
from lake_format.errors import LakeError, UsageError
from lake_format.manifest import Manifest

Item = TypeVar("Item")
Values = dict[str, Any]

_A_PAGE = 10
_MEASURED_CHUNKS, _MEASURED_RECORDS = 16, 20_000


class Versions:
    """Text is read anew for each page, so an erasure takes effect at once. Only numbers are kept between pages."""

    def __init__(self, lake: Lake, engine: Engine) -> None:
        self.lake, self.engine = lake, engine
        self.records = lru_cache(4)(lambda version: records_of(lake, lake.published.manifest(version)))
        self.measured: Callable[[str, str], Measured] = lru_cache(16)(
            lambda version, source: self.records(version)[source].measured(_MEASURED_CHUNKS, _MEASURED_RECORDS)
        )


class Request:
    def __init__(self, versions: Versions, manifest: Manifest, query: Mapping[str, str]) -> None:
        self.versions, self.lake, self.manifest, self.query = versions, versions.lake, manifest, query
        self.sources: dict[str, Records] = versions.records(manifest.name)

    @property
    def records(self) -> Records:
        if self.query.get("source") not in self.sources:
            raise LakeError(f"{self.manifest.name} has no such source. It has {', '.join(self.sources)}.")
        return self.sources[self.query["source"]]

    @property
    def measured(self) -> Measured:
        return self.versions.measured(self.manifest.name, self.records.source)

    @property
    def place(self) -> Place:
        number, row, chunks = self.count("chunk"), self.count("row"), self.records.chunks
        if number >= len(chunks) or row >= chunks[number].rows:
            raise LakeError(f"`{self.records.source}` has no such record in {self.manifest.name}.")
        return number, row

    def number(self, name: str) -> float | None:
        try:
            if name not in self.query or math.isfinite(float(self.query[name])):
                return float(self.query[name]) if name in self.query else None
        except ValueError:
            pass
        raise UsageError(f"`{name}` expects a number such as 0.5, and got {self.query[name]!r}.")

    def count(self, name: str) -> int:
        return int(min(max(self.number(name) or 0, 0), 1e12))

    def listed(self, items: Iterable[Item], read: Callable[[list[Item]], list[Any]], size: int = _A_PAGE) -> Values:
        """One page of them."""
        skip = self.count("skip")
        some = list(islice(items, skip, skip + size + 1))
        earlier, later = max(0, skip - size) if skip else None, skip + size if some[size:] else None
        return {"documents": read(some[:size]), "earlier": earlier, "later": later}

    def basis(self) -> Values:
        return {"measured": len(self.measured.places), "records": sum(chunk.rows for chunk in self.records.chunks)}

"""The group that a document belongs to, such as its repository or its domain."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import orjson
import pyarrow as pa

from lake_core.base.urls import domain_of

DOMAIN = "domain"
_BUILT_IN = ("source_id", "url", "license", "language")


@dataclass(frozen=True)
class GroupKey:
    name: str
    column: str  # that holds it: itself, `url` or `metadata`

    @classmethod
    def named(cls, name: str, columns: Collection[str]) -> Self:
        """A column comes first, then the URL's `domain`, then a metadata field. `metadata.NAME` is always a field."""
        if name in columns or name in _BUILT_IN:
            return cls(name, name)
        return cls(name.removeprefix("metadata."), "url" if name == DOMAIN else "metadata")

    def values(self, rows: pa.Table | pa.RecordBatch) -> list[str | None]:
        return [self.value(cell) for cell in rows[self.column].to_pylist()]

    def value(self, cell: Any) -> str | None:
        """None for a document that is in no group."""
        if cell and self.column == "metadata":
            cell = _field(orjson.loads(cell), self.name)
        elif cell and (self.column, self.name) == ("url", DOMAIN):
            cell = domain_of(cell)
        if cell is None or cell == "":
            return None
        return cell if isinstance(cell, str) else orjson.dumps(cell, option=orjson.OPT_SORT_KEYS).decode()


def _field(fields: Any, path: str) -> Any:
    if not isinstance(fields, dict):
        return None
    if path in fields:
        return fields[path]
    first, _, rest = path.partition(".")
    return _field(fields.get(first), rest) if rest else None

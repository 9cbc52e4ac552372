"""A document as a user's function is given it."""

from dataclasses import make_dataclass
from functools import cache
from typing import Any

import orjson
import pyarrow as pa

from lake_format.schema import BUILT_IN_COLUMNS, LOSS_MASK

# Names that layers, the ledger and `where` have a use for.
OWN_COLUMNS = {
    "file",
    "record",
    "reason",
    "size",
    "key",
    "detail",
    "drop",
    "redactions",
    "bands",
    "picture_hash",
    "recognised_text",
}
OWN_COLUMNS |= {"duplicate_of", "twin_key", "similarity", "copies", "opt_out", "signals", LOSS_MASK, *BUILT_IN_COLUMNS}
OWN_COLUMNS |= {"cleaned_lines", "seen_lines", "seen_share", "landed_id"}

COLUMNS = ("text", "url", "source_id", "license", "language", "language_score", "genre", "metadata", "messages")
_JSON = {"metadata": "{}", "messages": "null"}


def documents_in(batch: pa.RecordBatch, asked: set[str] | None = None) -> list[Any]:
    """Objects that cannot be changed, with an attribute for each column. They note in `asked` which are read."""
    columns = batch.to_pydict()
    for name in _JSON.keys() & columns.keys():
        columns[name] = [orjson.loads(value or _JSON[name]) for value in columns[name]]
    document = _document_class(tuple(columns)) if asked is None else _noting_class(tuple(columns), asked)
    return [document(*row) for row in zip(*columns.values(), strict=True)]


@cache
def _document_class(names: tuple[str, ...]) -> Any:
    return make_dataclass("Document", names, frozen=True)


def _noting_class(names: tuple[str, ...], asked: set[str]) -> Any:
    def attribute(document: object, name: str) -> Any:
        if name == "__dict__":
            asked.update(names)
        elif not name.startswith("_"):
            asked.add(name)
        return object.__getattribute__(document, name)

    return type("Document", (_document_class(names),), {"__getattribute__": attribute})

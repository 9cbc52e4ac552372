"""What the export formats share: the rows to write, and how they are divided into files."""

import base64
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson
import pyarrow as pa

from lake_format.schema import CONVERSATION_COLUMNS, LOSS_MASK
from lake_reader import Version

FILE_BYTES = 256_000_000


@dataclass(frozen=True)
class Rows:
    version: Version
    batches: Callable[[list[str] | None], Iterator[pa.RecordBatch]]  # of these columns, `token_count` among them

    def records(self) -> Iterator[dict[str, Any]]:
        """Every column, with those that are JSON marked as such, and a loss mask as a list."""
        columns = self.version.manifest.columns
        is_chat = CONVERSATION_COLUMNS.items() <= columns.items()
        as_json = ("messages", "metadata", *("tools", "rejected") * is_chat)
        for batch in self.batches(None):
            for record in batch.to_pylist():
                if isinstance(mask := record.get(LOSS_MASK), bytes):
                    record[LOSS_MASK] = list(mask)
                yield record | {name: orjson.Fragment(record[name] or "null") for name in as_json}


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, default=lambda v: base64.b64encode(v).decode() if isinstance(v, bytes) else str(v))


def in_files(items: Iterable[bytes], limit: int | None = None) -> Iterator[tuple[int, Iterator[bytes]]]:
    """Numbered runs of items, each of at most `limit` bytes unless one item is larger."""
    number = size = 0

    def file_of(item: bytes) -> int:
        nonlocal number, size
        if size and size + len(item) > (limit or FILE_BYTES):
            number, size = number + 1, 0
        size += len(item)
        return number

    return groupby(items, file_of)

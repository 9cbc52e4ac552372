"""The rows of one file of an export."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import orjson
import pyarrow as pa

from lake_format.manifest import Manifest, TokenizerInfo
from lake_format.schema import CONVERSATION_COLUMNS, LOSS_MASK


@dataclass(frozen=True)
class Rows:
    manifest: Manifest
    tokenizer: TokenizerInfo | None
    schema: pa.Schema
    batches: Iterable[pa.RecordBatch]  # to be read once

    def records(self) -> Iterator[dict[str, Any]]:
        return (record for batch in self.batches for record in self.records_of(batch))

    def records_of(self, batch: pa.RecordBatch) -> Iterator[dict[str, Any]]:
        """Every column, with those that are JSON marked as such, and a loss mask as a list."""
        as_json = json_columns(self.manifest)
        for record in batch.to_pylist():
            if isinstance(mask := record.get(LOSS_MASK), bytes):
                record[LOSS_MASK] = list(mask)
            yield record | {name: orjson.Fragment(record[name] or "null") for name in as_json}


def is_chat(manifest: Manifest) -> bool:
    return CONVERSATION_COLUMNS.items() <= manifest.columns.items()


def json_columns(manifest: Manifest) -> tuple[str, ...]:
    return ("messages", "metadata", *("tools", "rejected") * is_chat(manifest))


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, default=lambda v: base64.b64encode(v).decode() if isinstance(v, bytes) else str(v))

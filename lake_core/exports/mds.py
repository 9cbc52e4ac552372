"""MDS, which mosaicml-streaming reads: shards of samples, and index.json."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from lake_core.exports.base import Description, File, Format, streamed
from lake_core.exports.rows import Rows, to_json
from lake_format.errors import UsageError
from lake_format.manifest import TokenizerInfo
from lake_format.storage import Store
from lake_reader import Version

_INDEX_FILE = "index.json"
_SHARD_BYTES = 1 << 26  # that library's default, as it downloads whole shards
# All other columns are JSON, the one encoding that has a null.
_ENCODINGS = {"id": "str", "source": "str", "split": "str", "text": "str", "image": "bytes"}
_ONE_AXIS_WITH_UINT32_LENGTH = 1 << 2 | 2


class Mds(Format):
    file_bytes = _SHARD_BYTES
    other_files = (_INDEX_FILE,)

    def file_name(self, number: int, split: str | None, place: int, count: int) -> str:
        return f"shard.{number:05d}.mds"

    def write(self, rows: Rows, store: Store, name: str) -> None:
        encodings = _encodings(rows.schema, rows.tokenizer)
        samples, described = (
            [_sample(record, encodings) for record in rows.records()],
            orjson.dumps(_settings(encodings)),
        )
        offsets = np.cumsum([4 * (len(samples) + 2) + len(described), *map(len, samples)])
        if offsets[-1] >= 1 << 32:
            raise UsageError(f"{name} would be over 4 GiB, which MDS cannot address. Choose another format.")
        head = struct.pack("<I", len(samples)) + offsets.astype("<u4").tobytes() + described
        store.write(name, streamed([head, *samples]))

    def describe(self, version: Version, schema: pa.Schema, files: Sequence[File]) -> Description:
        settings, shards = _settings(_encodings(schema, version.tokenizer)), []
        for file in files:
            raw = {"basename": file.name, "bytes": file.bytes, "hashes": {}}
            shards.append(settings | {"raw_data": raw, "samples": file.documents, "zip_data": None})
        return Description({_INDEX_FILE: orjson.dumps({"shards": shards, "version": 2})})


def _encodings(schema: pa.Schema, tokenizer: TokenizerInfo | None) -> dict[str, str]:
    encodings = {name: _ENCODINGS.get(name, "json") for name in sorted(schema.names) if tokenizer or name != "tokens"}
    return encodings | ({"tokens": f"ndarray:uint{8 * tokenizer.width}"} if tokenizer else {})


def _sample(record: dict[str, Any], encodings: dict[str, str]) -> bytes:
    values = []
    for name, encoding in encodings.items():
        if name == "tokens":
            values.append(struct.pack("<BI", _ONE_AXIS_WITH_UINT32_LENGTH, record["token_count"]) + record[name])
        elif encoding == "json":
            values.append(to_json(record[name]))
        else:
            values.append(record[name].encode() if encoding == "str" else record[name] or b"")
    return struct.pack(f"<{len(values)}I", *map(len, values)) + b"".join(values)


def _settings(encodings: dict[str, str]) -> dict[str, Any]:
    return {
        "column_encodings": list(encodings.values()),
        "column_names": list(encodings),
        "column_sizes": [None] * len(encodings),
        "compression": None,
        "format": "mds",
        "hashes": [],
        "size_limit": _SHARD_BYTES,
        "version": 2,
    }

"""MDS, which mosaicml-streaming reads: shards of samples, and index.json."""

import struct
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from lake_core.exports.rows import Rows, in_files, to_json

_SHARD_BYTES = 1 << 26  # that library's default, as it downloads whole shards
# All other columns are JSON, the one encoding that has a null.
_ENCODINGS = {"id": "str", "source": "str", "split": "str", "text": "str", "image": "bytes"}
_ONE_AXIS_WITH_UINT32_LENGTH = 1 << 2 | 2


def write(rows: Rows, folder: Path) -> None:
    tokenizer, records, shards = rows.version.tokenizer, rows.records(), []
    if first := next(records, None):
        encodings = {name: _ENCODINGS.get(name, "json") for name in sorted(first) if tokenizer or name != "tokens"}
        if tokenizer:
            encodings["tokens"] = f"ndarray:uint{8 * tokenizer.width}"
        samples = (_sample(record, encodings) for record in chain([first], records))
        for number, some in in_files(samples, _SHARD_BYTES):
            shards.append(_write_shard(folder / f"shard.{number:05d}.mds", some, encodings))
    (folder / "index.json").write_bytes(orjson.dumps({"shards": shards, "version": 2}))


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


def _write_shard(path: Path, some: Iterator[bytes], encodings: dict[str, str]) -> dict[str, Any]:
    settings = {
        "column_encodings": list(encodings.values()),
        "column_names": list(encodings),
        "column_sizes": [None] * len(encodings),
        "compression": None,
        "format": "mds",
        "hashes": [],
        "size_limit": _SHARD_BYTES,
        "version": 2,
    }
    samples, described = list(some), orjson.dumps(settings)
    offsets = np.cumsum([4 * (len(samples) + 2) + len(described), *map(len, samples)])
    with open(path, "wb") as file:
        file.writelines([struct.pack("<I", len(samples)), offsets.astype("<u4").tobytes(), described, *samples])
    raw = {"basename": path.name, "bytes": int(offsets[-1]), "hashes": {}}
    return settings | {"raw_data": raw, "samples": len(samples), "zip_data": None}

"""The version that the reader benchmarks stream: 512 M made-up 16-bit tokens in documents of web-like lengths.

Tokens are stored uncompressed by every tool compared, so their values do not affect speed; document lengths do.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.data import WORK, sized
from lake_format import published
from lake_format.fingerprint import fingerprint
from lake_format.manifest import ORDER, Manifest, TokenizerInfo
from lake_format.schema import shard_schema
from lake_format.shard import encode_shard
from lake_format.storage import LocalStore, Store

FOLDER = WORK / "reader"
SHARDS, SHARD_TOKENS = sized((16, 32_000_000), (4, 400_000))
MANY_SHARDS = sized(100_000, 100)
_EOS = 50_256


def build() -> Path:
    """The published zone: web@1; web@2, which lists the same shards again and again; and web@3, in format 1.

    Beside it, flat tokens.
    """
    store = LocalStore(FOLDER / "published", durable=False)
    if store.exists(published.LAKE_FILE):
        return store.root
    random, entries = np.random.default_rng(0), []
    FOLDER.mkdir(parents=True, exist_ok=True)
    with open(FOLDER / "tokens.bin", "wb") as flat:
        for number in range(SHARDS):
            rows, tokens = _rows(random, f"source{number % 4}")
            flat.write(tokens.data)
            shard = encode_shard(rows, 2)
            store.write(published.shard_key("web", shard.entry.sha256), shard.data)
            store.write(published.index_key("web", shard.entry.index), shard.index)
            entries.append(shard.entry)
    manifest = Manifest(
        dataset="web",
        number=1,
        position=1,
        created="2026-01-01T00:00:00Z",
        fingerprint=fingerprint(entries),
        modality="text",
        tokenizer=TokenizerInfo("made-up", None, _EOS + 1, None, _EOS, 2),
        documents=sum(entry.documents for entry in entries),
        tokens=sum(entry.tokens for entry in entries),
        bytes=sum(entry.bytes for entry in entries),
        shards=tuple(entries),
        order=ORDER,
    )
    many = [entry for entry in sorted(entries, key=lambda entry: entry.source) for _ in range(MANY_SHARDS // SHARDS)]
    for each in (manifest, replace(manifest, number=2, shards=many), replace(manifest, number=3, format=1, order=1)):
        store.write(published.manifest_key("web", each.number), each.to_json())
    store.write(published.LAKE_FILE, published.LakeInfo(runs="../runs").to_json())
    return store.root


def copy_to(store: Store) -> None:
    local = LocalStore(build())
    for entry in local.list():
        with local.open(entry.key) as file:
            store.write(entry.key, file)


def _rows(random: np.random.Generator, source: str) -> tuple[pa.Table, np.ndarray]:
    ends = np.cumsum(random.lognormal(6.05, 1.0, SHARD_TOKENS // 300).astype(np.int64) + 2)  # a mean of 700 tokens
    ends = ends[: ends.searchsorted(SHARD_TOKENS) + 1]
    tokens, count = random.integers(0, _EOS, ends[-1], np.uint16), len(ends)
    tokens[ends - 1] = _EOS
    offsets = np.concatenate([[0], ends * 2]).astype(np.int32)
    columns = {
        "id": sorted(random.bytes(16).hex() for _ in range(count)),
        "source": [source] * count,
        "split": ["train"] * count,
        "text": [""] * count,
        "token_count": np.diff(ends, prepend=0),
        "tokens": pa.Array.from_buffers(pa.binary(), count, [None, pa.py_buffer(offsets), pa.py_buffer(tokens)]),
    }
    schema = shard_schema("text")
    return pa.table({name: columns.get(name, [None] * count) for name in schema.names}, schema), tokens

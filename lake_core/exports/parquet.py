"""A Hugging Face dataset: Parquet files by split under data/, and a card."""

import io
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lake_core.exports.base import Description, File, Format, streamed
from lake_core.exports.card import CARD_FILE, JSON, feature_of, with_card
from lake_core.exports.rows import Rows, is_chat
from lake_format.manifest import Shard, TokenizerInfo
from lake_format.schema import LOSS_MASK, has_masks
from lake_format.storage import Store
from lake_reader import Version

_GROUP_BYTES = 32 << 20  # what a streaming reader or the Hub's viewer fetches at once


class Parquet(Format):
    every_split = True
    other_files = (CARD_FILE,)

    def size_of(self, shard: Shard) -> int:
        return shard.bytes

    def file_name(self, number: int, split: str | None, place: int, count: int) -> str:
        return f"data/{split}-{place:05d}-of-{count:05d}.parquet"

    def write(self, rows: Rows, store: Store, name: str) -> None:
        store.write(name, streamed(_encoded(rows)))

    def describe(self, version: Version, schema: pa.Schema, files: Sequence[File]) -> Description:
        converted = _converted(schema.empty_table(), version.tokenizer).schema
        features = {field.name: feature_of(field.type) for field in converted}
        if "image" in features:
            features["image"] = {"dtype": "image"}
        if is_chat(version.manifest):  # text in the files, and lists in `datasets`, as chat templates take them
            features |= dict.fromkeys(("messages", "tools", "rejected"), JSON)
        return with_card(version.manifest, features, files)


def _encoded(rows: Rows) -> Iterator[bytes]:
    sink, schema = io.BytesIO(), _converted(rows.schema.empty_table(), rows.tokenizer).schema
    with pq.ParquetWriter(sink, schema, compression="zstd", write_page_index=True) as writer:
        for group in _groups(rows.batches):
            writer.write_table(_converted(group, rows.tokenizer))
            yield sink.getvalue()
            sink.seek(0)  # the writer keeps its own count of where it is
            sink.truncate()
    yield sink.getvalue()


def _groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in batches:
        step = max(1, len(batch) * _GROUP_BYTES // batch.nbytes)  # a batch of images may be many groups
        for start in range(0, len(batch), step):
            held.append(batch[start : start + step])
            size += held[-1].nbytes
            if 2 * size >= _GROUP_BYTES:
                yield pa.Table.from_batches(held)
                held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _converted(table: pa.Table, tokenizer: TokenizerInfo | None) -> pa.Table:
    """With tokens and masks as lists of numbers, and images as `datasets` stores them."""
    columns = {name: table[name] for name in table.column_names}
    if tokenizer:
        columns["tokens"] = _numbers(table["tokens"], tokenizer.width, pa.int32())
    else:
        del columns["tokens"]
    if has_masks(table.schema):
        columns[LOSS_MASK] = _numbers(table[LOSS_MASK], 1, pa.int8())
    if "image" in columns:
        images = table["image"].combine_chunks()
        paths = pa.nulls(len(images), pa.string())
        columns["image"] = pa.StructArray.from_arrays([images, paths], ["bytes", "path"], mask=images.is_null())
    return pa.table(columns)


def _numbers(packed: pa.ChunkedArray, width: int, kind: pa.DataType) -> pa.Array:
    values = np.frombuffer(b"".join(filter(None, packed.to_pylist())), f"<u{width}")
    offsets = np.cumsum([0, *pc.binary_length(packed).fill_null(0).to_pylist()]) // width
    nulls = packed.combine_chunks().is_null()
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pa.array(values).cast(kind), mask=nulls)

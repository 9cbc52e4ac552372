"""Writing a shard with its index, erasing documents from one, and checking one."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lake_format.errors import REPAIR, DamagedError, LakeError
from lake_format.fingerprint import content_hex, content_sum
from lake_format.index import (
    DOCUMENT,
    GROUP,
    HOLE,
    IndexHead,
    Records,
    checksum,
    document_records,
    encode_head,
    read_head,
)
from lake_format.manifest import Shard
from lake_format.schema import BUILT_IN_COLUMNS, LOSS_MASK, has_masks, schema_of
from lake_format.storage import Bytes

# A reader holds about one group of tokens for each row of its batch, and makes one request for each group.
GROUP_TOKEN_BYTES = 1 << 20
# Where tokens are a small part of the rows, a group is closed at this many times that size, all columns counted.
_ROW_BYTES_FACTOR = 16
_TOKEN_COLUMNS = ("token_count", "tokens")
_FEW_VALUES = ["source", "split", "license", "language"]


@dataclass(frozen=True)
class EncodedShard:
    entry: Shard
    data: Bytes
    index: Bytes


def encode_shard(
    rows: pa.Table, token_width: int, *, repeats: int = 1, group_bytes: int = GROUP_TOKEN_BYTES
) -> EncodedShard:
    """`rows` has the shard schema, is sorted by id, and is of one source and one split."""
    schema = schema_of(rows.schema)
    sources, splits = rows["source"].unique().to_pylist(), rows["split"].unique().to_pylist()
    if len(sources) != 1 or len(splits) != 1:
        raise ValueError(f"A shard holds rows of one source and one split, not of {sources} and {splits}.")
    rows = rows.select(schema.names)
    groups = (rows.slice(start, stop - start) for start, stop in pairwise(_cuts(rows, group_bytes)))
    return _encode(
        groups, schema, {"source": sources[0], "split": splits[0], "repeats": repeats}, token_width, np.empty(0, HOLE)
    )


def without_documents(entry: Shard, data: Bytes, index: Bytes, ids: Iterable[str], token_width: int) -> EncodedShard:
    """The same groups less the documents `ids`, which leave holes. Ids that the shard lacks are ignored."""
    if problems := _hash_problems(entry, data, index):
        raise DamagedError(f"Shard {entry.sha256} cannot be rewritten: {problems[0]}. {REPAIR}")
    head, file = read_head(entry, index), pq.ParquetFile(pa.BufferReader(data))
    unwanted = pa.array(list(ids), pa.string())
    kept, holes = [], [head.holes]
    for group, rows in enumerate(_stored_groups(file, head)):
        erased = pc.is_in(rows["id"], unwanted).to_numpy()
        new = np.empty(erased.sum(), HOLE)
        new["group"], new["tokens"] = group, rows["token_count"].to_numpy()[erased]
        new["place"] = np.flatnonzero(head.places(group) >= 0)[erased]
        holes.append(new)
        kept.append(rows.filter(~erased))
    ordered = np.sort(np.concatenate(holes), order=["group", "place"])
    return _encode(kept, schema_of(file.schema_arrow), _stated(entry), token_width, ordered)


def check_shard(entry: Shard, data: Bytes, index: Bytes) -> list[str]:
    """What is wrong between a manifest's entry, the shard's bytes and its index. Empty if nothing is."""
    if problems := _hash_problems(entry, data, index):
        return problems
    try:
        head, file = read_head(entry, index), pq.ParquetFile(pa.BufferReader(data))
        batches = [_as_batch(rows, schema_of(rows.schema)) for rows in _stored_groups(file, head)]
        found = _describe(data, [_summarize(rows, head.token_width) for rows in batches], head.token_width, head.holes)
        document_records(entry, index)
    except (LakeError, ValueError, OSError, IndexError, pa.ArrowException) as error:
        return [f"the file and its index cannot be read together ({type(error).__name__})"]
    for name in ("source", "split"):
        if any(set(rows[name].unique().to_pylist()) - {getattr(entry, name)} for rows in batches):
            problems.append(f"the manifest's `{name}` does not match the rows")
    ids = [id for rows in batches for id in rows["id"].to_pylist()]
    if not all(entry.may_hold([id]) for id in ids[:1] + ids[-1:]):
        problems.append("the manifest's `prefix` does not match the rows")
    expected = replace(found.entry, **_stated(entry))
    differing = [f.name for f in fields(Shard) if getattr(expected, f.name) != getattr(entry, f.name)]
    return problems + [f"the manifest's `{name}` does not match the rows" for name in differing]


def _stated(entry: Shard) -> dict[str, Any]:
    """What an entry says that does not follow from the file alone."""
    return {name: getattr(entry, name) for name in ("source", "split", "prefix", "repeats")}


def _hash_problems(entry: Shard, data: Bytes, index: Bytes) -> list[str]:
    files = (("file", data, entry.sha256), ("index", index, entry.index))
    return [f"the {what} does not match its SHA-256" for what, b, sha in files if hashlib.sha256(b).hexdigest() != sha]


def _stored_groups(file: pq.ParquetFile, head: IndexHead) -> Iterator[pa.Table]:
    stored = 0
    for documents in head.groups["documents"]:
        yield file.read_row_group(stored, use_threads=False) if documents else file.schema_arrow.empty_table()
        stored += bool(documents)


def bytes_in_lists(lists: pa.Array | pa.ChunkedArray) -> npt.NDArray[np.int64]:
    """For each list of files, the sum of their lengths."""
    lengths = pc.binary_length(pc.list_flatten(lists)).to_numpy()
    return np.bincount(pc.list_parent_indices(lists).to_numpy(), lengths, len(lists)).astype(np.int64)


def _cuts(rows: pa.Table, group_bytes: int) -> list[int]:
    """Row numbers that divide the rows into groups of even size, so that there is no runt at the end."""
    added = [field.name for field in rows.schema if field.name not in BUILT_IN_COLUMNS and field.type == pa.string()]
    sizes = {
        name: pc.binary_length(rows[name]).fill_null(0).to_numpy().astype(np.int64)
        for name in ("id", "text", "messages", "metadata", "image", "tokens", *added)
        if name in rows.schema.names
    }
    sizes |= {one.name: bytes_in_lists(rows[one.name]) for one in rows.schema if one.type == pa.list_(pa.binary())}
    ends = np.cumsum(np.maximum(sizes["tokens"] * _ROW_BYTES_FACTOR, sum(sizes.values())))
    count = max(1, int(ends[-1]) // (group_bytes * _ROW_BYTES_FACTOR))
    inner = np.searchsorted(ends, np.arange(1, count) * (ends[-1] // count)) + 1
    return sorted({0, *inner.tolist(), len(rows)})


@dataclass(frozen=True)
class _Summary:
    records: Records
    content: int


def _as_batch(rows: pa.Table, schema: pa.Schema) -> pa.RecordBatch:
    # Pages are cut at chunk edges, so the bytes would otherwise depend on how the rows arrived.
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in rows.columns]
    return pa.record_batch([c.cast(field.type) for c, field in zip(columns, schema, strict=True)], schema=schema)


def _summarize(rows: pa.RecordBatch, token_width: int) -> _Summary:
    counts = rows["token_count"].to_numpy().astype(np.int64)
    if not np.array_equal(pc.binary_length(rows["tokens"]).to_numpy(), counts * token_width):
        raise ValueError(f"`tokens` must hold `token_count` ids of {token_width} bytes each.")
    ids = rows["id"].to_pylist()
    if set(map(len, ids)) - {32}:
        raise ValueError("A document's id must be 32 hexadecimal digits.")
    records = np.empty(len(rows), DOCUMENT)
    records["id"], records["tokens"] = np.frombuffer(bytes.fromhex("".join(ids)), "V16"), counts
    return _Summary(records, content_sum(rows))


def _encode(
    groups: Iterable[pa.Table], schema: pa.Schema, stated: Mapping[str, Any], token_width: int, holes: Records
) -> EncodedShard:
    sink, summaries = pa.BufferOutputStream(), []
    uncompressed = (*_TOKEN_COLUMNS, "image", *[LOSS_MASK] * has_masks(schema))
    numeric = [field.name for field in schema if pa.types.is_integer(field.type) or pa.types.is_floating(field.type)]
    paths = [f"{field.name}.list.element" if pa.types.is_list(field.type) else field.name for field in schema]
    writer = pq.ParquetWriter(
        sink,
        schema,
        compression={name: "none" if name in uncompressed else "zstd" for name in paths},
        compression_level={name: 1 for name in paths if name not in uncompressed},
        use_dictionary=_FEW_VALUES,
        write_statistics=[*numeric, "source", "split"],  # those of other columns would copy text into the footer
        store_schema=False,
        data_page_version="1.0",
        # One page for each column of a group, so that a reader finds the values at the column's end.
        data_page_size=(1 << 31) - 1,
        max_rows_per_page=1 << 30,
    )
    with writer, ThreadPoolExecutor(1) as hasher:  # a core that is idle hashes the rows while they are compressed
        for rows in groups:
            batch = _as_batch(rows, schema)
            summary = hasher.submit(_summarize, batch, token_width)
            if len(batch):
                writer.write_batch(batch, row_group_size=len(batch))
            summaries.append(summary.result())
    shard = _describe(memoryview(sink.getvalue()).cast("B"), summaries, token_width, holes)
    return replace(shard, entry=replace(shard.entry, **stated))


def _describe(data: Bytes, summaries: list[_Summary], token_width: int, holes: Records) -> EncodedShard:
    """The index of a finished file, and its entry but for what is stated."""
    view, metadata = memoryview(data), pq.read_metadata(pa.BufferReader(data))
    is_masked = has_masks(metadata.schema.to_arrow_schema())
    groups, stored, end = np.zeros(len(summaries), GROUP), 0, 0
    for number, summary in enumerate(summaries):
        counts = summary.records["tokens"]
        start = tokens_start = counts_end = end
        if len(counts):
            tokens_start, counts_end, end = _token_range(metadata.row_group(stored))
            _check_layout(view[tokens_start:counts_end], view[counts_end:end], counts, token_width)
            if is_masked:
                masks = metadata.row_group(stored).column(metadata.num_columns - 3)
                masks_end = masks.data_page_offset + masks.total_compressed_size
                _check_values(view[start:masks_end], counts)
                tokens_start = masks_end - int(counts.sum()) - 4 * len(counts)
            stored += 1
        checks = checksum(view[start:tokens_start]), checksum(view[tokens_start:end])
        groups[number] = (start, tokens_start, counts_end, end, len(counts), counts.sum(), *checks)
    sha256, documents = hashlib.sha256(view).hexdigest(), b"".join(s.records.tobytes() for s in summaries)
    head = encode_head(
        IndexHead(token_width, groups, holes, checksum(view[end:]), checksum(documents), is_masked), sha256
    )
    index = head + documents
    entry = Shard(
        sha256=sha256,
        bytes=len(view),
        source="",
        split="",
        documents=int(groups["documents"].sum()),
        tokens=int(groups["tokens"].sum()),
        groups=len(groups),
        index=hashlib.sha256(index).hexdigest(),
        index_head=len(head),
        content=content_hex(summary.content for summary in summaries),
        erased_tokens=int(holes["tokens"].sum()),
        erased_documents=len(holes),
    )
    return EncodedShard(entry, data, index)


def _token_range(group: pq.RowGroupMetaData) -> tuple[int, int, int]:
    counts, tokens = group.column(group.num_columns - 2), group.column(group.num_columns - 1)
    return (
        counts.data_page_offset,
        counts.data_page_offset + counts.total_compressed_size,
        tokens.data_page_offset + tokens.total_compressed_size,
    )


def _check_layout(counts_column: memoryview, tokens_column: memoryview, counts: Records, token_width: int) -> None:
    """Readers cut tokens out of the file without a Parquet library, so a writer that lays them out otherwise fails."""
    _check_values(tokens_column, counts.astype(np.int64) * token_width)
    if counts_column[-4 * len(counts) :] != counts.tobytes():
        raise _not_plain()


def _check_values(column: memoryview, lengths: Records) -> None:
    """That it ends in values of these lengths, each behind its length."""
    starts = len(column) - np.cumsum(lengths[::-1].astype(np.int64) + 4)[::-1]
    if not np.array_equal(np.frombuffer(column, np.uint8)[starts[:, None] + np.arange(4)].view("<u4")[:, 0], lengths):
        raise _not_plain()


def _not_plain() -> LakeError:
    return LakeError(f"pyarrow {pa.__version__} did not write tokens as one plain page. Install another release.")


def rebuild_shard(entry: Shard, index: Bytes, rows: pa.Table) -> EncodedShard:
    """A lost shard, from its index and its rows in any order. The caller compares the result with `entry`."""
    head, schema = read_head(entry, index), schema_of(rows.schema)
    rows = rows.select(schema.names).sort_by("id")
    groups = (rows[head.rows_of(group)] for group in range(len(head.groups)))
    return _encode(groups, schema, _stated(entry), head.token_width, head.holes)

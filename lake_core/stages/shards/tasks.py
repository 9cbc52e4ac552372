"""The two tasks that make a segment's shards: tokenizing each chunk, then gathering a range of ids from all of them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.shuffle import receive_range, send
from lake_core.runtime.buffers import id_numbers
from lake_core.runtime.chunks import Chunk, batches, kept_rows, read_base, read_columns
from lake_core.runtime.hashed import DatasetStore
from lake_core.runtime.statistics import Statistics, Stopwatch, add_counts, count_values
from lake_core.stages.privacy.stage import ScreeningStage, rescan
from lake_core.stages.select.placement import split_names
from lake_core.stages.shards.coverage import measure
from lake_core.stages.shards.rows import RowShape
from lake_format.errors import LakeError
from lake_format.manifest import Shard
from lake_format.schema import REPEATS
from lake_format.shard import bytes_in_lists, encode_shard
from lake_format.storage import Store

# Rows travel in buckets: one per split and per value of the first bits of the id.
BUCKET_BITS = 6
BUCKETS = 1 << BUCKET_BITS
_PREFIX_BITS = 8  # so few that the manifest tells nothing of any one id
COUNTED = ("language", "license")
_LICENSE = re.compile(
    r"[\w.+-]{1,40}(?-i: (OR|AND|WITH) [\w.+-]{1,40}){0,3}"
    r"|(cc0?|creative commons|public domain|all rights reserved|apache|bsd|mit|[al]?gpl|gnu|mpl|odc)"
    r"([ -](by|nc|nd|sa|attribution|licen[cs]e|clause|[al]?gpl|v?[0-9.]+))*"
    r"|https?://(www\.)?(creativecommons|opensource|spdx)\.org/[\w./-]{1,60}",
    re.IGNORECASE | re.ASCII,
)
_COMPRESSED_SHARE = 0.45  # of text, under zstd; an estimate, so that cuts do not depend on the library's version


class UnscreenedError(LakeError):
    """A row on its way into a shard did not pass the second scan."""


def scan_again(screening: ScreeningStage, batch: pa.RecordBatch, store: Store, chunk: Chunk) -> None:
    """The blocking check. It runs before anything is written, so nothing unscreened is ever under published."""
    was_clean = batch["redactions"].is_null() if "redactions" in batch.schema.names else None
    if batch["id"].null_count:
        found = "a row that was never screened"
    elif problems := rescan(screening, batch, was_clean):
        found = f"{problems[0][2]} in the column `{problems[0][1]}`"
    else:
        return
    raise UnscreenedError(
        f"The scan before publishing found {found} in {chunk}, so nothing was published. Run `lake repair --yes`, "
        f"which checks {store.url(chunk.folder)}. If it fails again, set `pii: {{action: drop}}` for the source."
    )


def count_rows(rows: pa.Table, stated_license: str) -> dict[str, dict[str, int]]:
    """Rows by each of COUNTED, for the manifest."""
    named = ({license_name(name, stated_license): n} for name, n in count_values(rows["license"]).items())
    return {"language": count_values(rows["language"]), "license": add_counts(named)}


def license_name(value: str, stated_license: str) -> str:
    """A record's licence field is free text that may name a person, and erasure cannot reach a manifest.

    So a value that does not look like the name of a licence counts as `other`.
    """
    return value if value == stated_license or _LICENSE.fullmatch(value) else "other"


def stored_sizes(rows: pa.Table) -> npt.NDArray[np.int64]:
    """About how many bytes of a shard each row takes."""
    sizes = np.zeros(len(rows))
    for field in rows.schema:
        if field.type in (pa.string(), pa.binary()):
            lengths = pc.binary_length(rows[field.name]).fill_null(0).to_numpy()
            sizes += lengths * (_COMPRESSED_SHARE if field.type == pa.string() else 1)
        elif field.type == pa.list_(pa.binary()):
            sizes += bytes_in_lists(rows[field.name])
    return sizes.astype(np.int64) + 16


def with_repeats(stored: pa.Table, repeats: pa.Array | pa.ChunkedArray) -> pa.Table:
    return stored.set_column(stored.schema.get_field_index(REPEATS), REPEATS, repeats)


@dataclass(frozen=True)
class Tokenized:
    key: str  # under which it has sent its rows
    bucket_sizes: Mapping[str, npt.NDArray[np.int64]]  # by split, in the order of their buckets
    counts: Mapping[str, Mapping[str, int]]
    statistics: Statistics


def tokenize(
    store: Store, scratch: Store, shape: RowShape, screening: ScreeningStage, chunk: Chunk, key: str
) -> Tokenized:
    """Send the rows that a chunk's ledger keeps to `scratch`, under that key."""
    watch, schema = Stopwatch(), shape.schema
    kept = kept_rows(read_base(store, chunk))
    stored = read_columns(store, chunk.up_to(screening.name), [*shape.reads(schema.names), "redactions"], kept)
    if REPEATS in chunk.top.columns:
        stored = with_repeats(stored, read_columns(store, chunk, [REPEATS], kept)[0])
    parts, coverage = [], []
    for batch in batches(stored):
        scan_again(screening, batch, store, chunk)
        parts.append(pa.record_batch(shape.build(batch, schema.names), schema=schema))
        if shape.tokenizer:
            coverage.append(measure(shape.tokenizer, parts[-1]["text"], parts[-1]["tokens"]))
    rows = pa.Table.from_batches(parts)
    names = split_names(rows["split"].unique().to_pylist())
    prefixes = (id_numbers(rows["id"])[:, 0] >> np.uint64(64 - BUCKET_BITS)).astype(np.int64)
    buckets = pc.index_in(rows["split"], pa.array(names)).to_numpy() * BUCKETS + prefixes
    send(scratch, key, rows, buckets, len(names) * BUCKETS)
    sizes = np.bincount(buckets, stored_sizes(rows), len(names) * BUCKETS).astype(np.int64)
    return Tokenized(
        key,
        dict(zip(names, sizes.reshape(-1, BUCKETS), strict=True)),
        count_rows(rows, shape.license),
        watch.stamp(
            Statistics(records_in=len(rows), bytes_in=chunk.top.statistics.bytes_out, counts=add_counts(coverage))
        ),
    )


def assemble(
    scratch: Store,
    dataset_store: DatasetStore,
    shape: RowShape,
    shard_size: int,
    threads: int,
    part: tuple[Mapping[str, int], range],
) -> tuple[list[Shard], Statistics]:
    """Write the shards of one of `bucket_ranges`."""
    senders, buckets = part
    watch = Stopwatch()
    parts: dict[int, list[pa.Table]] = {}

    def receive(sender: str, first: int) -> list[tuple[int, pa.Table]]:
        received = receive_range(scratch, sender, first + buckets.start, first + buckets.stop)
        return [(bucket - first, table) for bucket, table in received]

    def sort(bucket: int) -> pa.Table:
        return pa.concat_tables(parts.pop(bucket)).sort_by("id")

    with ThreadPoolExecutor(threads) as pool:
        for received in pool.map(receive, senders, senders.values()):
            for bucket, table in received:
                parts.setdefault(bucket, []).append(table)
        rows = pa.concat_tables(pool.map(sort, sorted(parts)))
    shards = [
        shard
        for repeats, own in _by_repeats(shape, rows)
        for shard in _write(dataset_store, shape, shard_size, own, repeats)
    ]
    return shards, watch.stamp(Statistics(records_out=len(rows), bytes_out=sum(shard.bytes for shard in shards)))


def _by_repeats(shape: RowShape, rows: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    """A shard is read as a whole, so it holds documents that are read equally often."""
    if shape.upsample is None:
        yield 1, rows
        return
    for repeats in sorted(rows[REPEATS].unique().to_pylist()):
        yield repeats, rows.filter(pc.equal(rows[REPEATS], repeats))


def _write(
    dataset_store: DatasetStore, shape: RowShape, shard_size: int, rows: pa.Table, repeats: int
) -> Iterator[Shard]:
    for first, stop in _cuts(shard_size, id_numbers(rows["id"])[:, 0], stored_sizes(rows), 0):
        shard = encode_shard(rows.slice(first, stop - first), shape.token_width, repeats=repeats)
        dataset_store.add_shard(shard)
        ends = (f"{int(rows['id'][at].as_py(), 16):0128b}"[:_PREFIX_BITS] for at in (first, stop - 1))
        yield replace(shard.entry, prefix=os.path.commonprefix(list(ends)))  # noqa: RUF071


def _cuts(
    shard_size: int, ids: npt.NDArray[np.uint64], sizes: npt.NDArray[np.int64], first: int
) -> Iterator[tuple[int, int]]:
    """Row ranges from splitting at the first bit in which the ids differ, until each range fits."""
    if sizes.sum() <= shard_size or ids[0] == ids[-1]:
        yield first, first + len(ids)
        return
    bit = int(ids[0] ^ ids[-1]).bit_length() - 1
    middle = int(np.searchsorted(ids, np.uint64(int(ids[-1]) >> bit << bit)))
    yield from _cuts(shard_size, ids[:middle], sizes[:middle], first)
    yield from _cuts(shard_size, ids[middle:], sizes[middle:], first + middle)


def bucket_ranges(chunks: Sequence[Tokenized], shard_size: int) -> Iterator[tuple[dict[str, int], range]]:
    """Each split's buckets, halved until they fit a shard. Each sender comes with its first bucket of the split."""

    def halve(sizes: npt.NDArray[np.int64], buckets: range) -> Iterator[range]:
        size = sizes[buckets.start : buckets.stop].sum()
        if size > shard_size and len(buckets) > 1:
            yield from halve(sizes, buckets[: len(buckets) // 2])
            yield from halve(sizes, buckets[len(buckets) // 2 :])
        elif size:
            yield buckets

    for split in split_names(name for chunk in chunks for name in chunk.bucket_sizes):
        own = [chunk for chunk in chunks if split in chunk.bucket_sizes]
        senders = {chunk.key: list(chunk.bucket_sizes).index(split) * BUCKETS for chunk in own}
        for buckets in halve(np.sum([chunk.bucket_sizes[split] for chunk in own], axis=0), range(BUCKETS)):
            yield senders, buckets

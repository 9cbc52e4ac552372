"""Counting each document once, however many of the versions hold it. Rows meet by id in a shuffle."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from lake_core.base.parallel import batched, batched_by_size
from lake_core.base.shuffle import Send, Shuffle
from lake_core.base.zones import Zones
from lake_core.publishing.domains import kept_pages, sizes_by_domain
from lake_core.publishing.inventory import distinct_shards
from lake_core.publishing.row_facts import row_facts, stated_license
from lake_core.runtime.buffers import id_numbers
from lake_core.runtime.chunks import Chunk
from lake_core.runtime.statistics import count_values
from lake_core.runtime.workspace import Workspace
from lake_format.manifest import Manifest, Shard, summands
from lake_format.storage import Store

Batch = TypeVar("Batch")
Result = TypeVar("Result")
Counts = defaultdict[str, Counter[str]]

NOT_RECORDED = "not recorded"

_DOCUMENTS_A_TASK = 2_000_000
_CHUNKS_A_TASK = 32
_TEXTS = dict.fromkeys(("id", "language", "license"), pa.string())
_ROW = pa.schema(_TEXTS | {"token_count": pa.int64(), "source": pa.string(), "bytes": pa.int64(), "order": pa.int64()})
_PAGE = pa.schema({"id": pa.string(), "domain": pa.string(), "size": pa.int64(), "order": pa.int64()})


def count_documents(workspace: Workspace, zones: Zones, versions: Sequence[Manifest]) -> Counts:
    """`documents`, `tokens` and `bytes` by source, and documents by `language` and `license`.

    A document counts for the first source that has it, and for each licence that any version gives it.
    """
    counts: Counts = defaultdict(Counter)
    if len(versions) == 1:
        counts.update({kind: Counter(versions[0].counts.get(kind, {})) for kind in ("language", "license")})
        for shard in summands(versions[0].shards):
            for kind in ("documents", "tokens", "bytes"):
                counts[kind][shard.source] += getattr(shard, kind)
        return counts
    shards = (
        (order, manifest.dataset, shard, stated_license(manifest, shard))
        for order, (manifest, shard) in enumerate(distinct_shards(versions))
        if shard.documents
    )
    batches = list(batched_by_size(shards, lambda one: one[2].documents, _DOCUMENTS_A_TASK))
    for own in _count_by_id(workspace, partial(_rows, zones), batches, _ROW, _count_rows):
        for kind, found in own.items():
            counts[kind].update(found)
    return counts


def count_domains(workspace: Workspace, ledgers: Sequence[Chunk]) -> Counter[str]:
    """The bytes of the published pages that no erasure has taken."""
    distinct = {chunk.path(chunk.top): chunk for chunk in ledgers}.values()
    batches = list(batched(enumerate(distinct), _CHUNKS_A_TASK))
    return sum(_count_by_id(workspace, partial(_pages, workspace.outputs), batches, _PAGE, _count_pages), Counter())


def _rows(zones: Zones, shards: Sequence[tuple[int, str, Shard, str]]) -> pa.Table:
    tables = []
    for order, dataset, shard, stated in shards:
        facts = row_facts(zones, dataset, shard, stated)
        more = (shard.source, shard.bytes // shard.documents, order)
        tables.append(pa.table([*facts.columns, *(pa.repeat(value, len(facts)) for value in more)], schema=_ROW))
    return pa.concat_tables(tables)


def _pages(store: Store, ledgers: Sequence[tuple[int, Chunk]]) -> pa.Table:
    pages = ((order, kept_pages(store, chunk).select(_PAGE.names[:-1])) for order, chunk in ledgers)
    return pa.concat_tables(pa.table([*own.columns, pa.repeat(order, len(own))], schema=_PAGE) for order, own in pages)


def _first_of_each(rows: pa.Table, *columns: str) -> pa.Table:
    """By id, the first value of each column that is not null."""
    found = rows.sort_by("order").group_by("id", use_threads=False).aggregate([(name, "first") for name in columns])
    return found.rename_columns({f"{name}_first": name for name in columns})


def _count_rows(rows: pa.Table) -> dict[str, Mapping[str, int]]:
    first = _first_of_each(rows, "source", "language", "license", "token_count", "bytes")
    sums = first.group_by("source").aggregate([("token_count", "sum"), ("bytes", "sum")]).to_pydict()
    licensed = rows.filter(rows["license"].is_valid()).group_by(["id", "license"]).aggregate([])
    unrecorded = {NOT_RECORDED: first["license"].null_count} if first["license"].null_count else {}
    return {
        "documents": count_values(first["source"]),
        "tokens": dict(zip(sums["source"], sums["token_count_sum"], strict=True)),
        "bytes": dict(zip(sums["source"], sums["bytes_sum"], strict=True)),
        "language": {**count_values(first["language"]), **unrecorded},
        "license": {**count_values(licensed["license"]), **unrecorded},
    }


def _count_pages(rows: pa.Table) -> Counter[str]:
    return sizes_by_domain(_first_of_each(rows, "domain", "size"))


def _count_by_id(
    workspace: Workspace,
    read: Callable[[Batch], pa.Table],
    batches: Sequence[Batch],
    schema: pa.Schema,
    count: Callable[[pa.Table], Result],
) -> list[Result]:
    """`count` of each partition of the batches' rows. All rows with the same id are in one partition."""
    if not batches:
        return []
    engine, partitions = workspace.engine, len(batches)
    with workspace.scratch() as scratch:
        shuffle, _ = engine.shuffle("reading rows", partial(_send, read, partitions), batches, scratch, partitions)
        return engine.map("counting documents", partial(_receive, shuffle, schema, count), range(partitions))


def _send(read: Callable[[Batch], pa.Table], partitions: int, batch: Batch, send: Send) -> None:
    rows = read(batch)
    send(rows, id_numbers(rows["id"])[:, 1] % np.uint64(partitions))


def _receive(shuffle: Shuffle, schema: pa.Schema, count: Callable[[pa.Table], Result], partition: int) -> Result:
    return count(shuffle.receive(partition, schema))

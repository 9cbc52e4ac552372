"""Counting each document once, however many of the versions hold it. Rows meet by id in an exchange."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from lake_core.base.parallel import batched
from lake_core.base.shuffle import Shuffle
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
    loads = [partial(_rows, zones, load) for load in _loads(versions)]
    for own in _by_id(workspace, loads, _ROW, _count_rows):
        for kind, found in own.items():
            counts[kind].update(found)
    return counts


def count_domains(workspace: Workspace, ledgers: Sequence[Chunk]) -> Counter[str]:
    """The bytes of the published pages that no erasure has taken."""
    distinct = {chunk.path(chunk.top): chunk for chunk in ledgers}.values()
    loads = [partial(_pages, workspace.outputs, some) for some in batched(enumerate(distinct), _CHUNKS_A_TASK)]
    return sum(_by_id(workspace, loads, _PAGE, _count_pages), Counter[str]())


def _loads(versions: Sequence[Manifest]) -> Iterator[list[tuple[int, str, Shard, str]]]:
    load, documents = [], 0
    for order, (manifest, shard) in enumerate(distinct_shards(versions)):
        if shard.documents:
            load.append((order, manifest.dataset, shard, stated_license(manifest, shard)))
            documents += shard.documents
        if documents >= _DOCUMENTS_A_TASK:
            yield load
            load, documents = [], 0
    if load:
        yield load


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


def _by_id(
    workspace: Workspace,
    loads: Sequence[Callable[[], pa.Table]],
    schema: pa.Schema,
    count: Callable[[pa.Table], Result],
) -> list[Result]:
    if not loads:
        return []
    with workspace.scratch() as scratch:
        exchange, run = Shuffle.between(scratch, "rows", len(loads), len(loads)), workspace.engine.run
        run("reading rows", [_Send(exchange, number, load) for number, load in enumerate(loads)])
        for relays in exchange.relays():
            workspace.engine.map("relaying rows", exchange.relay, relays)
        return run("counting documents", [_Count(exchange, number, schema, count) for number in range(len(loads))])


@dataclass(frozen=True)
class _Send:
    exchange: Shuffle
    number: int
    load: Callable[[], pa.Table]

    def __str__(self) -> str:
        return "the rows of a disclosure"

    def run(self) -> None:
        rows = self.load()
        self.exchange.send(self.number, rows, id_numbers(rows["id"])[:, 1] % np.uint64(self.exchange.parts))


@dataclass(frozen=True)
class _Count(Generic[Result]):
    exchange: Shuffle
    number: int
    schema: pa.Schema
    count: Callable[[pa.Table], Result]

    def __str__(self) -> str:
        return "counting the documents of a disclosure"

    def run(self) -> Result:
        return self.count(self.exchange.receive(self.number, self.schema))

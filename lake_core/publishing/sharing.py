"""The documents that a mix's parts have in common, from their indexes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lake_core.base.shuffle import Shuffle
from lake_core.runtime.workspace import Workspace
from lake_format.index import document_records
from lake_format.manifest import Manifest, Shard
from lake_format.published import index_key
from lake_format.schema import TRAIN_SPLIT
from lake_format.storage import Store

_DOCUMENTS_A_TASK = 4_000_000
_SCHEMA = pa.schema([("high", pa.uint64()), ("low", pa.uint64()), ("part", pa.int32()), ("trained", pa.bool_())])

Pairs = Counter[tuple[int, int]]


@dataclass(frozen=True)
class Sharing:
    documents: int  # that more than one part holds
    by_part: Counter[int]  # how many of them each holds
    leaks: Pairs  # documents that the first holds out and the second trains on


def find_sharing(workspace: Workspace, parts: Sequence[Manifest]) -> Sharing:
    loads = list(_loads(parts)) if len(parts) > 1 else []
    with workspace.scratch() as scratch:
        exchange, run = Shuffle.between(scratch, "ids", len(loads), max(1, len(loads))), workspace.engine.run
        run("reading indexes", [_Send(workspace.published, exchange, n, load) for n, load in enumerate(loads)])
        for relays in exchange.relays():
            workspace.engine.map("relaying ids", exchange.relay, relays)
        found = run("comparing parts", [_Compare(exchange, number) for number in range(len(loads))])
    return Sharing(
        sum(one.documents for one in found),
        sum((one.by_part for one in found), Counter()),
        sum((one.leaks for one in found), Counter()),
    )


def _loads(parts: Sequence[Manifest]) -> Iterator[list[tuple[int, str, Shard]]]:
    load, documents = [], 0
    for number, part in enumerate(parts):
        for shard in part.shards:
            load.append((number, part.dataset, shard))
            if (documents := documents + shard.documents) >= _DOCUMENTS_A_TASK:
                yield load
                load, documents = [], 0
    if load:
        yield load


@dataclass(frozen=True)
class _Send:
    store: Store
    exchange: Shuffle
    number: int
    shards: Sequence[tuple[int, str, Shard]]

    def __str__(self) -> str:
        return f"the indexes of {self.shards[0][1]}"

    def run(self) -> None:
        tables = []
        for part, dataset, shard in self.shards:
            ids = document_records(shard, self.store.read(index_key(dataset, shard.index)))["id"]
            high, low = np.frombuffer(ids.tobytes(), np.uint64).reshape(-1, 2).T
            marks = np.full(len(ids), part, np.int32), np.full(len(ids), shard.split == TRAIN_SPLIT)
            tables.append(pa.table([high, low, *marks], schema=_SCHEMA))
        table = pa.concat_tables(tables)
        self.exchange.send(self.number, table, table["low"].to_numpy() % np.uint64(self.exchange.parts))


@dataclass(frozen=True)
class _Compare:
    exchange: Shuffle
    number: int

    def __str__(self) -> str:
        return "the ids of a mix's parts"

    def run(self) -> Sharing:
        table, id = self.exchange.receive(self.number, _SCHEMA), ["high", "low"]
        counted = table.group_by(id, use_threads=False).aggregate([("part", "count_distinct")])
        shared = counted.filter(counted["part_count_distinct"].to_numpy() > 1).select(id)
        held = table.join(shared, id, join_type="left semi", use_threads=False)
        trained = held["trained"].to_numpy()
        both = held.filter(~trained).join(held.filter(trained), id, join_type="inner", right_suffix="2")
        leaks = Counter(zip(both["part"].to_pylist(), both["part2"].to_pylist(), strict=True))
        return Sharing(len(shared), Counter(held["part"].to_pylist()), leaks)

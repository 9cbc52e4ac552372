"""The documents that a mix's parts have in common, from their indexes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from lake_core.base.parallel import batched_by_size
from lake_core.base.shuffle import Send, Shuffle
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
    if len(parts) < 2:
        return Sharing(0, Counter(), Counter())
    shards = ((number, part.dataset, shard) for number, part in enumerate(parts) for shard in part.shards)
    batches = list(batched_by_size(shards, lambda one: one[2].documents, _DOCUMENTS_A_TASK))
    engine, partitions = workspace.engine, len(batches)
    with workspace.scratch() as scratch:
        send_ids = partial(_send_ids, workspace.published, partitions)
        shuffle, _ = engine.shuffle("reading indexes", send_ids, batches, scratch, partitions)
        found = engine.map("comparing parts", partial(_compare_ids, shuffle), range(partitions))
    return Sharing(
        sum(one.documents for one in found),
        sum((one.by_part for one in found), Counter()),
        sum((one.leaks for one in found), Counter()),
    )


def _send_ids(published: Store, partitions: int, shards: Sequence[tuple[int, str, Shard]], send: Send) -> None:
    tables = []
    for part, dataset, shard in shards:
        ids = document_records(shard, published.read(index_key(dataset, shard.index)))["id"]
        high, low = np.frombuffer(ids.tobytes(), np.uint64).reshape(-1, 2).T
        marks = np.full(len(ids), part, np.int32), np.full(len(ids), shard.split == TRAIN_SPLIT)
        tables.append(pa.table([high, low, *marks], schema=_SCHEMA))
    table = pa.concat_tables(tables)
    send(table, table["low"].to_numpy() % np.uint64(partitions))


def _compare_ids(shuffle: Shuffle, partition: int) -> Sharing:
    table, id = shuffle.receive(partition, _SCHEMA), ["high", "low"]
    counted = table.group_by(id, use_threads=False).aggregate([("part", "count_distinct")])
    shared = counted.filter(counted["part_count_distinct"].to_numpy() > 1).select(id)
    held = table.join(shared, id, join_type="left semi", use_threads=False)
    trained = held["trained"].to_numpy()
    both = held.filter(~trained).join(held.filter(trained), id, join_type="inner", right_suffix="2")
    leaks = Counter(zip(both["part"].to_pylist(), both["part2"].to_pylist(), strict=True))
    return Sharing(len(shared), Counter(held["part"].to_pylist()), leaks)

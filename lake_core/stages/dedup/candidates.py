"""Tasks that find which documents share a bucket, and group those that are connected."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lake_core.base.duck import connect
from lake_core.runtime.exchange import receive, send
from lake_core.runtime.units import kept_rows, read_layer
from lake_core.stages.dedup.policy import Policy
from lake_core.stages.dedup.pool import ROW_BITS, Member, read_keys, team_of
from lake_format.storage import Store

# A bucket matters when it holds a new document and its documents differ in `variety`: in id for the buckets within a
# source, in source for those across sources, and in number for the buckets of equal ids.
_LINKS = """
    WITH shared AS (
        SELECT key, min(document) AS anchor FROM entries GROUP BY key
        HAVING min(variety) <> max(variety) AND max(document) >= {first_new:d}
    )
    SELECT document, anchor, bool_or(near) AS near FROM entries JOIN shared USING (key) GROUP BY document, anchor
"""
_GROUP_BYTES = 32 << 20
_GROUP_DOCUMENTS = 100_000


@dataclass(frozen=True)
class Spread:
    """Sends the keys of some members' documents to the joins, by key."""

    store: Store
    scratch: Store
    policy: Policy
    number: int
    members: tuple[Member, ...]
    joins: int

    def __str__(self) -> str:
        return f"bucket keys from {self.members[0].unit} on"

    def run(self) -> None:
        entries = [entry for member in self.members for entry in self._entries(member)]
        table = pa.concat_tables(entries) if entries else pa.table({"key": pa.array([], pa.uint64())})
        send(self.scratch, f"keys/{self.number}", table, table["key"].to_numpy() % np.uint64(self.joins), self.joins)

    def _entries(self, member: Member) -> list[pa.Table]:
        # Of what is already decided, only the kept documents can be twins.
        rows = kept_rows(read_layer(self.store, member.unit.path(member.decided or member.unit.top), ["reason"]))
        if not len(rows):
            return []
        keys, numbers = read_keys(self.store, member, self.policy, rows), member.numbers(rows)
        families = (
            (keys.ids[:, :1], numbers, False),
            (keys.within, keys.ids[:, 1].view(np.int64), True),
            (keys.across, np.full(len(rows), member.source), True),
        )
        entries = []
        for matrix, variety, near in families:
            row, _ = present = np.nonzero(matrix)
            columns = {"key": matrix[present], "document": numbers[row], "variety": variety[row]}
            entries.append(pa.table(columns | {"near": np.full(len(row), near)}))
        return entries


@dataclass(frozen=True)
class Join:
    """Links each document of a shared bucket to the bucket's first, for one range of keys."""

    scratch: Store
    number: int
    senders: int
    first_new: int  # the position of the first member that is not decided yet

    def __str__(self) -> str:
        return f"bucket join {self.number}"

    def run(self) -> int:
        links = pa.table({})
        if parts := list(receive(self.scratch, "keys", self.senders, self.number)):
            with connect({"entries": pa.concat_tables(parts)}) as database:
                links = database.sql(_LINKS.format(first_new=self.first_new << ROW_BITS)).to_arrow_table()
        send(self.scratch, f"links/{self.number}", links, np.zeros(len(links), np.int64), 1)
        return len(links)


@dataclass(frozen=True)
class Connect:
    """Deals the connected sets of candidates into groups, each of which can be decided on its own.

    It is the one task that sees all links, which are two integers each.
    """

    scratch: Store
    senders: int
    first_positions: tuple[int, ...]
    document_bytes: float  # on average
    workers: int

    def __str__(self) -> str:
        return "grouping of duplicate candidates"

    def run(self) -> int:
        from lake_core.stages.dedup.greedy import connected_roots

        links = pa.concat_tables(receive(self.scratch, "links", self.senders, 0))
        documents, nodes = np.unique(links["document"].to_numpy(), return_inverse=True)
        roots = connected_roots(nodes, np.searchsorted(documents, links["anchor"].to_numpy()), len(documents))
        near = np.zeros(len(documents), np.bool_)
        near[nodes[links["near"].to_numpy()]] = True
        by_size = max(near.sum() * self.document_bytes // _GROUP_BYTES, len(documents) // _GROUP_DOCUMENTS)
        groups = int(by_size) + min(self.workers, 1 + len(documents) // 1000)
        table = pa.table({"document": documents, "near": near, "group": roots % groups})
        send(self.scratch, "candidates/0", table, team_of(documents, self.first_positions), len(self.first_positions))
        return groups

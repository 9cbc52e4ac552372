"""The documents that one dedup pass looks at, and their bucket keys."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import xxhash

from lake_core.runtime.buffers import as_buffers, id_numbers
from lake_core.runtime.units import Layer, Rows, Unit, read_columns, read_layer
from lake_core.stages.dedup.policy import Policy
from lake_format.storage import Store

# A document's number is its member's position, then its row. Numbers so ascend with drops, files and records.
ROW_BITS = 32


@dataclass(frozen=True)
class Member:
    """One unit of the pool."""

    position: int
    turn: int  # the place of its drop and source in the order of judging
    source: int
    unit: Unit
    within: Layer | None  # signatures for the policy's two kinds of nearness
    across: Layer | None
    key: str  # of its layer of decisions
    decided: Layer | None  # that layer, if an earlier build made it

    def numbers(self, rows: Rows) -> npt.NDArray[np.int64]:
        return (self.position << ROW_BITS) | rows


@dataclass(frozen=True)
class Keys:
    """A row per document. Two documents are in a bucket together when they hold the same key; 0 is no key."""

    ids: npt.NDArray[np.uint64]
    within: npt.NDArray[np.uint64]
    across: npt.NDArray[np.uint64]


def read_keys(store: Store, member: Member, policy: Policy, rows: Rows) -> Keys:
    """`rows` is not empty."""

    def bands(layer: Layer | None) -> npt.NDArray[np.uint64]:
        if layer is None:
            return np.zeros((len(rows), 0), np.uint64)
        data, offsets = as_buffers(read_layer(store, member.unit.path(layer), ["bands"], rows)[0].combine_chunks())
        return data[offsets[0] : offsets[-1]].view("<u8").reshape(len(rows), -1)

    # Salt gives each source, or each of its drops, buckets of its own.
    nearness = policy.within[member.source]
    scope = f"{member.source}/{member.unit.drop if nearness and nearness.per_drop else ''}"
    within = bands(member.within)
    salted = np.where(within == 0, within, within ^ np.uint64(xxhash.xxh3_64_intdigest(scope.encode())))
    return Keys(id_numbers(read_columns(store, member.unit, ["id"], rows)["id"]), salted, bands(member.across))


def rows_of(member: Member, table: pa.Table) -> tuple[Rows, pa.Table]:
    """The part of a table, sorted by `document`, that concerns the member, and its rows in the member's unit."""
    numbers = table["document"].to_numpy()
    first, stop = np.searchsorted(numbers, [member.position << ROW_BITS, (member.position + 1) << ROW_BITS]).tolist()
    return numbers[first:stop] & ((1 << ROW_BITS) - 1), table.slice(first, stop - first)


def team_of(numbers: npt.NDArray[np.int64], first_positions: Sequence[int]) -> npt.NDArray[np.intp]:
    """Which run of members, given by the position of each run's first, each document is in."""
    return np.searchsorted(first_positions, numbers >> ROW_BITS, side="right") - 1

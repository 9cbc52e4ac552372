"""Tasks that read the candidates again, judge them, and write the decisions as layers."""

import mmap
import tempfile
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.runtime.exchange import receive, send
from lake_core.runtime.figures import Stopwatch, compare
from lake_core.runtime.units import Layer, batches, layer_path, read_base, read_columns, spread, write_layer
from lake_core.stages.dedup.policy import BUCKET_LIMIT, REASONS, Policy
from lake_core.stages.dedup.pool import Member, read_keys, rows_of, team_of
from lake_format.storage import Store

LAYER = "dedup"
COLUMNS = ("duplicate_of", "twin_key", "similarity")
_DECISION = pa.schema(
    {
        "document": pa.int64(),
        "reason": pa.int8(),
        "duplicate_of": pa.string(),
        "twin_key": pa.uint64(),  # the twin's key for samples, so that a copy is in a sample when its twin is
        "similarity": pa.float32(),
        "skipped": pa.int64(),
    }
)
_STRIDE = 5000  # documents judged between two releases of the features' pages


def _lists(values: npt.NDArray[np.uint64], offsets: npt.NDArray[np.int64]) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets, values)


def _matrix_as_lists(matrix: npt.NDArray[np.uint64]) -> pa.Array:
    return _lists(matrix.ravel(), np.arange(len(matrix) + 1) * matrix.shape[1])


def _lists_as_matrix(lists: pa.ChunkedArray) -> npt.NDArray[np.uint64]:
    """Rows padded with zeros to the longest."""
    lengths = pc.list_value_length(lists).to_numpy()
    matrix = np.zeros((len(lists), lengths.max()), np.uint64)
    matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = pc.list_flatten(lists).to_numpy()
    return matrix


@dataclass(frozen=True)
class Fetch:
    """Sends some members' candidates, with their keys and features, to their groups. No other text is read."""

    store: Store
    scratch: Store
    policy: Policy
    number: int
    members: tuple[Member, ...]
    groups: int

    def __str__(self) -> str:
        return f"duplicate candidates from {self.members[0].unit} on"

    def run(self) -> None:
        wanted = list(receive(self.scratch, "candidates", 1, self.number))
        found = [table for part in wanted for member in self.members if (table := self._describe(member, part))]
        table = pa.concat_tables(found) if found else pa.table({"group": pa.array([], pa.int64())})
        send(self.scratch, f"groups/{self.number}", table, table["group"].to_numpy(), self.groups)

    def _describe(self, member: Member, wanted: pa.Table) -> pa.Table | None:
        rows, table = rows_of(member, wanted)
        if not len(rows):
            return None
        keys, near = read_keys(self.store, member, self.policy, rows), table["near"].to_numpy()
        features = pa.nulls(len(rows), pa.large_list(pa.uint64()))
        if (nearness := self.policy.within[member.source] or self.policy.across) and near.any():
            content = read_columns(self.store, member.unit, nearness.signatures.reads, rows[near])
            sets = pa.chunked_array([_lists(*nearness.signatures.features(batch)) for batch in batches(content)])
            features = spread(sets, np.flatnonzero(near), len(rows))
        known = read_columns(self.store, member.unit, ["id", "key", "width", "height"], rows)
        width, height = (known[name].cast(pa.int64()).fill_null(0) for name in ("width", "height"))
        return pa.table(
            {
                "document": table["document"],
                "group": table["group"],
                "turn": np.full(len(rows), member.turn),
                "pixels": pc.multiply(width, height),
                "source": np.full(len(rows), member.source),
                "settled": np.full(len(rows), member.decided is not None),
                "id": known["id"],
                "key": known["key"],
                "exact": keys.ids[:, 0],
                "within": _matrix_as_lists(keys.within),
                "across": _matrix_as_lists(keys.across),
                "features": features,
            }
        )


@dataclass(frozen=True)
class Decide:
    """Judges one group of candidates, and sends the decisions back to the members."""

    scratch: Store
    policy: Policy
    number: int
    first_positions: tuple[int, ...]

    def __str__(self) -> str:
        return f"group {self.number} of duplicate candidates"

    def run(self) -> None:
        # One connected set can be any size, so its features go to a local file and are paged in as needed.
        with tempfile.TemporaryFile() as spill:
            documents = self._receive(spill)
            decisions = _DECISION.empty_table()
            if documents:
                decisions = self._judge(documents, mmap.mmap(spill.fileno(), 0, access=mmap.ACCESS_READ))
        teams = team_of(decisions["document"].to_numpy(), self.first_positions)
        send(self.scratch, f"decisions/{self.number}", decisions, teams, len(self.first_positions))

    def _receive(self, spill: BinaryIO) -> pa.Table | None:
        """The documents in the order of judging, each with the span of its features in `spill`."""
        parts = []
        for part in receive(self.scratch, "groups", len(self.first_positions), self.number):
            lengths = pc.list_value_length(part["features"]).fill_null(0).to_numpy()
            stops = spill.tell() // 8 + np.cumsum(lengths)
            spill.write(pc.list_flatten(part["features"]).to_numpy().tobytes())
            narrow = part.drop_columns("features").take(np.arange(len(part)))  # a copy, which lets the features go
            parts.append(narrow.append_column("start", [stops - lengths]).append_column("stop", [stops]))
        spill.write(bytes(8))  # an empty file cannot be mapped
        spill.flush()
        order = [("turn", "ascending"), ("pixels", "descending"), ("id", "ascending"), ("document", "ascending")]
        return pa.concat_tables(parts).sort_by(order) if parts else None

    def _judge(self, documents: pa.Table, features: mmap.mmap) -> pa.Table:
        from lake_core.stages.dedup.greedy import judge

        within, across = _lists_as_matrix(documents["within"]), _lists_as_matrix(documents["across"])
        keys = np.column_stack([documents["exact"].to_numpy(), within, across])
        _, buckets, sizes = np.unique(keys.ravel(), return_inverse=True, return_counts=True)
        buckets = np.where((sizes[buckets] > 1) & (keys.ravel() != 0), buckets, -1).reshape(keys.shape)
        slot_bounds = np.concatenate([[0], np.cumsum(np.minimum(sizes, BUCKET_LIMIT))])
        sources, count = documents["source"].to_numpy().copy(), len(documents)
        thresholds = [nearness.threshold if nearness else 1.0 for nearness in (*self.policy.within, self.policy.across)]
        twins, similarities, skipped = np.full(count, -1), np.zeros(count), np.zeros(count, np.int64)
        described = (buckets, 1 + within.shape[1], sources, documents["settled"].to_numpy().copy())
        spans = np.column_stack([documents["start"].to_numpy(), documents["stop"].to_numpy()])
        compared = (np.frombuffer(features, np.uint64), spans, np.array(thresholds))
        state = (np.zeros(slot_bounds[-1], np.int64), slot_bounds, np.zeros(len(sizes), np.int64))
        for first in range(0, count, _STRIDE):
            stop = min(count, first + _STRIDE)
            judge(first, stop, *described, *compared, *state, twins, similarities, skipped)
            features.madvise(mmap.MADV_DONTNEED)

        twin = documents.select(["id", "key"]).take(pa.array(twins, mask=twins < 0))
        near = pc.not_equal(twin["id"], documents["id"]).fill_null(False).to_numpy()
        reasons = pa.array(2 * (sources[twins] != sources) + near, pa.int8(), mask=twins < 0)
        similarity = pa.array(similarities.astype(np.float32), mask=twins < 0)
        columns = [documents["document"], reasons, twin["id"], twin["key"], similarity, skipped]
        return pa.table(columns, schema=_DECISION).filter((twins >= 0) | (skipped > 0))


@dataclass(frozen=True)
class Mark:
    """Writes the decisions on some members as their layers."""

    store: Store
    scratch: Store
    number: int
    members: tuple[Member, ...]
    groups: int

    def __str__(self) -> str:
        return f"duplicate decisions from {self.members[0].unit} on"

    def run(self) -> list[Layer]:
        watch = Stopwatch()
        parts = [_DECISION.empty_table(), *receive(self.scratch, "decisions", self.groups, self.number)]
        decisions = pa.concat_tables(parts).sort_by("document")
        return [self._write(member, decisions, watch) for member in self.members if member.decided is None]

    def _write(self, member: Member, decisions: pa.Table, watch: Stopwatch) -> Layer:
        rows, own = rows_of(member, decisions)
        before, columns = read_base(self.store, member.unit), COLUMNS
        reasons = spread(pc.take(pa.array(REASONS), own["reason"]), rows, len(before))
        after = before.set_column(2, "reason", pc.coalesce(before["reason"], reasons))
        for name in columns:
            after = after.append_column(name, spread(own[name], rows, len(before)))
        write_layer(self.store, layer_path(member.unit.folder, LAYER, member.key), after)
        skipped = pc.sum(own["skipped"], min_count=0).as_py()
        figures = replace(compare(before, after), counts={"comparisons_skipped": skipped} if skipped else {})
        return Layer(LAYER, member.key, columns, watch.stamp(figures))

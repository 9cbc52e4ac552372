"""The rows of a rank's batches of pictures, from groups that are read ahead."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import orjson
import pyarrow as pa

from lake_reader.batches import NOT_LEARNED
from lake_reader.columns import ColumnReader
from lake_reader.fetch import Fetcher
from lake_reader.opened import Opened
from lake_reader.order import Ints, Piece
from lake_reader.packing import Array
from lake_reader.plan import Plan
from lake_reader.strands import Strand

IMAGE = "image"
FIELD = "metadata."  # begins the name of an extra field
_PIECES_HELD = 2  # by a strand: the one that it is in, and the next
# A strand begins in the group that its neighbour ends in. One of fewer groups than this keeps it for the neighbour.
_SHORT_STRAND_GROUPS = 8

Columns = dict[str, Array]


def stored_columns(wanted: list[str]) -> list[str]:
    return list(dict.fromkeys("metadata" if name.startswith(FIELD) else name for name in wanted))


def _blank(kind: pa.DataType) -> tuple[Any, Any]:
    """The numpy type of a column, and what stands where it has no value."""
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return np.int64, NOT_LEARNED
    if pa.types.is_floating(kind):
        return kind.to_pandas_dtype(), np.nan
    return object, None


def _files(column: pa.ChunkedArray) -> Iterator[Array]:
    """Views, with no byte copied."""
    for chunk in column.chunks:
        _, offsets, data = chunk.buffers()
        edges = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset).tolist()
        whole = np.frombuffer(data, np.uint8)
        yield from (whole[start:stop] for start, stop in pairwise(edges))


def _values(table: pa.Table, name: str) -> Iterable[Any]:
    if name == IMAGE:
        return _files(table[name])
    if name.startswith(FIELD):
        return (orjson.loads(one or "{}").get(name.removeprefix(FIELD)) for one in table["metadata"].to_pylist())
    return table[name].to_pylist()


@dataclass
class _Unread:
    """What a strand has yet to take from one group."""

    rows: Ints
    group: Future[Columns] | None  # None if all of it was erased


@dataclass
class _Cursor:
    pieces: Iterator[_Unread]
    held: deque[_Unread]
    first_group: Future[Columns] | None = None


class PictureRows:
    """Used by one thread, which asks for consecutive steps."""

    def __init__(
        self, opened: Opened, plan: Plan, fetcher: Fetcher, columns: list[str], rows: range, stop: int
    ) -> None:
        self._plan, self._fetcher, self._rows, self._stop = plan, fetcher, rows, stop
        self._columns = ColumnReader(opened, fetcher, stored_columns(columns))
        types = {field.name: field.type for field in self._columns.schema}
        self._blanks = {name: _blank(types.get(name, pa.null())) for name in columns}
        self._cursors: dict[tuple[int, ...], _Cursor] = {}
        self._groups: WeakValueDictionary[tuple[int, int, int], Future[Columns]] = WeakValueDictionary()

    def take(self, steps: range) -> Columns:
        """Each column as an array of steps by rows, and `present`, which is false for erased pictures and padding."""
        shape = len(steps), len(self._rows)
        block = {"present": np.zeros(shape, bool)}
        block |= {name: np.full(shape, blank, kind) for name, (kind, blank) in self._blanks.items()}
        strands = list(self._plan.strands(steps, self._rows))
        self._cursors = {one.name: self._cursors.get(one.name) or self._begin(one, steps.start) for one in strands}
        for cursor in self._cursors.values():  # after all the first groups, which the first batch waits for
            self._read_ahead(cursor)
        for strand in strands:
            for first, _, count in strand.stretches(steps):
                at_steps, at_rows = strand.places_of(np.arange(first, first + count))
                self._fill(block, self._cursors[strand.name], at_steps - steps.start, at_rows - self._rows.start)
        return block

    def _fill(self, block: Columns, cursor: _Cursor, steps: Ints, rows: Ints) -> None:
        """With the strand's next pictures. Some of its rows may be another rank's."""
        while len(steps):
            unread = cursor.held[0]
            taken, unread.rows = unread.rows[: len(steps)], unread.rows[len(steps) :]
            count = len(taken)
            wanted = (taken >= 0) & (rows[:count] >= 0) & (rows[:count] < len(self._rows))
            if unread.group and wanted.any():
                places = steps[:count][wanted], rows[:count][wanted]
                block["present"][places] = True
                for name, values in self._fetcher.wait(unread.group).items():
                    block[name][places] = values[taken[wanted]]
            steps, rows = steps[count:], rows[count:]
            if not len(unread.rows):
                cursor.held.popleft()
                self._read_ahead(cursor)

    def _begin(self, strand: Strand, step: int) -> _Cursor:
        pieces = strand.pieces(range(step, self._stop))
        cursor = _Cursor((self._request(strand.lane.part, piece) for piece in pieces), deque())
        pictures = sum(span.sequences for span in strand.spans)
        for piece in islice(pieces, 1):
            assert isinstance(piece, Piece)
            cursor.held.append(self._request(strand.lane.part, piece))
            if pictures < _SHORT_STRAND_GROUPS * piece.head.groups["documents"][piece.group]:
                cursor.first_group = cursor.held[0].group
        return cursor

    def _read_ahead(self, cursor: _Cursor) -> None:
        cursor.held.extend(islice(cursor.pieces, _PIECES_HELD - len(cursor.held)))

    def _request(self, part: int, piece: object) -> _Unread:
        assert isinstance(piece, Piece)
        if not piece.head.groups["documents"][piece.group]:
            return _Unread(piece.rows(), None)
        name = part, piece.shard, piece.group
        if (group := self._groups.get(name)) is None:
            group = self._groups[name] = self._fetcher.pool.submit(self._read, part, piece)
        return _Unread(piece.rows(), group)

    def _read(self, part: int, piece: Piece) -> Columns:
        manifest, shard = self._plan.parts[part].manifest, self._plan.shards[part][piece.shard]
        table = self._columns.read(manifest, shard, piece.head, piece.group)
        return {
            name: np.fromiter((blank if one is None else one for one in _values(table, name)), kind, len(table))
            for name, (kind, blank) in self._blanks.items()
        }

"""Moving rows between tasks through storage, so that no worker needs another's disk.

A sender writes one object: the byte offsets of its parts, then each part as an Arrow stream. A receiver reads its own
parts from every sender by range. Where both are many, a `Shuffle` puts relays between them.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.base.parallel import each
from lake_format.storage import Store

Send = Callable[[pa.Table, npt.NDArray[np.integer]], None]  # takes rows, and the part of each

_OFFSET = np.dtype("<i8")
FAN = 256  # past this many senders and as many parts, rows go through relays
_PART = "shuffle part"


def send(store: Store, key: str, table: pa.Table, part_of_row: npt.NDArray[np.integer], parts: int) -> None:
    """Store the rows by part. Within a part they keep their order."""
    # numpy sorts 16-bit values by radix, in linear time.
    part_of_row = part_of_row.astype(np.uint16 if parts < 1 << 16 else np.int64, copy=False)
    if parts > 1 and (part_of_row[1:] < part_of_row[:-1]).any():
        order = np.argsort(part_of_row, kind="stable")
        table, part_of_row = table.take(order), part_of_row[order]
    edges = part_of_row.searchsorted(np.arange(parts + 1, dtype=part_of_row.dtype)).tolist()

    def write(sink: pa.NativeFile) -> list[int]:
        sink.write(bytes((parts + 1) * _OFFSET.itemsize))
        offsets = [sink.tell()]
        for start, end in pairwise(edges):
            if end > start:
                with pa.ipc.new_stream(sink, table.schema) as writer:
                    writer.write_table(table.slice(start, end - start))
            offsets.append(sink.tell())
        return offsets

    offsets = write(pa.MockOutputStream())  # a buffer that grew would be copied again and again
    buffer = pa.allocate_buffer(offsets[-1])
    write(pa.FixedSizeBufferWriter(buffer))
    data = memoryview(buffer).cast("B")
    data[: offsets[0]] = np.array(offsets, _OFFSET).tobytes()
    store.write(key, data)


def receive_range(store: Store, key: str, first: int, stop: int) -> Iterator[tuple[int, pa.Table]]:
    """Each part from `first` up to `stop` that has rows, with its number."""
    header = store.read_range(key, first * _OFFSET.itemsize, (stop - first + 1) * _OFFSET.itemsize)
    offsets = np.frombuffer(header, _OFFSET).tolist()
    if offsets[-1] > offsets[0]:
        data = pa.py_buffer(store.read_range(key, offsets[0], offsets[-1] - offsets[0]))
        for part, start, end in zip(range(first, stop), offsets, offsets[1:], strict=False):
            if end > start:
                yield part, pa.ipc.open_stream(data.slice(start - offsets[0], end - start)).read_all()


def put(store: Store, key: str, table: pa.Table) -> None:
    """For one later task."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    store.write(key, memoryview(sink.getvalue()))


def get(store: Store, key: str) -> pa.Table:
    return pa.ipc.open_stream(store.read(key)).read_all()


@dataclass(frozen=True)
class Shuffle:
    """From every sender to every part. No task deals with over FAN others for each task on its own side.

    A sender cuts its rows into a few ranges of parts. A relay joins one range from as many senders, so it holds about
    one sender's rows, and cuts it finer. Two levels serve FAN squared parts.
    """

    store: Store
    name: str
    senders: int
    parts: int
    fans: tuple[int, ...] = ()  # the ranges that each level of relays has, within one of the level before

    @classmethod
    def between(cls, store: Store, name: str, senders: int, parts: int) -> "Shuffle":
        fewer, levels = min(senders, parts), 1
        while FAN**levels < fewer:
            levels += 1
        return cls(store, name, senders, parts, (math.ceil(fewer ** (1 / levels)),) * (levels - 1))

    def send(self, sender: int, table: pa.Table, part_of_row: npt.NDArray[np.integer]) -> None:
        if self.fans:
            table = table.append_column(_PART, pa.array(part_of_row.astype(np.int32)))
        self._write(0, 0, sender, table, part_of_row)

    def sender(self, number: int) -> Send:
        return partial(self.send, number)

    def relays(self) -> Iterator[Iterator[tuple[int, int, int]]]:
        """By level. They run after the senders and before the receivers."""
        for level in range(1, len(self.fans) + 1):
            firsts = range(0, self.parts, self._width(level))
            yield ((level, first, at) for first in firsts for at in range(self._writers(level)))

    def receive(self, part: int, schema: pa.Schema) -> pa.Table:
        """In the order of the senders."""
        level = len(self.fans)
        return pa.concat_tables([schema.empty_table(), *self._read(level, part, range(self._writers(level)))])

    def relay(self, relay: tuple[int, int, int]) -> None:
        level, first, number = relay
        fan = self.fans[level - 1]
        writers = range(number * fan, min((number + 1) * fan, self._writers(level - 1)))
        table = pa.concat_tables(
            list(self._read(level - 1, first, writers)) or [pa.table({_PART: np.zeros(0, np.int32)})]
        )
        parts = table[_PART].to_numpy()
        self._write(level, first, number, table.drop_columns(_PART) if level == len(self.fans) else table, parts)

    def discard(self) -> None:
        self.store.delete_folder(self.name)

    def _width(self, level: int) -> int:
        """How many parts one object of that level holds."""
        if level > len(self.fans):
            return 1
        return -(-self.parts // math.prod(self.fans)) * math.prod(self.fans[level:])

    def _writers(self, level: int) -> int:
        return -(-self.senders // math.prod(self.fans[:level]))

    def _write(self, level: int, first: int, number: int, table: pa.Table, parts: npt.NDArray[np.integer]) -> None:
        step = self._width(level + 1)
        key = f"{self.name}/{level}-{first}-{number}"
        own = (parts.astype(np.int64) - first) // step if self.fans else parts
        send(self.store, key, table, own, self._width(level) // step)

    def _read(self, level: int, part: int, writers: range) -> Iterator[pa.Table]:
        first = part // self._width(level) * self._width(level)
        own = (part - first) // self._width(level + 1)

        def read(number: int) -> list[tuple[int, pa.Table]]:
            return list(receive_range(self.store, f"{self.name}/{level}-{first}-{number}", own, own + 1))

        return (table for found in each(self.store, read, writers) for _, table in found)

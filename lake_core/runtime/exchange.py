"""Moving rows between tasks through storage, so that no worker needs another's disk.

A sender writes one object: the byte offsets of its parts, then each part as an Arrow stream. A receiver reads its own
parts from every sender by range.
"""

from collections.abc import Iterator

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_format.storage import Store

_OFFSET = np.dtype("<i8")


def send(store: Store, key: str, table: pa.Table, part_of_row: npt.NDArray[np.integer], parts: int) -> None:
    """Store the rows by part. Within a part they keep their order."""
    if parts > 1 and (part_of_row[1:] < part_of_row[:-1]).any():
        # numpy sorts 16-bit values by radix, in linear time.
        table = table.take(np.argsort(part_of_row.astype(np.uint16 if parts <= 1 << 16 else np.int64), kind="stable"))
    counts = np.bincount(part_of_row.astype(np.int64), minlength=parts).tolist()
    sink = pa.BufferOutputStream()
    sink.write(bytes((parts + 1) * _OFFSET.itemsize))
    offsets, start = [sink.tell()], 0
    for count in counts:
        if count:
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table.slice(start, count))
        offsets.append(sink.tell())
        start += count
    data = memoryview(sink.getvalue()).cast("B")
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


def receive(store: Store, folder: str, senders: int, part: int) -> Iterator[pa.Table]:
    """One part's rows from the senders that wrote `folder/0`, `folder/1` and so on, in that order."""
    for sender in range(senders):
        for _, table in receive_range(store, f"{folder}/{sender}", part, part + 1):
            yield table

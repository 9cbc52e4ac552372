"""Arrow string and binary arrays as the plain arrays that kernels take and give."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa


def as_buffers(array: pa.Array) -> tuple[npt.NDArray[np.uint8], npt.NDArray[np.int64]]:
    """(data, offsets): value `i` is `data[offsets[i]:offsets[i + 1]]`. The data is read-only and is not copied."""
    _, offsets, data = array.buffers()
    wide = pa.types.is_large_string(array.type) or pa.types.is_large_binary(array.type)
    values = np.frombuffer(data if data is not None else b"", np.uint8)
    values.flags.writeable = False  # always the same type, so that a kernel compiles once
    if len(array) == 0:
        return values, np.zeros(1, np.int64)
    bounds = np.frombuffer(offsets, np.int64 if wide else np.int32, array.offset + len(array) + 1)
    return values, bounds[array.offset :].astype(np.int64)


def from_buffers(
    data: npt.NDArray[np.uint8],
    offsets: npt.NDArray[np.int64],
    kind: pa.DataType,
    present: npt.NDArray[np.bool_] | None = None,
) -> pa.Array:
    """The inverse, as `pa.string()` or `pa.binary()`, with nulls where `present` is False."""
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    buffers = [validity, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers)


def id_numbers(ids: pa.ChunkedArray) -> npt.NDArray[np.uint64]:
    """Document ids as rows of two numbers, which sort as the ids do."""
    data, offsets = as_buffers(ids.combine_chunks())
    raw = bytes.fromhex(data[offsets[0] : offsets[-1]].tobytes().decode())
    return np.frombuffer(raw, ">u8").astype(np.uint64).reshape(-1, 2)

"""The part of a long text that the fast models read: windows spread from its start to its end.

The start alone would mislead, as that is where a page has its menus. The reference is `excerpt` in
tests/core/stages/filters/reference.py.
"""

import numpy as np
import pyarrow as pa

from lake_core.runtime.buffers import from_buffers
from lake_core.stages.filters.characters import Bytes, Positions, Texts, character_start, kernel, step

WINDOWS, WINDOW_BYTES = 16, 256
# An edge moves back by up to this many bytes so as not to cut a word.
REACH = 24


def excerpts(array: pa.Array) -> pa.Array:
    """Each text whole if the windows could hold it, and else its windows with a space after each."""
    texts = Texts.of(array)
    room = np.minimum(texts.ends - texts.starts, WINDOWS * WINDOW_BYTES).sum() + len(array) * WINDOWS * (REACH + 4)
    out, offsets = np.empty(room, np.uint8), np.zeros(len(array) + 1, np.int64)
    _copy_windows(texts.data, texts.starts, texts.ends, out, offsets)
    return from_buffers(out[: offsets[-1]], offsets, pa.string())


@kernel
def _copy_windows(data: Bytes, starts: Positions, ends: Positions, out: Bytes, offsets: Positions) -> None:
    written = 0
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        if end - start <= WINDOWS * WINDOW_BYTES:
            written = _copy(data, start, end, out, written)
        else:
            for window in range(WINDOWS):
                at = start + (end - start - WINDOW_BYTES) * window // (WINDOWS - 1)
                first, last = _edge(data, at, start, end), _edge(data, at + WINDOW_BYTES, start, end)
                written = _copy(data, first, last, out, written) + 1
                out[written - 1] = 0x20
        offsets[row + 1] = written


@step
def _edge(data: Bytes, at: int, start: int, end: int) -> int:
    if at == end:
        return at
    for place in range(at, max(at - REACH, start), -1):
        if data[place] <= 0x20:
            return place
    return character_start(data, at)


@step
def _copy(data: Bytes, start: int, end: int, out: Bytes, written: int) -> int:
    for index in range(end - start):
        out[np.uint64(written + index)] = data[np.uint64(start + index)]
    return written + end - start

"""Memory for batches."""

import weakref
from collections import deque

import numpy as np

from lake_reader.packing import Array


class Buffers:
    """Arrays that are used again once no view of them is left, because fresh memory costs a page fault a page."""

    def __init__(self, shape: tuple[int, ...], kind: str, most: int) -> None:
        self._shape, self._kind = shape, kind
        self._owners: deque[Array] = deque(maxlen=most)
        self._lent: deque[weakref.ref[Array]] = deque(maxlen=most)

    def get(self) -> Array:
        free = next((i for i, lent in enumerate(self._lent) if lent() is None), None)
        if free is None:
            owner = np.empty(self._shape, self._kind)
        else:
            owner = self._owners[free]
            del self._owners[free], self._lent[free]
        # Made through a memoryview, so that every view derived from it keeps `lease` alive rather than `owner`.
        lease = np.frombuffer(owner.data, self._kind)
        self._owners.append(owner)
        self._lent.append(weakref.ref(lease))
        return lease.reshape(self._shape)

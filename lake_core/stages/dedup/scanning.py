"""What the kernels that look for cues and quantities share."""

import numpy as np
import numpy.typing as npt
from numba import njit

U8 = npt.NDArray[np.uint8]

# In bytes. A longer text is a page, unless a strong cue or its genre says otherwise.
BRIEF, LONG = 300, 2500


def byte_set(characters: bytes) -> npt.NDArray[np.bool_]:
    return np.isin(np.arange(256), list(characters))


DIGITS, LETTERS = byte_set(b"0123456789"), byte_set(bytes([*range(65, 91), *range(97, 123)]))
LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)

# Counting the references to arrays would take most of the time.
inlined = njit(_nrt=False, forceinline=True, no_cpython_wrapper=True)


@inlined
def has(text: U8, at: int, wanted: bytes) -> bool:
    if at < 0 or at + len(wanted) > len(text):
        return False
    same = 0
    while same < len(wanted) and text[at + same] == wanted[same]:
        same += 1
    return same == len(wanted)

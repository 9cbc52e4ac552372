"""Numbers that the scan passes over, because metadata is full of them and no recognizer would take one."""

import numpy as np
import numpy.typing as npt
from numba import njit

Bytes = npt.NDArray[np.uint8]

# For kernels that allocate nothing: counting references to their arrays would take most of their time.
helper = njit(cache=True, _nrt=False)
inlined = njit(_nrt=False, forceinline=True, no_cpython_wrapper=True)

_PLUS, _DASH, _DOT, _ZERO = b"+-.0"


@helper
def is_harmless(data: Bytes, start: int, stop: int, first: int, end: int) -> bool:
    """Whether the digits and separators from `start` to `stop` are a date, a fraction, or part of a hash or UUID."""
    for at in range(max(first, start - 3), stop):
        if data[at] == _PLUS or data[at] >= 0x80:
            return False
    digits_end = _digits_end(data, start, stop)
    if digits_end == stop:
        hex_after = stop + 1 < end and _is_hex(data[stop]) and data[stop + 1] | 0x20 != ord("x")  # but not "ext"
        hex_before = start - 2 >= first and _is_hex(data[start - 1]) and _is_digit(data[start - 2])
        if hex_after or hex_before:
            return True
    elif digits_end - start <= 2 and data[digits_end] == _DOT and _digits_end(data, digits_end + 1, stop) == stop:
        return True
    return _is_iso_date(data, start, stop) or is_within_uuid(data, start, stop, first, end)


@helper
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte < _ZERO + 10


@helper
def _is_hex(byte: int) -> bool:
    return _is_digit(byte) or ord("a") <= byte | 0x20 <= ord("f")


@helper
def _digits_end(data: Bytes, at: int, stop: int) -> int:
    while at < stop and _is_digit(data[at]):
        at += 1
    return at


@helper
def _is_iso_date(data: Bytes, start: int, stop: int) -> bool:
    if stop - start != 10 or data[start + 4] != _DASH or data[start + 7] != _DASH:
        return False
    century = (data[start] - _ZERO) * 10 + data[start + 1] - _ZERO
    return 19 <= century <= 20 and 0 <= data[start + 5] - _ZERO <= 1 and 0 <= data[start + 8] - _ZERO <= 2


@helper
def is_within_uuid(data: Bytes, start: int, stop: int, first: int, end: int) -> bool:
    while start > max(first, stop - 36) and (_is_hex(data[start - 1]) or data[start - 1] == _DASH):
        start -= 1
    if not stop <= start + 36 <= end:
        return False
    for place in range(36):
        byte = data[start + place]
        if not (byte == _DASH if place in (8, 13, 18, 23) else _is_hex(byte)):
            return False
    return True

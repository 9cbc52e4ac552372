"""A perceptual hash, and the band keys and features by which near dedup compares pictures.

The hash describes the 16 x 16 lowest frequencies of a grey thumbnail: 256 bits for those that are clearly
positive, then 256 for those that are clearly negative. Each set bit is a feature. Frequencies near zero set neither,
so noise flips few bits, and two plain graphics do not look alike merely for what both lack.
"""

import hashlib
from functools import cache

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.runtime.buffers import as_buffers

SIDE = 64
HASH_BYTES = 64
BANDS = 32

_FREQUENCIES = 16
_BAND_BITS = 32
# On the scale of grey levels. Recompression moves a coefficient by about 1 or 2.
_NOISE = 3.0
_MIN_FEATURES = 8


def picture_hash(grey: npt.NDArray[np.uint8]) -> bytes:
    """The hash of a SIDE by SIDE thumbnail."""
    basis = _basis()
    # Whole numbers, so that every machine gets the same bits.
    coefficients = (basis @ grey.astype(np.int64) @ basis.T).ravel()
    coefficients[0] = 0
    noise = _NOISE * 2**24
    bits = np.concatenate([coefficients > noise, coefficients < -noise])
    if bits.sum() < _MIN_FEATURES:  # too plain to compare, so it matches only the same thumbnail
        return hashlib.sha512(grey.tobytes()).digest()
    return np.packbits(bits).tobytes()


def features(hashes: pa.Array) -> tuple[npt.NDArray[np.uint64], npt.NDArray[np.int64]]:
    """(values, offsets): picture `i` has the sorted features `values[offsets[i]:offsets[i + 1]]`."""
    bits = np.unpackbits(_rows(hashes), axis=1)
    offsets = np.concatenate([[0], np.cumsum(bits.sum(axis=1, dtype=np.int64))]).astype(np.int64)
    return np.nonzero(bits)[1].astype(np.uint64), offsets


def band_keys(hashes: pa.Array) -> npt.NDArray[np.uint64]:
    """Shape (pictures, BANDS). A key holds its band's number and 32 bits, which unrelated pictures share by chance."""
    positive = np.unpackbits(_rows(hashes)[:, : HASH_BYTES // 2], axis=1)
    samples = np.ascontiguousarray(np.packbits(positive[:, _band_positions()], axis=1)).view("<u4")
    keys = samples.astype(np.uint64) | (np.arange(BANDS, dtype=np.uint64) << np.uint64(32))
    # A bijection, which spreads keys evenly for a join that partitions by some of their bits.
    keys *= np.uint64(0x9E3779B97F4A7C15)
    return keys ^ (keys >> np.uint64(32))


def _rows(hashes: pa.Array) -> npt.NDArray[np.uint8]:
    data, offsets = as_buffers(hashes.cast(pa.binary()))
    return data[offsets[0] : offsets[-1]].reshape(len(hashes), HASH_BYTES)


@cache
def _basis() -> npt.NDArray[np.int64]:
    """The first rows of the orthonormal cosine transform, times 2 ** 12."""
    rows = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(SIDE) + 0.5) / SIDE) * np.sqrt(2 / SIDE)
    rows[0] /= np.sqrt(2)
    return np.round(rows * 2**12).astype(np.int64)


@cache
def _band_positions() -> list[int]:
    """Four fixed shuffles of the 256 positions, so that every eight bands in a row cover each position once."""
    positions = range(_FREQUENCIES**2)
    return [
        position
        for shuffle in range(BANDS * _BAND_BITS // len(positions))
        for _, position in sorted((hashlib.sha256(bytes([shuffle, n])).digest(), n) for n in positions)
    ]

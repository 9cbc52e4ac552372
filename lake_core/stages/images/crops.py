"""Whether a picture is a copy of a given one, though either may be mirrored, or cropped by a fifth on each side.

The middle of the picture is sought in the given one: first among a grid of boxes, then by moving the best box's edges.
That lays one over the other, and what they have in common is compared. All of it is done on grey thumbnails.
"""

from enum import IntEnum
from functools import cache
from itertools import product

import numpy as np
import numpy.typing as npt
from scipy.ndimage import gaussian_filter
from scipy.optimize import minimize

from lake_core.stages.images.likeness import SIDE

Pixels = npt.NDArray[np.float32]
Interval = tuple[float, float]  # as shares of a side

_MIDDLE = 0.2, 0.8
_CUTS = np.linspace(0, 0.36, 10)  # how far from an edge of the given picture that middle can begin
_INTERVALS = [(start, 1 - end) for start, end in product(_CUTS, repeat=2)]
_COARSE, _FINE = 12, 32  # the sides at which pictures are compared
# Correlations: of the coarse middles, below which a picture is passed over; of their detail; and of all common detail.
_CANDIDATE, _ALIKE, _SAME = 0.85, 0.85, 0.95
_MOST_DIFFERENCE = 6  # grey levels, on average over any eighth by eighth of the common part


class Likeness(IntEnum):
    OTHER = 0
    ALIKE = 1  # such as a copy with a watermark, or another picture on the same template
    SAME = 2


class CopyFinder:
    def __init__(self, grey: npt.NDArray[np.uint8]) -> None:
        self._given = grey.astype(np.float32)
        self._bands = _grid() @ self._given
        boxes = np.einsum("iak,jbk->ijab", self._bands, _grid(), optimize=True)
        self._norms = boxes.std(axis=(2, 3)) * _COARSE + 1

    def likeness(self, grey: npt.NDArray[np.uint8]) -> Likeness:
        pixels = grey.astype(np.float32)
        return max(self._likeness(pixels), self._likeness(pixels[:, ::-1]))

    def _likeness(self, pixels: Pixels) -> Likeness:
        middle, count = _part(pixels, _MIDDLE, _MIDDLE, _COARSE), len(_INTERVALS)
        products = self._bands.reshape(count, -1) @ (_unit(middle) @ _grid()).reshape(count, -1).T
        scores = products / self._norms
        down, across = np.unravel_index(scores.argmax(), scores.shape)
        if scores[down, across] < _CANDIDATE:
            return Likeness.OTHER
        edges, score = self._fitted(pixels, [*_INTERVALS[down], *_INTERVALS[across]])
        if score < _ALIKE:
            return Likeness.OTHER
        (own_down, given_down), (own_across, given_across) = _common(*edges[:2]), _common(*edges[2:])
        own, given = _part(pixels, own_down, own_across, _FINE), _part(self._given, given_down, given_across, _FINE)
        is_same = (
            _detail(own).ravel() @ _detail(given).ravel() >= _SAME and _worst_difference(own, given) <= _MOST_DIFFERENCE
        )
        return Likeness.SAME if is_same else Likeness.ALIKE

    def _fitted(self, pixels: Pixels, start: list[float]) -> tuple[list[float], float]:
        """The top, bottom, left and right of the picture's middle within the given one, and how well it fits there."""
        middle = _detail(_part(pixels, _MIDDLE, _MIDDLE, _FINE))

        def misfit(edges: Pixels) -> float:
            return -float(
                (_detail(_part(self._given, (edges[0], edges[1]), (edges[2], edges[3]), _FINE)) * middle).sum()
            )

        options = {"initial_simplex": np.vstack([start, start + 0.02 * np.eye(4)]), "xatol": 1e-3, "fatol": 1e-3}
        found = minimize(misfit, start, method="Nelder-Mead", options=options)
        return found.x.tolist(), -found.fun


def _common(start: float, stop: float) -> tuple[Interval, Interval]:
    """Along one side, the part that both pictures have, in the picture and in the given one."""
    scale = (stop - start) / (_MIDDLE[1] - _MIDDLE[0])
    origin = start - _MIDDLE[0] * scale
    low, high = max(0, origin), min(1, origin + scale)
    return ((low - origin) / scale, (high - origin) / scale), (low, high)


def _resampling(interval: Interval, side: int) -> Pixels:
    """The matrix that takes this part of a thumbnail's side to `side` pixels, with a triangle filter."""
    step = (interval[1] - interval[0]) * SIDE / side
    centres = interval[0] * SIDE + (np.arange(side) + 0.5) * step
    weights = np.maximum(1e-9, max(1.5, step) - np.abs(centres[:, None] - np.arange(SIDE) - 0.5))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@cache
def _grid() -> Pixels:
    return np.stack([_resampling(interval, _COARSE) for interval in _INTERVALS])


def _part(pixels: Pixels, down: Interval, across: Interval, side: int) -> Pixels:
    return _resampling(down, side) @ pixels @ _resampling(across, side).T


def _unit(pixels: Pixels) -> Pixels:
    """The sum of the products of two of these is their correlation. It is near 0 for one that is all but blank."""
    centred = pixels - pixels.mean()
    return centred / (np.linalg.norm(centred) + 1)


def _detail(pixels: Pixels) -> Pixels:
    """Without the broad shades, which many pictures share."""
    return _unit(pixels - gaussian_filter(pixels, 2))


def _worst_difference(own: Pixels, given: Pixels) -> float:
    """At equal brightness and contrast."""
    difference = (_unit(own) - _unit(given)) * given.std() * _FINE
    return float(np.abs(difference).reshape(8, _FINE // 8, 8, -1).mean(axis=(1, 3)).max())

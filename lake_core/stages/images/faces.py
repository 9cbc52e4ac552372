"""Finding faces with YuNet, and blurring them."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import numpy.typing as npt
from PIL import Image, ImageFilter, ImageOps

Box = tuple[float, float, float, float]  # left, top, width, height
Pixels = npt.NDArray[np.uint8]

# A candidate that scores between these gets a second look, at the size that the model is best at.
_LEAST_SCORE, _SURE_SCORE = 0.3, 0.85
_CONFIRMING_SCORE, _CLOSE_UP = 0.63, 192
_CLOSE_UP_GAIN = _CONFIRMING_SCORE - _LEAST_SCORE
_TURNED_SCALE, _TURNED_PIXELS = 0.35, 1 << 18
_SAME_FACE = 0.3  # the overlap of two boxes
# YuNet sees faces of about 12 to 350 pixels, so a picture is searched at several scales.
_LARGEST_FACE, _SCALE_STEP = 320, 4
_FULL_SCALE_PIXELS, _FIRST_SCALE_OF_LARGER = 1 << 20, 0.75
_TILE = 1600  # it bounds the model's memory
_MARGIN = 0.3  # of a face's size, on each side: hair, ears and jaw identify a person too
_BLUR_RADIUS = 0.4  # of the blurred patch's size


class FaceDetector:
    def __init__(self, model: Path) -> None:
        cv2.setNumThreads(1)
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        self._model = cv2.FaceDetectorYN.create(str(model), "", (320, 320), _LEAST_SCORE, _SAME_FACE)

    def find(self, picture: Image.Image) -> list[Box]:
        """A picture may lie on its side with no tag that says so. A smaller copy is searched in the other turns."""
        boxes = self._upright(picture, _FIRST_SCALE_OF_LARGER if _is_large(picture) else 1, _CONFIRMING_SCORE)
        scale = min(_TURNED_SCALE, (_TURNED_PIXELS / (picture.width * picture.height)) ** 0.5)
        turned = picture
        for turns in (1, 2, 3):
            turned = turned.transpose(Image.Transpose.ROTATE_90)
            boxes += [_turned_back(box, turned.size, turns) for box in self._upright(turned, scale, _SURE_SCORE)]
        return _outermost(boxes + self._filling(picture))

    def _filling(self, picture: Image.Image) -> list[Box]:
        """A face that fills the picture is seen only with a border round it."""
        scale, border = _CLOSE_UP / 2 / max(picture.size), _CLOSE_UP // 6
        small = picture.resize(
            [max(1, round(side * scale)) for side in picture.size], Image.Resampling.BILINEAR, reducing_gap=1
        )
        found = self._in_tile(np.asarray(ImageOps.expand(small, border))[:, :, ::-1])
        return [
            ((x - border) / scale, (y - border) / scale, width / scale, height / scale)
            for x, y, width, height, *_, score in found
            if score >= _SURE_SCORE
        ]

    def _upright(self, picture: Image.Image, first_scale: float, confirming: float) -> list[Box]:
        boxes: list[Box] = []
        scores: list[float] = []
        for scale in _scales(first_scale, min(picture.size)):
            size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
            pixels = np.asarray(picture.resize(size, Image.Resampling.BILINEAR, reducing_gap=1))[:, :, ::-1]
            for left, top in product(_tile_starts(size[0]), _tile_starts(size[1])):
                for x, y, width, height, *_, score in self._in_tile(pixels[top : top + _TILE, left : left + _TILE]):
                    boxes.append(((left + x) / scale, (top + y) / scale, width / scale, height / scale))
                    scores.append(score)
        least = confirming - _CLOSE_UP_GAIN
        candidates = ((boxes[at], scores[at]) for at in sorted(cv2.dnn.NMSBoxes(boxes, scores, least, _SAME_FACE)))
        return [box for box, score in candidates if score >= _SURE_SCORE or self._close_up(picture, box) >= confirming]

    def _close_up(self, picture: Image.Image, box: Box) -> float:
        """The mean of its scores, plain and mirrored. A face keeps its score, and a chance pattern mostly does not."""
        x, y, width, height = box
        reach = 1.5 * max(width, height, 1)
        around = (x + width / 2 - reach, y + height / 2 - reach, x + width / 2 + reach, y + height / 2 + reach)
        pixels = np.asarray(picture.crop(around).resize((_CLOSE_UP, _CLOSE_UP), Image.Resampling.BILINEAR))[:, :, ::-1]
        scores = []
        for view in (pixels, pixels[:, ::-1]):
            found = self._in_tile(view)
            own = (one[-1] for one in found if all(0 < _CLOSE_UP / 2 - one[at] < one[at + 2] for at in (0, 1)))
            scores.append(max(own, default=0))
        return sum(scores) / 2

    def _in_tile(self, pixels: Pixels) -> list[list[float]]:
        self._model.setInputSize((pixels.shape[1], pixels.shape[0]))
        _, faces = self._model.detect(np.ascontiguousarray(pixels))
        return [] if faces is None else faces[np.isfinite(faces).all(axis=1)].tolist()


def _is_large(picture: Image.Image) -> bool:
    return picture.width * picture.height > _FULL_SCALE_PIXELS


def _scales(scale: float, short_side: int) -> Iterator[float]:
    yield scale
    while short_side * scale > _LARGEST_FACE:
        scale /= _SCALE_STEP
        yield scale


def _turned_back(box: Box, size: tuple[int, int], turns: int) -> Box:
    """From a picture of this size that has been turned so often to the left."""
    for _ in range(turns):
        x, y, width, height = box
        box, size = (size[1] - y - height, x, height, width), (size[1], size[0])
    return box


def _outermost(boxes: list[Box]) -> list[Box]:
    """Without those that lie within the blur of a larger one, as the parts of a large face do."""
    kept: list[Box] = []
    for x, y, width, height in sorted(boxes, key=lambda one: -one[2] * one[3]):
        patches = map(_with_margin, kept)
        if not any(left <= x <= right - width and top <= y <= bottom - height for left, top, right, bottom in patches):
            kept.append((x, y, width, height))
    return kept


def _with_margin(face: Box) -> tuple[int, int, int, int]:
    """Left, top, right and bottom."""
    x, y, width, height = face
    return (
        int(x - _MARGIN * width),
        int(y - _MARGIN * height),
        int(x + (1 + _MARGIN) * width) + 1,
        int(y + (1 + _MARGIN) * height) + 1,
    )


def _tile_starts(length: int) -> range:
    return range(0, max(1, length - _LARGEST_FACE), _TILE - _LARGEST_FACE)


def blur(picture: Image.Image, face: Box) -> float:
    """In place. It returns the share of the picture that it has blurred."""
    left, top, right, bottom = np.clip(_with_margin(face), 0, picture.size * 2).tolist()
    if left < right and top < bottom:
        patch = picture.crop((left, top, right, bottom))
        picture.paste(patch.filter(ImageFilter.GaussianBlur(_BLUR_RADIUS * max(patch.size))), (left, top))
    return (right - left) * (bottom - top) / (picture.width * picture.height)

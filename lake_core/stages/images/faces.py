"""Finding faces with YuNet, and blurring them."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import numpy.typing as npt
from PIL import Image, ImageFilter

Box = tuple[float, float, float, float]  # left, top, width, height
Pixels = npt.NDArray[np.uint8]

# A candidate that scores between these gets a second look, at the size that the model is best at.
_LEAST_SCORE, _SURE_SCORE = 0.3, 0.85
_CONFIRMING_SCORE, _CLOSE_UP = 0.63, 192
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
        boxes: list[Box] = []
        scores: list[float] = []
        for scale in _scales(*picture.size):
            size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
            pixels = np.asarray(picture.resize(size, Image.Resampling.BILINEAR))[:, :, ::-1]
            for left, top in product(_tile_starts(size[0]), _tile_starts(size[1])):
                for x, y, width, height, *_, score in self._in_tile(pixels[top : top + _TILE, left : left + _TILE]):
                    boxes.append(((left + x) / scale, (top + y) / scale, width / scale, height / scale))
                    scores.append(score)
        candidates = ((boxes[at], scores[at]) for at in sorted(cv2.dnn.NMSBoxes(boxes, scores, 0, _SAME_FACE)))
        return [
            box
            for box, score in candidates
            if score >= _SURE_SCORE or self._close_up(picture, box) >= _CONFIRMING_SCORE
        ]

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


def _scales(width: int, height: int) -> Iterator[float]:
    scale = 1 if width * height <= _FULL_SCALE_PIXELS else _FIRST_SCALE_OF_LARGER
    yield scale
    while min(width, height) * scale > _LARGEST_FACE:
        scale /= _SCALE_STEP
        yield scale


def _tile_starts(length: int) -> range:
    return range(0, max(1, length - _LARGEST_FACE), _TILE - _LARGEST_FACE)


def blur(picture: Image.Image, face: Box) -> None:
    """In place."""
    x, y, width, height = face
    left, top = max(0, int(x - _MARGIN * width)), max(0, int(y - _MARGIN * height))
    right = min(picture.width, int(x + (1 + _MARGIN) * width) + 1)
    bottom = min(picture.height, int(y + (1 + _MARGIN) * height) + 1)
    if left < right and top < bottom:
        patch = picture.crop((left, top, right, bottom))
        picture.paste(patch.filter(ImageFilter.GaussianBlur(_BLUR_RADIUS * max(patch.size))), (left, top))

"""Reading the text in a picture with PP-OCR: one model finds the lines, and a second reads each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import numpy.typing as npt
import yaml
from PIL import Image

from lake_core.runtime.onnx import session_of
from lake_core.stages.images.layout import Corners, Line, in_rows, text_of

Pixels = npt.NDArray[np.uint8]  # blue, green, red

# Detection. The normalisation and the thresholds are those of the model's makers.
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
_IS_TEXT, _IS_LINE, _GROWTH = 0.2, 0.45, 1.4
_FIRST_LOOK, _MAY_BE_TEXT = 0.62, 0.2  # the scale at which most photographs are seen to have no text
_SIDE_STEP, _MOST_PIXELS, _FEWEST_PIXELS = 32, 4 << 20, 320 * 320
# Recognition.
_HEIGHT, _NARROWEST, _WIDEST = 48, 96, 4096
_IS_SPACE = 0.1
_SURE, _LEGIBLE = 0.85, 0.5  # mean probabilities. Below the first, a line is also read upside down


class TextReader:
    def __init__(self, detection: Path, recognition: Path, alphabet: Path) -> None:
        cv2.setNumThreads(1)
        self._detection, self._recognition = session_of(detection), session_of(recognition)
        listed = yaml.load(alphabet.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._alphabet = ["", *map(str, listed["PostProcess"]["character_dict"]), " "]

    def rows(self, picture: Image.Image) -> list[list[Line]]:
        """From the top down, each with the pieces of text that continue one another."""
        pixels = np.ascontiguousarray(np.asarray(picture)[:, :, ::-1])
        lines = (self._either_way_up(pixels, corners) for corners in self._find(pixels))
        return in_rows([line for line in lines if line.text.strip() and line.confidence >= _LEGIBLE])

    def text(self, picture: Image.Image) -> str:
        return text_of(self.rows(picture))

    def _find(self, pixels: Pixels) -> Iterator[Corners]:
        size = np.array(pixels.shape[1::-1])
        scale = (np.clip(size.prod(), _FEWEST_PIXELS, _MOST_PIXELS) / size.prod()) ** 0.5
        if self._chances(pixels, _FIRST_LOOK * scale).max() < _MAY_BE_TEXT:
            return
        chances = self._chances(pixels, scale)
        contours, _ = cv2.findContours((chances > _IS_TEXT).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        for contour in contours:
            middle, (width, height), angle = cv2.minAreaRect(contour)
            if min(width, height) >= 2 and _mean_within(chances, contour) >= _IS_LINE:
                growth = _GROWTH * width * height / (width + height)  # the model marks only a line's core
                corners = cv2.boxPoints((middle, (width + growth, height + growth), angle))
                yield _along_its_length((corners * size / chances.shape[::-1]).astype(np.float32))

    def _chances(self, pixels: Pixels, scale: float) -> npt.NDArray[np.float32]:
        """That each pixel of a scaled copy is in the core of a line."""
        size = [max(1, round(side * scale / _SIDE_STEP)) * _SIDE_STEP for side in pixels.shape[1::-1]]
        resized = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
        return _run(self._detection, ((resized / np.float32(255) - _MEAN) / _DEVIATION).astype(np.float32, copy=False))[
            0
        ]

    def _either_way_up(self, pixels: Pixels, corners: Corners) -> Line:
        line = self._read(pixels, corners)
        is_long = np.linalg.norm(corners[1] - corners[0]) > 2.5 * line.height
        is_steep = abs(line.direction[1]) > abs(line.direction[0])
        if is_long and (is_steep or line.confidence < _SURE):
            return max(line, self._read(pixels, np.roll(corners, 2, axis=0)), key=lambda one: one.confidence)
        return line

    def _read(self, pixels: Pixels, corners: Corners) -> Line:
        width, height = (max(1, round(float(np.linalg.norm(corners[at] - corners[0])))) for at in (1, 3))
        level = np.array([(0, 0), (width, 0), (0, height)], np.float32)
        turn = cv2.getAffineTransform(corners[[0, 1, 3]], level)
        strip = cv2.warpAffine(pixels, turn, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        width = int(np.clip(round(width * _HEIGHT / height), 8, _WIDEST))
        padded = np.zeros((_HEIGHT, max(width, _NARROWEST), 3), np.float32)
        how = cv2.INTER_AREA if height > _HEIGHT else cv2.INTER_LINEAR
        padded[:, :width] = cv2.resize(strip, (width, _HEIGHT), interpolation=how) / 127.5 - 1
        chances = _run(self._recognition, padded)
        best = chances.argmax(axis=1)
        best[(best == 0) & (chances[:, -1] > _IS_SPACE)] = len(self._alphabet) - 1  # the model is slow to see a space
        steps = np.flatnonzero((best != 0) & (best != np.concatenate([[0], best[:-1]])))
        characters = [self._alphabet[number] for number in best[steps]]
        places = np.repeat((steps + 0.5) / len(best) * padded.shape[1] / width, [*map(len, characters)])
        confidence = float(chances[steps].max(axis=1).mean()) if len(steps) else 0
        return Line("".join(characters), corners, places.tolist(), confidence)


def _run(session: Any, picture: npt.NDArray[np.float32]) -> npt.NDArray[np.float32]:
    return session.run(None, {session.get_inputs()[0].name: picture.transpose(2, 0, 1)[None]})[0][0]


def _mean_within(chances: npt.NDArray[np.float32], contour: Any) -> float:
    left, top, width, height = cv2.boundingRect(contour)
    mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [contour - (left, top)], (1,))
    return float(chances[top : top + height, left : left + width][mask > 0].mean())


def _along_its_length(clockwise: Corners) -> Corners:
    """Starting at the corner from which the text runs most nearly to the right. A short word may be tall."""
    starts = [np.roll(clockwise, -at, axis=0) for at in range(4)]
    lengths = [float(np.linalg.norm(one[1] - one[0])) for one in starts]
    fitting = [at for at in range(4) if 1.5 * lengths[at] >= max(lengths)]
    return starts[max(fitting, key=lambda at: (starts[at][1, 0] - starts[at][0, 0]) / lengths[at])]

"""From a picture's file to upright RGB pixels of the size that a model takes."""

import io
import math

import numpy as np

from lake_format.errors import MissingExtraError
from lake_reader.packing import Array

try:
    import cv2
    from PIL import ExifTags, Image
except ModuleNotFoundError as error:
    raise MissingExtraError.of_package("pillow opencv-python-headless", "Decoding pictures") from error

# A random crop has this share of the picture's area, and this aspect ratio relative to the output's, as in Inception.
_AREAS = 0.08, 1.0
_WIDEST = 4 / 3
_TRIES = 10
_MOST_FILTERED = 4  # a picture that shrinks more than this is averaged, which is quicker than a wide filter
DRAWS = 2 * _TRIES + 3  # the numbers from 0 to 1 that one picture's crop and flip take

# By EXIF orientation: whether rows and columns change places, and then the direction of the rows and of the columns.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}

# These flags name only the scale; the colours have a flag of their own.
_REDUCTIONS = {8: cv2.IMREAD_REDUCED_GRAYSCALE_8, 4: cv2.IMREAD_REDUCED_GRAYSCALE_4, 2: cv2.IMREAD_REDUCED_GRAYSCALE_2}

Box = tuple[float, float, float, float]  # left, top, width and height, as shares of the upright picture's


def decode_into(out: Array, file: Array, random_crop: bool, flip: bool, draws: list[float]) -> None:
    """OpenCV is the quicker at JPEG and at resizing. Pillow decodes the rest, as it did when the lake checked them."""
    out_height, out_width, _ = out.shape
    with Image.open(io.BytesIO(file.data), formats=("JPEG", "PNG", "WEBP", "GIF")) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation) if "exif" in image.info else None
        swapped, down, across = _TURNS.get(orientation or 1, (False, 1, 1))
        width, height = image.size[::-1] if swapped else image.size
        shape = out_width / out_height / (width / height)
        box = _random_box(shape, draws) if random_crop else _centre_box(shape)
        shrinking = min(box[2] * width / out_width, box[3] * height / out_height)
        is_plain_jpeg = image.format == "JPEG" and image.mode in ("RGB", "L")
        pixels = _jpeg(file, shrinking) if is_plain_jpeg else None
        if pixels is None:
            pixels = _rgb(image)
    upright = (pixels.swapaxes(0, 1) if swapped else pixels)[::down, ::across]
    _resize_into(out, upright[_span(box[1], box[3], upright.shape[0]), _span(box[0], box[2], upright.shape[1])])
    if flip and draws[-1] < 0.5:
        cv2.flip(out, 1, out)


def _centre_box(shape: float) -> Box:
    """The largest of this shape, which is the box's width over its height, both as shares."""
    width, height = min(1, shape), min(1, 1 / shape)
    return (1 - width) / 2, (1 - height) / 2, width, height


def _random_box(shape: float, draws: list[float]) -> Box:
    for attempt in range(_TRIES):
        area = _AREAS[0] + draws[2 * attempt] * (_AREAS[1] - _AREAS[0])
        own_shape = shape * _WIDEST ** (2 * draws[2 * attempt + 1] - 1)
        width, height = math.sqrt(area * own_shape), math.sqrt(area / own_shape)
        if width <= 1 and height <= 1:
            return draws[-3] * (1 - width), draws[-2] * (1 - height), width, height
    return _centre_box(shape)


def _span(start: float, share: float, pixels: int) -> slice:
    length = max(1, round(share * pixels))
    first = min(round(start * pixels), pixels - length)
    return slice(first, first + length)


def _jpeg(file: Array, shrinking: float) -> Array | None:
    """At 1/2, 1/4 or 1/8 of its size, if that leaves enough pixels."""
    reduced = next((flag for factor, flag in _REDUCTIONS.items() if shrinking >= factor), 0)
    return cv2.imdecode(file, reduced | cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)


def _rgb(image: Image.Image) -> Array:
    if image.mode.startswith("I"):  # 16 bits of grey, which Pillow's own conversion would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        # On white, unless the picture is itself white. The lake's rules judge it in the same way.
        layer = image.convert("RGBA")
        white, black = (
            np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, ground), layer).convert("RGB"))
            for ground in ("white", "black")
        )
        return white if _contrast(white) * 8 >= _contrast(black) else black
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _contrast(pixels: Array) -> int:
    return int(np.ptp(pixels, axis=(0, 1)).max())


def _resize_into(out: Array, pixels: Array) -> None:
    """Detail that is too fine for the output is smoothed away first, or it would show as moiré."""
    size = out.shape[1], out.shape[0]
    shrinking = pixels.shape[1] / size[0], pixels.shape[0] / size[1]
    if max(shrinking) > _MOST_FILTERED:
        cv2.resize(pixels, size, out, interpolation=cv2.INTER_AREA)
        return
    if max(shrinking) > 1:
        pixels = cv2.sepFilter2D(pixels, -1, _triangle(shrinking[0]), _triangle(shrinking[1]))
    cv2.resize(pixels, size, out, interpolation=cv2.INTER_LINEAR)


def _triangle(radius: float) -> Array:
    """The kernel of an antialiased bilinear filter."""
    weights = [radius - abs(offset) for offset in range(1 - math.ceil(radius), math.ceil(radius))]
    return np.array(weights, np.float32) / sum(weights)

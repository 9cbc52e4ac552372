"""Decoding an image file, and what follows from its pixels."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt
from PIL import ExifTags, Image, ImageSequence

from lake_core.settings.images import MOST_PIXELS
from lake_core.stages.images.likeness import SIDE
from lake_core.stages.images.metadata_removal import MALFORMED, STRIPPERS

# Pillow's other decoders are little used on untrusted files, and one of them runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_JPEG_QUALITY = 95
_LONGEST_JPEG = 65500
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Undecodable(Exception):
    pass


class TooManyPixels(Exception):
    pass


@dataclass(frozen=True)
class Picture:
    width: int  # upright, like the height and the thumbnail
    height: int
    thumbnail: Image.Image  # RGB, SIDE by SIDE
    stripped: bytes  # the file without metadata

    @property
    def contrast(self) -> int:
        return _contrast(self.thumbnail)


@contextmanager
def opened(data: bytes) -> Iterator[Image.Image]:
    """An image whose header has been read. Whatever its content makes Pillow raise becomes `Undecodable`."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            yield image
    except (MemoryError, TooManyPixels):
        raise
    except Image.DecompressionBombError:
        raise TooManyPixels from None
    except Exception:
        raise Undecodable from None


def decode(data: bytes, max_pixels: int) -> Picture:
    with opened(data) as image:
        width, height = image.size
        if width * height > max_pixels:
            raise TooManyPixels
        # A JPEG is read to its end all the same, but at a fraction of its size.
        drafted = image.draft(None, (SIDE, SIDE))
        image.load()
        if drafted is None:
            width, height = image.size  # Pillow turns a TIFF as it loads
        orientation = _orientation(image)
        thumbnail = _upright(_thumbnail(image, drafted[1] if drafted else None), orientation)
        if orientation >= 5:
            width, height = height, width
        return Picture(width, height, thumbnail, _stripped(data, image, orientation))


def grey_thumbnail(data: bytes) -> npt.NDArray[np.uint8] | None:
    """What pictures are compared by. None for a file that no settings would decode."""
    with suppress(TooManyPixels, Undecodable):
        return np.asarray(decode(data, MOST_PIXELS).thumbnail.convert("L"))
    return None


def resized(picture: Picture, short_side: int) -> Picture:
    """Upright."""
    scale = short_side / min(picture.width, picture.height)
    width, height = round(picture.width * scale), round(picture.height * scale)
    with opened(picture.stripped) as image:
        image.draft(None, (2 * short_side, 2 * short_side))
        small = _upright(_plain(image), _orientation(image)).resize((width, height), Image.Resampling.LANCZOS)
    return replace(picture, width=width, height=height, stripped=encoded_like(picture.stripped, small))


def encoded_like(original: bytes, picture: Image.Image) -> bytes:
    """A photograph's format gives JPEG, and any other PNG, which keeps sharp edges and transparency."""
    with opened(original) as image:
        is_photograph = image.format in ("JPEG", "WEBP") and not image.has_transparency_data
        profile = None if image.mode == "CMYK" else image.info.get("icc_profile")
    out, picture.info = io.BytesIO(), {}
    if is_photograph and max(picture.size) <= _LONGEST_JPEG:
        picture.save(out, "JPEG", quality=_JPEG_QUALITY, icc_profile=profile)
    else:
        picture.save(out, "PNG", icc_profile=profile)
    return out.getvalue()


def frames(data: bytes) -> Iterator[Image.Image]:
    """Upright, in grey or RGB, with any transparency."""
    with opened(data) as image:
        image.load()  # Pillow turns a TIFF as it loads
        orientation = _orientation(image)
        for frame in ImageSequence.Iterator(image):
            yield _upright(_plain(frame), orientation)


def views(frame: Image.Image) -> list[Image.Image]:
    """In RGB: as it is shown, and with what its transparent parts hide, which many loaders give."""
    if not frame.has_transparency_data:
        return [frame.convert("RGB")]
    bare = frame.convert("RGB")
    hidden = np.asarray(bare)[np.asarray(frame.getchannel("A")) < 128]
    shown = _on_a_ground(frame.convert("RGBA"))
    return [shown, bare] if len(hidden) and np.ptp(hidden, axis=0).any() else [shown]


def as_shown(data: bytes) -> Image.Image:
    """Upright RGB, for a model."""
    return views(next(frames(data)))[0]


def _plain(image: Image.Image) -> Image.Image:
    """Grey or RGB of eight bits, with any transparency as a channel."""
    image = _eight_bits(image)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return image.convert(f"{mode}A" if image.has_transparency_data else mode)


def _orientation(image: Image.Image) -> int:
    try:
        value = image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # broken metadata does not spoil a picture, and is about to go
        return 1
    return int(value) if value in _TURNS else 1


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey levels where it should scale them."""
    if not image.mode.startswith(("I", "F")):
        return image
    levels = np.nan_to_num(np.asarray(image, np.float32))
    top = 65535 if image.mode.startswith("I;16") else max(float(levels.max()), 1)
    return Image.fromarray((levels * (255 / top)).clip(0, 255).round().astype(np.uint8))


def _thumbnail(image: Image.Image, box: tuple[float, float, float, float] | None) -> Image.Image:
    image = _eight_bits(image)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    small = (image if image.mode == mode else image.convert(mode)).resize((SIDE, SIDE), Image.Resampling.BILINEAR, box)
    return small if mode == "RGB" else _on_a_ground(small)


def _on_a_ground(image: Image.Image) -> Image.Image:
    """On white, as copies in formats without transparency have it, unless the picture is itself white."""
    white, black = (
        Image.alpha_composite(Image.new("RGBA", image.size, colour), image) for colour in ("white", "black")
    )
    return (white if _contrast(white) * 8 >= _contrast(black) else black).convert("RGB")


def _contrast(thumbnail: Image.Image) -> int:
    return max(int(np.ptp(np.asarray(band))) for band in thumbnail.split())


def _stripped(data: bytes, image: Image.Image, orientation: int) -> bytes:
    if strip := STRIPPERS.get(image.format or ""):
        with suppress(*MALFORMED):
            return strip(data, orientation)
        raise Undecodable
    # In the other formats metadata and pixels are not cleanly apart, so the pixels move to a PNG.
    if image.mode not in ("1", "L", "LA", "RGB", "RGBA", "I;16", "I;16B"):
        image = _eight_bits(image).convert("RGBA" if image.has_transparency_data else "RGB")
    out = io.BytesIO()
    _upright(image, orientation).save(out, "PNG", compress_level=3)
    return STRIPPERS["PNG"](out.getvalue(), 1)

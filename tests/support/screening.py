"""Pictures with personal data, and a second face detector by which to judge what screening leaves."""

import io
import os
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from tests.support.pictures import encoded

# Of the public photographs, those that show a person. A vision model labelled them.
WITH_PEOPLE = {"1418519", "159550", "162520", "2190188", "2389166", "2670327", "5055743", "6292444", "7062219"}


def decoded(data):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")


@cache
def _centerface():
    import cv2

    return cv2.dnn.readNetFromONNX(str(Path(os.environ["LAKE_IMAGE_MODELS"], "centerface.onnx")))


def faces_in(data, least_score):
    """CenterFace's, each as its middle and its height."""
    from scipy.ndimage import maximum_filter

    pixels = np.asarray(decoded(data), np.float32)
    padded = np.pad(pixels, [(0, -pixels.shape[0] % 32), (0, -pixels.shape[1] % 32), (0, 0)])
    _centerface().setInput(padded.transpose(2, 0, 1)[None])
    [[heat]], [[heights, _]] = _centerface().forward(["537", "538"])
    peaks = np.argwhere((heat >= least_score) & (heat == maximum_filter(heat, 5)))
    return [(4 * x + 2, 4 * y + 2, 4 * float(np.exp(heights[y, x]))) for y, x in peaks]


def written_on(picture, line, value, place=(20, 20), size=20, *, colours=("black", "white"), angle=0, font=None):
    """The picture with a line of text on a plate, and a mask of the pixels that `value`, a part of it, has."""
    font = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)
    layer, mask = Image.new("RGBA", picture.size), Image.new("L", picture.size)
    draw, (ink, plate) = ImageDraw.Draw(layer), colours
    if plate:
        left, top, right, bottom = draw.textbbox(place, line, font)
        draw.rectangle((left - 6, top - 5, right + 6, bottom + 5), plate)
    draw.text(place, line, ink, font, stroke_width=0 if plate else 1, stroke_fill="black")
    before = font.getlength(line[: line.index(value)])
    ImageDraw.Draw(mask).text((place[0] + before, place[1]), value, 255, font)
    layer, mask = (one.rotate(angle, Image.Resampling.BICUBIC) for one in (layer, mask))
    return Image.alpha_composite(picture.convert("RGBA"), layer).convert("RGB"), np.asarray(mask) > 128


def is_blacked_out(data, mask):
    """Whether the value's pixels, and those between its strokes, are black."""
    from scipy.ndimage import binary_dilation

    return (np.asarray(decoded(data))[binary_dilation(mask)].max(axis=1) < 30).mean() > 0.97


def note(line, kind="PNG", ground="lightblue"):
    return encoded(written_on(Image.new("RGB", (480, 160), ground), line, line, (20, 60))[0], kind)


def scanned(*pages):
    """A PDF of pictures of pages, each given as the lines of its columns."""
    pictures = []
    for columns in pages:
        pictures.append(Image.new("RGB", (1000, 400), "white"))
        for at, lines in enumerate(columns):
            ImageDraw.Draw(pictures[-1]).text((40 + 490 * at, 60), "\n".join(lines), "black", font_size=20, spacing=12)
    pictures[0].save(out := io.BytesIO(), "PDF", save_all=True, append_images=pictures[1:], quality=90)
    return out.getvalue()

"""Pictures for the pages. Each is drawn anew, so no landed file reaches the browser's decoders."""

import io

import numpy as np

from lake_core.review.browser.request import Request
from lake_core.review.records import pictures_in
from lake_core.runtime.chunks import read_columns
from lake_core.settings.images import MOST_PIXELS
from lake_format.errors import LakeError
from lake_format.schema import IMAGES

_SMALL, _LARGE = 320, 1400
_UNSHOWN = "cannot be decoded"


def picture(request: Request) -> bytes:
    from PIL import Image, ImageDraw

    from lake_core.stages.images import pictures

    number, row = request.place
    chunk = request.records.chunks[number]
    chunk = chunk.up_to("extracted") if "original" in request.query else chunk
    [values] = read_columns(request.records.store, chunk, ["image", IMAGES], np.array([row])).to_pylist()
    if not (files := pictures_in(values)[request.count("number") :]):
        raise LakeError("The record has no such picture.")
    try:
        pictures.decode(files[0], MOST_PIXELS)
        shown = pictures.as_shown(files[0])
    except (pictures.Undecodable, pictures.TooManyPixels):
        shown = Image.new("RGB", (_SMALL, _SMALL // 2), "grey")
        ImageDraw.Draw(shown).text((_SMALL / 2, _SMALL / 4), _UNSHOWN, "white", anchor="mm", font_size=24)
    shown.thumbnail((_LARGE, _LARGE) if "large" in request.query else (_SMALL, _SMALL))
    shown.info = {}
    shown.save(out := io.BytesIO(), "WEBP", quality=85, method=0)
    return out.getvalue()

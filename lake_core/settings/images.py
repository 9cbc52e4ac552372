"""A source's `images:` mapping."""

from typing import Annotated, Literal

from pydantic import Field

from lake_core.settings.section import Count, Section

MOST_PIXELS = 175_000_000  # Pillow refuses a few million more


class ImageSettings(Section):
    faces: Literal["blur", "drop", "keep"] = "blur"
    """What to do with [faces](images.md#screening). `drop` removes the whole record, and `keep` does not look for
    faces."""
    text: Literal["redact", "drop", "keep"] = "redact"
    """What to do with personal data that is written in a picture. `redact` covers it in black, `drop` removes the whole
    record, and `keep` does not look for it."""
    max_pixels: Annotated[Count, Field(le=MOST_PIXELS)] = 64_000_000
    """A picture with more pixels is removed without being decoded. At 4 bytes a pixel, the default keeps a worker well
    under 2 GB."""
    min_side: Annotated[int, Field(ge=1)] = 32
    """A picture whose shorter side has fewer pixels is removed. Such pictures are mostly icons and tracking pixels."""
    max_aspect_ratio: Annotated[float, Field(ge=1)] = 5.0
    """A picture is removed if its long side is more than this many times its short side. The default removes banners
    and dividing lines."""
    min_contrast: Annotated[int, Field(ge=0, le=255)] = 8
    """A picture is removed as blank if its thumbnail spans fewer levels than this in every colour. 0 keeps blank
    pictures."""
    resize: Annotated[int, Field(ge=16)] | None = None
    """[Shrinks](images.md#resizing) each larger picture until its shorter side has this many pixels."""

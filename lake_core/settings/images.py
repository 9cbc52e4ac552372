"""A source's `images:` mapping."""

from typing import Annotated, Literal

from pydantic import Field

from lake_core.settings.section import Count, Section

MOST_PIXELS = 175_000_000  # Pillow refuses a few million more


class ImageSettings(Section):
    faces: Literal["blur", "drop", "keep"] = "blur"
    """What to do with [faces](images.md#screening). `drop` removes the record."""
    text: Literal["redact", "drop", "keep"] = "redact"
    """The same, for personal data that is written in a picture."""
    max_pixels: Annotated[Count, Field(le=MOST_PIXELS)] = 64_000_000
    """Checked before decoding. At 4 bytes a pixel, the default keeps a worker well under 2 GB."""
    min_side: Annotated[int, Field(ge=1)] = 32
    """In pixels. Smaller pictures are mostly icons and tracking pixels."""
    max_aspect_ratio: Annotated[float, Field(ge=1)] = 5.0
    """The long side over the short one. Banners and rules lie beyond the default."""
    min_contrast: Annotated[int, Field(ge=0, le=255)] = 8
    """The range of levels in a small copy of the picture, below which it is blank. 0 keeps blank ones."""
    resize: Annotated[int, Field(ge=16)] | None = None
    """[Shrink](images.md#resizing) a larger picture until its shorter side has this many pixels."""

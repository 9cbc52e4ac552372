"""A source's settings for reading its files."""

from typing import Literal

from lake_core.settings.section import Content


class ReadingSettings(Content):
    """Everything that shapes how a raw record becomes a document, and nothing else: it is in the cache key."""

    text_field: str = "text"
    license_field: str | None = None
    extractor: Literal["resiliparse", "trafilatura"] = "resiliparse"

"""A source's settings for reading its files."""

from typing import Annotated, Literal

from pydantic import Field

from lake_core.settings.section import Content

# A field's name, or a path through nested fields such as `meta.url`.
FieldName = Annotated[str, Field(min_length=1)]


class ReadingSettings(Content):
    """Everything that shapes how a raw record becomes a document, and nothing else: it is in the cache key."""

    # A field that is left at its default is also looked for under its usual other names.
    text_field: FieldName = "text"  # for images, the caption
    messages_field: FieldName = "messages"
    image_field: FieldName = "image"
    id_field: FieldName = "id"
    url_field: FieldName = "url"
    license_field: FieldName | None = None
    extra_fields: tuple[FieldName, ...] = ()  # carried into the `metadata` column
    extractor: Literal["resiliparse", "trafilatura"] = "resiliparse"

"""A source's settings for reading its files."""

from typing import Any, Literal, Self

from pydantic import model_validator

from lake_core.settings.chat import ChatSettings
from lake_core.settings.section import Content, FieldName


class ReadingSettings(Content):
    """Everything that shapes how a raw record becomes a document, and nothing else: it is in the cache key."""

    text_field: FieldName = "text"
    """The field of a record that holds its text or caption. If this or one of the next four settings is left at its
    default, [other common names](formats.md#fields) for the field are recognised too."""
    messages_field: FieldName = "messages"
    """The field with a conversation's turns."""
    image_field: FieldName = "image"
    """The field with a picture, or with the [pictures of a conversation](conversations.md#pictures)."""
    id_field: FieldName = "id"
    """The field with the record's own id."""
    url_field: FieldName = "url"
    """The field with the record's URL."""
    license_field: FieldName | None = None
    """The field with the record's own licence."""
    extra_fields: tuple[FieldName, ...] = ()
    """More fields to keep. They are published in the `metadata` column."""
    ignore_fields: tuple[FieldName, ...] = ()
    """Fields to leave out without the build's warning about unused fields."""
    extractor: Literal["lake", "resiliparse", "trafilatura"] = "lake"
    """The extractor that finds the [main text](web-pages.md) of an HTML page."""
    ocr: bool = False
    """`true` reads the [scanned pages](formats.md#scanned-pdfs) of PDFs with OCR. Needs the `images` extra."""
    chat: ChatSettings = ChatSettings()
    """Which fields hold the parts of a [conversation](conversations.md#layouts), for `kind: chat`. A field that you do
    not name is looked for under its common names."""

    @model_validator(mode="after")
    def _chat_is_for_conversations(self) -> Self:
        if self.kind != "chat" and self.chat != ChatSettings():
            raise ValueError("`chat` describes conversations, so it needs `kind: chat`")
        return self

    @property
    def has_conversations(self) -> bool:
        return self.modality == "text" and self.kind == "chat"

    def identity(self) -> dict[str, Any]:
        unused = {"chat": not self.has_conversations, "ocr": not self.ocr}
        return self.model_dump(mode="json", exclude={name for name in unused if unused[name]})

"""A source's settings for reading its files."""

from typing import Any, Literal, Self

from pydantic import model_validator

from lake_core.settings.chat import ChatSettings
from lake_core.settings.section import Content, FieldName


class ReadingSettings(Content):
    """Everything that shapes how a raw record becomes a document, and nothing else: it is in the cache key."""

    text_field: FieldName = "text"
    """The [field](formats.md#fields) with the text or caption. This and the next four default to the usual names."""
    messages_field: FieldName = "messages"
    """The field with a conversation's turns."""
    image_field: FieldName = "image"
    """The field with a picture, or with a [conversation's](conversations.md#pictures)."""
    id_field: FieldName = "id"
    """The field with the record's own id."""
    url_field: FieldName = "url"
    """The field with its URL."""
    license_field: FieldName | None = None
    """The field with its licence."""
    extra_fields: tuple[FieldName, ...] = ()
    """Fields that are carried into the `metadata` column."""
    ignore_fields: tuple[FieldName, ...] = ()
    """Fields that are left out with no warning."""
    extractor: Literal["lake", "resiliparse", "trafilatura"] = "lake"
    """What finds the [main text](web-pages.md) of an HTML page."""
    ocr: bool = False
    """Whether to read the [scanned pages](formats.md#scanned-pdfs) of PDFs. It needs the extra `images`."""
    chat: ChatSettings = ChatSettings()
    """How [conversations](conversations.md#layouts) are laid out."""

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

"""A source's settings for reading its files."""

from typing import Any, Literal, Self

from pydantic import model_validator

from lake_core.settings.chat import ChatSettings
from lake_core.settings.section import Content, FieldName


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
    ignore_fields: tuple[FieldName, ...] = ()  # known to be left out, so that no warning names them
    extractor: Literal["lake", "resiliparse", "trafilatura"] = "lake"
    chat: ChatSettings = ChatSettings()

    @model_validator(mode="after")
    def _chat_is_for_conversations(self) -> Self:
        if self.kind != "chat" and self.chat != ChatSettings():
            raise ValueError("`chat` describes conversations, so it needs `kind: chat`")
        return self

    @property
    def has_conversations(self) -> bool:
        """In the one form, with tools, rejected answers and labels."""
        return self.modality == "text" and self.kind == "chat" and not self.chat.as_given

    def identity(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=set() if self.has_conversations else {"chat"})

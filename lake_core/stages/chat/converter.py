"""From a raw record to a conversation in the one form."""

import json
from collections.abc import Iterator
from typing import Any

import xxhash

from lake_core.settings.reading import ReadingSettings
from lake_core.stages.chat import pictures
from lake_core.stages.chat.faults import faults
from lake_core.stages.chat.layouts import Conversation, Layout
from lake_core.stages.chat.parts import text_of
from lake_core.stages.chat.plain import render
from lake_core.stages.chat.trees import as_conversation
from lake_core.stages.chat.turns import is_blank
from lake_core.stages.extract.conversion import Content, Converter, Document, Refused, exactly
from lake_core.stages.extract.fields import ID_NAMES, URL_NAMES, fold, is_plain_name, listed
from lake_core.stages.extract.problems import SOLUTIONS, is_for_verifier
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.remarks import unused_field
from lake_core.stages.extract.values import to_json


class ConversationConverter(Converter):
    def __init__(self, settings: ReadingSettings) -> None:
        super().__init__(settings)
        chat = settings.chat
        named = [value for value in chat.model_dump().values() if isinstance(value, str)]
        named += [settings.messages_field, *chat.context, *chat.ignore, *settings.extra_fields, *settings.ignore_fields]
        named += [settings.id_field, settings.url_field, settings.license_field or "", *ID_NAMES, *URL_NAMES[:1]]
        self._kept_elsewhere = {fold(name).partition(".")[0] for name in named}
        self._reads_trees = not chat.prompt and settings.messages_field == "messages"
        self.picture_fields = pictures.FIELDS if settings.image_field == "image" else (fold(settings.image_field),)
        self._last: tuple[Conversation, list[str]] | None = None

    def convert(self, record: RawRecord, name: str) -> Document:
        """Its key follows its first question, so that all answers to one prompt fall in one split."""
        self._last, self.pictures = None, []
        read = as_conversation(record) if self._reads_trees else record
        document = super().convert(read, name)
        if document[0] or self._last is None:
            self._last = None
            return document
        if read is not record:
            self._last[1].extend(read.remarks)
        turns = self._last[0].messages
        asked = text_of(next((turn for turn in turns if turn["role"] == "user"), turns[0])["content"])
        return (*document[:2], xxhash.xxh3_64_intdigest(" ".join(asked.casefold().split()).encode()), *document[3:])

    def more(self) -> tuple[Any, ...]:
        if self._last is None:
            return None, None, None
        conversation, _ = self._last
        tools, rejected = (part and to_json(part) for part in (conversation.tools, conversation.rejected))
        return tools, rejected, conversation.label

    def remarks(self, record: RawRecord, document: Document) -> list[str]:
        return self._last[1] if self._last else []

    def _content(self, record: RawRecord, fields: dict[str, Any]) -> Content:
        if record.form == "image":
            raise Refused("skipped", "a picture, which is read with the conversations that name it")
        if record.form not in ("json", "row"):
            raise Refused("skipped", "not a record with fields; a conversation is a JSON object with `messages`")
        layout = Layout(exactly(record, fields, dict), self._settings)
        conversation = layout.conversation()
        conversation, self.pictures = pictures.with_pictures(conversation, self._picture_field(layout))
        if all(is_blank(turn) and len(turn) == 2 for turn in conversation.messages):
            raise Refused("no_text", "no message has any content")
        for rule, detail in faults(conversation):
            if rule not in self._settings.chat.allow:
                raise Refused(rule, detail + (f". The record has: {listed(fields)}" if rule == "no_answer" else ""))
        self._answers = self._for_verifier(layout, conversation)
        self._last = conversation, sorted({*layout.remarks, *map(unused_field, self._left_out(layout, conversation))})
        messages = to_json(conversation.messages)
        try:  # as templates will read them
            turns = json.loads(messages)
            json.loads(to_json([conversation.tools, conversation.rejected]))
        except ValueError:
            raise Refused("unreadable", "a number in it has thousands of digits; write it as a string") from None
        return render(turns, reasoning=True), messages, None

    def _picture_field(self, layout: Layout) -> Any:
        names = (name for name in self.picture_fields if name in layout.left and name not in self._kept_elsewhere)
        return next(filter(None, (layout.fields[layout.left.pop(name)] for name in names)), None)

    def _for_verifier(self, layout: Layout, conversation: Conversation) -> dict[str, Any]:
        """The fields that say whether an answer is right, as they landed."""
        found = {}
        for name, key in list(layout.left.items()):
            if name not in self._kept_elsewhere and is_for_verifier(name, is_prompt=conversation.is_prompt):
                value = layout.fields[layout.left.pop(name)]
                is_copy = name in SOLUTIONS and value == conversation.messages[-1]["content"]
                if value not in (None, "") and not is_copy:
                    found[key] = value
        return found

    def _left_out(self, layout: Layout, conversation: Conversation) -> Iterator[str | None]:
        """The fields with words that the conversation lacks. A name that looks like data is not repeated."""
        kept: set[str] | None = None
        for name, key in layout.left.items():
            if name not in self._kept_elsewhere and not name.endswith(("_id", "uuid")):
                kept = kept or set(_strings(vars(conversation)))
                words = {one for one in _strings(layout.fields[key]) if any(map(str.isalpha, one))}
                # Of a prompt, even a number may be what its reward needs.
                is_needed = conversation.is_prompt and name and layout.fields[key] not in (None, "") and not words
                if is_needed or not words <= kept | {"[]", "true", "false", "True", "False"}:
                    yield key if is_plain_name(key) else None


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str | bytes):
        yield text_of(value).strip()
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)

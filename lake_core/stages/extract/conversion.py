"""How a source's settings turn a raw record into a document."""

from collections.abc import Callable
from typing import Any

import xxhash

from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract import chat
from lake_core.stages.extract import fields as names
from lake_core.stages.extract.contract import SIDECAR_SUFFIXES, suffix_of
from lake_core.stages.extract.detection import UNKNOWN_FORMAT, promises_data
from lake_core.stages.extract.encodings import decode, repair, unix_lines
from lake_core.stages.extract.fields import MISSING, Field, listed, unpacked
from lake_core.stages.extract.formats.jsonl import as_fields
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.values import TooDeep, as_text, content_hash, has_float, parse_exactly, to_json

# reason, detail, key, source_id, url, license, text, messages, metadata, image. Plain tuples, for speed.
Document = tuple[Any, ...]
# text, messages, image
_Content = tuple[str, str | None, bytes | None]

_EXCHANGES = (
    ("question", "answer"),
    ("prompt", "completion"),
    ("prompt", "response"),
    ("instruction", "output"),
    ("instruction", "response"),
)
_NO_FIELDS: dict[str, Any] = {}


class _Refused(Exception):
    """Arguments: the reason and the detail."""


class Converter:
    def __init__(self, settings: ReadingSettings) -> None:
        def field(setting: str, others: tuple[str, ...]) -> Field:
            name = getattr(settings, setting)
            return Field(name, others if name == ReadingSettings.model_fields[setting].default else ())

        self._settings = settings
        self._is_table = settings.modality == "table"
        self._text = field("text_field", names.CAPTION_NAMES if settings.modality == "image" else names.TEXT_NAMES)
        self._messages = field("messages_field", names.MESSAGES_NAMES)
        self._image = field("image_field", names.IMAGE_NAMES)
        self._id = field("id_field", names.ID_NAMES)
        self._url = field("url_field", names.URL_NAMES)
        self._license = Field(settings.license_field) if settings.license_field else None
        self._extra = [Field(name) for name in settings.extra_fields]
        self._exchanges = [(Field(asked), Field(answered)) for asked, answered in _EXCHANGES]
        by_content: dict[str, Callable[[RawRecord, dict[str, Any]], _Content]] = {
            "prose": self._prose,
            "code": self._prose,
            "chat": self._chat,
            "image": self._picture,
            "table": self._row,
        }
        self._content = by_content[settings.kind if settings.modality == "text" else settings.modality]

    def convert(self, record: RawRecord, name: str) -> Document:
        """A record that is refused still has its id, URL and key, for the ledger and for erasure."""
        fields = record.fields
        if fields is None:
            fields = next((part.fields for part in record.attached if part.fields), _NO_FIELDS)
        source_id = url = licence = metadata = None
        key = 0
        try:
            source_id = fields.get(self._id.name) or self._id.find(fields)
            if type(source_id) is not str or not source_id:
                source_id = self._other_id(record, name, source_id)
            url = fields.get(self._url.name) or self._url.find(fields)
            url = (url.strip() or None) if type(url) is str else None
            if url:
                key = xxhash.xxh3_64_intdigest(url.encode())
            elif record.form in ("json", "row"):
                key = content_hash(fields)
            elif record.body:
                key = xxhash.xxh3_64_intdigest(record.body)
            if record.reason:
                raise _Refused(record.reason, record.detail)
            text, messages, image = self._content(record, fields)
            if "\0" in text:
                text = text.replace("\0", "")
            if self._license:
                licence = _licence(self._license.find(fields))
            if self._is_table or self._extra:
                metadata = to_json(_exactly(record, fields, self._carried))
            return None, None, key, source_id, url, licence, text, messages, metadata, image
        except _Refused as refusal:
            reason, detail = self._excused(record, name) or refusal.args
        except TooDeep as error:
            reason, detail = "unreadable", f"the record {error}; flatten it"
        return reason, detail, key, source_id if type(source_id) is str else None, url, None, None, None, None, None

    def _other_id(self, record: RawRecord, name: str, value: Any) -> str | None:
        if value is MISSING or value is None or value == "":
            if record.form in ("json", "row") or (record.form == "none" and record.path is None):
                return None
            return repair(name) if record.path is None else f"{repair(name)}/{record.path}"
        if type(value) is int:
            return str(value)
        return as_text(_exactly(record, record.fields, self._id.find) if record.fields else value)

    def _carried(self, fields: dict[str, Any]) -> dict[str, Any]:
        if self._is_table:
            return fields
        return {field.name: value for field in self._extra if (value := field.find(fields)) is not MISSING}

    def _excused(self, record: RawRecord, name: str) -> tuple[str, str] | None:
        """Files that rightly lie beside code or images are not a fault of the drop."""
        suffix = suffix_of(record.path or name)
        if self._settings.modality == "image" and suffix in SIDECAR_SUFFIXES and not record.reason:
            return "caption", "a sidecar, which is read with the image of the same name"
        if self._settings.kind == "code" and record.detail and record.detail.endswith(UNKNOWN_FORMAT):
            return None if promises_data(suffix) else ("skipped", "a binary file")
        if (
            self._settings.kind == "code"
            and suffix in ("json", "csv", "tsv", "ipynb")
            and record.fields
            and not record.reason
        ):
            return "skipped", f"a data file with no field {self._text.name!r} (it has: {listed(record.fields)})"
        return None

    def _prose(self, record: RawRecord, fields: dict[str, Any]) -> _Content:
        if record.form == "json" or record.form == "row":
            text = fields.get(self._text.name) or self._text.find(fields)
            if type(text) is not str:
                text = self._other_text(text, fields)
        else:
            text = self._whole_text(record)
        if not text or text.isspace() or (text[0] == "\0" and not text.replace("\0", "").strip()):
            raise _Refused("no_text", "the page has no main text" if record.form == "html" else "the text is empty")
        return text, None, None

    def _other_text(self, value: Any, fields: dict[str, Any]) -> str:
        if value is MISSING:
            raise _no_field("text_field", self._text, fields)
        if value is None or isinstance(value, bytes):
            return decode(value or b"")
        if isinstance(value, list | dict):  # paragraphs of one document or a column of many: there is no telling
            fix = f"write one record for each document, or set `text_field` to a part of it (it has: {listed(fields)})"
            raise _Refused("no_field", f"{self._text.name!r} holds a list or an object and not a string; {fix}")
        raise _Refused("no_text", "the text is a number or a truth value")

    def _whole_text(self, record: RawRecord) -> str:
        if record.form == "image":
            text = next((part for part in record.attached if part.form == "text"), None)
            if text is None:
                raise _Refused("skipped", "an image; set `modality: image` on a source of images")
            record = text
        content = decode(record.body, record.declared_encoding)
        if self._settings.kind == "code":
            return content
        if record.form == "text":
            return unix_lines(content).rstrip("\x1a").strip()
        from lake_core.stages.extract.main_text import beyond_limits, main_text

        if cause := beyond_limits(content):
            raise _Refused("too_large", cause)
        return main_text(content.replace("\0", ""), self._settings.extractor)

    def _chat(self, record: RawRecord, fields: dict[str, Any]) -> _Content:
        if record.form not in ("json", "row"):
            raise _Refused("skipped", "not a record with fields; a conversation is a JSON object with `messages`")
        messages = unpacked(_exactly(record, fields, self._messages.find))
        if messages is MISSING:
            messages = self._exchange(fields)
        if messages and not (isinstance(messages, list) and all(isinstance(item, dict | str) for item in messages)):
            raise _Refused("no_field", f"{self._messages.name!r} is not a list of messages; set `messages_field`")
        if not messages or not any(chat.turn(message)[1].strip() for message in messages):
            raise _Refused("no_text", "no message has any content")
        return chat.render(messages), to_json(messages), None

    def _exchange(self, fields: dict[str, Any]) -> list[dict[str, str]]:
        for asking, answering in self._exchanges:
            asked, answered = asking.find(fields), answering.find(fields)
            if isinstance(asked, str) and isinstance(answered, str):
                if isinstance(given := fields.get("input"), str) and given:
                    asked = f"{asked}\n\n{given}"
                turns = [("user", asked), ("assistant", answered)]
                if isinstance(system := fields.get("system"), str) and system:
                    turns.insert(0, ("system", system))
                return [{"role": role, "content": content} for role, content in turns]
        raise _no_field("messages_field", self._messages, fields)

    def _picture(self, record: RawRecord, fields: dict[str, Any]) -> _Content:
        if record.form == "image":
            image = record.body
        elif record.form in ("json", "row"):
            image = self._image.find(fields)
            image = image.get("bytes", MISSING) if isinstance(image, dict) else image  # as Hugging Face stores it
            if image is None:
                raise _Refused("unreadable", "the row's image is null; store the image's bytes in the file")
            if not isinstance(image, bytes):
                raise _no_field("image_field", self._image, fields)
        else:
            raise _Refused("skipped", "not an image")
        for part in record.attached:
            if part.form in ("text", "html") and suffix_of(part.path or "") != "cls":
                return unix_lines(decode(part.body)).strip(), None, image
        caption = self._text.find(fields)
        caption = caption[0] if isinstance(caption, list) and caption else caption
        return as_text(caption).strip() if isinstance(caption, str | bytes) else "", None, image

    def _row(self, record: RawRecord, fields: dict[str, Any]) -> _Content:
        if record.form not in ("json", "row"):
            raise _Refused("no_field", "not a table; save labels as CSV with a header, JSONL or Parquet")
        return "", None, None


def _exactly(record: RawRecord, fields: dict[str, Any], pick: Callable[[dict[str, Any]], Any]) -> Any:
    """What `pick` takes from the fields. The fast parser rounds long numbers, so any float is parsed again."""
    value = pick(fields)
    if has_float(value) and record.form == "json":
        return pick(as_fields(parse_exactly(record.body.decode())) or fields)
    return value


def _licence(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = " AND ".join(value)
    return (value.strip() or None) if isinstance(value, str) else None


def _no_field(setting: str, field: Field, fields: dict[str, Any]) -> _Refused:
    found = f"no single usable field {field.name!r}; the record has: {listed(fields)}"
    if setting == "text_field" and not {"messages", "conversations"}.isdisjoint(fields):
        return _Refused("no_field", f"{found}. Set `kind: chat` on a source of conversations")
    if setting == "text_field" and "image" in fields:
        return _Refused("no_field", f"{found}. Set `modality: image` on a source of images")
    return _Refused("no_field", f"{found}. Set the source's `{setting}` to the right one")

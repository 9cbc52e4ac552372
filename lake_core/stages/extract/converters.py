"""Finding a raw record's content: a text, a picture or a row of a table."""

from collections.abc import Sequence
from typing import Any

from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract import fields as names
from lake_core.stages.extract import img2dataset, remarks
from lake_core.stages.extract.captions import FILE_NAMES
from lake_core.stages.extract.contract import SIDECAR_SUFFIXES, suffix_of
from lake_core.stages.extract.conversion import Content, Converter, Document, Refused, exactly
from lake_core.stages.extract.detection import UNKNOWN_FORMAT, promises_data
from lake_core.stages.extract.encodings import as_utf8, decode, labelled, legacy_encoding, unix_lines, wide_encoding
from lake_core.stages.extract.fields import MISSING, Field, listed
from lake_core.stages.extract.leftovers import seems_many
from lake_core.stages.extract.problems import FINAL_ANSWERS, SOLUTIONS, is_exercise, problem_text
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.values import as_text


class TextConverter(Converter):
    def __init__(self, settings: ReadingSettings) -> None:
        super().__init__(settings)
        self._text = self._field("text_field", names.TEXT_NAMES)
        self._reads_problems = settings.text_field == "text"
        self._set_aside = {names.fold(name) for name in (*settings.extra_fields, *settings.ignore_fields)}

    def _content(self, record: RawRecord, fields: dict[str, Any]) -> Content:
        if record.form == "json" or record.form == "row":
            text = fields.get(self._text.name) or self._text.find(fields)
            if self._reads_problems and (text is MISSING or "solution" in fields or is_exercise(fields)):
                text = self._problem(record, fields, text) or text
            if type(text) is not str:
                text = self._other_text(text, fields)
        else:
            text = self._whole_text(record)
        if not text or text.isspace() or (text[0] == "\0" and not text.replace("\0", "").strip()):
            raise Refused("no_text", "the page has no main text" if record.form == "html" else "the text is empty")
        return text, None, None

    def remarks(self, record: RawRecord, document: Document) -> Sequence[str]:
        reason, text = document[0], document[6]
        if record.form == "json" or record.form == "row":
            return () if reason or not record.fields else self._unused.of(record.fields, text)
        if reason == "no_text" and not record.remarks:
            return [remarks.NO_MAIN_TEXT if record.form == "html" else remarks.EMPTY_FILE]
        if record.form == "image":
            return [remarks.PICTURE] if reason else [remarks.PICTURE, remarks.ONLY_CAPTION]
        if reason or record.fields:  # captures and documents have fields of their own
            return ()
        is_known = wide_encoding(record.body) or record.body.isascii() or labelled(record.declared_encoding)
        guess = None if is_known else legacy_encoding(record.body)
        is_many = record.form == "text" and self._settings.kind != "code" and seems_many(text)
        return [remarks.MANY_IN_ONE] * is_many + ([remarks.GUESSED + guess] if guess else [])

    def _problem(self, record: RawRecord, fields: dict[str, Any], text: Any) -> str | None:
        fields = exactly(record, fields, dict)
        if is_exercise(fields) and text == fields["code"]:
            text = None  # it was found under a usual name of texts, and is the solution
        whole = problem_text(fields, text if type(text) is str else None, self._set_aside)
        folded = {names.fold(key): key for key in fields if fields[key] not in (None, "")}
        if whole and not folded.keys().isdisjoint(SOLUTIONS):
            kept = (name for name in FINAL_ANSWERS if name in folded and name not in self._set_aside)
            self._answers = {folded[name]: fields[folded[name]] for name in kept}
        return whole

    def _other_text(self, value: Any, fields: dict[str, Any]) -> str:
        if value is MISSING:
            raise _no_field("text_field", self._text, fields)
        if value is None or isinstance(value, bytes):
            return decode(value or b"")
        if isinstance(value, list | dict):  # paragraphs of one document or a column of many: there is no telling
            fix = f"write one record for each document, or set `text_field` to a part of it (it has: {listed(fields)})"
            raise Refused("no_field", f"{self._text.name!r} holds a list or an object and not a string; {fix}")
        raise Refused("no_text", "the text is a number or a truth value")

    def _whole_text(self, record: RawRecord) -> str:
        if record.form == "image":
            text = next((part for part in record.attached if part.form == "text"), None)
            if text is None:
                raise Refused("skipped", "an image; set `modality: image` on a source of images")
            record = text
        if self._settings.kind == "code":
            return decode(record.body, record.declared_encoding)
        if record.form == "text":
            return unix_lines(decode(record.body, record.declared_encoding)).rstrip("\x1a").strip()
        from lake_core.stages.extract.main_text import beyond_limits, main_text

        page = as_utf8(record.body, record.declared_encoding).replace(b"\0", b"")
        if cause := beyond_limits(page):
            raise Refused("too_large", cause)
        return main_text(page, self._settings.extractor)

    def _excused(self, record: RawRecord, suffix: str) -> tuple[str, str] | None:
        if self._settings.kind != "code":
            return None
        if record.detail and record.detail.endswith(UNKNOWN_FORMAT):
            return None if promises_data(suffix) else ("skipped", "a binary file")
        if suffix in ("json", "csv", "tsv", "ipynb") and record.fields and not record.reason:
            return "skipped", f"a data file with no field {self._text.name!r} (it has: {listed(record.fields)})"
        return None


class ImageConverter(Converter):
    def __init__(self, settings: ReadingSettings) -> None:
        super().__init__(settings)
        self._text = self._field("text_field", names.CAPTION_NAMES)
        self._image = self._field("image_field", names.IMAGE_NAMES)

    def _content(self, record: RawRecord, fields: dict[str, Any]) -> Content:
        if record.form == "image":
            image = record.body
        elif record.form in ("json", "row"):
            image = self._image.find(fields)
            image = image.get("bytes", MISSING) if isinstance(image, dict) else image  # as Hugging Face stores it
            if image is None:
                raise Refused("unreadable", "the row's image is null; store the image's bytes in the file")
            if not isinstance(image, bytes):
                raise _no_field("image_field", self._image, fields)
        else:
            raise Refused("skipped", "not an image")
        for part in record.attached:
            if part.form in ("text", "html") and suffix_of(part.path or "") != "cls":
                return unix_lines(decode(part.body)).strip(), None, image
        caption = self._text.find(fields)
        if caption is MISSING and img2dataset.is_row(fields):  # it may have `txt` too, which says the same
            caption = fields.get("caption")
        caption = caption[0] if isinstance(caption, list) and caption else caption
        return as_text(caption).strip() if isinstance(caption, str | bytes) else "", None, image

    def _taken(self) -> tuple[str, ...]:
        return (*FILE_NAMES, self._settings.image_field, "annotations", "index")

    def remarks(self, record: RawRecord, document: Document) -> Sequence[str]:
        reason, caption = document[0], document[6]
        if reason:
            is_text = record.form in ("text", "json", "row") and record.reason != "caption"
            return [remarks.TEXT_BESIDE] * (is_text and not img2dataset.why_skipped(record.fields or {}))
        described = (part.fields for part in (record, *record.attached) if part.fields)
        unused = [remark for fields in described for remark in self._unused.of(fields, caption)]
        return unused if caption else [remarks.NO_CAPTION, *unused]

    def _excused(self, record: RawRecord, suffix: str) -> tuple[str, str] | None:
        if not record.reason and (detail := img2dataset.why_skipped(record.fields or {})):
            return "skipped", detail
        if suffix in SIDECAR_SUFFIXES and not record.reason:
            return "caption", "a sidecar, which is read with the image of the same name"
        return None


class TableConverter(Converter):
    reads_as_shown = False  # a label must stay a number, with all its digits

    def __init__(self, settings: ReadingSettings) -> None:
        super().__init__(settings)
        self._has_metadata = True

    def _content(self, record: RawRecord, fields: dict[str, Any]) -> Content:
        if record.form not in ("json", "row"):
            raise Refused("no_field", "not a table; save labels as CSV with a header, JSONL or Parquet")
        return "", None, None

    def _carried(self, fields: dict[str, Any]) -> dict[str, Any]:
        return fields


def _no_field(setting: str, field: Field, fields: dict[str, Any]) -> Refused:
    found = f"no single usable field {field.name!r}; the record has: {listed(fields)}"
    if setting == "text_field" and not {"messages", "conversations", "prompt"}.isdisjoint(fields):
        return Refused("no_field", f"{found}. Set `kind: chat` on a source of conversations or prompts")
    if setting == "text_field" and "image" in fields:
        return Refused("no_field", f"{found}. Set `modality: image` on a source of images")
    return Refused("no_field", f"{found}. Set the source's `{setting}` to the right one")

"""How a source's settings turn a raw record into a document."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import xxhash

from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract import fields as names
from lake_core.stages.extract.contract import suffix_of
from lake_core.stages.extract.encodings import repair
from lake_core.stages.extract.fields import MISSING, Field, UrlField
from lake_core.stages.extract.formats.jsonl import as_fields
from lake_core.stages.extract.leftovers import UnusedFields
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.threads import is_message
from lake_core.stages.extract.values import TooDeep, as_text, content_hash, has_float, parse_exactly, to_json

# reason, detail, key, source_id, url, license, text, messages, metadata, image. Plain tuples, for speed.
Document = tuple[Any, ...]
# text, messages, image
Content = tuple[str, str | None, bytes | None]

_NO_FIELDS: dict[str, Any] = {}
_CODE = re.compile(r"(?:[A-Za-z]+-?)?[0-9]+(?:-[0-9]+)*")


class Refused(Exception):
    """Arguments: the reason and the detail."""


class Converter(ABC):
    """Finds what every modality's records have: an id, a URL, a licence and other fields. A subclass finds content."""

    reads_as_shown = True  # a workbook's cells

    def __init__(self, settings: ReadingSettings) -> None:
        self._settings = settings
        self._id = self._field("id_field", names.ID_NAMES)
        self._url = UrlField(settings.url_field, anywhere=settings.url_field == "url")
        self._license = Field(settings.license_field) if settings.license_field else None
        self._extra = [Field(name) for name in settings.extra_fields]
        self._has_metadata = bool(self._extra)
        self.pictures: list[bytes | str] = []  # of the conversation that was last converted: files, or their paths
        self._answers = _NO_FIELDS  # that `_content` has found for a verifier, and that go into the metadata
        taken = (settings.id_field, settings.url_field, settings.license_field or "", *names.ID_NAMES, *names.URL_NAMES)
        self._unused = UnusedFields((*taken, *settings.extra_fields, *settings.ignore_fields, *self._taken()))

    def _field(self, setting: str, others: tuple[str, ...]) -> Field:
        name = getattr(self._settings, setting)
        return Field(name, others if name == ReadingSettings.model_fields[setting].default else ())

    def _taken(self) -> tuple[str, ...]:
        """Further fields that it uses."""
        return ()

    def remarks(self, record: RawRecord, document: Document) -> Sequence[str]:
        """What a person should hear of the record that was last converted."""
        return ()

    @abstractmethod
    def _content(self, record: RawRecord, fields: dict[str, Any]) -> Content:
        """Raises `Refused` if the record has none."""

    def convert(self, record: RawRecord, name: str) -> Document:
        """A record that is refused still has its id, URL and key, for the ledger and for erasure."""
        fields = record.fields
        if fields is None:
            fields = next((part.fields for part in record.attached if part.fields), _NO_FIELDS)
        source_id = url = licence = metadata = None
        key, self._answers = 0, _NO_FIELDS
        try:
            exact = shown = fields
            if record.attached and not is_message(fields) and (cells := record.shown):
                exact, shown = fields | _codes(fields, cells), fields | cells
            source_id = exact.get(self._id.name) or self._id.find(exact)
            if type(source_id) is not str or not source_id:
                source_id = self._other_id(record, name, source_id)
            url = fields.get(self._url.name) or self._url.find(fields)
            url = (url.strip() or None) if type(url) is str else None
            if url:
                key = xxhash.xxh3_64_intdigest(url.encode())
            elif record.form in ("json", "row"):
                key = content_hash(fields)
            elif record.body and record.reason != "erased":
                key = xxhash.xxh3_64_intdigest(record.body)
            if record.reason:
                raise Refused(record.reason, record.detail)
            fields = shown if self.reads_as_shown else exact
            text, messages, image = self._content(record, fields)
            if "\0" in text:
                text = text.replace("\0", "")
            if self._license:
                licence = _licence(self._license.find(fields))
            if self._has_metadata or self._answers:
                metadata = to_json(self._answers | exactly(record, fields, self._carried))
            return None, None, key, source_id, url, licence, text, messages, metadata, image
        except Refused as refusal:
            reason, detail = self._excused(record, suffix_of(record.path or name)) or refusal.args
        except TooDeep as error:
            reason, detail = "unreadable", f"the record {error}; flatten it"
        return reason, detail, key, source_id if type(source_id) is str else None, url, None, None, None, None, None

    def more(self) -> tuple[Any, ...]:
        """Of the record that was last converted: its values for any further columns."""
        return ()

    def _other_id(self, record: RawRecord, name: str, value: Any) -> str | None:
        if value is MISSING or value is None or value == "":
            if record.form in ("json", "row") or (record.form == "none" and record.path is None):
                return None
            return repair(name) if record.path is None else f"{repair(name)}/{record.path}"
        if type(value) is int:
            return str(value)
        return as_text(exactly(record, record.fields, self._id.find) if record.fields else value)

    def _carried(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {field.name: value for field in self._extra if (value := field.find(fields)) is not MISSING}

    def _excused(self, record: RawRecord, suffix: str) -> tuple[str, str] | None:
        """Another reason and detail for a refused file that rightly lies beside the content, and is no fault."""
        return None


def exactly(record: RawRecord, fields: dict[str, Any], pick: Callable[[dict[str, Any]], Any]) -> Any:
    """What `pick` takes from the fields. The fast parser rounds long numbers, so any float is parsed again."""
    value = pick(fields)
    if has_float(value) and record.form == "json":
        return pick(as_fields(parse_exactly(record.body.decode())) or fields)
    return value


def _codes(stored: dict[str, Any], shown: dict[str, str]) -> dict[str, str]:
    """The cells whose format makes a code of a number, as `02134` or `INV-0042`, and drops none of its digits."""
    return {
        name: text
        for name, text in shown.items()
        if _CODE.fullmatch(text) and _is_same_number(re.sub(r"\D", "", text), stored[name])
    }


def _is_same_number(digits: str, stored: str) -> bool:
    """The stored value is a float, whose digits after the fifteenth are less sure than those shown."""
    return stored.isdecimal() and float(digits) == float(stored)


def _licence(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = " AND ".join(value)
    return (value.strip() or None) if isinstance(value, str) else None

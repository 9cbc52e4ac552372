"""Writing what was made as a raw file."""

import hashlib
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import orjson
import xxhash

from lake_core.derivation.rows import Row, all_licenses, removed
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.chat.converter import ConversationConverter
from lake_core.stages.extract.contract import NO_PICTURE, SCORES
from lake_core.stages.extract.derived import GENERATED, UNCHANGED
from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord
from lake_core.stages.shards.rows import UNKNOWN_LICENSE
from lake_format.errors import SettingsError
from lake_format.schema import CHAT_COLUMNS, IMAGES, OPT_OUT, PARENTS
from lake_format.storage import Store

_TOO_LARGE = f"it is over the limit of {MAX_RECORD_BYTES >> 20} MiB a record; return several smaller documents"


@dataclass(frozen=True)
class MadeFile:
    sha256: str  # which is also its key in scratch space
    bytes: int
    records: int  # the sum of their hashes


def hash_of_record(line: bytes) -> int:
    return int.from_bytes(hashlib.sha256(line.strip()).digest()[:16])


@dataclass(frozen=True)
class RecordWriter:
    source: str
    reading: ReadingSettings
    license: str  # the source's own
    columns: Mapping[str, str]
    is_generated: bool = False  # whether a model's answers decide the records
    lifts: int = 0  # of erasures. A file is named by its hash, so one that an erasure rewrote must come back as another

    def write(self, scratch: Store, rows: Iterable[Row]) -> MadeFile:
        digest, records = hashlib.sha256(), 0
        with tempfile.TemporaryFile() as file:
            for line in self._lines(rows):
                file.write(line)
                digest.update(line)
                records += hash_of_record(line)
            size = file.tell()
            file.seek(0)
            scratch.write(digest.hexdigest(), file)
        return MadeFile(digest.hexdigest(), size, records)

    def _lines(self, rows: Iterable[Row]) -> Iterator[bytes]:
        converter = ConversationConverter(self.reading) if self.reading.has_conversations else None
        for row in rows:
            if not row["reason"]:
                self._check_kind(row)
                if converter and "messages" not in row[UNCHANGED]:
                    row = _in_the_one_form(converter, row)
            line = self._line(row)
            yield line if len(line) <= MAX_RECORD_BYTES else self._line(removed(row, "too_large", _TOO_LARGE))

    def _check_kind(self, row: Row) -> None:
        has_messages = row.get("messages") is not None
        if self.reading.has_conversations and not has_messages:
            raise SettingsError(
                f"`{self.source}` holds conversations, and what it made from the document {row[PARENTS][0]} is a text. "
                "Return `messages` for it, or set `kind: prose` on the source."
            )
        if has_messages and not self.reading.has_conversations and "messages" not in row[UNCHANGED]:
            raise SettingsError(f"A stage of `{self.source}` returned `messages`. Set `kind: chat` on the source.")

    def _line(self, row: Row) -> bytes:
        record = {PARENTS: row[PARENTS], "id": row["source_id"], "url": row.get("url")}
        record["key"] = xxhash.xxh3_64_intdigest(orjson.dumps([row[PARENTS], row["source_id"]]))
        if row["reason"]:
            record |= {"reason": row["reason"], "detail": row.get("detail")}
        else:
            content = ["text", "metadata", "image"]
            content += ["messages", *CHAT_COLUMNS] if self.reading.has_conversations else []
            record |= {
                name: row.get(name) for name in (*content, *SCORES, "split", OPT_OUT) if name not in row[UNCHANGED]
            }
            record["license"] = row["license"]
            if self.license != UNKNOWN_LICENSE:
                record["license"] = all_licenses([row["license"], self.license], replaces_unknown=True)
            record["columns"] = {name: row.get(name) for name in self.columns if name != PARENTS} or None
            if unchanged := [name for name in row[UNCHANGED] if name in content]:
                # The parent's id does not cover all of them, and other values must make another drop.
                record |= {UNCHANGED: unchanged, "unchanged_hash": _hash_of([row[name] for name in unchanged])}
        record |= {GENERATED: self.is_generated or None, "lifts": self.lifts or None}
        given = {name: value for name, value in record.items() if value is not None}
        return orjson.dumps(given, option=orjson.OPT_APPEND_NEWLINE)


def _hash_of(values: Sequence[str | bytes | list[bytes]]) -> str:
    flat = (one for value in values for one in (value if isinstance(value, list) else [value]))
    parts = (value if isinstance(value, bytes) else value.encode() for value in flat)
    return xxhash.xxh3_64_hexdigest(b"".join(map(xxhash.xxh3_64_digest, parts)))


def _in_the_one_form(converter: ConversationConverter, row: Row) -> Row:
    """It is checked and laid out as a landed conversation is."""
    fields = {name: orjson.loads(row[name]) for name in ("messages", "tools") if row.get(name)}
    body = orjson.dumps(fields)
    # It keeps its parent's pictures if it still has a place for them.
    pictures = row[IMAGES] if IMAGES in row[UNCHANGED] and re.search(rb'"type":"image"|<image>', body) else []
    record = RawRecord("json", len(body), body, fields | {converter.picture_fields[0]: pictures})
    reason, detail, *_, text, messages, _, _ = converter.convert(record, "")
    if not reason and converter.pictures != pictures:
        reason, detail = NO_PICTURE, "it can have only its parent's pictures, in their order"
    if reason:
        return removed(row, reason, detail)
    unchanged = [name for name in row[UNCHANGED] if name != IMAGES or pictures]
    own = {"text": text, "messages": messages, "tools": converter.more()[0], IMAGES: pictures or None}
    return row | own | {UNCHANGED: unchanged}

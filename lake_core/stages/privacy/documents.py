"""Screening every text column of a batch of documents."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.stages.chat.plain import render
from lake_core.stages.privacy.answers import has_personal_answer, lost_its_answer
from lake_core.stages.privacy.redaction import Redactor
from lake_format.errors import LakeError

_LABEL_COLUMNS = ("source_id", "url", "license")  # a model for names does not read these


@dataclass
class Screened:
    """A batch, and what screening changed in it."""

    batch: pa.RecordBatch
    json_columns: Sequence[str]
    code: Sequence[int] = ()  # the rows whose texts are source files
    changed: dict[str, dict[int, bytes]] = field(default_factory=lambda: defaultdict(dict))
    counts: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # (row, column, kind) of every finding.
    places: list[tuple[int, str, str]] = field(default_factory=list)
    # The type of each error. Its message may quote the document, so it goes no further.
    failed: dict[int, str] = field(default_factory=dict)

    def changes(self, name: str) -> pa.Array:
        """The new values of a column, with nulls where it stays as it was."""
        changed = self.changed[name]
        if not changed:
            return pa.nulls(self.batch.num_rows, pa.string())
        return pa.array([changed.get(row) for row in range(self.batch.num_rows)], pa.binary()).view(pa.string())

    def column(self, name: str) -> pa.Array:
        """A column as it will be published."""
        return pc.coalesce(self.changes(name), self.batch[name]) if self.changed[name] else self.batch[name]

    def without_failed(self, values: pa.Array) -> pa.Array:
        """A column with nulls in the rows that could not be screened, whose JSON may be broken."""
        if not self.failed:
            return values
        return pc.if_else([row in self.failed for row in range(len(values))], pa.scalar(None, values.type), values)

    def personal_answers(self, kept_fields: Sequence[str]) -> Iterator[int]:
        """The rows whose answer or test holds personal data."""
        for row in self.counts.keys() - self.failed.keys():
            messages = self.changed.get("messages", {}).get(row)
            if messages and lost_its_answer(self.batch["messages"][row].as_py(), messages.decode()):
                yield row
            elif fields := self.batch["metadata"][row].as_py():
                after = self.changed["metadata"].get(row, fields.encode()).decode()
                texts = (
                    (self.batch[name][row].as_py() or "", own[row].decode())
                    for name, own in self.changed.items()
                    if row in own
                )
                if has_personal_answer(fields, after, texts, kept_fields):
                    yield row


def screen_documents(
    batch: pa.RecordBatch, columns: Sequence[str], redactor: Redactor, json_columns: Sequence[str], code: Sequence[int]
) -> Screened:
    screened = Screened(batch, json_columns, code)
    for name in columns:
        values = batch[name]
        if name == "text" and "messages" in columns:
            # A conversation's text is made anew from its screened messages.
            values = pc.if_else(pc.is_null(batch["messages"]), values, pa.scalar(None, values.type))
        if values.null_count < len(values):
            _screen_column(screened, name, values.cast(pa.string()), 0, redactor)
    if "messages" in columns:
        pairs = zip(batch["text"].to_pylist(), renderings(screened.column("messages")), strict=True)
        for row, (text, rendered) in enumerate(pairs):
            if rendered is None and batch["messages"][row].is_valid:
                _hold_back(screened, row, "messages", "ValueError")
            elif rendered is not None and rendered != text:
                screened.changed["text"][row] = rendered.encode()
    return screened


def renderings(conversations: pa.Array) -> list[str | None]:
    """The text of each conversation, or None where there is none to render."""

    def rendering(messages: str) -> str | None:
        try:
            return render(json.loads(messages), reasoning=True).encode(errors="replace").decode()
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            return None

    return [rendering(messages) for messages in conversations.to_pylist()]


def _screen_column(screened: Screened, name: str, values: pa.Array, first_row: int, redactor: Redactor) -> None:
    """Halve the rows on an error, until the documents that cause it stand alone."""
    try:
        if name in screened.json_columns:
            redacted = redactor.redact_json(values, is_data=name == "metadata")
        elif name == "text":
            redacted = redactor.redact_text(values, prose=True, code={row - first_row for row in screened.code})
        else:
            redacted = redactor.redact_text(values, prose=name not in _LABEL_COLUMNS, is_data=True)
    except (LakeError, MemoryError, ImportError, OSError):
        raise  # The machine or the settings are at fault, and a verdict would be cached for good.
    except Exception as error:
        if len(values) == 1:
            _hold_back(screened, first_row, name, type(error).__name__)
        else:
            half = len(values) // 2
            _screen_column(screened, name, values[:half], first_row, redactor)
            _screen_column(screened, name, values[half:], first_row + half, redactor)
        return
    for index, (value, found) in redacted.items():
        row = first_row + index
        screened.changed[name][row] = value
        screened.counts[row].update(found)
        screened.places += [(row, name, kind) for kind in found]


def _hold_back(screened: Screened, row: int, column: str, error: str) -> None:
    screened.failed[row] = error
    screened.places.append((row, column, "failed"))

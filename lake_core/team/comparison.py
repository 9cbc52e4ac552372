"""A checkout against the settings of record."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from lake_core.history.settings import Files, Record, by_path, newest_record, read_record, record_ids
from lake_core.lake import Lake
from lake_core.settings.load import settings_of
from lake_core.settings.shared import ABSENT, Change, changes, merged, shared_values
from lake_core.team.files import named_files

FILES = "files"  # in a state, beside the keys of lake.yaml
_MOST_LINES, _WIDEST = 20, 70
State = Mapping[str, Any]


def state_of(values: Mapping[str, Any], files: Files) -> dict[str, Any]:
    return {**values, FILES: by_path(files)}


@dataclass(frozen=True)
class Comparison:
    lake: Lake
    record: Record | None  # the newest
    values: Mapping[str, Any]  # the checkout's
    files: Files

    @classmethod
    def of(cls, lake: Lake, *, with_record: bool = True) -> "Comparison":
        """A file of record that the folder lacks counts as unchanged: a large model is seldom in git."""
        record = newest_record(lake.history) if with_record else None
        spare = record.paths if record and not lake.is_alone(record) else {}
        files = named_files(settings_of(lake.own_document), lake.own_artifacts(), spare)
        return cls(lake, record, shared_values(lake.own_document), files)

    @property
    def own(self) -> State:
        return state_of(self.values, self.files)

    @property
    def of_record(self) -> State:
        return state_of(self.record.values, self.record.files) if self.record else {FILES: {}}

    @property
    def is_same(self) -> bool:
        """The order of keys counts, since it is that of a mix's parts."""
        record = self.record
        return bool(record and self.files == record.files and orjson.dumps(self.values) == orjson.dumps(record.values))

    @property
    def absent_files(self) -> dict[str, str]:
        """The hashes, by path, of the files that the checkout takes from the record."""
        own = self.lake.own_artifacts()
        return {path: sha256 for path, sha256 in by_path(self.files).items() if not own.locate(path).exists()}

    @cached_property
    def base(self) -> State | None:
        """The newest record that the checkout has seen."""
        seen = self.lake.checkout.seen()
        if self.record is None or self.record.id in seen:
            return self.of_record
        numbers = [number for id, number in record_ids(self.lake.history).items() if id in seen]
        record = read_record(self.lake.history, max(numbers)) if numbers else None
        return state_of(record.values, record.files) if record else None

    @property
    def merged(self) -> State:
        """What a pull gives."""
        return merged(self.own if self.base is None else self.base, self.own, self.of_record)

    @property
    def is_behind(self) -> bool:
        """Whether the record has changes that the checkout lacks. Those that came through git do not count."""
        return self.merged != self.own

    @property
    def has_edits(self) -> bool:
        """Whether it differs from the newest record and from the one that it saw. With none seen, any may be meant."""
        if self.own == self.of_record:
            return False
        if self.base is not None:
            return self.merged != self.of_record
        history = self.lake.history
        records = filter(None, (read_record(history, number) for number in record_ids(history).values()))
        return bool(self.values) and all(self.own != state_of(one.values, one.files) for one in records)

    def differences(self) -> list[dict[str, Any]]:
        """JSON values."""
        return [
            {
                "setting": change.name,
                "record": None if change.before is ABSENT else change.before,
                "checkout": None if change.after is ABSENT else change.after,
                "changed_in": self._side(change),
            }
            for change in changes(self.of_record, self.own)
        ]

    def lines(self) -> list[str]:
        found = [_line(change) for change in changes(self.of_record, self.own)]
        more = len(found) - _MOST_LINES
        return found[:_MOST_LINES] + ([f"  and {more:,} more, which `lake settings diff` lists"] if more > 0 else [])

    def _side(self, change: Change) -> str:
        if self.base is None:
            return "unknown"
        value: Any = self.base
        for key in change.place:
            value = value.get(key, ABSENT) if isinstance(value, Mapping) else ABSENT
        return "checkout" if value == change.before else "record" if value == change.after else "both"


def shown(value: Any, *, is_file: bool = False) -> str:
    if value is ABSENT or value is None:
        return "not there" if is_file else "not set"
    text = f"SHA-256 {value[:12]}" if is_file else orjson.dumps(value).decode()
    return text if len(text) <= _WIDEST else f"{text[:_WIDEST]}..."


def _line(change: Change) -> str:
    is_file = change.place[0] == FILES
    name = f"the file {change.place[1]}" if is_file else change.name
    return f"  {name}: {shown(change.before, is_file=is_file)} on record, {shown(change.after, is_file=is_file)} here"

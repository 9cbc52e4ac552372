"""A checkout against the settings of record."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from lake_core.history.settings import Files, Record, by_path, newest_record, read_record, record_ids
from lake_core.lake import Lake
from lake_core.settings.load import settings_of
from lake_core.settings.shared import ABSENT, Change, changes, comparable, merged, plain, shared_values
from lake_core.team.files import named_files

FILES = "files"  # in a state, beside the keys of lake.yaml
_MOST_LINES, _WIDEST = 20, 70
_MOST_RECORDS = 200  # that are read to find the one that a checkout equals
State = Mapping[str, Any]


def state_of(values: Mapping[str, Any], files: Files) -> dict[str, Any]:
    return {**comparable(values), FILES: by_path(files)}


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
        return bool(self.record and self.files == self.record.files and self.own == self.of_record)

    @property
    def absent_files(self) -> dict[str, str]:
        """The hashes, by path, of the files that the checkout takes from the record."""
        own = self.lake.own_artifacts()
        return {path: sha256 for path, sha256 in by_path(self.files).items() if not own.locate(path).exists()}

    @cached_property
    def base(self) -> State | None:
        """The newest record that the checkout has seen, or has got through git."""
        seen, history = self.lake.checkout.seen(), self.lake.history
        if self.record is None or self.record.id in seen:
            return self.of_record
        last = max((number for id, number in record_ids(history).items() if id in seen), default=0)
        for number in (*range(self.record.number, last, -1)[:_MOST_RECORDS], last):
            record = read_record(history, number)
            state = state_of(record.values, record.files) if record else None
            if number == last or state == self.own:
                return state
        return None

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
        """With no record seen, any setting may be one."""
        return bool(self.values) if self.base is None else self.merged != self.of_record

    def differences(self) -> list[dict[str, Any]]:
        """JSON values."""
        return [
            {
                "setting": change.name,
                "record": None if change.before is ABSENT else plain(change.before),
                "checkout": None if change.after is ABSENT else plain(change.after),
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
    text = f"SHA-256 {value[:12]}" if is_file else orjson.dumps(plain(value)).decode()
    return text if len(text) <= _WIDEST else f"{text[:_WIDEST]}..."


def _line(change: Change) -> str:
    is_file = change.place[0] == FILES
    name = f"the file {change.place[1]}" if is_file else change.name
    return f"  {name}: {shown(change.before, is_file=is_file)} on record, {shown(change.after, is_file=is_file)} here"

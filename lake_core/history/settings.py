"""The settings of record: the shared part of lake.yaml and the files that it names, as entries of the history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from lake_core.base.keys import cache_key, sha256_of
from lake_core.history.entries import Fact
from lake_core.history.log import History
from lake_format.errors import DamagedError, check_format

FORMAT = 1
FOLDER = "curated/settings/"
Files = Mapping[str, Mapping[str, str]]  # by what names them, such as `sources.news`: each one's SHA-256 by its path


@dataclass(frozen=True, kw_only=True)
class Record:
    format: int = FORMAT
    number: int
    by: str
    time: str
    values: Mapping[str, Any]
    files: Files
    affects: Sequence[str]  # the datasets and mixes whose settings differ from those before
    folder: str  # stands for the checkout that applied it

    def to_json(self) -> bytes:
        return orjson.dumps({name: getattr(self, name) for name in self.__dataclass_fields__})

    @cached_property
    def id(self) -> str:
        return sha256_of(self.to_json())

    @property
    def paths(self) -> dict[str, str]:
        return by_path(self.files)

    @property
    def policy(self) -> str:
        """Stands for what only admins change. It is in the entry, so the chain alone shows who did."""
        parts = self.values.get("policy"), self.values.get("region"), self.files.get("policy")
        return cache_key(*parts) if any(parts) else ""

    def __str__(self) -> str:
        return f"number {self.number}, which {self.by} applied on {self.time[:16].replace('T', ' ')} UTC"


def by_path(files: Files) -> dict[str, str]:
    return {path: sha256 for own in files.values() for path, sha256 in own.items()}


def newest_number(history: History) -> int:
    head = history.head()
    return head.people.settings if head else 0


def newest_record(history: History) -> Record | None:
    """None if there is none yet, or it was given up as lost."""
    head = history.head()
    record = read_record(history, head.people.settings) if head and head.people.settings else None
    if head and record and record.policy != head.people.policy:
        raise DamagedError(
            f"The settings of record, {record}, have another policy than their entry of the history says, so they "
            "were not applied by `lake`. Have an admin run `lake settings apply --force`."
        )
    return record


def read_record(history: History, number: int) -> Record | None:
    path = _path(number)
    if path in history.given_up() or not history.hashes([path]):
        return None
    values = orjson.loads(history.read(path))
    check_format("The settings of record", values.get("format"), FORMAT)
    return Record(**values)


def record_ids(history: History) -> dict[str, int]:
    """Each one's number, by its id."""
    return {id: int(path.removeprefix(FOLDER).partition(".")[0]) for path, id in history.hashes_below(FOLDER).items()}


def append_record(history: History, record: Record, changed: Sequence[str]) -> None:
    """`changed` names keys, and no value."""
    details = {"number": record.number, "policy": record.policy, "changed": list(changed)}
    history.append(Fact("settings", str(record.number), details), {_path(record.number): record.to_json()})


def _path(number: int) -> str:
    return f"{FOLDER}{number:06d}.json"

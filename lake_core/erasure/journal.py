"""The curated zone's record of erasures. None of it holds readable content.

Writing `request.json` commits the lake to an erasure, and `receipt.json` says that it is done. In between it is
pending, and nothing is published.
"""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import orjson

from lake_core.catalog.database import Catalog
from lake_core.erasure.tombstones import Tombstones
from lake_format.errors import DamagedError, LakeError, MissingObjectError, check_format
from lake_format.storage import Store

FORMAT = 1
_FOLDER = "erasures"


class PendingErasureError(LakeError):
    """An erasure was recorded after this build had begun."""


@dataclass(frozen=True)
class FileErasure:
    number: int
    records: Sequence[int] | None  # None is all that it has left
    total: int  # its records, erased ones included
    rename: bool


@dataclass(frozen=True)
class DropErasure:
    source: str
    name: str
    folder: str
    files: Sequence[FileErasure]

    @property
    def records(self) -> dict[int, Sequence[int] | None]:
        return {file.number: file.records for file in self.files}


@dataclass(frozen=True, kw_only=True)
class Request:
    """An erasure, resolved to raw records."""

    id: str
    requested: str
    requested_by: str
    reason: str
    selectors: Mapping[str, int]  # how many of each kind matched
    documents: int
    not_landed: int  # how many of them were in the inbox
    drops: Sequence[DropErasure]
    ids: Sequence[str]  # as the documents were published, or would have been
    tombstones: Tombstones
    searched: Mapping[str, str]  # the `reading_key` under which each drop's folder was searched
    unsearched: Sequence[str] = field(default_factory=list)
    lost: Sequence[str] = field(default_factory=list)  # files that are rewritten without their unreadable bytes
    remains: Sequence[str] = field(default_factory=list)  # settings and names that still hold what was searched for


def requests_lock(catalog: Catalog) -> AbstractContextManager[None]:
    """Held from the search to the record of a request, within `lake.in_use()`."""
    return catalog.lock("the erasure requests")


def erasures(curated: Store) -> dict[str, bool]:
    """Whether each is done, oldest first."""
    keys = {tuple(entry.key.split("/")[1:]) for entry in curated.list(_FOLDER)}
    return {key[0]: (key[0], "receipt.json") in keys for key in sorted(keys) if key[1:] == ("request.json",)}


def pending(curated: Store) -> list[str]:
    return [id for id, done in erasures(curated).items() if not done]


def refuse_if_pending(catalog: Catalog, curated: Store) -> None:
    """It waits for a search that is under way, which may have passed this build's outputs before they were there."""
    with requests_lock(catalog):
        waiting = pending(curated)
    if waiting:
        raise PendingErasureError(f"Erasure {waiting[0]} is not finished, so nothing was published. Run `lake build`.")


def erased_sources(curated: Store) -> set[str]:
    return {source for id in erasures(curated) for source in read_request(curated, id).tombstones.sources}


def next_id(curated: Store) -> str:
    return f"{max(map(int, erasures(curated)), default=0) + 1:06d}"


def no_tombstones(curated: Store) -> Tombstones:
    """An empty set with the lake's salt, which its first erasure chooses."""
    first = next(iter(erasures(curated)), None)
    return Tombstones(read_request(curated, first).tombstones.salt if first else secrets.token_hex(16))


def record_request(curated: Store, request: Request) -> None:
    values = {"format": FORMAT} | vars(request) | {"tombstones": request.tombstones.to_json()}
    if not curated.create(f"{_FOLDER}/{request.id}/request.json", orjson.dumps(values)):
        raise LakeError(f"Another process recorded erasure {request.id} at the same moment. Run this one again.")


def read_request(curated: Store, id: str) -> Request:
    if (values := read_entry(curated, f"{id}/request")) is None:
        raise LakeError(f"There is no erasure {id!r}. `lake status` lists them.")
    values["tombstones"] = Tombstones.from_json(values["tombstones"])
    values["drops"] = [DropErasure(**d | {"files": [FileErasure(**f) for f in d["files"]]}) for d in values["drops"]]
    return Request(**values)


def read_entry(curated: Store, name: str) -> dict[str, Any] | None:
    store, key = curated, f"{_FOLDER}/{name}.json"
    try:
        values = orjson.loads(store.read(key))
    except MissingObjectError:
        return None
    except orjson.JSONDecodeError:
        raise DamagedError(f"{store.url(key)} is damaged. Restore it from a backup.") from None
    check_format(store.url(key), values.pop("format", None), FORMAT)
    return values


def write_entry(curated: Store, name: str, values: Mapping[str, Any]) -> None:
    curated.write(f"{_FOLDER}/{name}.json", orjson.dumps({"format": FORMAT, **values}))

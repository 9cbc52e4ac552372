"""The curated zone's record of erasures. None of it holds readable content.

The history's entry with `request.json` commits the lake to an erasure, and the one with `receipt.json` says that it is
done. In between it is pending, and nothing is published.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import orjson
import sqlalchemy as sa

from lake_core.base import clock
from lake_core.base.listing import RawFile
from lake_core.catalog import tables
from lake_core.erasure.tombstones import Tombstones
from lake_core.history.entries import Fact
from lake_core.history.log import History
from lake_core.stages.extract.captions import anonymous_table_name
from lake_format.errors import REPAIR, DamagedError, LakeError, UsageError, check_format

FORMAT = 2
FOLDER = "erasures"


class PendingErasureError(LakeError):
    """An erasure was recorded after this build had begun."""


@dataclass(frozen=True)
class FileErasure:
    number: int
    records: Sequence[int] | None  # None is all that it has left
    total: int  # its records, erased ones included
    rename: bool
    # For a table of captions, which pictures find by its place and its kind of name: the folders that it keeps.
    folders: int | None = None

    @property
    def where(self) -> str:
        return f"file {self.number}"

    def applied_to(self, file: RawFile, sha256: str) -> RawFile:
        """Its entry in the listing afterwards."""
        return file.erased(sha256, self.new_name(file.name, f"erased-{self.number}") if self.rename else None)

    def new_name(self, name: str, stem: str) -> str:
        return stem if self.folders is None else anonymous_table_name(name, stem, self.folders)


@dataclass(frozen=True)
class DropErasure:
    source: str
    name: str
    folder: str
    files: Sequence[FileErasure]

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "DropErasure":
        return cls(**{**values, "files": [FileErasure(**file) for file in values["files"]]})

    @property
    def records(self) -> dict[int, Sequence[int] | None]:
        return {file.number: file.records for file in self.files}


@dataclass(frozen=True, kw_only=True)
class Ticket:
    """One person's part of a request. A record that several asked for counts for each."""

    ticket: str
    selectors: Mapping[str, int]  # how many of each kind it gave
    documents: int
    held: Sequence[tuple[str, str, int, int]]  # each record's source, drop, file and number
    suppressed: bool
    ids: Sequence[str]
    twins: Sequence[str]
    sources: Sequence[str]  # that go whole
    folders: Sequence[str]  # of the drops that had its records
    not_owned: int
    still_in: int


@dataclass(frozen=True, kw_only=True)
class Request:
    """An erasure, resolved to raw records."""

    id: str
    requested: str
    requested_by: str
    reason: str
    selectors: Mapping[str, int]  # how many of each kind it has
    documents: int
    not_landed: int  # how many of them were in the inbox
    drops: Sequence[DropErasure]
    ids: Sequence[str]  # as the documents were published, or would have been
    tombstones: Tombstones
    searched: Mapping[str, str]  # the `reading_key` under which each drop's folder was searched
    unsearched: Sequence[str] = field(default_factory=list)
    lost: Sequence[str] = field(default_factory=list)  # files that are rewritten without their unreadable bytes
    not_owned: Sequence[str] = ()  # objects that were registered in place, and keep the records
    causes: Mapping[str, int] = field(default_factory=dict)  # how many records go for each
    # Those that other people's records have too. A version loses such a row only if it was made from one that goes.
    shared_ids: Sequence[str] = ()
    twins: Sequence[str] = ()  # the ids of documents that stay, and that a record which goes was removed for
    pictures: int = 0  # in which no writing or face was looked for
    remains: Sequence[str] = field(default_factory=list)  # settings and names that still hold what was searched for
    held: Sequence[str] = ()  # the names of the records that are only suspected
    tickets: Sequence[Ticket] = ()
    answers: Sequence[str] = ()  # salted hashes of the stored answers that go, or of their owners


def requests_lock(history: History) -> AbstractContextManager[None]:
    """Held from the last look at the lake to the record of a request, within `lake.in_use()`."""
    return history.turn("the erasure requests")


def metadata_path(id: str, name: str) -> str:
    return f"curated/{FOLDER}/{id}/{name}.json"


def erasures(history: History) -> dict[str, bool]:
    """Whether each is done, oldest first."""
    if history.head() is None:  # a lake of format 1 that has not been written to since
        keys = {tuple(entry.key.split("/")[1:]) for entry in history.zones.curated.list(FOLDER)}
        return {key[0]: (key[0], "receipt.json") in keys for key in sorted(keys) if key[1:] == ("request.json",)}
    with history.catalog.read() as connection:
        return {row.id: row.done for row in connection.execute(sa.select(tables.erasures).order_by("id"))}


def pending(history: History) -> list[str]:
    return [id for id, done in erasures(history).items() if not done]


def check_finished(history: History) -> None:
    if waiting := pending(history):
        raise LakeError(f"Erasure {waiting[0]} is not finished. Run `lake build`, then this again.")


@contextmanager
def no_new_erasure(history: History) -> Iterator[None]:
    """It waits for a search that is under way, which may have passed this build's outputs before they were there."""
    with requests_lock(history):
        if waiting := pending(history):
            raise PendingErasureError(
                f"Erasure {waiting[0]} is not finished, so nothing was published. Run `lake build`."
            )
        yield


def refuse_if_pending(history: History) -> None:
    with no_new_erasure(history):
        pass


def erased_sources(history: History) -> set[str]:
    if history.head() is None:
        return {source for id in erasures(history) for source in read_request(history, id).tombstones.sources}
    with history.catalog.read() as connection:
        rows = [row for row in connection.execute(sa.select(tables.erasures)) if row.sources]
    undone = lifted(history, [row.id for row in rows])
    return {source for row in rows if row.id not in undone for source in row.sources}


def lifted(history: History, ids: Sequence[str]) -> set[str]:
    known = history.hashes(metadata_path(id, "lifted") for id in ids) if ids else {}
    return {id for id in ids if metadata_path(id, "lifted") in known}


def lift(history: History, id: str, reason: str) -> None:
    """Its tombstones block nothing from now on. What it erased stays erased."""
    with requests_lock(history):
        if not erasures(history).get(id) or lifted(history, [id]):
            raise UsageError(f"Erasure {id} does not exist, is not finished, or was lifted before. See `lake status`.")
        history.append(Fact("lift", id), metadata_file(id, "lifted", {"reason": reason, "lifted": clock.now()}))


def next_id(history: History) -> str:
    return f"{max(map(int, erasures(history)), default=0) + 1:06d}"


def _with_requests(history: History) -> list[str]:
    lost = history.given_up()
    return [id for id in erasures(history) if metadata_path(id, "request") not in lost]


def with_tombstones(history: History) -> list[str]:
    """The erasures whose requests have been neither lost nor lifted."""
    ids = _with_requests(history)
    return sorted(set(ids) - lifted(history, ids))


def no_tombstones(history: History) -> Tombstones:
    """An empty set with the lake's salt, which its first erasure chooses."""
    ids = _with_requests(history)
    return Tombstones(read_request(history, ids[0]).tombstones.salt if ids else secrets.token_hex(16))


def tombstones_in_force(history: History) -> Tombstones:
    return no_tombstones(history).joined(read_request(history, id).tombstones for id in with_tombstones(history))


def record_request(history: History, request: Request) -> None:
    """The entry has the records' numbers and ids too, so that they stay erased even if the request is lost."""
    details = {"documents": request.documents, "drops": request.drops, "ids": request.ids}
    fact = Fact("erase", request.id, {**details, "sources": sorted(request.tombstones.sources)})
    values = vars(request) | {"tombstones": request.tombstones.to_json()}
    history.append(fact, metadata_file(request.id, "request", values), request.requested_by)


def read_request(history: History, id: str) -> Request:
    values = read_metadata(history, id, "request")
    values["tombstones"] = Tombstones.from_json(values["tombstones"])
    values["drops"] = [*map(DropErasure.from_json, values["drops"])]
    values["tickets"] = [Ticket(**ticket) for ticket in values.get("tickets", ())]
    return Request(**values)


def read_receipt(history: History, id: str) -> dict[str, Any]:
    id, known = id.zfill(6), erasures(history)
    if not known.get(id):
        cause = "is not finished. Run `lake build`" if id in known else "does not exist. `lake status` lists them"
        raise UsageError(f"Erasure {id} {cause}.")
    if metadata_path(id, "receipt") in history.given_up():
        raise UsageError(f"The receipt of erasure {id} was given up as lost. `lake log --json` has its records.")
    lift = read_metadata(history, id, "lifted") if lifted(history, [id]) else None
    return read_metadata(history, id, "receipt") | {"lifted": lift}


def metadata_file(id: str, name: str, values: Mapping[str, Any]) -> dict[str, bytes]:
    return {metadata_path(id, name): orjson.dumps({"format": FORMAT, **values})}


def read_metadata(history: History, id: str, name: str) -> dict[str, Any]:
    path = metadata_path(id, name)
    try:
        values = orjson.loads(history.read(path))
    except orjson.JSONDecodeError:
        raise DamagedError(f"{history.zones.url(path)} is damaged. {REPAIR}") from None
    check_format(history.zones.url(path), values.pop("format", None), FORMAT)
    return values

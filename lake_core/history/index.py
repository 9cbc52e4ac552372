"""The catalog as an index of the history: what each entry does to it, and what it then answers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key
from lake_core.catalog import tables
from lake_core.catalog.lookups import among, rows_with
from lake_core.catalog.tables import drops, erased, erasures, exports, hashes, history_head, losses
from lake_core.history.entries import Entry, Fact
from lake_core.history.people import People, people_after

TABLES = (tables.history, history_head, hashes, erasures, erased, losses, drops, exports)
_CHANGING_DROPS = ("set-aside", "rewrite", "hold", "release", "reuse")


@dataclass(frozen=True)
class Head:
    number: int
    sha256: str
    public_key: str
    drops: str
    writing: bool = False
    team: Mapping[str, Any] | None = None

    @property
    def people(self) -> People:
        return People.from_json(self.public_key, self.team)


def read_head(connection: sa.Connection) -> Head | None:
    row = connection.execute(sa.select(history_head)).first()
    return Head(*row) if row else None


def sum_of(some: Iterable[Drop]) -> int:
    """With it a row that is lost or altered shows, although the head is right."""
    rows = ({name: value for name, value in vars(drop).items() if value is not None} for drop in some)
    return sum(int(cache_key(row), 16) for row in rows) % (1 << 128)


def take_in(connection: sa.Connection, entry: Entry) -> None:
    head = read_head(connection)
    total = int(head.drops, 16) if head else 0
    for fact in entry.facts():
        total += _change_drops(connection, fact)
        _apply(connection, fact)
    connection.execute(tables.history.insert(), {"number": entry.number, "envelope": entry.envelope.to_json().decode()})
    connection.execute(history_head.delete())
    people = people_after(head.people if head else None, entry)
    head = Head(
        entry.number, entry.sha256, people.public_key.raw.hex(), f"{total % (1 << 128):x}", team=people.to_json()
    )
    connection.execute(history_head.insert(), asdict(head))


def _change_drops(connection: sa.Connection, fact: Fact) -> int:
    """Returns what it adds to their sum."""
    if fact.action == "land":
        connection.execute(drops.insert(), fact.details)
        return sum_of([Drop.from_json(fact.details)])
    change = 0
    for values in fact.details.get("drops", ()) if fact.action in _CHANGING_DROPS else ():
        this = (drops.c.source == values["source"]) & (drops.c.name == values["name"])
        if before := connection.execute(sa.select(drops).where(this)).mappings().first():
            connection.execute(drops.update().where(this), values)
            change += sum_of([Drop.from_json({**before, **values})]) - sum_of([Drop.from_json(dict(before))])
    return change


def _apply(connection: sa.Connection, fact: Fact) -> None:
    details = fact.details
    if fact.files:
        connection.execute(hashes.delete().where(among(connection, hashes.c.path, fact.files)))
        connection.execute(hashes.insert(), [{"path": path, "sha256": sha256} for path, sha256 in fact.files.items()])
    if fact.action == "erase":
        connection.execute(erasures.insert(), {"id": fact.subject, "done": False, "sources": details["sources"]})
        for drop in details["drops"]:
            connection.execute(
                erased.insert(), {"folder": drop["folder"], "erasure": fact.subject, "files": drop["files"]}
            )
    elif fact.action == "erased":
        connection.execute(erasures.update().where(erasures.c.id == fact.subject), {"done": True})
    elif fact.action == "export":
        connection.execute(exports.insert(), details)
    elif fact.action == "export-failed":
        connection.execute(exports.delete().where(exports.c.id == details["id"]))
    elif fact.action == "repair":
        for path in details.get("given_up", ()):
            connection.execute(losses.delete().where(losses.c.path == path))
            connection.execute(losses.insert(), {"path": path})


def hashes_of(connection: sa.Connection, paths: Iterable[str]) -> dict[str, str]:
    return {row.path: row.sha256 for row in rows_with(connection, sa.select(hashes), hashes.c.path, paths)}


def hashes_below(connection: sa.Connection, folder: str) -> dict[str, str]:
    # SQLite's LIKE ignores case, so the match is made again here.
    rows = connection.execute(sa.select(hashes).where(hashes.c.path.startswith(folder, autoescape=True)))
    return {path: sha256 for path, sha256 in rows if path.startswith(folder)}


def erased_in(connection: sa.Connection, folder: str, pending: bool) -> dict[int, list[int] | None]:
    """The numbers of a drop's erased records, by file. None is all of a file's."""
    query = sa.select(erased.c.files).where(erased.c.folder == folder)
    if not pending:
        query = query.join(erasures, erasures.c.id == erased.c.erasure).where(erasures.c.done)
    found: dict[int, list[int] | None] = {}
    own: Mapping[str, Any]
    for files in connection.scalars(query):
        for own in files:
            earlier = found.get(own["number"], [])
            found[own["number"]] = None if None in (earlier, own["records"]) else [*(earlier or ()), *own["records"]]
    return found


def count_erased(connection: sa.Connection, folders: Iterable[str]) -> int:
    """A drop that is named twice, as by a derived source, counts twice."""
    times = Counter(folders)
    rows = rows_with(connection, sa.select(erased), erased.c.folder, times)
    return sum(times[row.folder] * (len(file["records"] or ()) or file["total"]) for row in rows for file in row.files)

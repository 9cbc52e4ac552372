"""What a person decides after an erasure: to release or erase held records, or to lift the tombstones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lake_core.base.tasks import Engine
from lake_core.erasure import held, journal
from lake_core.erasure.find.cache import TaskCache
from lake_core.erasure.find.files import Place, all_file_sets
from lake_core.erasure.find.hits import Cause, Hit
from lake_core.erasure.find.request import make_request
from lake_core.erasure.find.search import Search
from lake_core.erasure.held import Held
from lake_core.erasure.text.suppression import Suppressed
from lake_core.history.log import History
from lake_core.lake import Lake
from lake_core.publishing.withdrawal import check_reason
from lake_format.errors import UsageError


def chosen(history: History, names: Sequence[str]) -> list[Held]:
    """A name is a record's, or its start, such as SOURCE/DROP. With none, all are chosen."""
    every = held.all_held(history)

    def named(name: str) -> list[Held]:
        if found := [one for one in every if f"{one.name}/".startswith(f"{name.rstrip('/')}/")]:
            return found
        raise UsageError(f"Nothing is held under `{name}`. `lake held` lists what is.")

    return sorted({one for name in names for one in named(name)}) if names else every


def described(lake: Lake, engine: Engine, records: Sequence[Held]) -> list[dict[str, Any]]:
    """JSON values, with the start of each text and what it matched. They are for the terminal only."""
    with lake.in_use():
        search, places = _read(lake, engine, records)
        blank, tombstones = journal.no_tombstones(lake.history), journal.tombstones_in_force(lake.history)
        reasons = Search(lake.history, lake.settings, TaskCache(engine), search.file_sets, blank).reasons(
            set(places), tombstones
        )
    rows = []
    for one, place in zip(records, places, strict=True):
        text, reason = search.found.records[place][one.record].excerpt, reasons.get(place, {}).get(one.record)
        matched = reason.excerpt if reason and reason.excerpt != text else ""
        file_name = search.file_sets[place[0]].files[one.file].name
        rows.append(vars(one) | {"name": one.name, "file_name": file_name, "text": text, "matched": matched})
    return rows


def release(lake: Lake, records: Sequence[Held]) -> None:
    with lake.in_use(), journal.requests_lock(lake.history):
        held.release(lake.history, records)


def request_erasure(lake: Lake, engine: Engine, records: Sequence[Held], reason: str) -> str:
    """Returns its id."""
    with lake.in_use(), journal.requests_lock(lake.history):
        search, _ = _read(lake, engine, records)
        search.add_descendants()
        search.add_labels()
        request = make_request(search, search.tombstones, lake.history.user(), check_reason(reason))
        journal.record_request(lake.history, replace(request, searched={}))
    return request.id


def lift_tombstones(lake: Lake, id: str, reason: str) -> None:
    lake.prepare()
    id = id.zfill(6)
    with lake.in_use():
        if id in journal.with_tombstones(lake.history):
            tombstones = journal.read_request(lake.history, id).tombstones
            if Suppressed(tombstones.salt, tombstones.suppressed).excerpt(reason):
                raise UsageError("The reason is kept, and holds a value that was erased. Give a ticket number instead.")
        journal.lift(lake.history, id, check_reason(reason))


def _read(lake: Lake, engine: Engine, records: Sequence[Held]) -> tuple[Search, list[Place]]:
    file_sets = [file_set for file_set in all_file_sets(lake.history, lake.settings) if file_set.folder]
    positions = {(file_set.source, file_set.drop): at for at, file_set in enumerate(file_sets)}
    search = Search(lake.history, lake.settings, TaskCache(engine), file_sets, journal.no_tombstones(lake.history))
    places = [(positions[one.source, one.drop], one.file) for one in records]
    for place, one in zip(places, records, strict=True):
        search.found.note(place, one.record, Hit(Cause.DECIDED))
    search.describe()
    return search, places

"""`lake held`: reading the held records, and deciding on them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lake_core.base.people import current_user
from lake_core.base.tasks import Engine
from lake_core.erasure import holds, journal
from lake_core.erasure.found import DECIDED
from lake_core.erasure.holdings import all_holdings
from lake_core.erasure.holds import Held
from lake_core.erasure.received import Place
from lake_core.erasure.sweep import Sweep
from lake_core.lake import Lake
from lake_core.publishing.withdrawal import check_reason
from lake_format.errors import UsageError


def chosen(lake: Lake, names: Sequence[str]) -> list[Held]:
    """A name is a record's, or its start, such as SOURCE/DROP. With none, all are chosen."""
    every = holds.all_held(lake.history)

    def named(name: str) -> list[Held]:
        if found := [one for one in every if f"{one.name}/".startswith(f"{name.rstrip('/')}/")]:
            return found
        raise UsageError(f"Nothing is held under `{name}`. `lake held` lists what is.")

    return sorted({one for name in names for one in named(name)}) if names else every


def described(lake: Lake, engine: Engine, records: Sequence[Held]) -> list[dict[str, Any]]:
    """JSON values, with the start of each text and what it matched. They are for the terminal only."""
    with lake.in_use():
        sweep, places = _sweep(lake, engine, records)
        blank, ids = journal.no_tombstones(lake.history), journal.with_tombstones(lake.history)
        tombstones = blank.joined(journal.read_request(lake.history, id).tombstones for id in ids)
        reasons = Sweep(lake, engine, sweep.holdings, blank).reasons(set(places), tombstones)
    rows = []
    for one, place in zip(records, places, strict=True):
        text, reason = sweep.found.records[place][one.record].excerpt, reasons.get(place, {}).get(one.record)
        matched = reason.excerpt if reason and reason.excerpt != text else ""
        file_name = sweep.holdings[place[0]].files[one.file].name
        rows.append(vars(one) | {"name": one.name, "file_name": file_name, "text": text, "matched": matched})
    return rows


def release(lake: Lake, records: Sequence[Held]) -> None:
    with lake.in_use(), journal.requests_lock(lake.history):
        holds.release(lake.history, records)


def request_erasure(lake: Lake, engine: Engine, records: Sequence[Held], reason: str) -> str:
    """Returns its id."""
    with lake.in_use(), journal.requests_lock(lake.history):
        sweep, _ = _sweep(lake, engine, records)
        sweep.add_labels()
        request = sweep.request(sweep.tombstones, current_user(), check_reason(reason))
        journal.record_request(lake.history, replace(request, searched={}))
    return request.id


def _sweep(lake: Lake, engine: Engine, records: Sequence[Held]) -> tuple[Sweep, list[Place]]:
    holdings = [holding for holding in all_holdings(lake) if holding.folder]
    positions = {(holding.source, holding.drop): at for at, holding in enumerate(holdings)}
    sweep = Sweep(lake, engine, holdings, journal.no_tombstones(lake.history))
    places = [(positions[one.source, one.drop], one.file) for one in records]
    sweep.add(zip(places, (one.record for one in records), strict=True), DECIDED)
    sweep.describe()
    return sweep, places

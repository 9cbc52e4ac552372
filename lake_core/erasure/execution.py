"""Carrying out a recorded request.

The plan is fixed before anything changes, every step can be repeated, and the receipt comes last. So a run that is
killed anywhere is finished by the next.
"""

from collections.abc import Sequence
from typing import Any

import orjson

from lake_core.base import clock
from lake_core.base.tasks import Engine
from lake_core.catalog.attempts import last_attempts, record_attempt
from lake_core.catalog.database import Catalog
from lake_core.catalog.drops import drops_by_source, update_drop
from lake_core.erasure import journal
from lake_core.erasure.impact import Affected, assess
from lake_core.erasure.journal import Request
from lake_core.erasure.layers import Blank, drop_notes, layer_paths
from lake_core.erasure.raw import RawEdit, erase_from_raw, erase_from_unlanded, plan_raw_edits
from lake_core.erasure.receipts import account
from lake_core.erasure.successors import replace_versions
from lake_core.events.delivery import deliver
from lake_core.lake import Lake
from lake_core.publishing.inventory import all_manifests, data_keys, discard_leftovers, is_live, stored_data
from lake_format.published import Published
from lake_format.storage import Store


def carry_out(lake: Lake, engine: Engine) -> None:
    """Finish every pending erasure. It waits for builds and landings, so the caller must not hold the lake."""
    with lake.in_use(exclusive=True):
        for id in journal.pending(lake.zones.curated):
            _erase(lake, engine, journal.read_request(lake.zones.curated, id))
    deliver(lake)


def _erase(lake: Lake, engine: Engine, request: Request) -> None:
    plan = _plan(lake, engine, request)
    affected = [Affected(**one) for one in plan["versions"]]
    successors = replace_versions(lake, engine, request, affected)
    _delete_unlisted_data(lake.catalog, lake.published)
    _erase_from_curated(lake, engine, request, plan["revisions"])
    erase_from_raw(lake, engine, request, [RawEdit(**one) for one in plan["raw"]])
    left = list(erase_from_unlanded(lake, engine, request))
    discard_leftovers(lake.zones)
    receipt = account(lake, request, affected, successors, left) | {"finished": clock.now()}
    journal.write_entry(lake.zones.curated, f"{request.id}/receipt", receipt)


def _plan(lake: Lake, engine: Engine, request: Request) -> dict[str, Any]:
    if (stored := journal.read_entry(lake.zones.curated, f"{request.id}/plan")) is not None:
        return stored
    revisions = {drop.folder: drop.revision + 1 for drops in drops_by_source(lake.catalog).values() for drop in drops}
    plan = {
        "versions": assess(lake, engine, request),
        "raw": plan_raw_edits(lake.zones.curated, request),
        "revisions": {drop.folder: revisions.get(drop.folder) for drop in request.drops},
    }
    journal.write_entry(lake.zones.curated, f"{request.id}/plan", plan)
    return orjson.loads(orjson.dumps(plan))


def _delete_unlisted_data(catalog: Catalog, published: Published) -> None:
    """Whatever they hold: nobody may read these, and a build makes again those that it needs."""
    needed = {
        key for manifest in all_manifests(published) if is_live(published, manifest) for key in data_keys(manifest)
    }
    catalog.confirm_locks()
    for entry in stored_data(published, ("shards", "labels")):
        if entry.key not in needed:
            published.store.delete(entry.key)


def _erase_from_curated(lake: Lake, engine: Engine, request: Request, revisions: dict[str, int]) -> None:
    store = lake.zones.curated
    tasks = [
        Blank(store, drop.folder, paths, drop.records)
        for drop in request.drops
        for paths in layer_paths(store, drop.folder)
    ]
    engine.run("rewriting stage outputs", tasks)
    _erase_notes(lake.zones.curated, request, ["recipes", *(drop.folder for drop in request.drops)])
    for drops in drops_by_source(lake.catalog).values():
        for drop in drops:
            if drop.revision < (revisions.get(drop.folder) or 0):
                update_drop(lake.catalog, drop, revision=revisions[drop.folder])
    origins = {drop.source for drop in request.drops}
    for last in last_attempts(lake.catalog).values():
        if last.kind == "source" and last.message and lake.settings.origin(last.name) in origins:
            record_attempt(lake.catalog, last.kind, last.name, last.key, last.outcome)  # its message quotes the notes


def _erase_notes(curated: Store, request: Request, folders: Sequence[str]) -> None:
    store = curated
    for key in [entry.key for folder in folders for entry in store.list(folder)]:
        if key.endswith(".json") and (key.startswith("recipes/") or "/extracted-" in key):
            if b'"notes":["' in (data := store.read(key)):
                value = orjson.loads(data)
                if sum(drop_notes(value, drop.folder, drop.records) for drop in request.drops):
                    store.write(key, orjson.dumps(value))
            store.forget_history(key)

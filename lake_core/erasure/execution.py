"""Carrying out a recorded request.

The plan is fixed before anything changes, every step can be repeated, and the receipt comes last. So a run that is
killed anywhere is finished by the next.
"""

from typing import Any

import orjson

from lake_core.base import clock
from lake_core.base.tasks import Engine
from lake_core.catalog.attempts import last_attempts, record_attempt
from lake_core.erasure import journal
from lake_core.erasure.domains import erased_domains
from lake_core.erasure.foreign import erase_foreign_files, files_elsewhere
from lake_core.erasure.impact import Affected, assess
from lake_core.erasure.journal import Request
from lake_core.erasure.outputs import drop_notes, erase_from_outputs
from lake_core.erasure.raw import (
    RawEdit,
    erase_from_unlanded,
    plan_raw_edits,
    replaced_raw,
    rewrite_raw,
)
from lake_core.erasure.receipts import account
from lake_core.erasure.rewriting import Rewriter
from lake_core.erasure.successors import replace_versions
from lake_core.events.delivery import deliver
from lake_core.history.entries import Fact
from lake_core.history.log import History
from lake_core.lake import Lake
from lake_core.publishing.inventory import (
    delete_unlisted_data,
    discard_leftovers,
)
from lake_core.publishing.signed import check_all_versions
from lake_core.runtime.hashed import hash_in_name
from lake_core.runtime.markers import read_marker, write_marker


def carry_out(lake: Lake, engine: Engine) -> None:
    """Finish every pending erasure. It waits for builds and landings, so the caller must not hold the lake."""
    with lake.in_use(exclusive=True):
        lake.history.ready()
        for id in journal.pending(lake.history):
            _erase(lake, engine, journal.read_request(lake.history, id))
    deliver(lake)


def _erase(lake: Lake, engine: Engine, request: Request) -> None:
    history, rewriter = lake.history, journal.rewriter_of(lake.zones.curated, request.id)
    check_all_versions(history)
    plan = _plan(lake, engine, request, rewriter)
    affected, edits = [Affected(**one) for one in plan["versions"]], [RawEdit(**one) for one in plan["raw"]]
    successors = replace_versions(lake, engine, request, affected)
    left = [*plan.get("elsewhere", ()), *erase_foreign_files(lake, request, affected, bool(plan.get("elsewhere")))]
    delete_unlisted_data(history)
    if not history.hashes([journal.metadata_path(request.id, "rewritten")]):
        _rewrite(history, engine, rewriter, request, plan)
    history.catalog.confirm_locks()
    for key in replaced_raw(history, edits):
        lake.zones.raw.delete(key)
    _forget_messages(lake, request)
    left += erase_from_unlanded(lake, engine, rewriter, request)
    rewriter.notes.delete_folder("")
    discard_leftovers(history)
    domains = plan.get("domains", {"sizes": [], "names": []})
    if domains["names"] and "domain" in request.selectors:
        left.append("The list of the largest crawled domains, which disclosures need. It has only names and sizes.")
    receipt = account(lake, engine, request, affected, successors, left) | {"finished": clock.now()}
    metadata = journal.metadata_file(request.id, "domains", domains) if domains["sizes"] else {}
    history.append(Fact("erased", request.id), journal.metadata_file(request.id, "receipt", receipt) | metadata)


def _plan(lake: Lake, engine: Engine, request: Request, rewriter: Rewriter) -> dict[str, Any]:
    key = f"{journal.FOLDER}/{request.id}/plan.json"
    if (stored := read_marker(lake.zones.curated, key)) is not None:
        return stored
    revisions = {drop.folder: drop.revision + 1 for drops in lake.history.drops().values() for drop in drops}
    affected = assess(lake, engine, request)
    plan = {
        "versions": affected,
        "elsewhere": files_elsewhere(lake, affected),
        "domains": erased_domains(lake, engine, request, [one.version for one in affected]),
        "raw": plan_raw_edits(lake.history, request),
        "revisions": {drop.folder: revisions.get(drop.folder) for drop in request.drops},
    }
    rewriter.notes.delete_folder("")
    write_marker(lake.zones.curated, key, plan)
    return orjson.loads(orjson.dumps(plan))


def _rewrite(history: History, engine: Engine, rewriter: Rewriter, request: Request, plan: dict[str, Any]) -> None:
    """One entry commits the new hashes, listings and revisions together."""
    hashes = erase_from_outputs(history, engine, rewriter, {drop.folder: drop.records for drop in request.drops})
    # The first release left no notes, so files of an erasure that it began may be rewritten already.
    edits, checked = [RawEdit(**one) for one in plan["raw"]], "format" not in plan
    raw, listings = rewrite_raw(history, engine, rewriter, request.drops, edits, checked=checked)
    drops = [{"source": d.source, "name": d.name, "revision": plan["revisions"][d.folder] or 1} for d in request.drops]
    metadata = listings | _recipes_without_notes(history, request) | journal.metadata_file(request.id, "rewritten", {})
    history.append(Fact("rewrite", request.id, {"raw": edits, "drops": drops}, hashes | raw), metadata)


def _recipes_without_notes(history: History, request: Request) -> dict[str, bytes]:
    """Only those of format 1 have any."""
    changed, lost = {}, history.given_up()
    for entry in tuple(history.zones.curated.list("recipes")):
        path = f"curated/{entry.key}"
        if len(hash_in_name(path)) < 64 and path not in lost and b'"notes":["' in (data := history.read(path)):
            value = orjson.loads(data)
            if sum(drop_notes(value, drop.folder, drop.records) for drop in request.drops):
                changed[path] = orjson.dumps(value)
    return changed


def _forget_messages(lake: Lake, request: Request) -> None:
    """An attempt's message quotes the notes on records."""
    origins = {drop.source for drop in request.drops}
    for last in last_attempts(lake.catalog).values():
        if last.kind == "source" and last.message and lake.settings.origin(last.name) in origins:
            record_attempt(lake.catalog, last.kind, last.name, last.key, last.outcome)

"""The order in which the zones are rewritten.

The plan is fixed before anything changes, every step can be repeated, and the receipt comes last. So a run that is
killed anywhere is finished by the next.
"""

from dataclasses import dataclass
from typing import Any

import orjson

from lake_core.base.tasks import Engine
from lake_core.catalog.attempts import last_attempts, record_attempt
from lake_core.catalog.database import Catalog
from lake_core.erasure import journal
from lake_core.erasure.answers import erase_answers
from lake_core.erasure.find.versions import Affected, affected_versions
from lake_core.erasure.journal import Request
from lake_core.erasure.rewrite.candidates import erase_from_candidates
from lake_core.erasure.rewrite.domains import erased_domains
from lake_core.erasure.rewrite.iceberg import erase_foreign_files, files_elsewhere
from lake_core.erasure.rewrite.outputs import drop_notes, erase_from_outputs
from lake_core.erasure.rewrite.raw import RawEdit, erase_from_inbox, plan_raw_edits, replaced_raw, rewrite_raw
from lake_core.erasure.rewrite.rewriter import Rewriter, rewriter_of
from lake_core.erasure.rewrite.successors import replace_versions
from lake_core.history.entries import Fact
from lake_core.history.log import History
from lake_core.lake import Lake
from lake_core.lineage.family import LINKS, links_to_parents
from lake_core.publishing.inventory import delete_unlisted_data, discard_leftovers
from lake_core.publishing.signed import check_all_versions
from lake_core.runtime.hashed import hash_in_name
from lake_core.runtime.markers import read_marker, write_marker
from lake_core.runtime.totals import forget_totals
from lake_core.settings.model import LakeSettings


@dataclass(frozen=True)
class Rewritten:
    """What the receipt needs to know."""

    affected: list[Affected]
    successors: dict[str, str]  # by their predecessors
    left: list[str]  # a line for each place that still holds some of it
    domains: dict[str, Any]  # see `erased_domains`
    links: list[dict[str, Any]]  # from the erased documents to their parents


def rewrite(lake: Lake, engine: Engine, request: Request) -> Rewritten:
    """The caller holds the lake exclusively."""
    history, rewriter = lake.history, rewriter_of(lake.zones.curated, request.id)
    check_all_versions(history)
    plan = _plan(lake, engine, request, rewriter)
    affected, elsewhere = [Affected(**one) for one in plan["versions"]], plan.get("elsewhere", ())

    forget_totals(lake.zones.curated)
    erase_from_candidates(lake, request, affected)
    successors = replace_versions(lake, engine, request, affected)
    left = [*elsewhere, *erase_foreign_files(lake, request, affected, bool(elsewhere))]
    delete_unlisted_data(history)

    if not history.hashes([journal.metadata_path(request.id, "rewritten")]):
        _rewrite_outputs_and_raw(history, engine, rewriter, request, plan)
    history.catalog.confirm_locks()
    erase_answers(lake.zones.raw, engine, request.answers, request.tombstones)
    for key in replaced_raw(history, [RawEdit(**one) for one in plan["raw"]]):
        lake.zones.raw.delete(key)
    _forget_messages(lake.catalog, lake.settings, request)

    left += erase_from_inbox(history, lake.settings, engine, rewriter, request)
    rewriter.notes.delete_folder("")
    discard_leftovers(history)
    domains = plan.get("domains", {"sizes": [], "names": []})
    if domains["names"] and "domain" in request.selectors:
        left.append("The list of the largest crawled domains, which disclosures need. It has only names and sizes.")
    return Rewritten(affected, successors, left, domains, plan.get(LINKS, []))


def _plan(lake: Lake, engine: Engine, request: Request, rewriter: Rewriter) -> dict[str, Any]:
    key = f"{journal.FOLDER}/{request.id}/plan.json"
    stored = read_marker(lake.zones.curated, key)
    if stored is not None:
        return stored
    revisions = {drop.folder: drop.revision + 1 for drops in lake.history.drops().values() for drop in drops}
    affected = affected_versions(lake, engine, request)
    plan = {
        "versions": affected,
        "elsewhere": files_elsewhere(lake, affected),
        "domains": erased_domains(lake, engine, request, [one.version for one in affected]),
        LINKS: links_to_parents(lake, [*request.ids, *request.shared_ids], {drop.folder for drop in request.drops}),
        "raw": plan_raw_edits(lake.history, request),
        "revisions": {drop.folder: revisions.get(drop.folder) for drop in request.drops},
    }
    rewriter.notes.delete_folder("")
    write_marker(lake.zones.curated, key, plan)
    return orjson.loads(orjson.dumps(plan))


def _rewrite_outputs_and_raw(
    history: History, engine: Engine, rewriter: Rewriter, request: Request, plan: dict[str, Any]
) -> None:
    """One entry commits the new hashes, listings and revisions together."""
    hashes = erase_from_outputs(history, engine, rewriter, {drop.folder: drop.records for drop in request.drops})
    # An erasure that was begun in format 1 has no notes, so its files may be rewritten already.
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
        data = history.read(path) if len(hash_in_name(path)) < 64 and path not in lost else b""
        if b'"notes":["' in data:
            value = orjson.loads(data)
            if sum(drop_notes(value, drop.folder, drop.records) for drop in request.drops):
                changed[path] = orjson.dumps(value)
    return changed


def _forget_messages(catalog: Catalog, settings: LakeSettings, request: Request) -> None:
    """An attempt's message quotes the notes on records."""
    origins = {drop.source for drop in request.drops}
    for last in last_attempts(catalog).values():
        if last.kind == "source" and last.message and settings.origin(last.name) in origins:
            record_attempt(catalog, last.kind, last.name, last.key, last.outcome)

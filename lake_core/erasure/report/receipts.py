"""What an erasure would do, or did. Users' scripts rely on these keys."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lake_core.base import clock
from lake_core.base.tasks import Engine
from lake_core.erasure import journal
from lake_core.erasure.find.versions import Affected, affected_versions
from lake_core.erasure.held import Held, outcomes
from lake_core.erasure.journal import Request
from lake_core.erasure.report.downstream import lists_of_erased
from lake_core.erasure.report.reach import reached_otherwise, users, versions_with
from lake_core.erasure.rewrite.candidates import reached_candidates
from lake_core.erasure.rewrite.zones import Rewritten
from lake_core.history.entries import Fact
from lake_core.lake import Lake
from lake_core.lineage.family import LINKS
from lake_core.publishing.iceberg.registration import catalogs_behind
from lake_format.errors import UsageError
from lake_format.names import Ref

_OUT_OF_REACH = (
    "Exports, saved query results and reports.",
    "Readers' caches, which drop withdrawn shards when they are next used.",
    "The originals that were ingested, and messages still in a Kafka topic.",
    "Backups, snapshots and replicas of the storage and the catalog.",
    "The weights and checkpoints of models.",
)


def report(lake: Lake, engine: Engine, request: Request, done: Rewritten) -> None:
    """Write the receipt. With it, the erasure is finished."""
    receipt = _summary(lake, engine, request, done.affected, done.successors, done.left)
    receipt["finished"] = clock.now()
    made = {link["child"] for link in done.links if link["child"] != link["parent"]}
    receipt["ids"].sort(key=made.__contains__)  # a trace of the first then leads to what was made from it
    files = journal.metadata_file(request.id, "receipt", receipt)
    if done.domains["sizes"]:
        files |= journal.metadata_file(request.id, "domains", done.domains)
    if done.links:
        files |= journal.metadata_file(request.id, LINKS, {LINKS: done.links})
    files |= lists_of_erased(lake, request, done.affected)
    lake.history.append(Fact("erased", request.id), files)


def _summary(
    lake: Lake,
    engine: Engine,
    request: Request,
    affected: Sequence[Affected],
    successors: Mapping[str, str],
    left: Sequence[str] = (),
) -> dict[str, Any]:
    return {
        "erasure": request.id,
        "requested": request.requested,
        "requested_by": request.requested_by,
        "reason": request.reason,
        "selectors": request.selectors,
        "sources": sorted(request.tombstones.sources),
        "documents": request.documents,
        "not_landed": request.not_landed,
        "causes": request.causes,
        "suppressed": bool(request.tombstones.suppressed),
        "held": request.held,
        "tickets": [
            {
                "ticket": one.ticket,
                "selectors": one.selectors,
                "documents": one.documents,
                "held": len(one.held),
                "ids": one.ids,
            }
            for one in request.tickets
        ],
        "ids": sorted([*request.ids, *request.shared_ids]),
        "records": [
            {"source": drop.source, "drop": drop.name, "file": file.number, "records": file.records}
            for drop in request.drops
            for file in drop.files
        ],
        "held_by": [one.version for one in affected],
        "withdrawn": [one.version for one in affected if one.live],
        "published": list(successors.values()),
        "replaced_by": successors,
        "candidates": [one.name for one in reached_candidates(lake, request, affected)],
        **users(lake, {one.version for one in affected}),
        **reached_otherwise(lake, engine, request, {one.version for one in affected}),
        "pictures_not_read": request.pictures,
        "not_searched": request.unsearched,
        "unreadable_bytes_dropped": request.lost,
        "not_owned": request.not_owned,
        "still_in": [*request.remains, *left],
        "out_of_reach": [*_OUT_OF_REACH, *lake.zones.keeping_deleted(), *_stale_catalogs(lake, affected)],
    }


def _stale_catalogs(lake: Lake, affected: Sequence[Affected]) -> list[str]:
    return [
        f"The Iceberg catalog `{name}`, which is behind on {dataset}. It holds no rows, and the next build tries again."
        for dataset in sorted({Ref.parse(one.version).dataset for one in affected})
        for name in catalogs_behind(lake, dataset)
    ]


def preview(lake: Lake, engine: Engine, request: Request) -> dict[str, Any]:
    with lake.in_use():
        affected = affected_versions(lake, engine, request)
    due = [one.version for one in affected if one.live and one.succeeded]
    not_yet = dict.fromkeys(("erasure", "finished", "lifted"))
    return _summary(lake, engine, request, affected, {}) | not_yet | {"due_a_successor": due}


def receipts_by_ticket(lake: Lake, engine: Engine, id: str, name: str | None = None) -> list[dict[str, Any]]:
    """For the letters: the receipt as it concerns each ticket, or the one of this name."""
    receipt = journal.read_receipt(lake.history, id)
    counts = {key: len(receipt.get(key, ())) for key in ("not_owned", "still_in")}
    counted = receipt | counts | {"ticket": "", "held": {}}
    request = journal.read_request(lake.history, receipt["erasure"]) if receipt.get("tickets") else None
    tickets = [one for one in (request.tickets if request else ()) if name in (None, one.ticket)]
    if name is not None and not tickets:
        raise UsageError(f"Erasure {receipt['erasure']} has no ticket `{name}`. Its receipt lists them.")
    if request is None:
        return [counted]
    found = []
    for ticket in tickets:
        own = counted | {
            key: getattr(ticket, key)
            for key in ("ticket", "selectors", "documents", "suppressed", "not_owned", "still_in")
        }
        own["held"] = Counter(outcomes(lake.history, [Held(*place) for place in ticket.held]).values())
        if len(request.tickets) > 1:
            held_by = versions_with(lake.published, engine, ticket, receipt["held_by"]) if ticket.documents else []
            drops = [drop for drop in request.drops if drop.folder in ticket.folders]
            own |= {"withdrawn": [version for version in receipt["withdrawn"] if version in held_by]}
            own |= users(lake, held_by)
            own |= reached_otherwise(lake, engine, replace(request, twins=ticket.twins, drops=drops), held_by)
        found.append(own)
    return found

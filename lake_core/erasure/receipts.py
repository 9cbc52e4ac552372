"""What an erasure would do, or did. Users' scripts rely on these keys."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lake_core.base.tasks import Engine
from lake_core.erasure import journal
from lake_core.erasure.holds import Held, outcomes
from lake_core.erasure.impact import Affected, assess, reached_otherwise, users, versions_with
from lake_core.erasure.journal import Request
from lake_core.history.log import History
from lake_core.lake import Lake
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


def account(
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
        affected = assess(lake, engine, request)
    due = [one.version for one in affected if one.live and one.succeeded]
    return account(lake, engine, request, affected, {}) | {"erasure": None, "finished": None, "due_a_successor": due}


def read_receipt(history: History, id: str) -> dict[str, Any]:
    id = id.zfill(6)
    if not (known := journal.erasures(history)).get(id):
        cause = "is not finished. Run `lake build`" if id in known else "does not exist. `lake status` lists them"
        raise UsageError(f"Erasure {id} {cause}.")
    if journal.metadata_path(id, "receipt") in history.given_up():
        raise UsageError(f"The receipt of erasure {id} was given up as lost. `lake log --json` has its records.")
    lifted = journal.read_metadata(history, id, "lifted") if journal.lifted(history, [id]) else None
    return journal.read_metadata(history, id, "receipt") | {"lifted": lifted}


def receipts_by_ticket(lake: Lake, engine: Engine, id: str, name: str | None = None) -> list[dict[str, Any]]:
    """For the letters: the receipt as it concerns each ticket, or the one of this name."""
    receipt = read_receipt(lake.history, id)
    counted = (
        receipt | {key: len(receipt.get(key, ())) for key in ("not_owned", "still_in")} | {"ticket": "", "held": {}}
    )
    request = journal.read_request(lake.history, receipt["erasure"]) if receipt.get("tickets") else None
    tickets = [one for one in (request.tickets if request else ()) if name in (None, one.ticket)]
    if name is not None and not tickets:
        raise UsageError(f"Erasure {receipt['erasure']} has no ticket `{name}`. Its receipt lists them.")
    if request is None:
        return [counted]
    found = []
    for ticket in tickets:
        own = counted | {
            key: getattr(ticket, key) for key in ("ticket", "documents", "suppressed", "not_owned", "still_in")
        }
        own["held"] = Counter(outcomes(lake.history, [Held(*place) for place in ticket.held]).values())
        if len(request.tickets) > 1:
            held_by = versions_with(lake, engine, request, ticket, receipt["held_by"]) if ticket.documents else []
            drops = [drop for drop in request.drops if drop.folder in ticket.folders]
            own |= {"withdrawn": [version for version in receipt["withdrawn"] if version in held_by]}
            own |= users(lake, held_by)
            own |= reached_otherwise(lake, engine, replace(request, twins=ticket.twins, drops=drops), held_by)
        found.append(own)
    return found

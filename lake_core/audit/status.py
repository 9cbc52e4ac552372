"""`lake status`. It names files, so it is for the terminal only."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lake_core.base.drop import Drop
from lake_core.erasure.held import all_held
from lake_core.erasure.journal import erasures
from lake_core.history.log import History
from lake_core.lake import Lake
from lake_core.landing.inbox import look
from lake_core.pipeline.plan import Plan, Status

_MOST_FILES = 10


def lake_status(lake: Lake) -> dict[str, Any]:
    """JSON values."""
    lake.check_repaired()
    lake.history.check()
    plan, inbox = Plan(lake), look(lake.zones.inbox, lake.settings)
    status: dict[str, Any] = {"inbox": [], "sources": [], "datasets": [], "problems": inbox.problems}
    status["erasures"] = [
        {"id": id, "state": "done" if done else "pending"} for id, done in erasures(lake.history).items()
    ]
    status["held"] = [vars(one) | {"name": one.name} for one in all_held(lake.history)]
    for arrival in inbox.arrivals:
        state = "still changing" if arrival.seconds_to_wait(lake.settings.settle_seconds) else "waiting for a build"
        sizes = {"files": len(arrival.data), "bytes": sum(entry.size for entry in arrival.data)}
        status["inbox"].append({"source": arrival.source, "drop": arrival.drop, "state": state} | sizes)
    for one in plan.all():
        item: dict[str, Any] = {"name": one.name, "state": one.state, "message": one.message}
        if one.kind == "source":
            drops = plan.specs.drops.get(lake.settings.origin(one.name), [])
            item |= {"drops": len(drops), "files": sum(d.files for d in drops), "bytes": sum(d.bytes for d in drops)}
            if one.state != "invalid" and plan.is_erased(plan.specs.source(one.name)):
                item |= {"state": "erased", "bytes": 0, "message": "It was erased, as is whatever lands in it."}
            status["sources"].append(item | {"files_named": list(_files_named(lake.history, one, drops))})
        else:
            latest = lake.published.latest(one.name)
            if latest is None and one.state == "current":
                item["message"] = (
                    "Its latest version is withdrawn, so its name means none. The same rows are not published again: "
                    "change its drops or settings, or go back to an older version with `lake withdraw REF --roll-back`."
                )
            status["datasets"].append(item | {"latest": latest and latest.name})
    return status | {"needs_a_person": list(_needs_a_person(status))}


def _needs_a_person(status: Mapping[str, Any]) -> Iterator[str]:
    """What no sensor will put right by waiting."""
    for item in (*status["sources"], *status["datasets"]):
        if item["state"] in ("failed", "invalid", "blocked"):
            yield f"{item['name']} is {item['state']}"
        elif item["state"] == "current" and item.get("latest", "") is None:
            yield f"{item['name']} means no version"
    yield from (f"erasure {one['id']} is not finished" for one in status["erasures"] if one["state"] == "pending")
    if status["held"]:
        yield "records are held"
    if status["problems"]:
        yield "files in the inbox cannot land"


def _files_named(history: History, status: Status, drops: Sequence[Drop]) -> Iterator[dict[str, Any]]:
    """The names behind the file numbers in the source's messages, and those of the files that are set aside."""
    for drop in drops:
        lines = [line for line in status.message.splitlines() if re.search(rf"drop {re.escape(drop.name)}[ :,]", line)]
        numbers = {int(found) for line in lines for found in re.findall(r"\bfile ([0-9]+)[,.]", line)}
        if wanted := sorted(n for n in {*numbers, *drop.set_aside[:_MOST_FILES]} if n < drop.files):
            files = history.listing(drop.folder)
            for number in wanted:
                yield {
                    "drop": drop.name,
                    "number": number,
                    "name": files[number].outside or files[number].name,
                    "set_aside": number in drop.set_aside,
                }

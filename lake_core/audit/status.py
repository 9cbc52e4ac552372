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
from lake_core.publishing.candidates import candidate_numbered
from lake_core.publishing.policy import breaches
from lake_core.team.comparison import Comparison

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
            status["datasets"].append(item | _versions(lake, one))
    status["settings"] = _settings(lake)
    return status | {"needs_a_person": list(_needs_a_person(status))}


def _versions(lake: Lake, status: Status) -> dict[str, Any]:
    latest, lines = lake.published.latest(status.name), status.message.splitlines()
    candidate = candidate_numbered(lake.history, status.name)
    if candidate and (candidate.state == "approved" or candidate.number < (latest.position if latest else 0)):
        candidate = None
    if candidate and candidate.state == "discarded" and status.state == "stale":
        lines = [f"{candidate.fate} `lake build {status.name}` makes another."]
    elif candidate and candidate.state == "waiting":
        lines.append(candidate.fate)
    elif latest is None and status.state == "current" and candidate is None:
        lines = [
            "Its latest version is withdrawn, so its name means none. The same rows are not published again: "
            "change its drops or settings, or go back to an older version with `lake withdraw REF --roll-back`."
        ]
    breach = latest and next(breaches(lake.settings, lake.published, latest), None)
    if latest and breach:
        lines.append(f"{latest.name} holds {breach}. Publish a version without that, and withdraw this one.")
    return {
        "message": "\n".join(lines),
        "latest": latest and latest.name,
        "candidate": candidate.name if candidate and candidate.state == "waiting" else None,
        "rejected": candidate.name
        if candidate and candidate.state == "rejected" and candidate.fate in status.message
        else None,
        "breaks_policy": bool(breach),
    }


def _settings(lake: Lake) -> dict[str, Any] | None:
    """None while lake.yaml is what counts."""
    if lake.record is None:
        return None
    comparison = Comparison.of(lake)
    is_same = comparison.own == comparison.of_record or not comparison.values  # such as an auditor's, which has none
    state = "same" if is_same else "behind" if comparison.is_behind else "edited"
    return {"number": lake.record.number, "by": lake.record.by, "time": lake.record.time, "checkout": state}


def _needs_a_person(status: Mapping[str, Any]) -> Iterator[str]:
    """What no sensor will put right by waiting."""
    for item in (*status["sources"], *status["datasets"]):
        if item["state"] in ("failed", "invalid", "blocked"):
            yield f"{item['name']} is {item['state']}"
        elif item.get("candidate"):
            yield f"{item['candidate']} waits for review"
        elif item.get("rejected") and item["state"] == "current":
            yield f"{item['rejected']} was rejected, so newer drops and settings are in no version"
        elif item["state"] == "current" and item.get("latest", "") is None:
            yield f"{item['name']} means no version"
        if item.get("breaks_policy"):
            yield f"{item['latest']} breaks the policy"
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

"""`lake erase`: recording a request, and running its job."""

from collections.abc import Sequence
from typing import Any

from lake_app.terminal import note
from lake_core.base.tasks import Engine
from lake_core.erasure.found import COPY, SUSPECTED
from lake_core.erasure.journal import pending, read_request
from lake_core.erasure.receipts import preview, read_receipt
from lake_core.erasure.resolution import Choices, Resolution, resolve, submit
from lake_core.erasure.selectors import Selector
from lake_core.lake import Lake
from lake_core.pipeline.build import Build


def show_impact(
    lake: Lake, engine: Engine, selectors: Sequence[Selector], reason: str, choices: Choices
) -> dict[str, Any]:
    resolution = resolve(lake, engine, selectors, reason, choices)
    _name_unmatched(resolution)
    return preview(lake, engine, resolution.request) | {
        "matches": [one for one in resolution.why if one["cause"] not in (COPY, *SUSPECTED)],
        "copies": [one for one in resolution.why if one["cause"] == COPY],
        "near_matches": [one for one in resolution.why if one["cause"] in SUSPECTED],
        "needs_expect": resolution.share is not None,
    }


def erase(lake: Lake, engine: Engine, selectors: Sequence[Selector], reason: str, choices: Choices) -> dict[str, Any]:
    """The receipt. Repeating a command that was killed finishes that erasure, and gives its receipt."""
    lake.prepare()
    if unfinished := pending(lake.history):
        note(f"Finishing erasure {unfinished[-1]}, which was cut short.")
        run_job(lake, engine, unfinished[-1])
        if _is_repeat(lake, resolve(lake, engine, selectors, reason, choices), unfinished[-1]):
            note("Nothing else matches.")
            return read_receipt(lake.history, unfinished[-1])
    resolution = submit(lake, engine, selectors, reason, choices)
    _name_unmatched(resolution)
    run_job(lake, engine, resolution.request.id)
    return read_receipt(lake.history, resolution.request.id)


def _is_repeat(lake: Lake, resolution: Resolution, earlier_id: str) -> bool:
    request, earlier = resolution.request, read_request(lake.history, earlier_id)
    adds_nothing = not request.documents and earlier.tombstones.joined([request.tombstones]) == earlier.tombstones
    return adds_nothing and (request.reason, request.selectors) == (earlier.reason, earlier.selectors)


def run_job(lake: Lake, engine: Engine, request: str) -> None:
    from lake_app.runs import Runs

    with Runs(Build(lake, engine)) as runs:
        runs.erase(request)


def _name_unmatched(resolution: Resolution) -> None:
    for one in resolution.unmatched:
        note(f"warning: nothing in the lake matches --{one.kind} {one.value}")

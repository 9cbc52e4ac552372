"""`lake erase`: recording a request, and running its job."""

from collections.abc import Sequence
from typing import Any

from lake_app.terminal import note
from lake_core.base.tasks import Engine
from lake_core.erasure.journal import pending
from lake_core.erasure.receipts import preview, read_receipt
from lake_core.erasure.resolution import Choices, Resolution, resolve, submit
from lake_core.erasure.scans import COPY
from lake_core.erasure.selectors import Selector
from lake_core.lake import Lake
from lake_core.pipeline.build import Build


def show_impact(
    lake: Lake, engine: Engine, selectors: Sequence[Selector], reason: str, choices: Choices
) -> dict[str, Any]:
    return _previewed(lake, engine, resolve(lake, engine, selectors, reason, choices))


def _previewed(lake: Lake, engine: Engine, resolution: Resolution) -> dict[str, Any]:
    _name_unmatched(resolution)
    return preview(lake, engine, resolution.request) | {
        "matches": [one for one in resolution.why if one["cause"] != COPY],
        "copies": [one for one in resolution.why if one["cause"] == COPY],
        "held": [one.name for one in resolution.held],
        "needs_expect": resolution.share is not None,
    }


def erase(lake: Lake, engine: Engine, selectors: Sequence[Selector], reason: str, choices: Choices) -> dict[str, Any]:
    """The receipt. Repeating a command that was killed finishes that erasure, and gives its receipt."""
    lake.prepare()
    if unfinished := pending(lake.history):
        note(f"Finishing erasure {unfinished[-1]}, which was cut short.")
        run_job(lake, engine, unfinished[-1])
    resolution = submit(lake, engine, selectors, reason, choices)
    if not resolution.is_empty:
        _name_unmatched(resolution)
        run_job(lake, engine, resolution.request.id)
        return read_receipt(lake.history, resolution.request.id)
    if unfinished:
        note("Nothing else matches.")
        return read_receipt(lake.history, unfinished[-1])
    return _previewed(lake, engine, resolution)


def run_job(lake: Lake, engine: Engine, request: str) -> None:
    from lake_app.runs import Runs

    with Runs(Build(lake, engine)) as runs:
        runs.erase(request)


def _name_unmatched(resolution: Resolution) -> None:
    for one in resolution.unmatched:
        note(f"warning: nothing matches --{one.kind} {one.value}")

"""`lake erase`: recording a request, and running its job."""

from collections.abc import Sequence
from typing import Any

from lake_app.terminal import note
from lake_core.base.tasks import Engine
from lake_core.engine.choice import make_engine
from lake_core.erasure.find.hits import SUSPECTED, Cause
from lake_core.erasure.find.result import SearchResult
from lake_core.erasure.journal import pending, read_receipt, read_request
from lake_core.erasure.report.receipts import preview
from lake_core.erasure.selectors import Choices, Selector
from lake_core.erasure.steps import carry_out, dry_run, submit
from lake_core.erasure.upstream import follow_erasures
from lake_core.lake import Lake
from lake_core.pipeline.build import Build


def show_impact(
    lake: Lake, engine: Engine, selectors: Sequence[Selector], reason: str, choices: Choices
) -> dict[str, Any]:
    result = dry_run(lake, engine, selectors, reason, choices)
    _name_unmatched(result)
    if result.request.answers and not result.request.documents:
        note("No record matches, but stored answers of a model do. The erasure deletes those.")
    return preview(lake, engine, result.request) | {
        "matches": [one for one in result.why if one["cause"] not in (Cause.COPY, *SUSPECTED)],
        "copies": [one for one in result.why if one["cause"] == Cause.COPY],
        "near_matches": [one for one in result.why if one["cause"] in SUSPECTED],
        "needs_expect": result.share is not None,
    }


def erase(lake: Lake, engine: Engine, selectors: Sequence[Selector], reason: str, choices: Choices) -> dict[str, Any]:
    """The receipt. Repeating a command that was killed finishes that erasure, and gives its receipt."""
    lake.prepare()
    if unfinished := pending(lake.history):
        note(f"Finishing erasure {unfinished[-1]}, which was cut short.")
        run_job(lake, engine, unfinished[-1])
        if _is_repeat(lake, dry_run(lake, engine, selectors, reason, choices), unfinished[-1]):
            note("Nothing else matches.")
            return read_receipt(lake.history, unfinished[-1])
    result = submit(lake, engine, selectors, reason, choices)  # find and record
    _name_unmatched(result)
    run_job(lake, engine, result.request.id)  # rewrite and report: the job calls `steps.carry_out`
    return read_receipt(lake.history, result.request.id)


def follow_other_lakes(lake: Lake) -> None:
    """Erase what was made from the documents that they have erased."""
    lake.prepare()
    with make_engine(lake.settings) as engine:
        with lake.in_use():
            follow_erasures(lake, engine)
        carry_out(lake, engine)


def _is_repeat(lake: Lake, result: SearchResult, earlier_id: str) -> bool:
    request, earlier = result.request, read_request(lake.history, earlier_id)
    adds_nothing = not request.documents and earlier.tombstones.joined([request.tombstones]) == earlier.tombstones
    return adds_nothing and (request.reason, request.selectors) == (earlier.reason, earlier.selectors)


def run_job(lake: Lake, engine: Engine, request: str) -> None:
    from lake_app.runs import Runs  # it loads Dagster

    with Runs(Build(lake, engine)) as runs:
        runs.erase(request)


def _name_unmatched(result: SearchResult) -> None:
    for one in result.unmatched:
        note(f"warning: nothing in the lake matches --{one.kind} {one.value}")

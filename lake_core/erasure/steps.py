"""An erasure has four steps: find, record, rewrite and report.

The first two need the selectors, which are never stored, so the command runs them. The last two need only the recorded
request, so any job or build can run them, and finishes an erasure that was killed.
"""

from collections.abc import Collection

from lake_core.base.tasks import Engine
from lake_core.erasure import journal
from lake_core.erasure.find.cache import TaskCache
from lake_core.erasure.find.result import SearchResult, check_selectors, find
from lake_core.erasure.record import record, recording_locks
from lake_core.erasure.report.receipts import report
from lake_core.erasure.rewrite.zones import rewrite
from lake_core.erasure.selectors import DEFAULT_CHOICES, Choices, Selector
from lake_core.erasure.text.redaction import redact
from lake_core.erasure.upstream import show_followed
from lake_core.events.delivery import deliver
from lake_core.lake import Lake
from lake_core.publishing.withdrawal import check_reason


def submit(
    lake: Lake, engine: Engine, selectors: Collection[Selector], reason: str, choices: Choices = DEFAULT_CHOICES
) -> SearchResult:
    """Find the records and record the request, also if nothing matches. From then on the lake will carry it out."""
    check_selectors(lake, selectors)
    reason, tasks = check_reason(redact(reason, selectors)), TaskCache(engine)
    with lake.in_use():
        result = find(lake, tasks, selectors, reason, choices)  # the long search holds up nothing
        with recording_locks(lake.history):
            result = find(lake, tasks, selectors, reason, choices, result)  # reads only what has changed meanwhile
            record(lake.history, result, choices.expect)
    return result


def carry_out(lake: Lake, engine: Engine) -> None:
    """Finish every pending erasure. It waits for builds and landings, so the caller must not hold the lake."""
    with lake.in_use(exclusive=True):
        lake.history.ready()
        for id in journal.pending(lake.history):
            request = journal.read_request(lake.history, id)
            outcome = rewrite(lake, engine, request)
            report(lake, engine, request, outcome)
        show_followed(lake)
    deliver(lake)


def dry_run(lake: Lake, engine: Engine, selectors: Collection[Selector], reason: str, choices: Choices) -> SearchResult:
    """The first step alone."""
    check_selectors(lake, selectors)
    with lake.in_use():
        return find(lake, TaskCache(engine), selectors, reason, choices)

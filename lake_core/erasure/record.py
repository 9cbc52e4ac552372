"""Step 2: recording a request in the history, which commits the lake to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from lake_core.erasure import journal
from lake_core.erasure.find.result import SearchResult
from lake_core.erasure.held import hold
from lake_core.history.log import History
from lake_format.errors import UsageError


@contextmanager
def recording_locks(history: History) -> Iterator[None]:
    """Without them, a file could move from the inbox to a drop, or a build publish, after the last search."""
    with ExitStack() as locks:
        for source in sorted(history.zones.inbox.folders()):
            locks.enter_context(history.catalog.lock(f"the inbox of {source}"))
        locks.enter_context(journal.requests_lock(history))
        yield


def record(history: History, result: SearchResult, expect: int | None) -> None:
    count = result.request.documents
    if expect is None and result.share:
        raise UsageError(
            f"This would erase {count:,} of the lake's records, which is {result.share:.1%} and over "
            f"`erasure.max_share`, so nothing was changed. Check the preview, without --yes, then add --expect {count}."
        )
    if expect not in (None, count):
        raise UsageError(f"This would erase {count:,} records and not {expect:,}, so nothing was changed.")
    hold(history, result.held)
    journal.record_request(history, result.request)

"""Emptying the outbox. An event leaves it only once the transport has accepted it, so it arrives at least once."""

from lake_core.base.progress import log
from lake_core.catalog import outbox
from lake_core.catalog.locks import LockHeldError
from lake_core.lake import Lake
from lake_format.errors import LakeError

_AT_ONCE = 500


def deliver(lake: Lake) -> None:
    if problem := try_delivery(lake):
        log.warning(problem)


def try_delivery(lake: Lake) -> str | None:
    """Returns why events are still waiting, if they are."""
    try:
        if outbox.waiting(lake.catalog, 1):
            with lake.catalog.lock("the outbox", wait=False):
                while events := outbox.waiting(lake.catalog, _AT_ONCE):
                    from lake_core.events.transports import send

                    accepted, problem = send(lake, list(events.values()))
                    outbox.remove(lake.catalog, list(events)[:accepted])
                    if problem:
                        return (
                            f"OpenLineage events are waiting ({outbox.count_waiting(lake.catalog):,}): {problem}. "
                            "The next build or sensor tick sends them. If this lasts, check `lineage.transport`."
                        )
    except LockHeldError:
        pass  # its holder goes on until the outbox is empty
    except LakeError as error:
        return f"OpenLineage events are waiting. {error}"
    return None

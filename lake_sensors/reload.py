"""Keeping the asset graph in step with the lake, with no restart."""

import threading
from contextlib import suppress

import dagster as dg

RELOAD_BY_HAND = "The lake has changed. Reload the definitions to see it."

_RELOAD_SECONDS = 120
_reloading = threading.Lock()


def reload_definitions(context: dg.SensorEvaluationContext) -> str:
    """Ask this code location's own server to load it again. The UI and the daemon then follow."""
    create_client = getattr(context.code_location_origin, "create_client", None)
    if create_client is None:  # it is not served by a process that can reload it
        return RELOAD_BY_HAND

    def reload() -> None:
        with suppress(dg.DagsterError):  # a reload ends this very process
            create_client().reload_code(timeout=_RELOAD_SECONDS)
        _reloading.release()

    if _reloading.acquire(blocking=False):
        threading.Thread(target=reload, daemon=True).start()
    return "The lake has changed, so the definitions are being reloaded."

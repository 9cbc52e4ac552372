"""Keeping the asset graph in step with the lake, with no restart."""

import threading
from contextlib import suppress

import dagster as dg
from dagster._core.errors import DagsterUserCodeUnreachableError
from dagster._core.remote_origin import GrpcServerCodeLocationOrigin

_RELOAD_SECONDS = 120
_reloading = threading.Lock()


def reload_definitions(context: dg.SensorEvaluationContext) -> str:
    """Ask this code location's own server to load it again. The UI and the daemon then follow."""
    origin = context.code_location_origin
    if not isinstance(origin, GrpcServerCodeLocationOrigin):
        return "The lake has changed. Reload the definitions to see it."

    def reload() -> None:
        with suppress(DagsterUserCodeUnreachableError):  # a reload ends this very process
            origin.create_client().reload_code(timeout=_RELOAD_SECONDS)
        _reloading.release()

    if _reloading.acquire(blocking=False):
        threading.Thread(target=reload, daemon=True).start()
    return "The lake has changed, so the definitions are being reloaded."

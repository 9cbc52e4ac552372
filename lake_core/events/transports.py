"""Sending events through a transport of the OpenLineage client."""

import copy
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from openlineage.client import OpenLineageClient
from openlineage.client.transport import get_default_factory
from openlineage.client.transport.noop import NoopConfig, NoopTransport

from lake_core.base.openlineage import Event
from lake_core.events.client import run_event
from lake_core.lake import Lake
from lake_core.settings.model import LakeSettings

EVENTS_FILE = "lineage/events.jsonl"
_PATIENCE_SECONDS = 5


def send(lake: Lake, events: Sequence[Event]) -> tuple[int, str | None]:
    """How many of the events, from the first, were accepted; and what kept back the rest."""
    # The client's own messages can quote an address with its login.
    logging.getLogger("openlineage.client").setLevel(logging.CRITICAL)
    sent, problem = 0, None
    try:
        chosen, file = _chosen(lake.settings), lake.folder / EVENTS_FILE
        with nullcontext() if chosen else _appending(file):
            default = {"type": "file", "log_file_path": str(file), "append": True}
            transport = get_default_factory().create(_reliable(copy.deepcopy(chosen or default), lake.folder))
            try:
                for event in events:
                    transport.emit(run_event(event, lake.settings.lineage.namespace))
                    sent += 1
            except Exception as error:
                problem = _cause(error)
            if not transport.close(_PATIENCE_SECONDS):
                return 0, "the collector did not confirm them in time"
    except Exception as error:
        return 0, _cause(error)
    return sent, problem


def _chosen(settings: LakeSettings) -> dict[str, Any] | None:
    """The transport in lake.yaml, else the one in the client's own file or environment variables."""
    if settings.lineage.transport:
        return settings.lineage.transport
    own = OpenLineageClient(transport=NoopTransport(NoopConfig())).config.transport
    if own and own.get("type"):
        return own
    if not (url := os.environ.get("OPENLINEAGE_URL")):
        return None
    http: dict[str, Any] = {"type": "http", "url": url}
    if endpoint := os.environ.get("OPENLINEAGE_ENDPOINT"):
        http["endpoint"] = endpoint
    if key := os.environ.get("OPENLINEAGE_API_KEY"):
        http["auth"] = {"type": "api_key", "apiKey": key}
    return http


def _reliable(config: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The outbox does the queueing and the retrying. A transport has to tell of a failure, and soon."""
    if config["type"] in ("http", "async_http"):
        retry = {"total": 0, "connect": 0, "read": 0}
        return {"timeout": _PATIENCE_SECONDS, "retry": retry} | config | {"type": "http"}
    if config["type"] == "kafka":
        return config | {"flush": False}  # its own flush would wait for ever; closing flushes with a limit
    if config["type"] == "file" and "://" not in config["log_file_path"]:
        return config | {"log_file_path": str(folder / config["log_file_path"])}
    if config["type"] == "composite":
        parts = config["transports"]
        own = [_reliable(part, folder) for part in (parts.values() if isinstance(parts, dict) else parts)]
        return config | {"transports": own, "continue_on_failure": config.get("continue_on_success") is False}
    return config


@contextmanager
def _appending(path: Path) -> Iterator[None]:
    """Cuts off the half line that a crash may have left, whose event is still in the outbox, and syncs at the end."""
    path.parent.mkdir(exist_ok=True)
    with open(path, "a+b") as file:
        end = size = file.tell()
        while end:
            start = max(0, end - (1 << 16))
            found = os.pread(file.fileno(), end - start, start).rfind(b"\n")
            end = start + found + 1
            if found >= 0:
                break
        if end < size:
            file.truncate(end)
        yield
        os.fsync(file.fileno())


def _cause(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    return f"the collector answered {status}" if status else f"the transport failed with {type(error).__name__}"

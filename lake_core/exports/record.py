"""Recording the copies of versions that are made outside the lake."""

from collections.abc import Iterator
from contextlib import contextmanager

from lake_core.base import clock
from lake_core.exports.destination import LeftBehindError
from lake_core.history.entries import Fact
from lake_core.history.log import History
from lake_format.manifest import Manifest


@contextmanager
def recorded_export(history: History, manifest: Manifest, format: str, location: str) -> Iterator[None]:
    """The entry comes first, so that a copy left by a killed export is on record too."""
    with history.locked() as head:
        details = {"id": head.number + 1, "version": manifest.name, "fingerprint": manifest.fingerprint}
        details |= {"format": format, "location": location, "exported": clock.now(), "exported_by": history.user()}
        history.write(head, history.signer(head), Fact("export", manifest.name, details), {})
    try:
        yield
    except LeftBehindError:
        raise
    except Exception:  # it has removed what it wrote
        history.append(Fact("export-failed", manifest.name, {"id": details["id"]}))
        raise

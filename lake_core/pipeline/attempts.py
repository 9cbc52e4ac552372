"""Recording how a build's attempts go, which is what `lake status` and the sensors decide from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from lake_core.catalog.attempts import Kind, last_attempts, record_attempt
from lake_core.catalog.database import Catalog
from lake_core.erasure.journal import PendingErasureError
from lake_format.errors import LakeError


class Attempts:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._started: set[tuple[str, str, str]] = set()

    @contextmanager
    def of(self, kind: Kind, name: str, key: str) -> Iterator[None]:
        """A part of the work on a source, dataset or mix."""
        if (kind, name, key) not in self._started:
            self._started.add((kind, name, key))
            record_attempt(self._catalog, kind, name, key, "started")
        try:
            yield
        except PendingErasureError:
            raise
        except Exception as error:
            message = str(error) if isinstance(error, LakeError) else f"An unexpected {type(error).__name__}."
            with suppress(LakeError):  # a full disk may be the very failure
                record_attempt(self._catalog, kind, name, key, "failed", message)
            raise

    def finish(self, kind: Kind, name: str, key: str, warnings: Sequence[str] = ()) -> None:
        record_attempt(self._catalog, kind, name, key, "done", "\n".join(warnings))

    def is_done(self, kind: Kind, name: str, key: str) -> bool:
        last = last_attempts(self._catalog).get((kind, name))
        return last is not None and (last.key, last.outcome) == (key, "done")

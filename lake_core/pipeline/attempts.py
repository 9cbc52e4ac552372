"""Recording how a build's attempts go, which is what `lake status` and the sensors decide from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

from lake_core.catalog.attempts import Attempt, Kind, last_attempts, record_attempt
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
        if (kind, name, key) not in self._started and not self.is_done(kind, name, key):
            self._started.add((kind, name, key))
            record_attempt(self._catalog, kind, name, key, "started")
        try:
            yield
        except PendingErasureError:
            raise
        except Exception as error:
            message = str(error) if isinstance(error, LakeError) else f"An unexpected {type(error).__name__}."
            self.__dict__.pop("_last", None)
            with suppress(LakeError):  # a full disk may be the very failure
                record_attempt(self._catalog, kind, name, key, "failed", message)
            raise

    def finish(self, kind: Kind, name: str, key: str, warnings: Sequence[str] = ()) -> None:
        message = "\n".join(warnings)
        if not self.is_done(kind, name, key) or self._last[kind, name].message != message:
            record_attempt(self._catalog, kind, name, key, "done", message)
            self.__dict__.pop("_last", None)

    def is_done(self, kind: Kind, name: str, key: str) -> bool:
        last = self._last.get((kind, name))
        return last is not None and (last.key, last.outcome) == (key, "done")

    @cached_property
    def _last(self) -> dict[tuple[str, str], Attempt]:
        return last_attempts(self._catalog)

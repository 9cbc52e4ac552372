"""An open version: what every kind of stream starts from."""

from dataclasses import dataclass, replace
from typing import Protocol

from lake_format.manifest import Manifest
from lake_format.published import Published
from lake_reader.cache import Cache
from lake_reader.fetch import TIMEOUT, Fetcher
from lake_reader.parts import Part, parts_of
from lake_reader.settings import StreamSettings
from lake_reader.watch import Watch


class StreamObserver(Protocol):
    """Hears what one token stream does, in the process that reads it, which may be a DataLoader's worker.

    A `step` is always the next one to be given out. A stream that is repositioned is closed and started again.
    """

    def started(self, manifest: Manifest, settings: StreamSettings, step: int, rank: int, world_size: int) -> None:
        """Before the first batch."""

    def progressed(self, step: int) -> None:
        """At every batch, so it must be cheap."""

    def switched(self, successor: Manifest, step: int) -> None: ...

    def closed(self, step: int) -> None: ...


class ObserverFactory(Protocol):
    """Called once for each token stream. It must be picklable, to reach DataLoader workers."""

    def __call__(self) -> StreamObserver: ...

    def documents_opened(self, manifest: Manifest, split: str | None) -> None: ...


@dataclass(frozen=True)
class Opened:
    published: Published
    manifest: Manifest
    parts: tuple[Part, ...]
    numbered: bool  # whether it was asked for by number, so that all ranks are sure to have the same one
    cache: Cache | None = None
    observe: ObserverFactory | None = None
    on_record: bool = False

    def manifests(self) -> list[Manifest]:
        """Its own, then its parts' if it is a mix."""
        return [self.manifest, *(part.manifest for part in self.parts if self.manifest.parts)]

    def watch(self, timeout: float = TIMEOUT, world_size: int = 1) -> Watch:
        return Watch(self.published, self.manifests(), self.cache, timeout, world_size)

    def fetcher(self, timeout: float = TIMEOUT, verify: bool = True) -> Fetcher:
        return Fetcher(self.published.store, self.cache, timeout, verify, signed=self.published.public_key is not None)

    def moved_to(self, successor: Manifest) -> "Opened":
        return replace(self, manifest=successor, parts=parts_of(self.published, successor))

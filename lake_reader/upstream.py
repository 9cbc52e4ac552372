"""Noticing that another lake has withdrawn a version from which this one was made."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lake_format.downstream import followed, upstream_name
from lake_format.errors import LakeError, StorageError, WithdrawnError
from lake_format.manifest import Manifest
from lake_format.names import Ref
from lake_format.published import Published
from lake_format.storage import open_store


@dataclass(frozen=True)
class Upstream:
    reading: Published
    made: Manifest  # the version of that lake which was made from `parent`
    lake: str
    parent: Ref

    def check(self) -> None:
        """A job that cannot reach the other lake goes on, since its trainer may have no access to it."""
        try:
            self._check(Published(open_store(self.lake)))
        except StorageError as error:
            warnings.warn(
                f"Withdrawals in the lake that {self.made.name} was made from are not seen. {error}", stacklevel=2
            )

    def _check(self, upstream: Published) -> None:
        dataset, number = self.parent.dataset, self.parent.number
        withdrawn = upstream.withdrawn_numbers(dataset)
        while number in withdrawn and (notice := upstream.notice(dataset, number)):
            last = followed(self.reading.store, self.made.dataset).get(upstream_name(self.lake, dataset), "")
            if not notice.erasure or notice.erasure > last:
                raise WithdrawnError(
                    f"{self.made.name} was made from {self.parent} of {self.lake}, which was withdrawn on "
                    f"{notice.withdrawn[:10]}: {notice.reason.rstrip('.')}. Run `lake build` in this lake, and read "
                    "the version that it gives."
                )
            number = Ref.parse(notice.replaced_by).number if notice.replaced_by else None


def upstreams_of(published: Published, manifests: Iterable[Manifest]) -> Iterator[Upstream]:
    """Through any number of generations and lakes."""
    for manifest in manifests:
        for parent in manifest.parents:
            if parent.lake:
                yield Upstream(published, manifest, parent.lake, Ref.parse(parent.version))
            home = Published(open_store(parent.lake)) if parent.lake else published
            try:
                earlier = home.manifest(parent.version)
            except LakeError:
                continue  # this job may not read that dataset
            yield from upstreams_of(home, [earlier])

"""Noticing that a version was withdrawn while it is being read."""

import contextlib
import random
import threading
import time
from collections.abc import Sequence

from lake_format.errors import StorageError, UnknownVersionError, WithdrawnError
from lake_format.manifest import Manifest
from lake_format.names import Ref
from lake_format.published import Published, notice_key
from lake_reader.cache import Cache
from lake_reader.fetch import through_outages
from lake_reader.upstream import Upstream, upstreams_of

POLL_SECONDS = 15.0
# No batch is given out on older knowledge than this, be the consumer slow or the storage down.
TRUST_SECONDS = 45.0
_CHANCE = random.SystemRandom()  # ranks seed the usual generator alike


def check_all_live(published: Published, manifests: Sequence[Manifest]) -> None:
    # A listing, because S3 may answer "denied" when asked for a notice that does not exist.
    withdrawn = {name: published.withdrawn_numbers(name) for name in {manifest.dataset for manifest in manifests}}
    for manifest in manifests:
        if manifest.number in withdrawn[manifest.dataset]:
            published.check_live(manifest.dataset, manifest.number)


class Watch:
    """Looks in the background as long as `check` keeps being called.

    It asks for each notice by name, which is cheap. "Denied" then has to count as "absent", so now and then it makes
    sure with a listing: over all the ranks of a job, about once in each round.
    """

    def __init__(
        self, published: Published, manifests: Sequence[Manifest], cache: Cache | None, timeout: float, world_size: int
    ) -> None:
        self._timeout, self._world_size = timeout, world_size
        self._published, self._manifests, self._cache = published, manifests, cache
        self._asked = self._confirmed = float("-inf")
        self._upstreams: list[Upstream] | None = None

    def check(self) -> None:
        now = time.monotonic()
        if now - self._confirmed > TRUST_SECONDS:
            through_outages(self.check_now, self._timeout)
        elif now - self._asked > POLL_SECONDS:
            self._asked = now
            threading.Thread(target=self._poll, name="lake-watch", daemon=True).start()

    def check_now(self) -> None:
        self._asked = asked = time.monotonic()
        try:
            store, keys = self._published.store, [notice_key(one.dataset, one.number) for one in self._manifests]
            if _CHANCE.randrange(self._world_size) == 0 or any(map(store.shows, keys)):
                check_all_live(self._published, self._manifests)
            if self._upstreams is None:
                self._upstreams = list(upstreams_of(self._published, self._manifests))
            for upstream in self._upstreams:
                upstream.check()
        except WithdrawnError:
            self._confirmed = float("-inf")
            if self._cache:
                self._cache.drop_withdrawn(self._published)
            raise
        self._confirmed = asked

    def _poll(self) -> None:
        with contextlib.suppress(WithdrawnError, StorageError):  # the consumer's own check meets the same and raises
            self.check_now()


def find_successor(published: Published, manifests: Sequence[Manifest], timeout: float) -> Manifest | None:
    """The next version after `manifests[0]`, whose parts are the rest. It may be withdrawn in its turn.

    An erasure writes notices and successors one by one, so one that is promised is waited for.
    """
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        notices = [
            published.notice(m.dataset, m.number) if m.number in published.withdrawn_numbers(m.dataset) else None
            for m in manifests
        ]
        if own := notices[0]:
            if not own.replaced_by:
                return None
            with contextlib.suppress(UnknownVersionError):
                return published.manifest(Ref.parse(own.replaced_by))
        elif any(notice and not notice.replaced_by for notice in notices):
            return None
        time.sleep(min(1.0, timeout / 10))
    return None

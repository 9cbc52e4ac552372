"""Checking the history, and versions against it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from lake_core.base.keys import stored_sha256
from lake_core.history.chain import Chain
from lake_core.history.log import History, OutOfStepError
from lake_core.history.signatures import stored_signature
from lake_core.publishing.recipe import recipe_path
from lake_format.envelope import PublicKey
from lake_format.manifest import Manifest
from lake_format.pages import page_key, pages_of
from lake_format.published import manifest_key, signature_key


class Proof:
    """It believes storage and signatures alone. The catalog only says how long the history should be."""

    def __init__(self, history: History, key: PublicKey | None = None) -> None:
        self._history, self._zones, self._head = history, history.zones, history.head()
        self.chain = Chain.read(history.zones, up_to=self._head.number if self._head else None)
        self.keys: Sequence[PublicKey] = [key] if key else history.own_keys(self.chain)

    @cached_property
    def hashes(self) -> Mapping[str, str]:
        return self.chain.hashes()

    def of_history(self) -> Iterator[str]:
        yield from self.chain.problems()
        if self.keys and (problem := self.chain.distrust(self.keys)):
            yield problem
        try:
            self._history.check()
        except OutOfStepError as error:
            yield str(error)

    def of_dataset(self, dataset: str) -> Iterator[str]:
        """Which version a name means depends on all of its manifests and notices."""
        excused = self.chain.excused()
        for path in self.hashes:
            if path.startswith(f"published/{dataset}/") and path not in excused and "/pages/" not in path:
                yield from self._of_file(path)

    def of_version(self, manifest: Manifest) -> Iterator[str]:
        found = [pair for pair in self.chain.facts("publish") if pair[1].subject == manifest.name]
        if not found or self.chain.head is None:
            # A lake of format 1 has neither history nor key until its first write.
            if self.chain.last or manifest.format > 1 or self.keys:
                key = manifest_key(manifest.dataset, manifest.number)
                yield f"{self._zones.published.url(key)} is not in the history."
            return
        if not any(map(stored_signature(self._zones.published, *found[0]).is_signed_by, self.chain.people.keys)):
            place = self._zones.published.url(signature_key(manifest.dataset, manifest.number))
            yield f"The signature {place} is missing or damaged."
        for listed in (manifest.shards, *(source.drops for source in manifest.sources)):
            for page in pages_of(listed):
                yield from self._of_file(f"published/{page_key(manifest.dataset, page.sha256)}")
        if manifest.recipe:
            yield from self._of_file(f"curated/{recipe_path(manifest.recipe)}")

    def _of_file(self, path: str) -> Iterator[str]:
        found = stored_sha256(*self._zones.at(path))
        if found is None or found != self.hashes.get(path):
            yield f"{self._zones.url(path)} {'is not the file that the history records' if found else 'is missing'}."

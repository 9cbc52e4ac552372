"""A version as readers see it: one or more weighted parts, each with shards."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from lake_format.errors import DamagedError, UsageError
from lake_format.manifest import Manifest, Shard, ShardPage, summands
from lake_format.names import did_you_mean
from lake_format.pages import Paged, Read, paged, pages_of, rest_of
from lake_format.published import Published
from lake_format.schema import TRAIN_SPLIT


@dataclass(frozen=True)
class Part:
    manifest: Manifest
    weight: float

    def shards(self, split: str | None, source: str | None = None, read: Read | None = None) -> Sequence[Shard]:
        """`read` is for the manifest's pages, in place of its own way."""

        def is_wanted(one: Shard | ShardPage) -> bool:
            return split in (None, one.split) and source in (None, one.source)

        every, rest = self.manifest.shards, list(filter(is_wanted, rest_of(self.manifest.shards)))
        if not isinstance(every, Paged):
            return rest
        return paged(Shard, every.dataset, [page for page in every.pages if is_wanted(page)], rest, read or every.read)


def parts_of(published: Published, manifest: Manifest) -> tuple[Part, ...]:
    """A mix's parts, or the version itself. Withdrawn ones are included."""
    if not manifest.parts:
        return (Part(manifest, 1.0),)
    parts: list[Part] = []
    for listed in manifest.parts:
        found = published.manifest(listed.version)
        if found.fingerprint != listed.fingerprint:
            raise DamagedError(
                f"{manifest.name} was mixed from another {listed.version} than this lake holds. "
                f"Run `lake verify {manifest.name}`."
            )
        parts += [Part(part.manifest, part.weight * listed.weight) for part in parts_of(published, found)]
    return tuple(parts)


def check_split(name: str, parts: Sequence[Part], split: str | None) -> None:
    known = {shard.split for part in parts for shard in summands(part.manifest.shards)} or {TRAIN_SPLIT}
    if split is not None and split not in known:
        raise UsageError(f"{name} has no documents in a split named {split!r}.{did_you_mean(str(split), known)}")


def layout_digest(manifest: Manifest, parts: Sequence[Part], split: str | None) -> str:
    """A hash of all that the reading order takes from the version. Erasure leaves it unchanged."""
    digest = hashlib.sha256()
    for part in parts:
        shards = part.shards(split)
        sizes = [(s.tokens + s.erased_tokens, s.documents + s.erased_documents, s.groups) for s in rest_of(shards)]
        if pages := pages_of(shards):
            digest.update(orjson.dumps([page.windows for page in pages]))
        digest.update(f"{part.weight:.12g} {sizes}".encode())
        if manifest.order > 1:
            digest.update(orjson.dumps([(one.source, one.repeats) for one in summands(shards)]))
    if manifest.phases:
        digest.update(orjson.dumps(manifest.phases))
    return digest.hexdigest()[:32]

"""The versions whose manifests and recipes can be trusted, for the steps that check what those name."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from lake_core.audit.repair.findings import Scrub
from lake_core.base.drop import Drop
from lake_core.base.keys import sha256_of
from lake_core.erasure import journal
from lake_core.erasure.rewrite.rewriter import rewriter_of
from lake_core.history.signatures import version_of
from lake_core.pipeline.specs import DatasetSpec, recorded_spec
from lake_core.publishing.recipe import Recipe, decode_recipe, recipe_path
from lake_format.errors import LakeError, MissingObjectError
from lake_format.manifest import Manifest
from lake_format.published import manifest_key
from lake_format.storage import Store


@dataclass(frozen=True)
class Version:
    manifest: Manifest
    recipe: Recipe | None
    live: bool
    erased: bool  # whether an erasure withdrew it


class Versions:
    """A metadata file that is not mended yet is read from its copy."""

    def __init__(self, scrub: Scrub) -> None:
        self._scrub, self._due = scrub, scrub.chain.hashes()
        withdrawn = {fact.subject: fact.details["erasure"] for _, fact in scrub.chain.facts("withdraw")}
        published, self._curated = (cache(partial(self._read, zone)) for zone in ("published", "curated"))
        self._whole: set[str] = set()  # pages of recipes
        self.all: list[Version] = []
        for _, fact in scrub.chain.facts("publish"):
            key = manifest_key(*version_of(fact))
            with suppress(LakeError):
                manifest = Manifest.from_json(self._read("published", key), key, published)
                tuple(manifest.shards)
                state = fact.subject not in withdrawn, bool(withdrawn.get(fact.subject))
                self.all.append(Version(manifest, self._recipe(manifest), *state))

    def names(self, having: Callable[[Version], object]) -> set[str]:
        """The live ones, with the mixes of them."""
        own = {one.manifest.name for one in self.all if one.live and having(one)}
        mixes = (one.manifest for one in self.all if one.live)
        return own | {mix.name for mix in mixes if any(part.version in own for part in mix.parts)}

    def built_from(self, folder: str) -> set[str]:
        return self.names(lambda one: folder in {drop.folder for drop in _drops(one.recipe)})

    def spec(self, version: Version) -> DatasetSpec:
        assert version.recipe
        return recorded_spec(version.manifest, version.recipe, self._scrub.lake.artifacts)

    def _recipe(self, manifest: Manifest) -> Recipe | None:
        with suppress(LakeError):
            recipe = decode_recipe(self._curated(recipe_path(manifest.recipe or "")), manifest.name, self._curated)
            seen = set(self._whole)
            for source in (*recipe.sources, *recipe.tables):
                tuple(source.walk(seen))
            self._whole = seen
            return recipe
        return None

    def _read(self, zone: str, key: str) -> bytes:
        zones = self._scrub.lake.zones
        for store in (getattr(zones, zone), zones.copies.child(zone)):
            with suppress(LakeError):
                if sha256_of(data := store.read(key)) == self._due.get(f"{zone}/{key}"):
                    return data
        raise MissingObjectError(key)


def _drops(recipe: Recipe | None) -> Iterator[Drop]:
    return (drop for source in ((*recipe.sources, *recipe.tables) if recipe else ()) for drop in source.drops)


def is_being_rewritten(scrub: Scrub, store: Store, key: str) -> bool:
    """By an erasure that was cut short. The next build finishes it, and records the hash."""
    rewriters = (rewriter_of(scrub.lake.zones.curated, id) for id in journal.pending(scrub.lake.history))
    return any(rewriter.is_done(store, key) for rewriter in rewriters)

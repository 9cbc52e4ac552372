"""The versions whose manifests and recipes can be trusted, for the steps that check what those name."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from lake_core.audit.repair.findings import Scrub
from lake_core.base.drop import Drop
from lake_core.base.keys import sha256_of
from lake_core.erasure import journal
from lake_core.history.signatures import version_of
from lake_core.pipeline.plans import DatasetPlan, recorded_plan
from lake_core.publishing.recipe import Recipe, read_recipe, recipe_path
from lake_format.errors import LakeError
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
    """A paper that is not mended yet is read from its copy."""

    def __init__(self, scrub: Scrub) -> None:
        self._scrub, self._due = scrub, scrub.chain.hashes()
        withdrawn = {fact.subject: fact.details["erasure"] for _, fact in scrub.chain.facts("withdraw")}
        self.all: list[Version] = []
        for _, fact in scrub.chain.facts("publish"):
            path = f"published/{manifest_key(*version_of(fact))}"
            if zone := self._zone_with(path):
                manifest = Manifest.from_json(zone.read(path.partition("/")[2]), path)
                zone = self._zone_with(f"curated/{recipe_path(manifest.recipe)}") if manifest.recipe else None
                recipe = read_recipe(zone, manifest) if zone else None
                self.all.append(
                    Version(manifest, recipe, fact.subject not in withdrawn, bool(withdrawn.get(fact.subject)))
                )

    def names(self, having: Callable[[Version], object]) -> set[str]:
        """The live ones, with the mixes of them."""
        own = {one.manifest.name for one in self.all if one.live and having(one)}
        mixes = (one.manifest for one in self.all if one.live)
        return own | {mix.name for mix in mixes if any(part.version in own for part in mix.parts)}

    def built_from(self, folder: str) -> set[str]:
        return self.names(lambda one: folder in {drop.folder for drop in _drops(one.recipe)})

    def plan(self, version: Version) -> DatasetPlan:
        assert version.recipe
        return recorded_plan(version.manifest, version.recipe, self._scrub.lake.artifacts)

    def _zone_with(self, path: str) -> Store | None:
        zones, (zone, _, key) = self._scrub.lake.zones, path.partition("/")
        for store in (zones.at(path)[0], zones.copies.child(zone)):
            with suppress(LakeError):
                if sha256_of(store.read(key)) == self._due.get(path):
                    return store
        return None


def _drops(recipe: Recipe | None) -> Iterator[Drop]:
    return (drop for source in ((*recipe.sources, *recipe.tables) if recipe else ()) for drop in source.drops)


def is_being_rewritten(scrub: Scrub, store: Store, key: str) -> bool:
    """By an erasure that was cut short. The next build finishes it, and records the hash."""
    rewriters = (journal.rewriter_of(scrub.lake.zones.curated, id) for id in journal.pending(scrub.lake.history))
    return any(rewriter.is_done(store, key) for rewriter in rewriters)

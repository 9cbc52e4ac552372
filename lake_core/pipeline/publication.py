"""The last step: making a version of what a dataset's stages wrote, or of a mix's parts."""

from contextlib import suppress
from dataclasses import replace

from lake_core.erasure import journal
from lake_core.pipeline.build import Build
from lake_core.pipeline.drafts import draft_manifest, draft_recipe
from lake_core.pipeline.state import mix_key
from lake_core.pipeline.walks import DatasetWalk
from lake_core.publishing.commit import Publication, publish
from lake_core.publishing.mixes import draft_mix, resolve_parts
from lake_core.publishing.recipe import write_recipe
from lake_core.runtime.figures import add_counts
from lake_format.errors import LakeError
from lake_format.manifest import Manifest


def publish_version(build: Build, name: str) -> Publication:
    """Of a dataset or a mix. An erasure that is recorded meanwhile is carried out first."""
    step = _publish_mix if name in build.lake.settings.mixes else _publish_dataset
    while True:
        build.give_way()
        with suppress(journal.PendingErasureError):
            return step(build, name)


def _publish_dataset(build: Build, name: str) -> Publication:
    lake, outline = build.lake, build.planner.dataset(name)
    with build.attempts.of("dataset", name, outline.key):
        walk = build.dataset(name)
        draft = draft_manifest(walk, outline.settings_key, lake.document.path)
        if not draft.documents:
            raise _nothing_left(name, walk)

        def finish(manifest: Manifest) -> Manifest:
            journal.refuse_if_pending(lake.catalog, lake.zones.curated)
            return replace(manifest, recipe=write_recipe(lake.zones.curated, draft_recipe(walk)))

        publication = publish(lake, draft, finish)
        warnings = [str(publication)] * publication.withdrawn
        warnings += [warning for output in walk.published() for warning in output.warnings]
        build.attempts.finish("dataset", name, outline.key, warnings)
    return publication


def _publish_mix(build: Build, name: str) -> Publication:
    lake = build.lake
    parts = resolve_parts(lake.published, lake.settings.mixes[name])

    def finish(manifest: Manifest) -> Manifest:
        journal.refuse_if_pending(lake.catalog, lake.zones.curated)
        for part, _ in parts:
            lake.published.check_live(part.dataset, part.number)
        return manifest

    with build.attempts.of("mix", name, mix_key(parts)), lake.document.located(("mixes", name)):
        publication = publish(lake, draft_mix(name, parts), finish)
        build.attempts.finish("mix", name, mix_key(parts))
    return publication


def _nothing_left(name: str, walk: DatasetWalk) -> LakeError:
    removed = add_counts(one.removed for output in walk.published() for step in output.ledger.values() for one in step)
    cause = (
        f"Most went as {next(iter(removed))}. Check its `where`, `sample` and `decontaminate` in lake.yaml."
        if removed
        else "What its sources held was erased, set aside or empty. Land another drop."
    )
    return LakeError(f"No document is left for `{name}`, so nothing was published. {cause}")

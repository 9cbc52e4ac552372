"""The last step: making a version of what a dataset's stages wrote, or of a mix's parts."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from lake_core.erasure import journal
from lake_core.history.log import NotAllowedError
from lake_core.lake import Lake
from lake_core.passages.store import shards_of, write_missing
from lake_core.pipeline.build import Build
from lake_core.pipeline.drafts import draft_manifest, draft_recipe
from lake_core.pipeline.funnel import stage_statistics
from lake_core.pipeline.mixes import blend_for, mix_warnings, with_sharing
from lake_core.pipeline.plan import mix_key
from lake_core.pipeline.specs import DatasetSpec, Specs
from lake_core.publishing.commit import Publication, dataset_lock, publish
from lake_core.publishing.leaks import check_no_leaks
from lake_core.publishing.mixes import data_manifests, draft_mix, resolve_parts
from lake_core.publishing.policy import check_screening
from lake_core.publishing.recipe import Recipe
from lake_core.publishing.signed import check_versions, signed
from lake_core.publishing.staging import take_back
from lake_core.stages.losses import near_copies_lost, nothing_left, source_left_out
from lake_format.manifest import Manifest


def publish_version(build: Build, name: str) -> Publication:
    """Of a dataset or a mix. An erasure that is recorded meanwhile is carried out first."""
    step = _publish_mix if name in build.lake.settings.mixes else _publish_dataset
    while True:
        build.give_way()
        with suppress(journal.PendingErasureError):
            return step(build, name)


def _publish_dataset(build: Build, name: str) -> Publication:
    build.derive(build.specs.inputs_of(name))
    lake, outline = build.lake, build.specs.dataset(name)
    with build.attempts.of("dataset", name, outline.key):
        executor = build.dataset(name)
        statistics = stage_statistics(executor)
        draft = draft_manifest(executor, statistics, outline.settings_key, None if lake.record else lake.document.path)
        if not draft.documents:
            raise nothing_left(name, executor.published())

        def finish() -> Recipe:
            journal.refuse_if_pending(lake.history)
            check_screening(lake.settings_in_force(), name, {one.name: one.settings for one in executor.spec.inputs})
            for derivation in filter(None, (source.derivation for source in executor.spec.sources)):
                derivation.published.check_live(derivation.parent.dataset, derivation.parent.number)
            return draft_recipe(executor, statistics)

        def keep_from_trainers() -> None:
            if executor.workspace.published is lake.zones.published:
                with dataset_lock(lake.catalog, name):
                    take_back(lake.zones, draft)

        try:
            publication = publish(lake, draft, finish, partial(_is_outdated, lake, outline), build.engine)
        except NotAllowedError:
            keep_from_trainers()
            raise
        if publication.candidate:
            keep_from_trainers()
        elif executor.spec.settings.passage_index == "publish":
            write_missing(build.engine, shards_of(lake.zones.published, [publication.manifest]))
        warnings = publication.warnings
        for stage in executor.spec.stages:
            for source, result in executor.run(stage).items():
                warnings += [*result.warnings, *near_copies_lost(source, result)]
        for source in (spec.name for spec in executor.spec.sources):
            warnings += source_left_out(name, source, executor.result(executor.spec.chains[source].last, source))
        build.attempts.finish("dataset", name, outline.key, warnings)
    if publication.withdrawn:
        build.remove_withdrawn_data()
    build.published(name)
    return publication


def _publish_mix(build: Build, name: str) -> Publication:
    lake, mix = build.lake, build.lake.settings.mixes[name]
    named = resolve_parts(lake.published, mix)
    key = mix_key(mix, named)

    def is_outdated(latest: Manifest) -> bool:
        now = _settings_now(lake, latest)
        return now is not None and now.settings.mixes.get(name) != mix

    def finish() -> None:
        journal.refuse_if_pending(lake.history)
        for part in blend.parts:
            lake.published.check_live(part.dataset, part.number)

    with build.attempts.of("mix", name, key), lake.document.located(("mixes", name)):
        blend = blend_for(lake, mix, named)
        blend = replace(blend, parts=[signed(lake.history, part) for part in blend.parts])
        for part in blend.parts:
            check_versions(lake.history, part.dataset)
        draft, latest = draft_mix(name, blend), lake.published.latest(name)
        if latest is None or (latest.fingerprint, latest.parts, latest.format) != (
            draft.fingerprint,
            draft.parts,
            draft.format,
        ):
            draft = with_sharing(lake, build.engine, draft, blend.parts)
            own = list({part.name: part for part in named.values()}.values())
            check_no_leaks(lake.workspace(build.engine), own, lake.artifacts)
        if mix.review == "required":
            draft = replace(draft, provenance={**draft.provenance, "settings_key": mix_key(mix, {})})
        publication = publish(lake, draft, finish, is_outdated)
        parts = data_manifests(lake.published, publication.manifest)
        build.attempts.finish(
            "mix", name, key, [*publication.warnings, *mix_warnings(mix, publication.manifest, parts)]
        )
    return publication


def _settings_now(lake: Lake, latest: Manifest) -> Lake | None:
    """The lake opened again, if another build has published since this one read lake.yaml."""
    return lake.reopened() if latest.created > lake.opened else None


def _is_outdated(lake: Lake, outline: DatasetSpec, latest: Manifest) -> bool:
    """A build under older settings must not publish over one under newer."""
    if latest.provenance.get("settings_key") == outline.settings_key or (now := _settings_now(lake, latest)) is None:
        return False
    return (
        outline.name not in now.settings.datasets
        or Specs(now).outline(outline.name).settings_key != outline.settings_key
    )

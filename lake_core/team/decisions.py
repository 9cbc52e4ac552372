"""A person's decision on a candidate."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from lake_core.base import clock
from lake_core.base.parallel import each
from lake_core.base.tasks import Engine
from lake_core.erasure import journal
from lake_core.history.log import NotAllowedError
from lake_core.lake import Lake
from lake_core.pipeline.plan import mix_key
from lake_core.pipeline.specs import Specs
from lake_core.publishing import candidates
from lake_core.publishing.candidates import Candidate, candidate_numbered, discard, manifest_of
from lake_core.publishing.commit import commit, dataset_lock, derive
from lake_core.publishing.policy import check_allowed, check_screening
from lake_core.publishing.recipe import Recipe, read_recipe
from lake_core.publishing.signed import check_versions
from lake_core.publishing.staging import files_of, promote, staging, unstage
from lake_core.publishing.withdrawal import check_reason
from lake_core.runtime.overlay import Overlay
from lake_core.settings.model import SourceSettings
from lake_format.errors import DamagedError, LakeError, MissingObjectError, UsageError, WithdrawnError
from lake_format.manifest import Manifest
from lake_format.names import Ref, did_you_mean
from lake_format.published import Published
from lake_format.storage import open_store


class OutdatedError(LakeError):
    """A candidate is no longer what a build would give."""


def find_candidate(lake: Lake, ref: str) -> Candidate:
    """One that waits. A dataset's name means its newest."""
    wanted = Ref.parse(ref)
    candidate = candidate_numbered(lake.history, wanted.dataset, wanted.number)
    if candidate and candidate.state == "waiting":
        return candidate
    newest, known = candidate_numbered(lake.history, wanted.dataset), [*lake.settings.datasets, *lake.settings.mixes]
    if newest and newest.state == "waiting":
        advice = f"The one that waits is {newest.name}."
    elif wanted.dataset not in known:
        advice = did_you_mean(wanted.dataset, known).strip()
    elif lake.settings.needs_review(wanted.dataset):
        advice = f"`lake build {wanted.dataset}` makes one if its rows have changed."
    else:
        advice = f"A build makes one only if `{wanted.dataset}` has `review: required`."
    raise UsageError(f"{candidate.fate if candidate else f'There is no candidate for `{wanted}`.'} {advice}".strip())


def approve(lake: Lake, engine: Engine, ref: str, reason: str) -> Manifest:
    reason = check_reason(reason)
    with _deciding(lake, ref) as candidate:
        _check_second_person(lake, candidate)
        journal.check_finished(lake.history)
        try:
            manifest = manifest_of(lake, candidate)
            recipe = read_recipe(lake.zones.curated, manifest) if manifest.recipe else None
            _check_is_current(lake, manifest, recipe)
            check_allowed(lake.settings, lake.published, manifest)
            _check_files(lake, manifest)
            staged = promote(lake.zones, engine, manifest)
        except (OutdatedError, WithdrawnError, DamagedError, MissingObjectError) as error:
            cause = _cause(error)
            discard(lake, candidate, cause)
            raise OutdatedError(
                f"{candidate.name} was discarded, since {cause}. Run `lake build {candidate.dataset}` for a new one."
            ) from None
        journal.check_finished(lake.history)  # copying takes time
        manifest = commit(lake.history, replace(manifest, created=clock.now()), recipe, reason)
        derive(lake, manifest.dataset)
        unstage(lake.zones, manifest, staged)
    return manifest


def outdated_because(lake: Lake, candidate: Candidate) -> str | None:
    """Why approval would discard it, if its settings, drops or parents already show that."""
    try:
        manifest = manifest_of(lake, candidate)
        _check_is_current(lake, manifest, read_recipe(lake.zones.curated, manifest) if manifest.recipe else None)
    except (OutdatedError, WithdrawnError, DamagedError) as error:
        return _cause(error)
    return None


def reject(lake: Lake, ref: str, reason: str) -> Candidate:
    reason = check_reason(reason)
    with _deciding(lake, ref) as candidate:
        candidates.reject(lake, candidate, reason)
    return candidate


@contextmanager
def _deciding(lake: Lake, ref: str) -> Iterator[Candidate]:
    lake.prepare()
    approvers, dataset = lake.settings.policy.approvers, Ref.parse(ref).dataset
    if approvers and lake.history.person().name not in approvers:
        lake.history.require_admin(f"decide on a candidate, or one of `policy.approvers` ({', '.join(approvers)})")
    with lake.in_use(), dataset_lock(lake.catalog, dataset):
        lake.history.ready()
        check_versions(lake.history, dataset)
        yield find_candidate(lake, ref)


def _check_second_person(lake: Lake, candidate: Candidate) -> None:
    is_own = lake.history.user() in candidate.authors or lake.history.own_key().id == candidate.key
    if is_own and lake.settings.policy.second_person:
        raise NotAllowedError(
            f"{candidate.name} is the work of {' and '.join(candidate.authors)}, and the policy asks for a second "
            f"person. Have someone else run `lake approve {candidate.name} --reason TEXT` with their own key."
        )


def _check_is_current(lake: Lake, manifest: Manifest, recipe: Recipe | None) -> None:
    """New drops can wait for the next candidate. What has been left out since must not be published."""
    name, settings = manifest.dataset, lake.settings
    for part in manifest.parts:
        lake.published.live_manifest(part.version)
    for parent in manifest.parents:
        (Published(open_store(parent.lake)) if parent.lake else lake.published).live_manifest(parent.version)
    if name not in (settings.mixes if recipe is None else settings.datasets):
        raise OutdatedError("the settings no longer have it")
    specs = Specs(lake)
    due = specs.outline(name).settings_key if recipe else mix_key(settings.mixes[name], {})
    if manifest.provenance.get("settings_key") != due:
        raise OutdatedError("its settings have changed")
    for source in (*recipe.sources, *recipe.tables) if recipe else ():
        check_screening(settings, name, {source.name: SourceSettings.recorded(source.settings)})
        now = {drop.name: drop for drop in specs.drops.get(source.origin, ())}
        for drop in source.drops:
            if drop.name not in now or (now[drop.name].left_out, now[drop.name].revision) != (
                drop.left_out,
                drop.revision,
            ):
                raise OutdatedError(f"drop {drop.name} of `{source.origin}` has changed")


def _check_files(lake: Lake, manifest: Manifest) -> None:
    latest = lake.published.latest(manifest.dataset)
    new = set(files_of(manifest)).difference(files_of(latest) if latest else ())
    store = Overlay(staging(lake.zones), lake.zones.published)
    if not all(each(store, store.exists, new)):
        raise MissingObjectError


def _cause(error: LakeError) -> str:
    if isinstance(error, OutdatedError):
        return str(error)
    return "a version that it is made from was withdrawn" if isinstance(error, WithdrawnError) else "it has lost a file"

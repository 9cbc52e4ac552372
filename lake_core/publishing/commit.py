"""The commit of a version, and what derives from it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

from lake_core.base.keys import cache_key
from lake_core.base.openlineage import Event
from lake_core.base.tasks import Engine, InlineEngine
from lake_core.catalog.database import Catalog
from lake_core.catalog.versions import in_step, numbers_with_other_rows, sync_versions
from lake_core.history.entries import Fact
from lake_core.history.log import History
from lake_core.lake import Lake
from lake_core.publishing.announcements import version_events
from lake_core.publishing.candidates import (
    Candidate,
    candidate_numbered,
    discard,
    manifest_of,
    propose,
    waiting_candidate,
)
from lake_core.publishing.card import write_card
from lake_core.publishing.iceberg.names import moved_tables
from lake_core.publishing.iceberg.registration import catalogs_due, register_tables
from lake_core.publishing.metadata import NewMetadata
from lake_core.publishing.policy import check_allowed
from lake_core.publishing.recipe import Recipe, encode_recipe, recipe_path
from lake_core.publishing.signed import check_versions, next_number, signed
from lake_core.publishing.staging import promote, unstage
from lake_format.errors import DamagedError, SettingsError
from lake_format.manifest import Manifest
from lake_format.names import Ref
from lake_format.published import Notice, Published, manifest_key

RETIRED = "No run or mix used it within the time that `retention` gives"


@dataclass(frozen=True)
class Publication:
    manifest: Manifest
    new: bool  # else it is the version that already holds the same
    withdrawn: bool = False
    candidate: Candidate | None = None  # what it is, in place of a version

    @property
    def warnings(self) -> list[str]:
        """If a person's decision keeps these rows from being published."""
        return [str(self)] if self.withdrawn or (self.candidate and self.candidate.state == "rejected") else []

    def __str__(self) -> str:
        if self.candidate and self.candidate.state == "rejected":
            return f"{self.candidate.fate} Its rows and settings have not changed, so there is no new candidate."
        if self.candidate:
            return self.candidate.fate
        if self.withdrawn:
            return f"{self.manifest.name} was withdrawn and its rows have not changed, so nothing was published."
        return f"Published {self.manifest.name}." if self.new else f"{self.manifest.name} is up to date."


def dataset_lock(catalog: Catalog, dataset: str) -> AbstractContextManager[None]:
    return catalog.lock(f"the versions of {dataset}")


def publish(
    lake: Lake,
    draft: Manifest,
    finish: Callable[[], Recipe | None] = lambda: None,
    is_outdated: Callable[[Manifest], bool] = lambda latest: False,
    engine: Engine | None = None,
) -> Publication:
    """Give the draft the next number, unless it would add nothing, or the latest version has overtaken it.

    `finish` runs under the lock, just before the commit. It gives the recipe, or raises to stop the commit.
    """
    published, dataset = lake.published, draft.dataset
    with lake.in_use(), dataset_lock(lake.catalog, dataset):
        lake.history.ready()
        check_versions(lake.history, dataset)
        latest = published.latest(dataset)
        latest = latest and signed(lake.history, latest)
        withdrawn = (signed(lake.history, old) for old in _withdrawn_by_hand(lake, draft))
        if latest and _essence(latest) == _essence(draft):
            result = Publication(latest, new=False)
            _discard_candidate(lake, dataset, f"a later build gave the rows of {latest.name} again")
        elif latest and (_overtaken(draft, latest) or is_outdated(latest)):
            result = Publication(latest, new=False)
        elif same := next((old for old in withdrawn if _content(old) == _content(draft)), None):
            result = Publication(same, new=False, withdrawn=True)
            _discard_candidate(lake, dataset, f"a later build gave the rows of {same.name} again")
        else:
            if draft.columns and not (latest and latest.columns == draft.columns):
                _check_types(published, draft)
            result = _publish_new(lake, engine or InlineEngine(), draft, finish)
        derive(lake, dataset)
    return result


def _publish_new(lake: Lake, engine: Engine, draft: Manifest, finish: Callable[[], Recipe | None]) -> Publication:
    settings, number = lake.settings_in_force(), next_number(lake.history, draft.dataset)
    check_allowed(settings, lake.published, draft)
    manifest = replace(draft, number=number, position=number)
    if not settings.needs_review(draft.dataset):
        recipe = finish()
        staged = promote(lake.zones, engine, manifest)
        manifest = commit(lake.history, manifest, finish() if staged else recipe)  # copying takes time
        if staged:
            unstage(lake.zones, manifest, staged)
        return Publication(manifest, new=True)
    essence, last = cache_key(_essence(draft)), candidate_numbered(lake.history, draft.dataset)
    if last and last.essence == essence:
        is_refused = last.state == "rejected" and last.settings_key == draft.provenance.get("settings_key", "")
        if is_refused or (last.state == "waiting" and _is_as_drafted(lake, last, draft)):
            return Publication(replace(draft, number=last.number, position=last.number), new=False, candidate=last)
    return Publication(manifest, new=True, candidate=propose(lake, manifest, finish(), essence))


def _is_as_drafted(lake: Lake, candidate: Candidate, draft: Manifest) -> bool:
    """Approval compares a candidate's settings with the present ones, so the same rows are not enough."""
    try:
        manifest = manifest_of(lake, candidate)
    except DamagedError:
        return False
    return manifest.provenance.get("settings_key") == draft.provenance.get("settings_key")


def _discard_candidate(lake: Lake, dataset: str, reason: str) -> None:
    if candidate := waiting_candidate(lake.history, dataset):
        discard(lake, candidate, reason)


def commit(history: History, manifest: Manifest, recipe: Recipe | None = None, approval: str | None = None) -> Manifest:
    """The history's entry makes the version. The caller holds the dataset's lock.

    `approval` is the reason for which a candidate was approved.
    """
    new = NewMetadata(history, manifest.name)
    manifest = new.add_manifest(manifest)
    if recipe:
        new.add_recipe(recipe)
        key, data = encode_recipe(recipe)
        manifest, new.metadata[f"curated/{recipe_path(key)}"] = replace(manifest, recipe=key), data
    new.metadata[f"published/{manifest_key(manifest.dataset, manifest.number)}"] = manifest.to_json()
    details = {"fingerprint": manifest.fingerprint} | ({"approved": approval} if approval else {})
    history.append(Fact("publish", manifest.name, details, new.ledgers), new.metadata)
    return manifest


def derive(lake: Lake, dataset: str) -> None:
    """Bring the Iceberg table, the cards, OpenLineage and the catalog in line with the manifests.

    The caller holds the dataset's lock. The catalog comes last, so that when it is in step everything is, but for
    other Iceberg catalogs, which may be down for long.
    """
    if _is_behind(lake.catalog, lake.published, dataset):
        from lake_core.publishing.iceberg.tables import sync_tables

        sync_tables(lake, dataset)
        sync_versions(lake.catalog, lake.published, dataset, partial(_announce, lake))
    register_tables(lake, dataset)


def _announce(lake: Lake, manifest: Manifest, notice: Notice | None) -> list[Event]:
    write_card(lake.zones.published, manifest, notice)
    return version_events(lake.settings, lake.event_names, manifest, notice, lake.history.head())


def finish_publishing(lake: Lake, dataset: str) -> None:
    """Do what a crash after a commit left undone."""
    check_versions(lake.history, dataset)
    if _is_behind(lake.catalog, lake.published, dataset) or catalogs_due(lake, dataset):
        with lake.in_use(), dataset_lock(lake.catalog, dataset):
            derive(lake, dataset)


def _is_behind(catalog: Catalog, published: Published, dataset: str) -> bool:
    return not in_step(catalog, published, dataset) or bool(moved_tables(catalog, published, dataset))


def _check_types(published: Published, draft: Manifest) -> None:
    """A dataset's Iceberg table has one type for each name, under all of its tags."""
    for number in published.numbers(draft.dataset):
        earlier = published.manifest(f"{draft.dataset}@{number}")
        for name, kind in draft.columns.items():
            if earlier.columns.get(name, kind) != kind and not draft.parts:
                raise SettingsError(
                    f"The column `{name}` is {earlier.columns[name]} in {earlier.name} and would now be {kind}. "
                    "A dataset's column keeps its type, so give the new one another name."
                )


def _withdrawn_by_hand(lake: Lake, draft: Manifest) -> Iterator[Manifest]:
    """What an erasure took cannot come back, and if that was labels alone, the rows may be published with new ones."""
    others = numbers_with_other_rows(lake.catalog, draft)
    for number in reversed(lake.published.withdrawn_numbers(draft.dataset)):
        notice = None if number in others else lake.published.notice(draft.dataset, number)
        if notice and not notice.erasure and notice.reason != RETIRED:
            yield lake.published.manifest(f"{draft.dataset}@{number}")


def _content(manifest: Manifest) -> object:
    """The fingerprint leaves labels out, and so a mix's does not tell parts apart that differ only in those."""
    labels = [(table.source, table.sha256) for table in manifest.labels]
    return manifest.fingerprint, labels, [part.version for part in manifest.parts], manifest.parents


def _essence(manifest: Manifest) -> object:
    """What has to differ for a new version to be worth publishing."""
    settings = manifest.provenance.get("settings", {}).get("dataset", {})
    # `lake find --like` reads a version's own stage outputs.
    embeddings = "embedded" in manifest.provenance.get("stage_versions", ()), settings.get("embeddings")
    tokenizer = manifest.tokenizer and replace(manifest.tokenizer, name="")
    licences = sorted((s.name, s.license) for s in manifest.sources if s.name in manifest.counts.get("source", ()))
    copies = sum(table.others for table in manifest.copies or ())
    regions = manifest.provenance.get("regions")
    return _content(manifest), settings.get("shard_size"), tokenizer, licences, copies, regions, embeddings


def _overtaken(draft: Manifest, latest: Manifest) -> bool:
    """Whether a build that began later, with more drops, has published meanwhile. `web` must not go back in time."""
    if draft.provenance.get("settings_key") == latest.provenance.get("settings_key"):
        for ours, theirs in zip(draft.parents, latest.parents, strict=False):
            if (Ref.parse(ours.version).number or 0) < (Ref.parse(theirs.version).number or 0):
                return True
    own = {source.origin: source.drops for source in draft.sources if not source.parent}
    longer = (s for s in latest.sources if s.origin in own and len(s.drops) > len(own[s.origin]))
    return not draft.parts and any(set(s.drops) > set(own[s.origin]) for s in longer)

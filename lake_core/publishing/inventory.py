"""What the published zone holds, over all datasets."""

from collections.abc import Iterator, Sequence

from lake_core.base.zones import Zones
from lake_core.history.log import History
from lake_core.publishing.recipe import Recipe, read_recipe, recipe_path
from lake_core.runtime.workspace import SCRATCH
from lake_format.manifest import Manifest
from lake_format.published import Published, index_key, labels_key, shard_key
from lake_format.storage import Entry


def all_manifests(published: Published) -> list[Manifest]:
    """Live and withdrawn, by dataset and number."""
    return [published.manifest(f"{name}@{n}") for name in published.datasets() for n in published.numbers(name)]


def all_recipes(history: History) -> Iterator[tuple[Manifest, Recipe]]:
    """But for those that were given up as lost."""
    lost = history.given_up()
    for manifest in all_manifests(Published(history.zones.published)):
        if manifest.recipe and f"curated/{recipe_path(manifest.recipe)}" not in lost:
            yield manifest, read_recipe(history.zones.curated, manifest)


def is_live(published: Published, manifest: Manifest) -> bool:
    return published.notice(manifest.dataset, manifest.number) is None


def data_keys(manifest: Manifest) -> Iterator[str]:
    """The files that hold its documents and labels."""
    yield from (shard_key(manifest.dataset, shard.sha256) for shard in manifest.shards)
    yield from (labels_key(manifest.dataset, table.sha256) for table in manifest.labels)


def index_keys(manifest: Manifest) -> Iterator[str]:
    return (index_key(manifest.dataset, shard.index) for shard in manifest.shards)


def stored_data(published: Published, folders: Sequence[str]) -> list[Entry]:
    store = published.store
    return [e for name in published.datasets() for folder in folders for e in store.list(f"{name}/{folder}")]


def delete_unlisted_data(history: History) -> None:
    """Whatever they hold: nobody may read these, and a build makes again those that it needs."""
    history.catalog.confirm_locks()
    for key in unlisted_data(history.zones):
        history.zones.delete_published(key)


def unlisted_data(zones: Zones) -> list[str]:
    """The shards and label files, or their copies, that no live version has."""
    published = Published(zones.published)
    needed = {key for one in all_manifests(published) if is_live(published, one) for key in data_keys(one)}
    stored = stored_data(published, ("shards", "labels")) + stored_data(Published(zones.published_copies), ["labels"])
    return sorted({entry.key for entry in stored} - needed)


def discard_leftovers(history: History) -> None:
    """Remove the scratch files and half-written files of killed processes. The caller holds the lake exclusively."""
    zones = history.zones
    zones.curated.delete_folder(SCRATCH)
    with history.locked():  # run reports are written without a hold on the lake
        # A landing that was killed before its entry has left a listing among the copies.
        copies = [entry.key for entry in zones.copies.list("curated/drops")]
        for path in set(copies) - history.hashes(copies).keys():
            zones.copies.delete(path)
        # On S3, an unfinished upload to the inbox is someone else's.
        for store in (zones.raw, zones.curated, zones.published, *([zones.inbox] if zones.inbox.local_path() else [])):
            store.discard_partial_writes()

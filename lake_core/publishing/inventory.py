"""What the published zone holds, over all datasets."""

from collections.abc import Iterator, Sequence

from lake_core.base.zones import Zones
from lake_core.runtime.workspace import SCRATCH
from lake_format.manifest import Manifest
from lake_format.published import Published, index_key, labels_key, shard_key
from lake_format.storage import Entry


def all_manifests(published: Published) -> list[Manifest]:
    """Live and withdrawn, by dataset and number."""
    return [published.manifest(f"{name}@{n}") for name in published.datasets() for n in published.numbers(name)]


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


def discard_leftovers(zones: Zones) -> None:
    """Remove the scratch files and half-written files of killed processes. The caller holds the lake exclusively."""
    zones.curated.delete_folder(SCRATCH)
    # On S3, an unfinished upload to the inbox is someone else's.
    for store in (zones.raw, zones.curated, zones.published, *([zones.inbox] if zones.inbox.local_path() else [])):
        store.discard_partial_writes()

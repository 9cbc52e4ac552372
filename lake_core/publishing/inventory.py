"""What the published zone holds, over all datasets."""

from collections.abc import Iterator, Sequence

from lake_core.lake import Lake
from lake_core.runtime.workspace import SCRATCH
from lake_format.manifest import Manifest
from lake_format.published import index_key, labels_key, shard_key
from lake_format.storage import Entry


def all_manifests(lake: Lake) -> list[Manifest]:
    """Live and withdrawn, by dataset and number."""
    published = lake.published
    return [published.manifest(f"{name}@{n}") for name in published.datasets() for n in published.numbers(name)]


def is_live(lake: Lake, manifest: Manifest) -> bool:
    return lake.published.notice(manifest.dataset, manifest.number) is None


def data_keys(manifest: Manifest) -> Iterator[str]:
    """The files that hold its documents and labels."""
    yield from (shard_key(manifest.dataset, shard.sha256) for shard in manifest.shards)
    yield from (labels_key(manifest.dataset, table.sha256) for table in manifest.labels)


def index_keys(manifest: Manifest) -> Iterator[str]:
    return (index_key(manifest.dataset, shard.index) for shard in manifest.shards)


def stored_data(lake: Lake, folders: Sequence[str]) -> list[Entry]:
    store = lake.zones.published
    return [e for name in lake.published.datasets() for folder in folders for e in store.list(f"{name}/{folder}")]


def discard_leftovers(lake: Lake) -> None:
    """Remove the scratch files and half-written files of killed processes. The caller holds the lake exclusively."""
    zones = lake.zones
    zones.curated.delete_folder(SCRATCH)
    # On S3, an unfinished upload to the inbox is someone else's.
    for store in (zones.raw, zones.curated, zones.published, *([zones.inbox] if zones.inbox.local_path() else [])):
        store.discard_partial_writes()

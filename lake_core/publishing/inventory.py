"""What the published zone holds, over all datasets."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from lake_core.base.parallel import each
from lake_core.base.zones import Zones
from lake_core.history.log import History
from lake_core.publishing.recipe import Recipe, read_recipe, recipe_path
from lake_core.publishing.row_facts import keep_row_facts
from lake_core.runtime.totals import forget_totals
from lake_core.runtime.workspace import SCRATCH
from lake_format.manifest import Manifest, Shard
from lake_format.pages import unseen
from lake_format.published import Published, index_key, labels_key, passages_key, shard_key
from lake_format.storage import Entry, Store


def all_manifests(published: Published) -> list[Manifest]:
    """Live and withdrawn, by dataset and number. Their pages are not read."""
    names = [f"{name}@{n}" for name in published.datasets() for n in published.numbers(name)]
    return list(each(published.store, published.manifest, names))


def withdrawn_names(published: Published) -> set[str]:
    return {f"{name}@{n}" for name in published.datasets() for n in published.withdrawn_numbers(name)}


def distinct_shards(manifests: Iterable[Manifest]) -> Iterator[tuple[Manifest, Shard]]:
    """Each shard of each dataset once, with the first version that has it."""
    seen: defaultdict[str, set[object]] = defaultdict(set)
    return ((manifest, shard) for manifest in manifests for shard in unseen(manifest.shards, seen[manifest.dataset]))


def all_data_keys(manifests: Sequence[Manifest]) -> set[str]:
    labels = {labels_key(manifest.dataset, table.sha256) for manifest in manifests for table in manifest.side_tables}
    return labels.union(shard_key(manifest.dataset, shard.sha256) for manifest, shard in distinct_shards(manifests))


def passage_keys(manifests: Sequence[Manifest]) -> set[str]:
    return {passages_key(manifest.dataset, shard.sha256) for manifest, shard in distinct_shards(manifests)}


def all_recipes(history: History, manifests: Iterable[Manifest] | None = None) -> Iterator[tuple[Manifest, Recipe]]:
    """But for those that were given up as lost."""
    lost, curated = history.given_up(), history.zones.curated
    every = all_manifests(Published(history.zones.published)) if manifests is None else manifests
    having = (one for one in every if one.recipe and f"curated/{recipe_path(one.recipe)}" not in lost)
    return each(curated, lambda manifest: (manifest, read_recipe(curated, manifest)), having)


def is_live(published: Published, manifest: Manifest) -> bool:
    return published.notice(manifest.dataset, manifest.number) is None


def data_keys(manifest: Manifest) -> Iterator[str]:
    """The files that hold its documents and labels."""
    yield from (shard_key(manifest.dataset, shard.sha256) for shard in manifest.shards)
    yield from (labels_key(manifest.dataset, table.sha256) for table in manifest.side_tables)


def index_keys(manifest: Manifest) -> Iterator[str]:
    return (index_key(manifest.dataset, shard.index) for shard in manifest.shards)


def stored_data(published: Published, folders: Sequence[str]) -> list[Entry]:
    """The lake's own files."""
    keys = (f"{name}/{folder}" for name in published.datasets() for folder in folders)
    return [entry for key in keys for entry in published.store.list(key) if not _is_foreign(entry.key)]


def foreign_files(store: Store, dataset: str) -> list[str]:
    """The data files that other engines have written into the dataset's Iceberg tables."""
    in_tables = (entry.key for folder in ("iceberg", "iceberg-labels") for entry in store.list(f"{dataset}/{folder}"))
    beside_ours = (entry.key for folder in ("shards", "labels") for entry in store.list(f"{dataset}/{folder}"))
    keys = [key for key in in_tables if "/metadata/" not in key and not key.endswith(".crc")]
    return keys + [key for key in beside_ours if _is_foreign(key)]


def _is_foreign(key: str) -> bool:
    return key.endswith((".parquet", ".orc", ".avro", ".puffin")) and not re.search(r"/[0-9a-f]{64}\.parquet$", key)


def delete_unlisted_data(history: History) -> None:
    """Whatever they hold: nobody may read these, and a build makes again those that it needs."""
    history.catalog.confirm_locks()
    forget_totals(history.zones.curated)
    delete_data(history.zones, unlisted_data(history.zones))


def delete_data(zones: Zones, keys: Collection[str]) -> None:
    """From the published zone. What disclosures need of a version's shards is kept first."""
    published, going = Published(zones.published), set(keys)
    withdrawn = map(published.manifest, sorted(withdrawn_names(published))) if going else ()
    keep_row_facts(zones, ((m, s) for m, s in distinct_shards(withdrawn) if shard_key(m.dataset, s.sha256) in going))
    list(each(zones.published, zones.delete_published, list(keys)))


def unlisted_data(zones: Zones) -> list[str]:
    """The shards, passage indexes and label files, or their copies, that no live version has."""
    published = Published(zones.published)
    withdrawn = withdrawn_names(published)
    live = [one for one in all_manifests(published) if one.name not in withdrawn]
    needed = all_data_keys(live) | passage_keys(live)
    stored = stored_data(published, ("shards", "labels", "passages")) + stored_data(
        Published(zones.published_copies), ["labels"]
    )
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
        # In a bucket, an unfinished upload to the inbox is someone else's.
        for store in (zones.raw, zones.curated, zones.published, *([zones.inbox] if zones.inbox.local_path() else [])):
            store.discard_partial_writes()

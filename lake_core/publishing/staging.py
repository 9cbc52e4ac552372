"""Where a dataset's new files wait until it may be published: in the curated zone, which trainers cannot read.

The place has the layout of the published zone, and only what that lacks.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from lake_core.base.keys import sha256_of
from lake_core.base.parallel import each
from lake_core.base.tasks import Engine
from lake_core.base.zones import STAGING, Zones
from lake_core.lake import Lake
from lake_core.publishing.inventory import all_data_keys, data_keys, index_keys
from lake_core.runtime.hashed import DatasetStore, file_batches, hash_in_name, store_by_hash
from lake_core.runtime.overlay import Overlay
from lake_core.runtime.workspace import Workspace
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.manifest import Manifest
from lake_format.pages import page_key, pages_of
from lake_format.published import Published, manifest_key, tokenizer_key
from lake_format.storage import Store


def staging(zones: Zones) -> Store:
    return zones.curated.child(STAGING)


def workspace_for(lake: Lake, workspace: Workspace, dataset: str) -> Workspace:
    """One that writes nothing to the published zone, if a person or the policy may yet refuse the version."""
    staged = staging(lake.zones)
    both = lake.settings, lake.settings_in_force()
    may_be_refused = any(one.needs_review(dataset) or dataset in one.policy.datasets for one in both)
    if not may_be_refused and next(staged.list(dataset), None) is None:  # cached totals may name what is there
        return workspace
    return replace(workspace, published=Overlay(staged, workspace.published), copies=Overlay(staged, workspace.copies))


def files_of(manifest: Manifest) -> Iterator[str]:
    """All that it has in the published zone, once it is there, but for what the commit writes."""
    yield from data_keys(manifest)
    yield from index_keys(manifest)
    yield from (page_key(manifest.dataset, page.sha256) for page in pages_of(manifest.shards))
    if manifest.tokenizer and manifest.tokenizer.sha256 and not manifest.parts:
        yield tokenizer_key(manifest.dataset, manifest.tokenizer.sha256)


def promote(zones: Zones, engine: Engine, manifest: Manifest) -> list[str]:
    """Copy its staged files to the published zone, and give their keys."""
    staged = {entry.key: entry for entry in staging(zones).list(manifest.dataset)}
    entries = [staged[key] for key in dict.fromkeys(files_of(manifest)) if key in staged] if staged else []
    if entries:
        target = DatasetStore(zones.published, zones.published_copies, manifest.dataset)
        batches = [[entry.key for entry in some] for some in file_batches(entries, lambda entry: entry.size)]
        engine.map("publishing", partial(_copy, staging(zones), target), batches)
    return [entry.key for entry in entries]


def take_back(zones: Zones, draft: Manifest) -> None:
    """Stage the data that only the draft has. Its build began before a rule was made that now stops it."""
    published, dataset = Published(zones.published), draft.dataset
    live = set(published.numbers(dataset)) - set(published.withdrawn_numbers(dataset))
    for key in set(data_keys(draft)) - all_data_keys([published.manifest(f"{dataset}@{number}") for number in live]):
        with suppress(MissingObjectError):
            staging(zones).write(key, zones.published.read(key))
            zones.delete_published(key)


def unstage(zones: Zones, manifest: Manifest, keys: list[str]) -> None:
    staged = staging(zones)
    list(each(staged, staged.delete, [manifest_key(manifest.dataset, manifest.number), *keys]))


def _copy(staged: Store, target: DatasetStore, keys: list[str]) -> None:
    for key in keys:
        if sha256_of(data := staged.read(key)) != hash_in_name(key):
            staged.delete(key)
            raise DamagedError(f"{staged.url(key)} was damaged. Run `lake build`, which makes it again.")
        if "/indexes/" in key or "/labels/" in key:
            target.add_with_copy(key, data)
        else:
            store_by_hash(target.published, key, data)

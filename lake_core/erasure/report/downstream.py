"""Telling the lakes that read this one's versions which documents an erasure has taken."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress

from lake_core.erasure.find.versions import Affected, is_from
from lake_core.erasure.journal import Request
from lake_core.lake import Lake
from lake_core.lineage.usage import runs_of
from lake_format.downstream import RUN_PREFIX, encode_erased, erased_key
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.index import document_table
from lake_format.manifest import Manifest
from lake_format.published import Published, index_key


def lakes_among(runs: Collection[str]) -> list[str]:
    return sorted(run.removeprefix(RUN_PREFIX) for run in runs if run.startswith(RUN_PREFIX))


def lists_of_erased(lake: Lake, request: Request, affected: Sequence[Affected]) -> dict[str, bytes]:
    """By path, one for each affected dataset that another lake has read. It has only that dataset's ids."""
    by_dataset = defaultdict(list)
    for one in affected:
        by_dataset[one.version.partition("@")[0]].append(one)
    lists = {}
    for dataset, own in by_dataset.items():
        versions = [f"{dataset}@{number}" for number in lake.published.numbers(dataset)]
        if lakes_among([use.run for use in runs_of(lake, versions)]):
            ids: set[str] = set()
            for one in own:
                ids |= _erased_from(lake.published, lake.published.manifest(one.version), request, one)
            lists[f"published/{erased_key(dataset, request.id)}"] = encode_erased(sorted(ids))
    return lists


def _erased_from(published: Published, manifest: Manifest, request: Request, affected: Affected) -> set[str]:
    going, hashes, found = {*request.ids, *affected.shared_ids}, set(affected.shards), set[str]()
    for shard in (shard for shard in manifest.shards if shard.sha256 in hashes):
        own = going  # if its index is lost
        with suppress(DamagedError, MissingObjectError):
            index = published.store.read(index_key(manifest.dataset, shard.index))
            own = set(document_table(shard, index)["id"].to_pylist())
        found |= own if is_from(request.tombstones.sources, manifest, shard) else own & going
    return found

"""Publishing successors, and withdrawing the versions that they succeed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lake_core.base import clock
from lake_core.base.keys import stored_sha256
from lake_core.base.tasks import Engine
from lake_core.erasure.find.versions import Affected, is_from
from lake_core.erasure.journal import Request
from lake_core.lake import Lake
from lake_core.publishing.commit import commit, dataset_lock
from lake_core.publishing.inventory import all_manifests, is_live
from lake_core.publishing.mixes import Blend, data_manifests, draft_mix
from lake_core.publishing.signed import next_number
from lake_core.publishing.withdrawal import post_notices
from lake_core.runtime.chunks import ERASED
from lake_core.runtime.hashed import DatasetStore, store_by_hash
from lake_core.runtime.statistics import add_counts, count_values
from lake_core.runtime.workspace import Workspace
from lake_core.stages.shards.labels import store_labels
from lake_core.stages.shards.tasks import COUNTED, count_rows
from lake_format.errors import REPAIR, DamagedError, MissingObjectError
from lake_format.fingerprint import fingerprint
from lake_format.index import document_table, read_head
from lake_format.manifest import CopyTable, LabelTable, Manifest, Shard, ShardPage, summands
from lake_format.pages import Paged, encode_page, page_key, paged, pages_of, rest_of
from lake_format.published import Notice, Published, index_key, labels_key, shard_key
from lake_format.shard import without_documents

_Table = TypeVar("_Table", LabelTable, CopyTable)


def replace_versions(lake: Lake, engine: Engine, request: Request, affected: Sequence[Affected]) -> dict[str, str]:
    """Returns the successors by their predecessors. Whatever an earlier attempt did is found, not done again.

    Every successor is there before the first notice, so that a dataset's name does not mean older data meanwhile.
    """
    manifests = {manifest.name: manifest for manifest in all_manifests(lake.published)}
    made = {f"{m.dataset}@{m.predecessors[-1]}": m for m in manifests.values() if m.predecessors}
    live = {one.version: one for one in affected if one.live}
    drafts = _Drafts(lake.workspace(engine), request)
    for name, one in live.items():
        if name not in made and one.succeeded and is_live(lake.published, manifests[name]):
            old = manifests[name]
            draft = _mix_without(lake.published, old, live, made) if old.parts else drafts.version_without(old, one)
            if draft and draft.documents:
                with dataset_lock(lake.catalog, old.dataset):
                    draft = replace(draft, position=old.position, predecessors=(*old.predecessors, old.number))
                    made[name] = replace(draft, number=next_number(lake.history, old.dataset), created=clock.now())
                    made[name] = commit(lake.history, made[name])
    successors = {name: made[name].name for name in live if name in made}
    # Everyone who trains can read a notice, and a reason can hint at the person.
    notice = Notice(reason=f"Erasure {request.id}", withdrawn=clock.now(), erasure=request.id)
    post_notices(lake, [(manifests[name], replace(notice, replaced_by=successors.get(name))) for name in live])
    return successors


def _mix_without(
    published: Published, mix: Manifest, going: Mapping[str, Affected], made: Mapping[str, Manifest]
) -> Manifest | None:
    olds = data_manifests(published, mix)
    parts = [made.get(old.name, old) if old.name in going else old for old in olds]
    gone = [at for at, part in enumerate(parts) if part.name in going or not is_live(published, part)]
    if len(gone) == len(parts):
        return None
    # The weights are taken as they are: dividing them again could change their last bit, and with it the order.
    blend = Blend(parts, [part.weight for part in mix.parts], mix.phases, mix.continues)
    if gone:
        return draft_mix(mix.dataset, blend.without(gone))
    return replace(draft_mix(mix.dataset, blend), format=mix.format, order=mix.order, provenance=mix.provenance)


@dataclass(frozen=True)
class _NewShard:
    entry: Shard
    removed: Mapping[str, Mapping[str, int]]  # what to take off the manifest's counts


def _rewrite_shard(
    dataset_store: DatasetStore, version: str, old: Shard, license: str, ids: Sequence[str] | None
) -> _NewShard:
    """Without the documents of these ids, or with None, without any."""
    store, dataset = dataset_store.published, dataset_store.dataset
    try:
        data = store.read(shard_key(dataset, old.sha256))
        index = store.read(index_key(dataset, old.index))
        if ids is None:
            ids = document_table(old, index)["id"].to_pylist()
        new = without_documents(old, data, index, ids, read_head(old, index).token_width)
    except (DamagedError, MissingObjectError) as error:
        problem = str(error).removesuffix(f" {REPAIR}")
        raise DamagedError(
            f"{problem} {REPAIR} Or go on without a successor: lake withdraw {version} --reason TEXT"
        ) from None
    dataset_store.add_shard(new)
    rows = pq.ParquetFile(pa.BufferReader(data)).read(["id", "source", "split", *COUNTED], use_threads=False)
    gone = rows.filter(pc.is_in(rows["id"], pa.array(ids, pa.string())))
    removed = {name: count_values(gone[name]) for name in ("source", "split")}
    return _NewShard(new.entry, removed | count_rows(gone, license))


class _Drafts:
    """Makes the manifests of successors. Versions share shards, and each is rewritten once."""

    def __init__(self, workspace: Workspace, request: Request) -> None:
        self._workspace, self._store, self._request = workspace, workspace.published, request
        self._done: dict[tuple[object, Shard], _NewShard] = {}

    def version_without(self, old: Manifest, affected: Affected) -> Manifest | None:
        hashes, going = set(affected.shards), [*self._request.ids, *affected.shared_ids]
        scope = old.dataset, *affected.shared_ids
        touched = [shard for shard in old.shards if shard.sha256 in hashes]
        whole = {shard for shard in touched if is_from(self._request.tombstones.sources, old, shard)}
        if sum(shard.documents for shard in whole) == old.documents:
            return None
        licenses = {source.name: source.license for source in old.sources}
        due = [shard for shard in touched if (scope, shard) not in self._done]
        results = self._workspace.engine.map(
            f"rewriting {old.name}",
            partial(_rewrite_shard, self._workspace.dataset_store(old.dataset), old.name),
            due,
            [licenses[shard.source] for shard in due],
            [None if shard in whole else going for shard in due],
        )
        self._done |= {(scope, shard): result for shard, result in zip(due, results, strict=True)}
        new = {shard: self._done[scope, shard] for shard in touched}
        listed = self._replaced(old, {shard: one.entry for shard, one in new.items()})
        shards = summands(listed)
        documents, size = sum(shard.documents for shard in shards), sum(shard.bytes for shard in shards)
        ids = set(going)
        for shard in whole if old.side_tables else ():
            ids.update(document_table(shard, self._store.read(index_key(old.dataset, shard.index)))["id"].to_pylist())
        *earlier, last = old.stages
        removed = dict(Counter(last.removed) + Counter({ERASED: old.documents - documents}))
        return replace(
            old,
            fingerprint=fingerprint(shards),
            documents=documents,
            tokens=sum(shard.tokens for shard in shards),
            bytes=size,
            shards=listed,
            labels=tuple(self._labels(old.dataset, t, {*ids, *affected.labels.get(t.sha256, ())}) for t in old.labels),
            copies=old.copies and tuple(self._labels(old.dataset, table, ids) for table in old.copies),
            counts={
                name: dict(Counter(own) - Counter(add_counts(one.removed.get(name, {}) for one in new.values())))
                for name, own in old.counts.items()
            },
            stages=(*earlier, replace(last, records_out=documents, bytes_out=size, removed=removed)),
        )

    def _replaced(self, old: Manifest, new: Mapping[Shard, Shard]) -> Sequence[Shard]:
        """Each shard keeps its place, and so the version its order."""
        pages, listed = [], old.shards
        for page in pages_of(listed):
            assert isinstance(listed, Paged)
            shards = [new.get(shard, shard) for shard in listed.items_of(page)]
            sha256, data = encode_page(shards)
            if sha256 != page.sha256:
                store_by_hash(self._store, page_key(old.dataset, sha256), data)
            pages.append(ShardPage.of(sha256, shards))
        return paged(Shard, old.dataset, pages, [new.get(shard, shard) for shard in rest_of(listed)], self._store.read)

    def _labels(self, dataset: str, table: _Table, ids: set[str]) -> _Table:
        key = labels_key(dataset, table.sha256)
        if stored_sha256(self._store, key) != table.sha256:
            raise DamagedError(f"{self._store.url(key)} is damaged or missing. {REPAIR}")
        rows = pq.read_table(pa.BufferReader(self._store.read(key)))
        left = rows.filter(pc.invert(pc.is_in(rows["id"], pa.array(ids, pa.string()))))
        if len(left) == len(rows):
            return table
        sha256, size = store_labels(self._workspace.dataset_store(dataset), left)
        changes: dict[str, Any] = {"sha256": sha256, "bytes": size, "rows": len(left)}
        if isinstance(table, CopyTable):
            changes["others"] = pc.sum(left["others"], min_count=0).as_py()
        return replace(table, **changes)

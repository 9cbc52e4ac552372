"""Passage indexes, which are made again from their shards."""

from contextlib import suppress
from functools import partial

from lake_core.audit.repair.findings import Scrub
from lake_core.audit.repair.versions import Versions
from lake_core.erasure import journal
from lake_core.passages.store import IndexedShard, is_damaged, shards_of, write_index
from lake_core.publishing.inventory import passage_keys, stored_data
from lake_format.errors import LakeError


def mend_passages(scrub: Scrub, versions: Versions) -> None:
    store, live = scrub.lake.zones.published, [one.manifest for one in versions.all if one.live]
    stored = {entry.key for entry in stored_data(scrub.lake.published, ["passages"])}
    shards = [shard for shard in shards_of(store, live) if shard.key in stored]
    for shard, damaged in zip(shards, scrub.engine.map("checking passage indexes", is_damaged, shards), strict=True):
        if damaged:
            scrub.found("passages", f"{store.url(shard.key)} does not match its checksums.", partial(_remake, shard))
    if not journal.pending(scrub.lake.history):
        erased = passage_keys([one.manifest for one in versions.all if one.erased]) & stored
        for key in sorted(erased - passage_keys(live)):
            scrub.found("erased", f"{store.url(key)}, which an erasure deleted, is back.", partial(store.delete, key))


def _remake(shard: IndexedShard) -> None:
    shard.zone.delete(shard.key)
    with suppress(LakeError):  # a shard that is beyond repair has been reported
        write_index(shard)

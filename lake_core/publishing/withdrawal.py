"""Withdrawing versions: a notice in the published zone, which every reader looks for."""

from collections.abc import Sequence

import orjson

from lake_core.base import clock
from lake_core.history.entries import Fact
from lake_core.lake import Lake
from lake_core.publishing.commit import dataset_lock, derive
from lake_core.publishing.inventory import all_manifests, is_live
from lake_core.publishing.signed import check_all_versions
from lake_format.errors import UsageError
from lake_format.manifest import Manifest
from lake_format.published import Notice, notice_key

_LONGEST_REASON = 1000


def check_reason(reason: str) -> str:
    reason = " ".join(reason.encode(errors="replace").decode().split())
    if not 0 < len(reason) <= _LONGEST_REASON:
        raise UsageError(
            f"Give a --reason of 1 to {_LONGEST_REASON:,} characters. Everyone who can read the lake sees it."
        )
    return reason


def withdraw(lake: Lake, ref: str, reason: str) -> list[str]:
    """Withdraw a version and the mixes that hold it. Returns those of them that were live."""
    notice = Notice(reason=check_reason(reason), withdrawn=clock.now())
    lake.prepare()
    with lake.in_use():
        check_all_versions(lake.history)
        version = lake.published.manifest(ref)
        mixes = [
            mix for mix in all_manifests(lake.published) if any(part.version == version.name for part in mix.parts)
        ]
        live = [manifest.name for manifest in (version, *mixes) if is_live(lake.published, manifest)]
        post_notices(lake, [(manifest, notice) for manifest in (version, *mixes)])
    return live


def post_notices(lake: Lake, notices: Sequence[tuple[Manifest, Notice]]) -> None:
    """A version's first notice stands. Older versions go first, so that a dataset's name never falls back to one."""
    for manifest, notice in sorted(notices, key=lambda pair: (not pair[0].parts, pair[0].position)):
        with dataset_lock(lake.catalog, manifest.dataset):
            lake.history.ready()
            path = f"published/{notice_key(manifest.dataset, manifest.number)}"
            if not lake.history.hashes([path]):
                fact = Fact("withdraw", manifest.name, {"replaced_by": notice.replaced_by, "erasure": notice.erasure})
                lake.history.append(fact, {path: orjson.dumps(notice)})
    for dataset in dict.fromkeys(manifest.dataset for manifest, _ in notices):
        with dataset_lock(lake.catalog, dataset):
            derive(lake, dataset)

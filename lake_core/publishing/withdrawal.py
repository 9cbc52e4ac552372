"""Withdrawing versions: a notice in the published zone, which every reader looks for."""

from collections.abc import Sequence
from dataclasses import replace

import orjson

from lake_core.base import clock
from lake_core.history.entries import Fact
from lake_core.lake import Lake
from lake_core.publishing.candidates import discard, waiting_candidate
from lake_core.publishing.commit import dataset_lock, derive
from lake_core.publishing.inventory import all_manifests, delete_unlisted_data, is_live, withdrawn_names
from lake_core.publishing.policy import check_may_withdraw
from lake_core.publishing.signed import check_all_versions
from lake_format.contact_details import without_contact_details
from lake_format.errors import UsageError
from lake_format.manifest import Manifest
from lake_format.published import NOTICE_FORMAT, Notice, Published, notice_key

_LONGEST_REASON = 1000


def check_reason(reason: str) -> str:
    reason = " ".join(reason.encode(errors="replace").decode().split())
    if not 0 < len(reason) <= _LONGEST_REASON:
        raise UsageError(
            f"Give a --reason of 1 to {_LONGEST_REASON:,} characters. Everyone who can read the lake sees it."
        )
    return without_contact_details(reason)


def withdraw(lake: Lake, ref: str, reason: str, *, roll_back: bool = False) -> list[str]:
    """Withdraw a version, what was made from it, and the mixes that hold them. Returns those of them that were live.

    With `roll_back`, a name that meant one of them comes to mean the newest version that is left.
    """
    notice = Notice(reason=check_reason(reason), withdrawn=clock.now())
    lake.prepare()
    with lake.in_use():
        check_all_versions(lake.history)
        going = _with_dependents(lake.published, ref)
        live = [manifest.name for manifest in going if is_live(lake.published, manifest)]
        check_may_withdraw(lake, (manifest for manifest in going if manifest.name in live))
        _discard_candidates(lake, [manifest for manifest in going if manifest.name in live])
        targets = _targets(lake.published, going) if roll_back else {}
        post_notices(lake, [(one, replace(notice, rolled_back_to=targets.get(one.name))) for one in going])
    remove_withdrawn_data(lake)
    return live


def roll_back(lake: Lake, ref: str) -> None:
    """After a withdrawal that did not."""
    lake.prepare()
    with lake.in_use():
        check_all_versions(lake.history)
        going = _with_dependents(lake.published, ref)
        targets = _targets(lake.published, going)
        check_may_withdraw(lake, (manifest for manifest in going if manifest.name in targets))
        notices = [(one, lake.published.notice(one.dataset, one.number)) for one in going if one.name in targets]
        post_notices(
            lake, [(one, replace(notice, rolled_back_to=targets[one.name])) for one, notice in notices if notice]
        )


def remove_withdrawn_data(lake: Lake) -> None:
    """A notice stops the reader, and whoever has a trainer's keys needs no reader. It waits for running builds."""
    with lake.in_use(exclusive=True):
        delete_unlisted_data(lake.history)


def _discard_candidates(lake: Lake, going: Sequence[Manifest]) -> None:
    """Those that may share files with the versions. Approval refuses any that is made from one."""
    for dataset in dict.fromkeys(manifest.dataset for manifest in going):
        with dataset_lock(lake.catalog, dataset):
            if candidate := waiting_candidate(lake.history, dataset):
                discard(lake, candidate, f"{going[0].name} was withdrawn")


def _with_dependents(published: Published, ref: str) -> list[Manifest]:
    """The version, those that were made from it in any number of steps, and the mixes that hold any of them."""
    going, manifests = [published.manifest(ref)], all_manifests(published)
    for version in going:
        line = version.with_predecessors
        for other in manifests:
            made_from = {parent.version for parent in other.parents if not parent.lake}
            if other not in going and (line & made_from or version.name in [part.version for part in other.parts]):
                going.append(other)
    return going


def _targets(published: Published, going: Sequence[Manifest]) -> dict[str, str]:
    """For each of them that a dataset's name means: the newest other version that is live."""
    gone, targets = withdrawn_names(published) | {one.name for one in going}, {}
    live = [one for one in all_manifests(published) if one.name not in gone]
    for one in going:
        newest, left = published.newest(one.dataset), [other for other in live if other.dataset == one.dataset]
        if newest and newest.name == one.name and left:
            targets[one.name] = max(left, key=lambda other: other.position).name
    if going[0].name not in targets:
        raise UsageError(
            f"`{going[0].dataset}` does not mean {going[0].name}, or has no other live version, so there is nothing to "
            "roll back. Leave out --roll-back."
        )
    return targets


def post_notices(lake: Lake, notices: Sequence[tuple[Manifest, Notice]]) -> None:
    """A version's first notice stands, but that it can come to roll back."""
    for manifest, notice in sorted(notices, key=lambda pair: (not pair[0].parts, pair[0].position)):
        with dataset_lock(lake.catalog, manifest.dataset):
            lake.history.ready()
            path = f"published/{notice_key(manifest.dataset, manifest.number)}"
            first = lake.published.notice(manifest.dataset, manifest.number) if lake.history.hashes([path]) else None
            if first is None or (notice.rolled_back_to and not first.rolled_back_to):
                own = replace(first or notice, format=NOTICE_FORMAT, rolled_back_to=notice.rolled_back_to)
                details = {name: getattr(own, name) for name in ("replaced_by", "erasure", "rolled_back_to")}
                lake.history.append(Fact("withdraw", manifest.name, details), {path: orjson.dumps(own)})
    for dataset in dict.fromkeys(manifest.dataset for manifest, _ in notices):
        with dataset_lock(lake.catalog, dataset):
            derive(lake, dataset)

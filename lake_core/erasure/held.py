"""Records that are held on suspicion: kept in raw, and out of every build, until a person decides."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from lake_core.base.drop import Drop
from lake_core.base.drop_names import drop_folder
from lake_core.history.entries import Action, Fact
from lake_core.history.log import History


@dataclass(frozen=True, order=True)
class Held:
    source: str
    drop: str
    file: int
    record: int
    cause: str = field(default="", compare=False)

    @property
    def name(self) -> str:
        return f"{self.source}/{self.drop}/{self.file}/{self.record}"


def all_held(history: History) -> list[Held]:
    """But for those that an erasure has taken since."""
    found = []
    for drop in (drop for own in history.drops().values() for drop in own if drop.held):
        erased = history.erased_in(drop.folder)
        found += [
            Held(drop.source, drop.name, file, record, cause)
            for file, record, cause in drop.held
            if not _is_among(erased, file, record)
        ]
    return found


def outcomes(history: History, records: Collection[Held]) -> dict[Held, str]:
    """What has become of records that were held: `held`, `erased` or `released`."""
    waiting = set(all_held(history))
    erased = {key: history.erased_in(drop_folder(*key)) for key in {(one.source, one.drop) for one in records}}
    found = {one: "held" if one in waiting else "released" for one in records}
    return found | {one: "erased" for one in records if _is_among(erased[one.source, one.drop], one.file, one.record)}


def _is_among(erased: Mapping[int, list[int] | None], file: int, record: int) -> bool:
    return file in erased and record in (erased[file] or [record])


def hold(history: History, records: Collection[Held]) -> None:
    """The caller holds the lock on requests, as for `release`."""
    _record(history, "hold", records)


def release(history: History, records: Collection[Held]) -> None:
    _record(history, "release", records)


def _record(history: History, action: Action, records: Collection[Held]) -> None:
    by_drop: dict[tuple[str, str], dict[tuple[int, int], str]] = {}
    for one in records:
        by_drop.setdefault((one.source, one.drop), {})[one.file, one.record] = one.cause

    def changed(drop: Drop) -> dict[str, object]:
        own, before = by_drop[drop.source, drop.name], {(file, record): cause for file, record, cause in drop.held}
        after = (
            own | before if action == "hold" else {place: cause for place, cause in before.items() if place not in own}
        )
        return {"source": drop.source, "name": drop.name, "held": sorted([*at, cause] for at, cause in after.items())}

    if by_drop:
        drops = [changed(d) for own in history.drops().values() for d in own if (d.source, d.name) in by_drop]
        subject = ", ".join(sorted({source for source, _ in by_drop}))
        history.append(Fact(action, subject, {"records": len(records), "drops": drops}))

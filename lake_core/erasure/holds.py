"""Records that are held on suspicion: kept in raw, and out of every build, until a person decides."""

from collections.abc import Collection
from dataclasses import dataclass

from lake_core.base.drop import Drop
from lake_core.history.entries import Action, Fact
from lake_core.history.log import History


@dataclass(frozen=True, order=True)
class Held:
    source: str
    drop: str
    file: int
    record: int
    cause: str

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
            if file not in erased or record not in (erased[file] or [record])
        ]
    return found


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

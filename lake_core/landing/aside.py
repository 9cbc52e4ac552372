"""Setting a drop's bad files aside, so that work can go on."""

from collections.abc import Sequence

from lake_core.base.drop import Drop
from lake_core.history.entries import Fact
from lake_core.lake import Lake
from lake_format.errors import UsageError
from lake_format.names import did_you_mean


def set_aside(lake: Lake, source: str, name: str, files: Sequence[str] = (), undo: bool = False) -> list[str]:
    """`files` are names or numbers; none means all. Returns the names of all that are now set aside."""
    origin = lake.settings.origin(source)
    lake.prepare()
    with lake.in_use(), lake.history.turn(f"the drops of {origin}"):
        landed = lake.history.drops()
        if origin not in landed:
            raise UsageError(f"The source `{source}` has no drops.{did_you_mean(origin, landed)}")
        drops = {drop.name: drop for drop in landed[origin]}
        if name not in drops:
            raise UsageError(f"`{origin}` has no drop {name!r}.{did_you_mean(name, drops)}")
        names = [file.name for file in lake.history.listing(drops[name].folder)]
        numbers = {str(number): number for number in range(len(names))} | {n: at for at, n in enumerate(names)}
        if unknown := [file for file in files if file not in numbers]:
            raise UsageError(f"Drop {name} has no file {unknown[0]!r}.{did_you_mean(unknown[0], names)}")
        chosen = {numbers[file] for file in files} or set(range(len(names)))
        if undo and chosen.isdisjoint(drops[name].set_aside):
            raise UsageError(f"That is not set aside in drop {name}. `lake status` lists what is.")
        aside = sorted(set(drops[name].set_aside) - chosen if undo else chosen.union(drops[name].set_aside))
        lake.history.append(set_aside_fact(drops[name], aside))
    return [names[number] for number in aside]


def set_aside_fact(drop: Drop, numbers: Sequence[int]) -> Fact:
    change = {"source": drop.source, "name": drop.name, "set_aside": numbers}
    return Fact("set-aside", f"{drop.source}/{drop.name}", {"drops": [change]})

"""Setting a drop's bad files aside, so that work can go on."""

from collections.abc import Sequence

from lake_core.base.listing import read_listing
from lake_core.catalog.drops import drops_by_source, update_drop
from lake_core.lake import Lake
from lake_format.errors import UsageError
from lake_format.names import did_you_mean


def set_aside(lake: Lake, source: str, name: str, files: Sequence[str] = (), undo: bool = False) -> list[str]:
    """`files` are names or numbers; none means all. Returns the names of all that are now set aside."""
    origin = lake.settings.origin(source)
    with lake.in_use(), lake.catalog.lock(f"the drops of {origin}"):
        landed = drops_by_source(lake.catalog)
        if origin not in landed:
            raise UsageError(f"The source `{source}` has no drops.{did_you_mean(origin, landed)}")
        drops = {drop.name: drop for drop in landed[origin]}
        if name not in drops:
            raise UsageError(f"`{origin}` has no drop {name!r}.{did_you_mean(name, drops)}")
        names = [file.name for file in read_listing(lake.zones.curated, drops[name].folder)]
        numbers = {str(number): number for number in range(len(names))} | {n: at for at, n in enumerate(names)}
        if unknown := [file for file in files if file not in numbers]:
            raise UsageError(f"Drop {name} has no file {unknown[0]!r}.{did_you_mean(unknown[0], names)}")
        chosen = {numbers[file] for file in files} or set(range(len(names)))
        if undo and chosen.isdisjoint(drops[name].set_aside):
            raise UsageError(f"That is not set aside in drop {name}. `lake status` lists what is.")
        aside = sorted(set(drops[name].set_aside) - chosen if undo else chosen.union(drops[name].set_aside))
        update_drop(lake.catalog, drops[name], set_aside=aside)
    return [names[number] for number in aside]

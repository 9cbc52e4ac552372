"""The stage graph. Its edges follow from what each stage reads and writes, so it cannot differ from the work."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from lake_core.base.keys import cache_key
from lake_core.runtime.stage import Stage, stage_key
from lake_format.errors import SettingsError


@dataclass(frozen=True)
class StageChain:
    """The stages that one source's records go through, in order. Those that it does not configure are left out."""

    stages: tuple[Stage, ...]

    @cached_property
    def by_name(self) -> dict[str, Stage]:
        return {stage.name: stage for stage in self.stages}

    @cached_property
    def previous(self) -> dict[str, str | None]:
        """For each stage, the one whose kept records it takes."""
        found: dict[str, str | None] = {}
        last = None
        for stage in self.stages:
            found[stage.name] = last
            last = last if stage.aside else stage.name
        return found

    @cached_property
    def inputs(self) -> dict[str, list[str]]:
        """For each stage, all that it reads: the one before it, the writers of its columns, and those that it names."""
        found: dict[str, list[str]] = {}
        earlier: list[tuple[Stage, set[str]]] = []
        for stage in self.stages:
            named, reads = {self.previous[stage.name], *stage.uses}, stage.reads
            found[stage.name] = [one.name for one, writes in earlier if one.name in named or writes.intersection(reads)]
            earlier.append((stage, set() if stage.aside else set(stage.writes)))
        return found

    @cached_property
    def settings_keys(self) -> dict[str, str]:
        """For each stage, a key of its own code and settings and of those of all that it comes from."""
        keys: dict[str, str] = {}
        for stage in self.stages:
            keys[stage.name] = cache_key(stage_key(stage), [keys[name] for name in self.inputs[stage.name]])
        return keys

    def with_ancestors(self, names: Iterable[str]) -> list[str]:
        """Those of the stages that it has, and all that they come from, in order."""
        wanted = set(names)
        for stage in reversed(self.stages):
            wanted.update(self.inputs[stage.name] if stage.name in wanted else ())
        return [stage.name for stage in self.stages if stage.name in wanted]

    @property
    def last(self) -> str:
        """The stage whose kept records a further one would take."""
        return next(stage.name for stage in reversed(self.stages) if not stage.aside)


def merged_order(orders: Iterable[Sequence[str]]) -> list[str]:
    """One order of names that agrees with each of these."""
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for order in orders:
        for name in order:
            sorter.add(name)
        for earlier, later in pairwise(order):
            sorter.add(later, earlier)
    try:
        return list(sorter.static_order())
    except CycleError as error:
        names = ", ".join(f"`{name}`" for name in dict.fromkeys(error.args[1]))
        raise SettingsError(
            f"Sources run the stages {names} in different orders, and one graph cannot show both. "
            "Use one order, or define a stage a second time under another `name`."
        ) from None

"""Which runs and models some versions have touched."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from lake_core.lake import Lake
from lake_core.lineage import edges
from lake_core.lineage.run_reports import take_reports


@dataclass(frozen=True)
class RunUse:
    run: str  # its id
    versions: list[str]  # of those asked about: the ones that it read, alone or in a mix, or that a parent model did
    models: list[str]


def runs_of(lake: Lake, versions: Collection[str]) -> list[RunUse]:
    """The runs that opened these numbered versions or a mix of them, and those that fine-tuned their models."""
    take_reports(lake)
    with lake.catalog.read() as connection:
        stands_for = defaultdict(set, {name: {name} for name in versions})
        for row in edges.terms_of_versions(connection, edges.with_mixes(connection, versions), ["part"]):
            if row.value in versions:
                stands_for[f"{row.dataset}@{row.number}"].add(row.value)
        by_run: defaultdict[str, set[str]] = defaultdict(set)
        for run, version in edges.uses_by(connection, "version", stands_for):
            by_run[run] |= stands_for[version]
        own = edges.models_by(connection, "run", by_run)
        tuned = edges.descendants(connection, {model.name for model in own})
    by_model: defaultdict[str, set[str]] = defaultdict(set)
    for model in own:
        by_model[model.name] |= by_run[model.run]
    while any(not by_model[model.parent] <= by_model[model.name] for model in tuned):
        for model in tuned:
            by_model[model.name] |= by_model[model.parent]
    names = defaultdict(set)
    for model in own + tuned:
        names[model.run].add(model.name)
    for model in tuned:
        by_run[model.run] |= by_model[model.parent]
    return [
        RunUse(run, sorted(used, key=edges.version_order), sorted(names[run])) for run, used in sorted(by_run.items())
    ]

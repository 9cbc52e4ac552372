"""Which versions the `retention` setting withdraws."""

from itertools import groupby

from lake_core.base import clock
from lake_core.lake import Lake
from lake_core.lineage.usage import runs_of
from lake_core.publishing.inventory import all_manifests, withdrawn_names
from lake_format.manifest import Manifest

_DAY = 86_400


def past_retention(lake: Lake) -> list[Manifest]:
    """The live ones that are old, not among their dataset's newest, and that no run or mix has used."""
    if (retention := lake.settings.retention) is None:
        return []
    withdrawn, manifests = withdrawn_names(lake.published), all_manifests(lake.published)
    live = [manifest for manifest in manifests if manifest.name not in withdrawn]
    old = [
        manifest
        for _, own in groupby(live, key=lambda manifest: manifest.dataset)
        for manifest in sorted(own, key=lambda manifest: (manifest.position, manifest.number))[: -retention.versions]
        if clock.seconds_since(manifest.created) >= retention.days * _DAY
    ]
    # A run that named a predecessor goes on with its successor.
    lines = {one.name: one.with_predecessors for one in old}
    used = {name for use in runs_of(lake, set().union(*lines.values())) for name in use.versions}
    used |= {part.version for mix in live for part in mix.parts}
    used |= {parent.version for one in live for parent in one.parents if not parent.lake}
    used |= lake.settings.named_versions()
    return [manifest for manifest in old if used.isdisjoint(lines[manifest.name])]

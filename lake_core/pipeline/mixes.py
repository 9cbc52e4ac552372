"""From a mix's settings to its draft: the run that it continues, and what its parts share and repeat."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from lake_core.base.tasks import Engine
from lake_core.base.words import plural
from lake_core.lake import Lake
from lake_core.lineage.batches import training_reading
from lake_core.publishing.mixes import Blend, blend_of, data_manifests, live_part
from lake_core.publishing.sharing import find_sharing
from lake_core.settings.mixes import Continues, MixSettings
from lake_format.errors import SettingsError
from lake_format.manifest import Continuation, Manifest, Phase
from lake_format.mix import part_epochs
from lake_format.schema import TRAIN_SPLIT
from lake_reader.parts import layout_digest, parts_of


def blend_for(lake: Lake, mix: MixSettings, parts: Mapping[str, Manifest]) -> Blend:
    return blend_of(mix, parts, _read_before(lake, mix.continues) if mix.continues else None)


def _read_before(lake: Lake, continues: Continues) -> Blend:
    """The phases of the run's version, cut at the step."""
    reading = training_reading(lake, continues.run, continues.step - 1)
    version, settings = live_part(lake.published, reading.version), reading.order
    layouts = [
        layout_digest(one, parts_of(lake.published, one), TRAIN_SPLIT)
        for one in (lake.published.manifest(reading.version), version)
    ]
    if version.order == 1 or layouts[0] != layouts[1]:
        cause = "has the reading order of format 1" if version.order == 1 else "has lost a whole part to an erasure"
        raise SettingsError(
            f"The run read {reading.version}, which {cause}, so no mix can go on where its parts were. "
            "Leave out `continues`, and the parts begin anew."
        )
    left, phases = continues.step * settings.global_batch * settings.seq_len, []
    planned = version.phases or [Phase(left, [part.weight for part in version.parts] or [1.0])]
    for phase in planned:
        if left > 0:
            phases.append(replace(phase, tokens=left if phase is planned[-1] else min(left, phase.tokens)))
            left -= phase.tokens
    # Parts are listed as they are first read, so those that the run never reached come last.
    reached = 1 + max(at for phase in phases for at, weight in enumerate(phase.weights) if weight)
    parts = [live_part(lake.published, part.name) for part in data_manifests(lake.published, version)[:reached]]
    earlier = Continuation(reading.version, continues.step, settings.as_json() | {"seed": reading.seed}, layouts[0])
    return Blend.of_phases(parts, [replace(one, weights=one.weights[:reached]) for one in phases], earlier)


def with_sharing(lake: Lake, engine: Engine, draft: Manifest, parts: Sequence[Manifest]) -> Manifest:
    """It refuses parts of which one trains on what another holds out."""
    sharing = find_sharing(lake.workspace(engine), parts)
    for (holder, trainer), count in sharing.leaks.most_common(1):
        raise SettingsError(
            f"{parts[trainer].name} trains on {plural(count, 'document')} that {parts[holder].name} holds "
            "out. Give both datasets the same `splits`, or keep the shared documents out of one with `where`."
        )
    by_part = [sharing.by_part[number] for number in range(len(parts))]
    return replace(draft, provenance={"shared": {"documents": sharing.documents, "by_part": by_part}})


def mix_warnings(mix: MixSettings, manifest: Manifest, parts: Sequence[Manifest]) -> Iterator[str]:
    for part, epochs in zip(parts, part_epochs(manifest, parts), strict=True):
        if epochs > mix.max_epochs:
            yield (
                f"{manifest.name} reads {part.name} {epochs:,.1f} times, and `max_epochs` is {mix.max_epochs:g}. "
                "Lower its weight, give it more data, or raise `max_epochs`."
            )
    if shared := manifest.provenance.get("shared", {}).get("documents"):
        yield f"The parts of {manifest.name} share {plural(shared, 'document')}, which each of them reads."

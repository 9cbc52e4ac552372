"""What a new catalog can learn again of the last builds, so that `lake status` does not call everything unbuilt."""

from contextlib import suppress

from lake_core.base.tasks import NoEngine
from lake_core.catalog.attempts import Kind, last_attempts, record_attempt
from lake_core.lake import Lake
from lake_core.pipeline.executor import SourceExecutor
from lake_core.pipeline.plan import mix_key
from lake_core.pipeline.specs import Specs
from lake_core.publishing.mixes import blend_of, draft_mix, resolve_parts
from lake_core.publishing.recipe import read_recipe
from lake_format.errors import LakeError


def restore_attempts(lake: Lake) -> None:
    specs, known = Specs(lake), last_attempts(lake.catalog)

    def done(kind: Kind, name: str, key: str, message: str = "") -> None:
        if (last := known.get((kind, name))) is None or last.key != key:
            record_attempt(lake.catalog, kind, name, key, "done", message)

    for name in specs.source_names():
        with suppress(LakeError):
            executor = SourceExecutor(lake.workspace(NoEngine()), specs.source(name))
            warnings = [warning for stage in executor.spec.chain.by_name for warning in executor.run(stage).warnings]
            done("source", name, executor.spec.key, "\n".join(warnings))
    for name in lake.settings.datasets:
        with suppress(LakeError):
            spec, latest = specs.dataset(name), lake.published.live_manifest(name)
            recipe = read_recipe(lake.zones.curated, latest)
            same = [list(one.drops) for one in spec.inputs] == [one.drops for one in (*recipe.sources, *recipe.tables)]
            if same and latest.provenance.get("settings_key") == spec.settings_key:
                done("dataset", name, spec.key)
    for name, mix in lake.settings.mixes.items():
        with suppress(LakeError):
            parts = resolve_parts(lake.published, mix)
            if (
                not mix.continues
                and draft_mix(name, blend_of(mix, parts)).fingerprint == lake.published.live_manifest(name).fingerprint
            ):
                done("mix", name, mix_key(mix, parts))

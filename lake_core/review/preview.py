"""`lake preview`: the present settings on a sample, beside the latest version's on the same sample.

The real stages run, into a scratch folder of the curated zone that is deleted afterwards.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from math import sqrt
from typing import Any

import numpy as np

from lake_core.audit.diff import NOT_AN_INPUT, differences
from lake_core.base.tasks import Engine
from lake_core.derivation.preview import sample_drops
from lake_core.erasure.guard import is_clear
from lake_core.erasure.upstream import announce
from lake_core.lake import Lake
from lake_core.pipeline.executor import DatasetExecutor, SourceExecutor
from lake_core.pipeline.graph import StageChain
from lake_core.pipeline.specs import DatasetSpec, SourceSpec, Specs, recorded_spec
from lake_core.publishing.recipe import read_recipe
from lake_core.review.records import KEPT, Measured, Records, in_brief
from lake_core.review.sample import Sample, Sampled, draw_sample
from lake_core.runtime.chunks import read_base
from lake_core.runtime.metrics import Metric
from lake_core.runtime.stage import Stage
from lake_core.runtime.statistics import add_counts, stage_of
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup.policy import DEDUP_STAGES
from lake_core.stages.extract.stage import Extraction
from lake_core.stages.fates import Fates
from lake_core.stages.opt_outs.stage import OptOuts
from lake_core.stages.paragraphs.stage import RepeatedParagraphs
from lake_core.stages.select.top import Top
from lake_format.errors import LakeError, UsageError

# Their verdicts hang on records that a sample may lack, so a build removes more.
_WITHIN_SAMPLE = (*DEDUP_STAGES, RepeatedParagraphs.name, OptOuts.name)
_EXAMPLES = 2


def preview(lake: Lake, engine: Engine, dataset: str, records: int, seed: int) -> dict[str, Any]:
    """JSON values. Users' scripts rely on these keys."""
    if dataset in lake.settings.mixes:
        raise UsageError(f"`{dataset}` is a mix, which removes nothing. Preview the datasets that it is made of.")
    lake.prepare(needs_key=False)
    workspace, latest = lake.workspace(engine), lake.published.latest(dataset)
    with lake.in_use(), workspace.scratch() as scratch:
        specs = Specs(lake)
        while is_clear(lake, engine, specs.drops) and specs.drops != lake.history.drops():
            specs = Specs(lake)  # the check has held records back
        if not is_clear(lake, engine, specs.drops):
            raise LakeError("An erasure is pending, and a preview could show what it is to erase. Run `lake build`.")
        spec, workspace = specs.runnable(dataset), replace(workspace, outputs=scratch)
        _check(lake, spec)
        old = recorded_spec(latest, read_recipe(lake.zones.curated, latest), lake.artifacts) if latest else None
        samples = {source.origin: _sample(lake, workspace, source, records, seed) for source in spec.sources}
        now = _judge(workspace, spec, samples, specs)
        then = _judge(workspace, old, samples, specs) if old else {}
        origins = {source.origin: source.name for source in old.sources} if old else {}
        sources = []
        for source in spec.sources:
            before = then.get(source.name) or then.get(origins.get(source.origin, ""))
            sources.append(_of_source(dataset, now[source.name], samples[source.origin], before, old is not None))
    return {
        "dataset": dataset,
        "seed": seed,
        "latest": latest and latest.name,
        "settings": differences(_settings(old), _settings(spec)) if old else [],
        "new_drops": len(_drops(spec) - _drops(old)),
        "sources": sources,
    }


def _sample(lake: Lake, workspace: Workspace, source: SourceSpec, records: int, seed: int) -> Sample:
    if not (source.derivation and source.lacks_drops):
        return draw_sample(workspace, source, records, seed)
    if source.derivation.lake:
        announce(lake, source.derivation.published, source.derivation.parent)
    scratch = workspace.outputs.child(f"made/{source.name}")
    with lake.document.located(("sources", source.name)):
        parts, share = sample_drops(lake, workspace.engine, source.derivation, records, scratch)
    return Sample({part.landed.drop.name: [part] for part in parts}, share)


def _check(lake: Lake, spec: DatasetSpec) -> None:
    for stage in (next(iter(own.values())) for own in spec.stages.values()):
        with lake.document.located(("datasets", spec.name, stage.setting_behind(""))):
            stage.warm_up()


def _settings(spec: DatasetSpec) -> dict[str, Any]:
    files = [spec.artifacts, *(source.artifacts for source in spec.inputs)]
    return {
        "datasets": {spec.name: spec.settings.model_dump(mode="json")},
        "sources": {source.name: source.settings.model_dump(mode="json") for source in spec.inputs},
        "files": {name: sha256[:12] for own in files for name, sha256 in own.items()},
    }


def _drops(spec: DatasetSpec | None) -> set[str]:
    return {drop.folder for source in spec.sources for drop in source.drops} if spec else set()


def _judge(workspace: Workspace, spec: DatasetSpec, samples: Mapping[str, Sample], specs: Specs) -> dict[str, Records]:
    """By source, up to the shards. Label tables are read whole, if `where` needs them."""
    sources, chains = [], {table.name: spec.chains[table.name] for table in spec.tables}
    for source in (source for source in spec.sources if source.origin in samples):
        sample = samples[source.origin]
        stages = [_on_sample(stage, sample) for stage in spec.chains[source.name].stages if not stage.publishes]
        drops = tuple(parts[0].landed.drop for parts in sample.parts.values())
        own = replace(source.source, stages=tuple(stages[: len(source.chain.stages)]))
        sources.append(SourceSpec(own, source.origin, drops))
        chains[source.name] = StageChain(tuple(stages))
    tables = tuple(replace(table, drops=tuple(specs.drops.get(table.origin, ()))) for table in spec.tables)
    spec = replace(spec, sources=tuple(sources), tables=tables, chains=chains)
    executor = DatasetExecutor(
        workspace, spec, [SourceExecutor(workspace, one, checks_losses=False) for one in spec.inputs]
    )
    last = {source.name: executor.result(chains[source.name].last, source.name).chunks for source in sources}
    return {name: Records(workspace.outputs, name, chains[name].by_name, [*own.read()]) for name, own in last.items()}


def _on_sample(stage: Stage, sample: Sample) -> Stage:
    if isinstance(stage, Top):
        return replace(stage, places=replace(stage.places, stands_for=1 / sample.share))
    return Sampled.of(stage, sample) if isinstance(stage, Extraction) else stage


def _of_source(
    dataset: str, records: Records, sample: Sample, before: Records | None, compared: bool
) -> dict[str, Any]:
    measured = records.measured()
    fates = Fates(len(measured.fates), add_counts([Counter(measured.fates[measured.fates != KEPT].tolist())]))
    is_whole = sample.share == 1

    def basis(stage: str) -> dict[str, bool]:
        return {"within_sample": stage in _WITHIN_SAMPLE and not is_whole}

    found = {
        "source": records.source,
        "records": fates.records,
        "documents": fates.documents,
        "kept": fates.kept,
        "share_sampled": sample.share,
        "margin": 0.98 * sqrt((1 - sample.share) / max(fates.records, 1)),  # of a share, 19 times in 20
        "files_read_in_part": sample.from_start,
        "funnel": [asdict(step) | basis(step.stage) for step in fates.funnel(list(records.stages))],
        "rules": [
            {"reason": reason, "removed": count, "setting": records.setting_behind(reason, dataset)}
            | basis(stage_of(reason))
            | {"examples": np.flatnonzero(measured.fates == reason)[:_EXAMPLES].tolist()}
            for reason, count in fates.removed.items()
        ],
        "limits": [_limit(records, measured, metric) for metric in measured.metrics if metric.rule],
        "changes": list(_changes(records, before)) if compared else [],
    }
    _fill_in_examples(records, measured, found)
    return found


def _limit(records: Records, measured: Measured, metric: Metric) -> dict[str, Any]:
    assert metric.rule
    removed = metric.fails & (measured.fates == metric.reason)
    return {
        "reason": metric.reason,
        "language": metric.language,
        "setting": f"sources.{records.source}.{metric.full_setting}",
        "bound": metric.rule.bound,
        "limit": metric.rule.limit,
        "removed": int(removed.sum()),
        "just_removed": measured.ranked(metric, removed, metric.rule.limit)[:_EXAMPLES],
        "just_passed": measured.ranked(metric, measured.passes(metric.stage), metric.rule.limit)[:_EXAMPLES],
    }


def _changes(records: Records, before: Records | None) -> Iterator[dict[str, Any]]:
    """Records whose fate differs, by their old and new fate."""
    then, moved = _fates_by_record(before) if before else {}, dict[tuple[str, str], list[int]]()
    for at, (record, fate) in enumerate(_fates_by_record(records).items()):
        if (old := then.get(record, NOT_AN_INPUT)) != fate:
            moved.setdefault((old, fate), []).append(at)
    for (old, new), own in sorted(moved.items(), key=lambda item: -len(item[1])):
        yield {"from": old, "to": new, "records": len(own), "examples": own[:_EXAMPLES]}


def _fates_by_record(records: Records) -> dict[tuple[str, int, int], str]:
    entries = ((chunk.drop, row) for chunk in records.chunks for row in read_base(records.store, chunk).to_pylist())
    return {(drop, row["file"], row["record"]): row["reason"] or KEPT for drop, row in entries}


def _fill_in_examples(records: Records, measured: Measured, found: dict[str, Any]) -> None:
    """Puts documents in place of their numbers among the measured, reading each output once."""
    lists: list[tuple[list[Any], Metric | None]] = [
        (one["examples"], None) for one in found["rules"] + found["changes"]
    ]
    for limit, metric in zip(found["limits"], (metric for metric in measured.metrics if metric.rule), strict=True):
        lists += [(limit["just_removed"], metric), (limit["just_passed"], metric)]
    documents = iter(records.documents([measured.places[at] for own, _ in lists for at in own]))
    for own, by in lists:
        own[:] = [in_brief(next(documents)) | ({"value": float(by.values[at])} if by else {}) for at in own]

"""The pages on sources, rules and searches."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import yaml

from lake_core.lineage.texts import readers_in_words, trace_text
from lake_core.publishing.recipe import read_recipe
from lake_core.reports.sources import funnel_of
from lake_core.review.browser.limits import histogram, try_limit
from lake_core.review.browser.marks import marked, with_phrase
from lake_core.review.browser.request import Request, Values
from lake_core.review.find import find as find_words
from lake_core.review.like import find_like
from lake_core.review.records import KEPT, Records
from lake_core.runtime.metrics import Metric
from lake_core.runtime.statistics import add_counts
from lake_core.stages.fates import Fates
from lake_core.stages.paragraphs.stage import RepeatedParagraphs
from lake_core.stages.privacy.stage import ScreeningStage
from lake_format.errors import LakeError, UsageError

_MOST_FOUND = 1000


def sources(request: Request) -> Values:
    return {"sources": {name: _fates(request, own) for name, own in request.sources.items()}}


def source(request: Request) -> Values:
    records, manifest = request.records, request.manifest
    fates, before = _fates(request, records), None
    rows = {KEPT: fates.kept, **fates.removed}
    if manifest.number > 1:
        earlier = request.lake.published.manifest(f"{manifest.dataset}@{manifest.number - 1}")
        for source in read_recipe(records.store, earlier).sources if earlier.recipe else ():
            if source.name == records.source:
                then = Fates.of_ledgers(source.chunks())
                before = earlier.name, {KEPT: then.kept, **then.removed}
                rows |= {reason: 0 for reason in then.removed if reason not in rows}
    funnel = funnel_of("Funnel", fates, [stage.name for stage in manifest.stages])
    found = add_counts(chunk.up_to(ScreeningStage.name).top.statistics.counts for chunk in records.chunks)
    return {"found": found, "fates": fates, "rows": rows, "before": before, "funnel": funnel}


def documents(request: Request) -> Values:
    records, fate = request.records, request.query.get("fate", KEPT)
    fates = _fates(request, records)
    metrics = [] if fate == KEPT else [metric for metric in request.measured.metrics if metric.reason == fate]
    return request.listed(records.with_fate(fate), records.documents) | {
        "fate": fate,
        "count": fates.kept if fate == KEPT else fates.removed.get(fate, 0),
        "records": fates.records,
        "setting": records.setting_behind(fate, request.manifest.dataset),
        "metrics": [(metric, histogram(metric)) for metric in metrics],
    }


def measures(request: Request) -> Values:
    return request.basis() | {"metrics": [(metric, histogram(metric)) for metric in request.measured.metrics]}


def measure(request: Request) -> Values:
    measured, records, limit = request.measured, request.records, request.number("limit")
    metric = next((one for one in measured.metrics if one.key == request.query.get("key")), None)
    if metric is None:
        raise LakeError(f"{request.manifest.name} does not measure that on `{records.source}`.")
    trial, near = None, request.number("near")
    if metric.rule and limit is not None:
        if metric.rule.is_share and not 0 <= limit <= 1:
            raise UsageError(f"This limit is a share from 0 to 1, and got {limit:g}.")
        if limit == 1 and metric.stage == RepeatedParagraphs.name:
            raise UsageError("This limit must be less than 1. To remove nothing, turn `paragraph_dedup` off.")
        trial = try_limit(measured, metric, limit)
        chosen = trial.freed + trial.lost
    else:
        highest = float(np.max(metric.values[np.isfinite(metric.values)], initial=0))
        near = near if near is not None else metric.rule.limit if metric.rule else highest
        chosen = measured.ranked(metric, np.ones(len(measured.places), np.bool_), near)

    def read(numbers: list[int]) -> list[Values]:
        documents = records.documents([measured.places[at] for at in numbers])
        return [one | {"value": metric.values[at]} for one, at in zip(documents, numbers, strict=True)]

    shown = {"metric": metric, "plot": histogram(metric, limit if trial else None), "trial": trial, "near": near}
    shown["apart"] = [
        one.language for one in measured.metrics if one.language and one.key == f"{metric.key}:{one.language}"
    ]
    setting = {"tried": limit, "yaml": _as_yaml(records.source, metric, limit) if trial else None}
    return request.basis() | request.listed(chosen, read) | shown | setting


def find(request: Request) -> Values:
    words, most = request.query.get("text", "").strip(), min(request.count("skip") + 11, _MOST_FOUND)
    found: Iterable[Values] = ()
    if words and "like" in request.query:
        found = find_like(request.lake, request.manifest, words, most)
    elif words:
        found = find_words(request.lake, request.versions.engine, request.manifest, words, most)
    return request.listed(found, lambda some: [one | {"marked": with_phrase(one["snippet"], words)} for one in some])


def trace(request: Request) -> Values:
    text = request.query.get("output", "")
    if not text.strip():
        return {"answer": None}
    answer = trace_text(request.lake, text, engine=request.versions.engine)
    spans = [(one["start"], one["end"], "hit") for one in answer["passages"]]
    by_id = {one["id"]: one | {"readers": list(readers_in_words(one))} for one in answer["documents"]}
    return {"answer": answer, "marked": marked(text, spans), "by_id": by_id}


def _fates(request: Request, records: Records) -> Fates:
    return Fates.of_version(records.store, request.manifest, records.chunks)


def _as_yaml(source: str, metric: Metric, limit: float | None) -> str:
    value: Any = limit if limit is None or limit % 1 else int(limit)
    for key in reversed(["sources", source, *metric.full_setting.split(".")]):
        value = {key: value}
    return yaml.safe_dump(value)

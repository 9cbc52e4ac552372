"""The pages. Text is read anew for each, so an erasure takes effect at once; only numbers are kept between them."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar
from urllib.parse import urlencode

import numpy as np
import orjson
import yaml

from lake_core.lake import Lake
from lake_core.publishing.recipe import read_recipe
from lake_core.reports.sources import funnel_of
from lake_core.reports.templates import templates
from lake_core.review.browser.limits import histogram, try_limit
from lake_core.review.find import find, records_of
from lake_core.review.records import CURATED, KEPT, Measured, Records
from lake_core.runtime.metrics import Metric
from lake_core.stages.chat import plain
from lake_core.stages.fates import Fates
from lake_core.stages.paragraphs.stage import RepeatedParagraphs
from lake_format.errors import LakeError, UsageError
from lake_format.manifest import Manifest

Item = TypeVar("Item")
Values = dict[str, Any]

_A_PAGE = 10
_MEASURED_CHUNKS, _MEASURED_RECORDS = 16, 20_000


class Site:
    def __init__(self, lake: Lake, ref: str) -> None:
        """A `ref` with no number follows the latest version."""
        self.lake, self.ref = lake, ref
        self.records = lru_cache(4)(lambda version: records_of(lake, lake.published.manifest(version)))
        self.measured: Callable[[str, str], Measured] = lru_cache(16)(
            lambda version, source: self.records(version)[source].measured(_MEASURED_CHUNKS, _MEASURED_RECORDS)
        )
        self.records(lake.published.manifest(ref).name)

    def page(self, path: str, query: Mapping[str, str]) -> str:
        name = path.strip("/") or "sources"
        if name not in _PAGES:
            raise LakeError("There is no such page.")
        manifest = self.lake.published.manifest(query.get("version", self.ref))
        values = _PAGES[name](_Request(self, manifest, query))
        notice = self.lake.published.notice(manifest.dataset, manifest.number)
        return _render(name, values | {"version": manifest.name, "notice": notice, "query": query})

    def problem(self, message: str) -> str:
        return _render("problem", {"message": message, "version": self.ref, "notice": None, "query": {}})


class _Request:
    def __init__(self, site: Site, manifest: Manifest, query: Mapping[str, str]) -> None:
        self.site, self.manifest, self.query = site, manifest, query
        self.sources: dict[str, Records] = site.records(manifest.name)

    @property
    def records(self) -> Records:
        if self.query.get("source") not in self.sources:
            raise LakeError(f"{self.manifest.name} has no such source. It has {', '.join(self.sources)}.")
        return self.sources[self.query["source"]]

    @property
    def measured(self) -> Measured:
        return self.site.measured(self.manifest.name, self.records.source)

    def number(self, name: str) -> float | None:
        try:
            if name not in self.query or math.isfinite(float(self.query[name])):
                return float(self.query[name]) if name in self.query else None
        except ValueError:
            pass
        raise UsageError(f"`{name}` expects a number such as 0.5, and got {self.query[name]!r}.")

    def count(self, name: str) -> int:
        return int(min(max(self.number(name) or 0, 0), 1e12))

    def listed(self, items: Iterable[Item], read: Callable[[list[Item]], list[Any]]) -> Values:
        """One page of them."""
        skip = self.count("skip")
        some = list(islice(items, skip, skip + _A_PAGE + 1))
        earlier, later = max(0, skip - _A_PAGE) if skip else None, skip + _A_PAGE if some[_A_PAGE:] else None
        return {"documents": read(some[:_A_PAGE]), "earlier": earlier, "later": later}

    def basis(self) -> Values:
        return {"measured": len(self.measured.places), "records": sum(chunk.rows for chunk in self.records.chunks)}


def _sources(request: _Request) -> Values:
    return {"sources": {name: Fates.of_ledgers(own.chunks) for name, own in request.sources.items()}}


def _source(request: _Request) -> Values:
    records, manifest = request.records, request.manifest
    fates, before = Fates.of_ledgers(records.chunks), None
    rows = {KEPT: fates.kept, **fates.removed}
    if manifest.number > 1:
        earlier = request.site.lake.published.manifest(f"{manifest.dataset}@{manifest.number - 1}")
        for source in read_recipe(records.store, earlier).sources if earlier.recipe else ():
            if source.name == records.source:
                then = Fates.of_ledgers(source.chunks())
                before = earlier.name, {KEPT: then.kept, **then.removed}
                rows |= {reason: 0 for reason in then.removed if reason not in rows}
    funnel = funnel_of("Funnel", fates, [stage.name for stage in manifest.stages])
    return {"fates": fates, "rows": rows, "before": before, "funnel": funnel}


def _documents(request: _Request) -> Values:
    records, fate = request.records, request.query.get("fate", KEPT)
    fates = Fates.of_ledgers(records.chunks)
    metrics = [] if fate == KEPT else [metric for metric in request.measured.metrics if metric.reason == fate]
    return request.listed(records.with_fate(fate), records.documents) | {
        "fate": fate,
        "count": fates.kept if fate == KEPT else fates.removed.get(fate, 0),
        "records": fates.records,
        "setting": records.setting_behind(fate, request.manifest.dataset),
        "metrics": [(metric, histogram(metric)) for metric in metrics],
    }


def _measures(request: _Request) -> Values:
    return request.basis() | {"metrics": [(metric, histogram(metric)) for metric in request.measured.metrics]}


def _measure(request: _Request) -> Values:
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


def _document(request: _Request) -> Values:
    records, place = request.records, (request.count("chunk"), request.count("row"))
    if place[0] >= len(records.chunks) or place[1] >= records.chunks[place[0]].rows:
        raise LakeError(f"`{records.source}` has no such record in {request.manifest.name}.")
    [document], twin = records.documents([place]), None
    for own in (records, *request.sources.values()) if document["duplicate_of"] else ():
        if found := own.kept_as(document["duplicate_of"]):
            [twin] = own.documents([found])
            break
    return {"document": document, "twin": twin, "metrics": records.metrics(place), "cut": records.lines_cut(place)}


def _find(request: _Request) -> Values:
    words = request.query.get("text", "")
    found = (one for records in request.sources.values() for one in find(records, words)) if words.strip() else ()
    return request.listed(found, list)


_PAGES: dict[str, Callable[[_Request], Values]] = {
    page.__name__[1:]: page for page in (_sources, _source, _documents, _measures, _measure, _document, _find)
}


def _as_yaml(source: str, metric: Metric, limit: float | None) -> str:
    value: Any = limit if limit is None or limit % 1 else int(limit)
    for key in reversed(["sources", source, *metric.full_setting.split(".")]):
        value = {key: value}
    return yaml.safe_dump(value)


def _turns(messages: str | None) -> list[tuple[str, str]]:
    """Each one's role, and what it says."""
    found = orjson.loads(messages or "[]")
    return [(role.removesuffix(": "), said) for role, said in plain.paragraphs(found, reasoning=True)]


def _render(name: str, values: Values) -> str:
    def link(page: str, base: Mapping[str, Any] | None = None, **query: Any) -> str:
        return f"/{page}?{urlencode({**(base or {}), **query})}"

    template = templates("lake_core.review.browser").get_template(f"{name}.html")
    return template.render(values | {"link": link, "turns": _turns, "curated": CURATED})

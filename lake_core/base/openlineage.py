"""OpenLineage events as the outbox holds them, and the names that they give to things.

These are plain values. Only delivery imports the OpenLineage client, which is slow to load.
"""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from lake_core.base import clock
from lake_core.base.zones import Zones
from lake_format.manifest import Parent

FORMAT = 1

Event = dict[str, Any]
Dataset = dict[str, Any]
Facets = Mapping[str, Mapping[str, Any] | None]  # by the facet's name in the standard; None is left out
EventType = Literal["START", "RUNNING", "COMPLETE", "FAIL", "OTHER"]


def event(
    kind: EventType,
    job: str,
    run: str,
    inputs: Sequence[Dataset],
    outputs: Sequence[Dataset],
    facets: Facets,
    time: str | None = None,
) -> Event:
    return {
        "format": FORMAT,
        "type": kind,
        "time": time or clock.now(),
        "job": job,
        "run": run,
        "inputs": inputs,
        "outputs": outputs,
        "facets": _given(facets),
    }


def located(url: str, **facets: Mapping[str, Any] | None) -> Dataset:
    """The standard's name for a path or a URL."""
    scheme, marked, rest = url.partition("://")
    host, _, key = rest.partition("/")
    remote = marked and scheme != "file"
    namespace, name = (f"{scheme}://{host}", key or "/") if remote else ("file", rest or url)
    return {"namespace": namespace, "name": name, "facets": _given(facets)}


@dataclass(frozen=True)
class EventNames:
    """What one lake's events call its runs and datasets."""

    zones: Zones
    namespace: str

    def run(self, *parts: object) -> str:
        """The same for the same parts, so a collector can tell an event that was sent twice."""
        return str(uuid.uuid5(uuid.NAMESPACE_URL, repr((self.zones.published.url(), *parts))))

    def source(self, source: str, **facets: Mapping[str, Any] | None) -> Dataset:
        return located(self.zones.raw.url(source), **facets)

    def stage(self, stage: str, source: str, **facets: Mapping[str, Any] | None) -> Dataset:
        """`stage` is an asset's name, such as `screened` or `web/shards`."""
        return located(self.zones.curated.url(f"{stage}/source={source}"), **facets)

    def version(self, name: str, fingerprint: str, **facets: Mapping[str, Any] | None) -> Dataset:
        return located(self.zones.published.url(name), version={"datasetVersion": fingerprint}, **facets)

    def parent(self, parent: Parent) -> Dataset:
        """Under the name that its own lake gives it."""
        url = f"{parent.lake}/{parent.version}" if parent.lake else self.zones.published.url(parent.version)
        return located(url, version={"datasetVersion": parent.fingerprint})

    def model(self, name: str, **facets: Mapping[str, Any] | None) -> Dataset:
        """By name and not by URI, since that is how a fine-tuning run knows its parent."""
        return {"namespace": self.namespace, "name": f"model/{name}", "facets": _given(facets)}


def symlink(url: str, kind: str) -> dict[str, Any]:
    place = located(url)
    return {"identifiers": [{"namespace": place["namespace"], "name": place["name"], "type": kind}]}


def code_facets(commit: str | None, dirty: bool) -> Facets:
    """A collector replaces a job's facets at each run, so the commit is in a facet of the run as well."""
    if commit is None:
        return {}
    return {
        "sourceCodeLocation": {"type": "git", "url": f"git:{commit}", "version": commit},
        "lake_code": {"commit": commit, "dirty": dirty},
    }


def _given(facets: Facets) -> dict[str, Mapping[str, Any]]:
    return {name: values for name, values in facets.items() if values is not None}

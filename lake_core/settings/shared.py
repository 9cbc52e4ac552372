"""The part of lake.yaml that all checkouts share, and how two states of it compare and merge.

The rest says how one checkout reaches the lake. It may hold passwords, so it is never recorded.
"""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from lake_core.settings.document import Document
from lake_core.settings.load import expanded_values

OWN_KEYS = ("storage", "zones", "catalog", "engine", "s3", "ray", "iceberg_catalogs", "lineage", "signing_key")
_USUAL_ENDPOINT = "${OPENAI_BASE_URL}"
ABSENT: Any = object()


@dataclass(frozen=True)
class Change:
    place: tuple[str, ...]
    before: Any  # or ABSENT
    after: Any

    @property
    def name(self) -> str:
        return ".".join(self.place)


@dataclass(frozen=True)
class Ordered:
    """A mapping whose order counts, such as a mix's parts. It is compared and merged as one value."""

    json: bytes


def comparable(values: Any, place: tuple[str, ...] = ()) -> Any:
    if not isinstance(values, Mapping):
        return values
    if (place[:1] == ("mixes",) and len(place) == 2) or place[2:] in (("scores",), ("splits",)):
        return Ordered(orjson.dumps(values))
    return {key: comparable(value, (*place, key)) for key, value in values.items()}


def plain(value: Any) -> Any:
    """The inverse of `comparable`."""
    if isinstance(value, Ordered):
        return orjson.loads(value.json)
    return {key: plain(own) for key, own in value.items()} if isinstance(value, Mapping) else value


def shared_values(document: Document) -> dict[str, Any]:
    values = {key: own for key, own in sorted(expanded_values(document).items()) if key not in OWN_KEYS}
    for source in _sources(values).values():
        source.pop("kafka", None)
        if source.get("generate"):
            source["generate"].pop("endpoint", None)
    for judge in _judges(values).values():
        judge.pop("endpoint", None)
    return values


def with_own_values(shared: Mapping[str, Any], document: Document) -> dict[str, Any]:
    """A whole lake.yaml: the shared values, with what only this checkout knows."""
    own = document.values or {}
    values = {key: own[key] for key in OWN_KEYS if key in own} | copy.deepcopy(dict(shared))
    own_sources = _sources(own)
    for name, source in _sources(values).items():
        here = own_sources.get(name, {})
        if "kafka" in here:
            source["kafka"] = here["kafka"]
        endpoint = (here.get("generate") or {}).get("endpoint")
        if source.get("generate") and (endpoint or "from" not in source):
            source["generate"]["endpoint"] = endpoint or _USUAL_ENDPOINT
    own_judges = _judges(own)
    for place, judge in _judges(values).items():
        judge["endpoint"] = own_judges.get(place, {}).get("endpoint") or _USUAL_ENDPOINT
    return values


def changes(before: Any, after: Any, place: tuple[str, ...] = ()) -> Iterator[Change]:
    """The values that differ. A mapping that only one has counts as a whole."""
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for key in dict.fromkeys([*before, *after]):
            yield from changes(before.get(key, ABSENT), after.get(key, ABSENT), (*place, key))
    elif before != after:
        yield Change(place, before, after)


def merged(base: Any, ours: Any, theirs: Any) -> Any:
    """With the changes of both since `base`. Where both have changed one value, it is theirs."""
    if theirs in (base, ours):
        return ours
    if ours == base or not (isinstance(ours, Mapping) and isinstance(theirs, Mapping)):
        return theirs
    base = base if isinstance(base, Mapping) else {}
    each = {key: merged(*(one.get(key, ABSENT) for one in (base, ours, theirs))) for key in {**theirs, **ours}}
    return {key: value for key, value in each.items() if value is not ABSENT}


def _sources(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: own for name, own in (values.get("sources") or {}).items() if isinstance(own, dict)}


def _judges(values: Mapping[str, Any]) -> dict[tuple[str, str], dict[str, Any]]:
    """By the dataset's name and the eval file's path."""
    found = {}
    for name, dataset in (values.get("datasets") or {}).items():
        entries = dataset.get("decontaminate") if isinstance(dataset, dict) else None
        for entry in entries if isinstance(entries, list) else [entries]:
            if isinstance(entry, dict) and isinstance(entry.get("judge"), dict):
                found[name, str(entry.get("path"))] = entry["judge"]
    return found

"""Sources, versions and models as nodes of the asset graph. Nothing computes them; a sensor reports on them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import dagster as dg

from lake_assets.metadata import manifest_metadata, table
from lake_core.catalog.drops import drops_of
from lake_core.catalog.runs import newest_models
from lake_core.catalog.versions import WITHDRAWN
from lake_core.lake import Lake
from lake_core.lineage.graph import Graph, ModelNode, VersionNode
from lake_core.stages.registry import PUBLISHED
from lake_resources.names import Names

Metadata = dict[str, Any]

_KINDS = ("source", "version", "model")
_MOST_TAGS = 50


def lineage_specs(names: Names, graph: Graph, taken: Collection[dg.AssetKey]) -> list[dg.AssetSpec]:
    """`taken` are the keys of the assets that compute."""
    source_key, version_key, model_key = (partial(_key, names, kind) for kind in _KINDS)
    specs = []
    for name, source in graph.sources.items():
        deps = [source_key(source.parent)] if source.parent else []
        tags = _tags(modality=[source.modality], license=[source.license], owner=[source.owner])
        description = "A source of raw data."
        if source.dataset:
            deps += [key for key in [names.key(source.dataset, PUBLISHED)] if key in taken]
            description = f"A source that is made from `{source.dataset}`."
        specs.append(_spec(names, source_key(name), deps, description, [source.owner], tags))
    for name, version in graph.versions.items():
        terms, maker = version.terms, names.key(version.dataset, PUBLISHED)
        deps = [
            *map(source_key, terms["source"]),
            *map(version_key, terms["part"] + terms["parent"]),
            *[maker] * (maker in taken),
        ]
        tags = _tags(
            modality=[version.modality],
            status=[version.status],
            language=terms["language"],
            license=terms["license"],
            owner=terms["owner"],
        )
        specs.append(_spec(names, version_key(name), deps, _described(version), terms["owner"], tags))
    for name, model in graph.models.items():
        deps = [*map(version_key, model.versions), *map(model_key, model.parents)]
        specs.append(_spec(names, model_key(name), deps, _about_model(model, graph), [], {}))
    return [spec for spec in specs if spec.key not in taken]


def node_states(names: Names, lake: Lake, graph: Graph) -> dict[dg.AssetKey, tuple[str, Callable[[], Metadata]]]:
    """For each node that has statistics: a text that changes when they do, and how to get them."""
    source_key, version_key, model_key = (partial(_key, names, kind) for kind in _KINDS)
    return {
        **{model_key(n): (m.logged, partial(_of_model, lake, n)) for n, m in graph.models.items() if m.logged},
        **{version_key(n): (_described(v), partial(_of_version, lake, n, v)) for n, v in graph.versions.items()},
        **{source_key(n): (str(s.drops), partial(_of_source, lake, n)) for n, s in graph.sources.items() if s.drops},
    }


def _key(names: Names, kind: str, name: str) -> dg.AssetKey:
    """The UI splits its addresses at slashes, so a model `org/name` needs a part for each."""
    return names.key(kind, *filter(None, name.split("/")))


def _spec(
    names: Names,
    key: dg.AssetKey,
    deps: Sequence[dg.AssetKey],
    description: str,
    owners: Sequence[str],
    tags: Mapping[str, str],
) -> dg.AssetSpec:
    # Dagster takes an email address or a team.
    known = [
        o if re.fullmatch(r"[\w.+-]+@[\w-]+(\.[\w-]+)*\.[a-z]{2,7}", o, re.ASCII) else f"team:{_word(o)}"
        for o in owners
        if o != "unknown"
    ]
    return dg.AssetSpec(
        key,
        deps=deps,
        description=description,
        owners=known,
        tags=tags,
        kinds={key.path[len(names.key_prefix)], *[WITHDRAWN] * (tags.get("status") == WITHDRAWN)},
        group_name=names.of("lineage"),
    )


def _about_model(model: ModelNode, graph: Graph) -> str:
    if not model.logged:
        return "A parent model that was trained outside this lake's records."
    known = {name: graph.versions[name] for name in model.versions if name in graph.versions}
    withdrawn = ", ".join(f"`{name}`" for name, version in known.items() if version.status == WITHDRAWN)
    return f"A model that was trained on WITHDRAWN data: {withdrawn}." if withdrawn else "A trained model."


def _described(version: VersionNode) -> str:
    if version.status != WITHDRAWN:
        return "A published mix." if version.terms["part"] else "A published version."
    return f"WITHDRAWN, and replaced by `{version.replaced_by}`." if version.replaced_by else "WITHDRAWN."


def _word(text: str) -> str:
    """What Dagster accepts in a tag."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", text)[:50] or "_"


def _tags(**kinds: Sequence[str]) -> dict[str, str]:
    """A key has one value, so each value is also a key, such as `license.MIT`, which finds all that have it."""
    tags = {kind: _word(values[0]) if len(values) == 1 else "several" for kind, values in kinds.items() if values}
    listed = {kind: kinds[kind][:_MOST_TAGS] for kind in ("language", "license", "owner") if kind in kinds}
    return tags | {f"{kind}.{_word(value)}": "" for kind, values in listed.items() for value in values}


def _of_source(lake: Lake, name: str) -> Metadata:
    drops = drops_of(lake.catalog, name)
    rows: list[dict[str, Any]] = [
        {"drop": d.name, "files": d.files, "bytes": d.bytes, "landed": d.landed} for d in drops
    ]
    return {"files": sum(d.files for d in drops), "bytes": sum(d.bytes for d in drops), "drops": table(rows[::-1])}


def _of_version(lake: Lake, name: str, version: VersionNode) -> Metadata:
    manifest = lake.published.manifest(name)
    facts = {"status": version.status, "replaced_by": version.replaced_by}
    if notice := lake.published.notice(manifest.dataset, manifest.number):
        # An erasure's reason may speak of a person, and Dagster's events are beyond erasure.
        facts |= {
            "withdrawn": notice.withdrawn,
            "reason": f"Erasure {notice.erasure}" if notice.erasure else notice.reason,
        }
    own = {key: dg.MetadataValue.text(value) for key, value in facts.items() if value}
    return own | manifest_metadata(manifest)


def _of_model(lake: Lake, name: str) -> Metadata:
    logged = newest_models(lake.catalog, name, 50)
    rows = [
        {key: "" if model[key] is None else str(model[key]) for key in ("step", "uri", "run", "parent", "logged")}
        for model in logged
    ]
    newest = {key: dg.MetadataValue.text(value) for key, value in rows[0].items() if value}
    return newest | {"metrics": dg.MetadataValue.json(logged[0]["metrics"]), "checkpoints": table(rows)}

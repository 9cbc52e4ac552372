"""Sources, versions and models as a graph to draw."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import sqlalchemy as sa

from lake_core.catalog.database import Catalog
from lake_core.catalog.tables import drops, models, uses, versions
from lake_core.lineage import edges
from lake_core.settings.model import LakeSettings


@dataclass(frozen=True)
class VersionNode:
    dataset: str
    status: str
    replaced_by: str | None
    modality: str
    terms: Mapping[str, list[str]]  # by kind, such as `source`, `part` or `parent`, the commonest first


@dataclass(frozen=True)
class ModelNode:
    versions: list[str]
    parents: list[str]
    logged: str = field(default="", compare=False)  # a further checkpoint leaves the graph as it is


@dataclass(frozen=True)
class SourceNode:
    parent: str | None  # the source that it is derived from
    modality: str
    owner: str
    license: str
    drops: int = field(default=0, compare=False)
    dataset: str | None = None  # of this lake, which it is made from


@dataclass(frozen=True)
class Graph:
    """By name. Every edge ends at a node of the graph, and there is no cycle."""

    sources: Mapping[str, SourceNode] = field(default_factory=dict)
    versions: Mapping[str, VersionNode] = field(default_factory=dict)
    models: Mapping[str, ModelNode] = field(default_factory=dict)


def graph_stamp(catalog: Catalog, settings: LakeSettings) -> object:
    """Cheap to get, and different whenever `lake_graph` may be."""
    withdrawn = versions.c.status != "live"
    queries = [sa.select(sa.func.count()).select_from(table) for table in (drops, versions, uses, models)]
    queries += [sa.select(sa.func.count() + sa.func.count(versions.c.replaced_by)).where(withdrawn)]
    with catalog.read() as connection:
        newest = connection.scalar(sa.select(sa.func.max(models.c.logged)))
        return [*map(connection.scalar, queries)], newest, settings.sources, settings.lineage


def lake_graph(catalog: Catalog, settings: LakeSettings) -> Graph:
    """The newest models, and at most as many of their ancestors.

    Past the bound on versions, only theirs and each dataset's latest."""
    bounds = settings.lineage
    with catalog.read() as connection:
        newest = sa.select(models.c.name).group_by(models.c.name).order_by(sa.func.max(models.c.logged).desc())
        names = set(connection.scalars(newest.limit(bounds.graph_models)))
        newest_first = [model.parent for model in reversed(edges.ancestors(connection, names)) if model.parent]
        names |= set([name for name in dict.fromkeys(newest_first) if name not in names][: bounds.graph_models])
        line = edges.models_by(connection, "name", names)
        kept = {version for _, version in edges.uses_by(connection, "run", {model.run for model in line})}
        listed = sa.select(versions.c.dataset, versions.c.number)
        if len(connection.execute(listed.limit(bounds.graph_versions + 1)).all()) > bounds.graph_versions:
            # A dataset whose versions are all withdrawn has no latest one, and its last stands for it.
            last = sa.select(versions.c.dataset, sa.func.max(versions.c.number)).group_by(versions.c.dataset)
            chosen = {
                dataset: number
                for query in (last, listed.where(versions.c.latest))
                for dataset, number in connection.execute(query)
            }
            kept |= {f"{dataset}@{number}" for dataset, number in chosen.items()}
        else:
            kept |= {f"{dataset}@{number}" for dataset, number in connection.execute(listed)}
        return _graph(settings, connection, edges.with_ancestors(connection, kept), names, all_sources=True)


def version_graph(catalog: Catalog, settings: LakeSettings, name: str) -> Graph:
    """What the version was made from, and what was made from it."""
    with catalog.read() as connection:
        onward = edges.with_descendants(connection, [name])
        runs = {run for run, _ in edges.uses_by(connection, "version", onward)}
        names = {model.name for model in edges.models_by(connection, "run", runs)}
        names |= {model.name for model in edges.descendants(connection, names)}
        return _graph(settings, connection, onward | edges.with_ancestors(connection, [name]), names, all_sources=False)


def _graph(
    settings: LakeSettings, connection: sa.Connection, kept: Collection[str], names: Collection[str], all_sources: bool
) -> Graph:
    nodes = _version_nodes(connection, kept)
    landed = {
        row[0]: row[1] for row in connection.execute(sa.select(drops.c.source, sa.func.count()).group_by("source"))
    }
    wanted = {source for node in nodes.values() for source in node.terms["source"]}
    wanted |= {*landed, *settings.sources} if all_sources else set()
    sources, default = {}, settings.source("")
    while wanted:
        name = wanted.pop()
        own = settings.sources.get(name, default)
        about = own.modality, own.owner, own.license
        sources[name] = SourceNode(own.derived_from, *about, landed.get(name, 0), settings.parent_of(name))
        wanted |= {own.derived_from} - set(sources) if own.derived_from else set()
    return Graph(dict(sorted(sources.items())), nodes, _model_nodes(connection, names, nodes))


def _version_nodes(connection: sa.Connection, names: Collection[str]) -> dict[str, VersionNode]:
    kinds, rows = ("source", "part", "parent", "owner", "language", "license"), edges.version_rows(connection, names)
    terms: dict[str, dict[str, list[str]]] = {name: {kind: [] for kind in kinds} for name in rows}
    found = edges.terms_of_versions(connection, rows, kinds)
    for dataset, number, kind, value, _ in sorted(found, key=lambda term: (-term.documents, term.value)):
        terms[f"{dataset}@{number}"][kind].append(value)
    for own in terms.values():
        own["parent"] = [parent for parent in own["parent"] if parent in rows]
        if own["part"]:  # a mix is joined to its sources through its parts
            own |= {"source": [], "part": [part for part in own["part"] if part in rows]}
    return {
        name: VersionNode(row.dataset, row.status, row.replaced_by, row.modality, terms[name])
        for name, row in sorted(rows.items(), key=lambda item: edges.version_order(item[0]))
    }


def _model_nodes(connection: sa.Connection, names: Collection[str], kept: Collection[str]) -> dict[str, ModelNode]:
    rows = sorted(edges.models_by(connection, "name", names), key=lambda model: model.logged)
    of_run: defaultdict[str, set[str]] = defaultdict(set)
    used: defaultdict[str, set[str]] = defaultdict(set)
    for run, version in edges.uses_by(connection, "run", {model.run for model in rows}):
        of_run[run].add(version)
    parents: dict[str, set[str]] = {name: set() for name in names}
    for model in rows:
        used[model.name] |= {version for version in of_run[model.run] if version in kept}
        # Names can be used again, so a model may be on record as its own ancestor.
        if model.parent in parents and not _reaches(parents, model.parent, model.name):
            parents[model.name].add(model.parent)
    logged = {model.name: model.logged for model in rows}
    return {name: ModelNode(sorted(used[name]), sorted(parents[name]), logged.get(name, "")) for name in sorted(names)}


def _reaches(parents: Mapping[str, set[str]], start: str, goal: str) -> bool:
    visited, frontier = set(), {start}
    while frontier and goal not in frontier:
        visited |= frontier
        frontier = {parent for name in frontier for parent in parents[name]} - visited
    return bool(frontier)

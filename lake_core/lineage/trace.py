"""`lake trace`: from a model back to raw files, and from a source, version or document forward to models."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa

from lake_core.catalog.database import Catalog
from lake_core.catalog.runs import RecordedRun, load_runs
from lake_core.catalog.tables import drops, models, runs
from lake_core.catalog.versions import WITHDRAWN
from lake_core.lake import Lake
from lake_core.lineage import edges
from lake_core.lineage.origins import origins_of
from lake_core.lineage.readings import readings_of
from lake_core.lineage.run_reports import take_reports
from lake_core.settings.model import LakeSettings
from lake_format.errors import LakeError, UsageError
from lake_format.names import Ref, did_you_mean
from lake_format.run_report import check_text

Answer = dict[str, Any]
_MOST_OFFERED, _MOST_ANCESTORS = 2000, 200


class UnknownNameError(LakeError, LookupError):
    """The catalog has no such source, run or model."""

    @classmethod
    def of(cls, connection: sa.Connection, what: str, name: str, *columns: sa.Column[str]) -> "UnknownNameError":
        known = {one for c in columns for one in connection.scalars(sa.select(c).distinct().limit(_MOST_OFFERED))}
        return cls(f"No {what} named `{name}` is on record.{did_you_mean(name, known) or ' There is none yet.'}")


def trace(
    lake: Lake,
    *,
    model: str | None = None,
    run: str | None = None,
    source: str | None = None,
    version: str | None = None,
    id: str | None = None,
    most_files: int | None = 1000,
) -> Answer:
    """The `sources`, `versions`, `runs` and `models` that one thing is joined to, and more; see docs/lineage.md."""
    given = {"model": model, "run": run, "source": source, "version": version, "id": id}
    given = {what: check_text(name, what, 400) for what, name in given.items() if name is not None}
    if len(given) != 1 and given.keys() != {"model", "run"}:
        raise UsageError("Name one thing to trace: a model, a run, a source, a version or a document's id.")
    take_reports(lake)
    if id is not None:
        return next(from_documents(lake, [id.lower()]))
    if version is not None:
        return _from_version(lake, version, most_files)
    return (
        _from_source(lake.catalog, lake.settings, source)
        if source is not None
        else answer_for_model(lake, model, run, most_files)
    )


def runs_named(connection: sa.Connection, name: str) -> list[str]:
    """The id of the run with this id, else those of all runs with this name, oldest first."""
    found = sa.select(runs.c.id).order_by(runs.c.started)
    return [*connection.scalars(found.where(runs.c.id == name))] or [
        *connection.scalars(found.where(runs.c.name == name))
    ]


def answer_for_model(lake: Lake, model: str | None, run: str | None, most_files: int | None) -> Answer:
    """Or for a run. With both, it is that run's model, apart from others of the same name."""
    with lake.catalog.read() as connection:
        if model is not None:
            ids, own = [], edges.models_by(connection, "name", [model])
            if not own and not edges.models_by(connection, "parent", [model]):
                raise UnknownNameError.of(connection, "model", model, models.c.name)
            if run is not None:
                chosen = runs_named(connection, run)
                if not (own := [row for row in own if row.run in chosen]):
                    raise UnknownNameError(
                        f"No run `{run}` logged `{model}`. `lake trace --model` lists those that did."
                    )
        elif ids := runs_named(connection, run or ""):
            own = edges.models_by(connection, "run", ids)
        else:
            raise UnknownNameError.of(connection, "run", run or "", runs.c.name)
        line = own + _parents_of(connection, own)
        records = load_runs(connection, list({*ids, *(row.run for row in line)}))
        read = edges.with_parts(connection, {name for record in records.values() for name in record.uses})
        names = edges.with_ancestors(connection, read)
        lineage = {name for row in line for name in (row.name, row.parent) if name} | ({model} if model else set())
        tuned = edges.descendants(connection, {model} if model else {row.name for row in own})
        answer = _answer(connection, _sources(connection, names), names, records, lineage)
        answer["outside"] = _outside(connection, lineage)
    return answer | {
        "namesakes": _namesakes(own, records) if model is not None else [],
        "made_from": sorted(names - read, key=edges.version_order),
        "descendants": sorted({row.name for row in tuned} - lineage),
        "records": [_record(record) for record in sorted(records.values(), key=lambda record: record.started)],
        **origins_of(lake, names, most_files),
    }


def _parents_of(connection: sa.Connection, own: Sequence[Any]) -> list[Any]:
    """A model cannot come from a namesake of its parent that was logged after it."""
    found = edges.ancestors(connection, {row.parent for row in own if row.parent})
    newest = max((row.logged for row in own), default="")
    earlier = {row.name for row in found if row.logged <= newest}
    return [row for row in found if row.logged <= newest or row.name not in earlier]


def _namesakes(own: Sequence[Any], records: Mapping[str, RecordedRun]) -> list[dict[str, Any]]:
    """Each run that logged a model of this name, if several did."""
    last = {row.run: row for row in sorted(own, key=lambda row: row.logged)}
    apart = [
        {"run": r.run, "logged": r.logged, "step": r.step, "versions": sorted(records[r.run].uses)}
        for r in last.values()
    ]
    return apart if len(apart) > 1 else []


def _from_source(catalog: Catalog, settings: LakeSettings, source: str) -> Answer:
    with catalog.read() as connection:
        names = edges.with_descendants(connection, edges.versions_with(connection, ["source", "origin"], [source]))
        landed = connection.scalar(sa.select(drops.c.name).where(drops.c.source == source).limit(1))
        if not names and not landed and source not in settings.sources:
            raise UnknownNameError.of(connection, "source", source, drops.c.source)
        return _answer(connection, [source], names, *_forward(connection, names))


def _from_version(lake: Lake, ref: str, most_files: int | None) -> Answer:
    name = str(Ref.parse(ref))
    with lake.catalog.read() as connection:
        if "@" not in name or not edges.version_rows(connection, [name]):
            numbers = lake.published.numbers(name) if "@" not in name else []
            gone = numbers and numbers == lake.published.withdrawn_numbers(name)
            name = lake.published.manifest(f"{name}@{numbers[-1]}" if gone else name).name
        onward, behind = edges.with_descendants(connection, [name]), edges.with_ancestors(connection, [name])
        answer = _answer(connection, _sources(connection, behind), onward | behind, *_forward(connection, onward))
    return answer | origins_of(lake, behind, most_files)


def from_documents(lake: Lake, ids: Sequence[str]) -> Iterator[Answer]:
    """The versions, runs and models are each one's own and those of what was made from it. The readings are its own."""
    from lake_core.lineage.documents import Document, holders_of
    from lake_core.lineage.family import relatives_of

    @cache
    def in_catalog(
        sources: frozenset[str], versions: frozenset[str], of_children: frozenset[str]
    ) -> tuple[Answer, Collection[str], list[RecordedRun], list[str]]:
        with lake.catalog.read() as connection:
            names = edges.with_mixes(connection, versions)
            onward = edges.with_mixes(connection, versions | of_children)
            answer = _answer(connection, sources, onward, *_forward(connection, onward))
            records = list(load_runs(connection, list(_forward(connection, names)[0])).values())
            parents = [model["parent"] for run in records for model in run.models.values()]
            return answer, names, records, _outside(connection, parents)

    holders = holders_of(lake.published, ids)
    for id, relatives in zip(ids, relatives_of(lake, ids), strict=True):
        ancestors = holders_of(lake.published, [one["id"] for one in relatives["made_from"][:_MOST_ANCESTORS]])
        sources = {shard.source for own in (holders[id], *ancestors.values()) for shard in own.values()}
        sources.update(relative["through"] for relative in (*relatives["made_from"], *relatives["made_into"]))
        of_children = frozenset(name for relative in relatives["made_into"] for name in relative["versions"])
        answer, names, records, outside = in_catalog(frozenset(sources), frozenset(holders[id]), of_children)
        yield answer | relatives | Document(lake.published, id, holders[id], names).reads(records, outside)


def _outside(connection: sa.Connection, parents: Collection[str | None]) -> list[str]:
    """Those that no run of this lake logged."""
    named = set(filter(None, parents))
    return sorted(named - {row.name for row in edges.models_by(connection, "name", named)})


def _forward(connection: sa.Connection, names: Collection[str]) -> tuple[set[str], set[str]]:
    """The ids of the runs, and the names of the models."""
    ids = {run for run, _ in edges.uses_by(connection, "version", names)}
    own = {row.name for row in edges.models_by(connection, "run", ids)}
    tuned = edges.descendants(connection, own)
    return ids | {row.run for row in tuned}, own | {row.name for row in tuned}


def _sources(connection: sa.Connection, names: Collection[str]) -> set[str]:
    return {row.value for row in edges.terms_of_versions(connection, names, ["source", "origin"])}


def _answer(
    connection: sa.Connection, sources: Collection[str], names: Collection[str], ids: Collection[str], reached: set[str]
) -> Answer:
    rows = edges.version_rows(connection, names)
    return {
        "sources": sorted(sources),
        "versions": sorted(names, key=edges.version_order),
        "runs": sorted(ids),
        "models": sorted(reached),
        "withdrawn": {name: row.replaced_by for name, row in rows.items() if row.status == WITHDRAWN},
    }


def _record(run: RecordedRun) -> dict[str, Any]:
    def listed(rows: Collection[dict[str, Any]], order: str) -> list[dict[str, Any]]:
        return [
            {str(k): v for k, v in row.items() if k not in ("id", "run", "positions")}
            for row in sorted(rows, key=lambda r: r[order])
        ]

    return {
        "run": run.id,
        "name": run.name,
        "status": run.status,
        "started": run.started,
        "launches": listed(run.launches.values(), "time"),
        "opened": listed(run.uses.values(), "version"),
        "streams": [reading.as_json() for reading in readings_of(run)],
        "models": listed(run.models.values(), "logged"),
    }

"""How far the erased records got: into which runs, models, exports and other versions."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from lake_core.base.drop_names import drop_folder
from lake_core.base.tasks import Engine
from lake_core.catalog.tables import exports
from lake_core.erasure.find.versions import shards_with
from lake_core.erasure.journal import Request, Ticket
from lake_core.erasure.report.downstream import lakes_among
from lake_core.lake import Lake
from lake_core.lineage.filters import filters_trained_on
from lake_core.lineage.usage import runs_of
from lake_core.publishing.holders import among_versions
from lake_core.publishing.inventory import all_manifests
from lake_format.downstream import RUN_PREFIX
from lake_format.published import Published


def users(lake: Lake, versions: Collection[str]) -> dict[str, Any]:
    """JSON values: the runs, models, other lakes and exports that these versions reached."""
    uses = runs_of(lake, versions)
    lakes = lakes_among([use.run for use in uses])
    uses = [use for use in uses if not use.run.startswith(RUN_PREFIX)]
    with lake.catalog.read() as connection:
        rows = connection.execute(sa.select(exports).order_by(exports.c.id)).mappings().all()
    shown = ("version", "format", "location", "exported", "exported_by")
    return {
        "runs": [use.run for use in uses],
        "runs_without_model": [use.run for use in uses if not use.models],
        "models": sorted({model for use in uses for model in use.models}),
        "lakes": lakes,
        "exports": [{name: row[name] for name in shown} for row in rows if row["version"] in versions],
    }


def reached_otherwise(lake: Lake, engine: Engine, request: Request, held_by: Collection[str]) -> dict[str, Any]:
    """JSON values: the versions that stay, and their users, which a kept copy or a trained filter has reached."""
    manifests = all_manifests(lake.published)

    def reach(versions: set[str]) -> dict[str, Any]:
        found = users(lake, versions)
        return {"versions": sorted(versions), "runs": found["runs"], "models": found["models"]}

    shards = shards_with(lake.published, engine, manifests, request.twins)
    twins = {one.name for one, own in among_versions(manifests, shards) if own and one.name not in held_by}
    filters = filters_trained_on(lake.history, {drop.folder for drop in request.drops})
    filtered = {one.name for one in manifests if filters.intersection(one.provenance.get("artifacts", {}).values())}
    filtered.difference_update(held_by)
    return {"through_twins": reach(twins), "through_classifiers": reach(filtered) | {"classifiers": sorted(filters)}}


def versions_with(published: Published, engine: Engine, ticket: Ticket, held_by: Sequence[str]) -> list[str]:
    """Of the versions that held any of a request's records, those that held one of this ticket's."""
    manifests = [published.manifest(name) for name in held_by]
    shards = shards_with(published, engine, manifests, ticket.ids, ticket.sources)
    names = {manifest.name for manifest, own in among_versions(manifests, shards) if own}
    for manifest in manifests if not ticket.ids else ():  # its records may be rows of a label table
        tables = [one for one in manifest.sources if one.name in {table.source for table in manifest.labels}]
        if any(drop_folder(one.origin, drop.name) in ticket.folders for one in tables for drop in one.drops):
            names.add(manifest.name)
    return [one.name for one in manifests if one.name in names or any(part.version in names for part in one.parts)]

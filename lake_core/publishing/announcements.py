"""Publications and withdrawals as OpenLineage events."""

from collections.abc import Sequence
from typing import Any

from lake_core.base import openlineage
from lake_core.base.openlineage import Dataset, Event, EventNames, Facets
from lake_core.catalog.versions import LIVE, WITHDRAWN, sources_in
from lake_core.history.index import Head
from lake_core.publishing.iceberg.names import DATASETS, tag_of
from lake_core.settings.model import LakeSettings
from lake_format.manifest import Manifest
from lake_format.published import Notice


def version_events(
    settings: LakeSettings, names: EventNames, manifest: Manifest, notice: Notice | None, head: Head | None
) -> list[Event]:
    """Of its publication, or with a notice of its withdrawal. Both follow from what is stored, so both come whole."""
    # A collector keeps what the holder of the signing key cannot rewrite.
    seen: Facets = {"lake_history": {"number": head.number, "sha256": head.sha256}} if head else {}
    # Marquez draws a job's last run alone, so each version has a job of its own.
    if notice:
        # Collectors take the standard's DROP for a deletion, and a withdrawn version has to stay in their graphs.
        status = {"status": WITHDRAWN, "replacedBy": notice.replaced_by, "erasure": notice.erasure}
        output = names.version(manifest.name, manifest.fingerprint, lake_status=status)
        return _whole(names, f"withdraw/{manifest.name}", (manifest.name, notice.replaced_by), [], output, seen, None)
    commit = manifest.provenance.get("commits", {}).get("product") or {}
    code = openlineage.code_facets(commit.get("sha"), commit.get("dirty", False))
    job, inputs, output = f"publish/{manifest.name}", _inputs(names, manifest), _published(settings, names, manifest)
    return _whole(names, job, (manifest.name, manifest.created), inputs, output, {**code, **seen}, manifest.created)


def _whole(
    names: EventNames,
    job: str,
    key: object,
    inputs: Sequence[Dataset],
    output: Dataset,
    facets: Facets,
    time: str | None,
) -> list[Event]:
    run = names.run(job, key)
    return [
        openlineage.event("START", job, run, inputs, [output], facets, time),
        openlineage.event("COMPLETE", job, run, inputs, [output], facets),
    ]


def _inputs(names: EventNames, manifest: Manifest) -> list[Dataset]:
    if manifest.parts:
        return [names.version(part.version, part.fingerprint) for part in manifest.parts]
    owners = {name: source.owner for source, _ in sources_in(manifest) for name in (source.origin, source.name)}
    sources = [names.source(name, ownership={"owners": [{"name": owner}]}) for name, owner in owners.items()]
    parents = {(parent.lake, parent.version): parent for parent in manifest.parents}
    return sources + [names.parent(parent) for parent in parents.values()]


def _published(settings: LakeSettings, names: EventNames, manifest: Manifest) -> Dataset:
    from lake_format.schema import shard_schema, type_name

    fields: list[dict[str, Any]] = [
        {"name": f.name, "type": type_name(f.type)} for f in shard_schema(manifest.modality, manifest.columns)
    ]
    fields += [{"name": column} for table in manifest.labels for column in table.columns]
    table = {"namespace": settings.lineage.namespace, "name": f"{DATASETS}.{manifest.dataset}", "type": "TABLE"}
    # A collector joins datasets that share a link, so the table's name carries the version's tag.
    table["name"] += f"@{tag_of(manifest.number)}"
    succeeds = [f"{manifest.dataset}@{number}" for number in manifest.predecessors]
    return names.version(
        manifest.name,
        manifest.fingerprint,
        schema={"fields": fields},
        lifecycleStateChange={"lifecycleStateChange": "CREATE"},
        outputStatistics={"rowCount": manifest.documents, "size": manifest.bytes, "fileCount": len(manifest.shards)},
        symlinks=None if manifest.parts else {"identifiers": [table]},
        lake_status={"status": LIVE, "succeeds": succeeds, "tokens": manifest.tokens},
    )

"""Asset partitions, publications and withdrawals as OpenLineage events."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from lake_core.catalog.outbox import enqueue
from lake_core.catalog.versions import LIVE, WITHDRAWN, sources_in
from lake_core.lake import Lake
from lake_core.lineage import events
from lake_core.lineage.events import Dataset, Event, EventType, Facets
from lake_core.versions.iceberg_names import DATASETS, tag_of
from lake_format.errors import LakeError
from lake_format.manifest import Manifest, StageFigures
from lake_format.published import Notice


@dataclass
class Step:
    """One partition of one asset. The work fills in its outputs and checks."""

    job: str
    inputs: Sequence[Dataset]
    outputs: Sequence[Dataset] = ()
    checks: dict[str, bool] = field(default_factory=dict)

    def counted(self, figures: StageFigures) -> None:
        statistics = {"outputStatistics": {"rowCount": figures.records_out, "size": figures.bytes_out}}
        self.outputs = [output | {"facets": output["facets"] | statistics} for output in self.outputs]


@contextmanager
def recorded(lake: Lake, steps: Mapping[str, Step], parent_job: str, parent_run: str) -> Iterator[None]:
    """Queues START for each step, and COMPLETE or FAIL when the block ends."""

    def queue(kind: EventType, facets: Facets) -> None:
        facets = {"parent": {"job": parent_job, "run": parent_run}, **facets}
        with lake.catalog.write() as connection:
            enqueue(connection, [_step_event(lake, step, kind, parent_run, facets) for step in steps.values()])

    queue("START", {})
    try:
        yield
    except BaseException as error:
        # The class alone: a collector is beyond erasure's reach, and a message may quote lake.yaml.
        message = f"{type(error).__name__}. `lake status` gives the cause."
        with suppress(LakeError):  # a full disk may be the very failure
            queue("FAIL", {"errorMessage": {"message": message, "programmingLanguage": "python"}})
        raise
    queue("COMPLETE", {})


def _step_event(lake: Lake, step: Step, kind: EventType, parent_run: str, facets: Facets) -> Event:
    assertions = [{"assertion": name, "success": passed} for name, passed in step.checks.items()]
    checked = {"dataQualityAssertions": {"assertions": assertions}} if assertions else {}
    inputs = [one | {"facets": one["facets"] | checked} for one in step.inputs]
    return events.event(kind, step.job, events.run_uuid(lake, parent_run, step.job), inputs, step.outputs, facets)


def version_events(lake: Lake, manifest: Manifest, notice: Notice | None) -> list[Event]:
    """Of its publication, or with a notice of its withdrawal. Both follow from what is stored, so both come whole."""
    if notice:
        # Collectors take the standard's DROP for a deletion, and a withdrawn version has to stay in their graphs.
        status = {"status": WITHDRAWN, "replacedBy": notice.replaced_by, "erasure": notice.erasure}
        output = events.version_dataset(lake, manifest.name, manifest.fingerprint, lake_status=status)
        return _whole(lake, f"withdraw/{manifest.dataset}", (manifest.name, notice.replaced_by), [], output, {}, None)
    commit = manifest.provenance.get("commits", {}).get("product") or {}
    code = events.code_facets(commit.get("sha"), commit.get("dirty", False))
    job, inputs, output = f"publish/{manifest.dataset}", _inputs(lake, manifest), _published(lake, manifest)
    return _whole(lake, job, (manifest.name, manifest.created), inputs, output, code, manifest.created)


def _whole(
    lake: Lake, job: str, key: object, inputs: Sequence[Dataset], output: Dataset, facets: Facets, time: str | None
) -> list[Event]:
    run = events.run_uuid(lake, job, key)
    return [
        events.event("START", job, run, inputs, [output], facets, time),
        events.event("COMPLETE", job, run, inputs, [output], facets),
    ]


def _inputs(lake: Lake, manifest: Manifest) -> list[Dataset]:
    if manifest.parts:
        return [events.version_dataset(lake, part.version, part.fingerprint) for part in manifest.parts]
    owners = {name: source.owner for source, _ in sources_in(manifest) for name in (source.origin, source.name)}
    return [
        events.source_dataset(lake, name, ownership={"owners": [{"name": owner}]}) for name, owner in owners.items()
    ]


def _published(lake: Lake, manifest: Manifest) -> Dataset:
    from lake_format.schema import shard_schema

    fields: list[dict[str, Any]] = [{"name": f.name, "type": str(f.type)} for f in shard_schema(manifest.modality)]
    fields += [{"name": column} for table in manifest.labels for column in table.columns]
    table = {"namespace": lake.settings.lineage.namespace, "name": f"{DATASETS}.{manifest.dataset}", "type": "TABLE"}
    # A collector joins datasets that share a link, so the table's name carries the version's tag.
    table["name"] += f"@{tag_of(manifest.number)}"
    succeeds = [f"{manifest.dataset}@{number}" for number in manifest.predecessors]
    return events.version_dataset(
        lake,
        manifest.name,
        manifest.fingerprint,
        schema={"fields": fields},
        lifecycleStateChange={"lifecycleStateChange": "CREATE"},
        outputStatistics={"rowCount": manifest.documents, "size": manifest.bytes, "fileCount": len(manifest.shards)},
        symlinks=None if manifest.parts else {"identifiers": [table]},
        lake_status={"status": LIVE, "succeeds": succeeds, "tokens": manifest.tokens},
    )

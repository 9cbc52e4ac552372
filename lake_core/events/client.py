"""An event of the outbox as the OpenLineage client's objects."""

from collections.abc import Collection, Mapping
from importlib import metadata
from typing import Any

from openlineage.client import event_v2 as standard
from openlineage.client import facet_v2 as facets

from lake_core.base.openlineage import FORMAT, Dataset, Event
from lake_format.errors import check_format

_PRODUCER = f"pkg:generic/training-data-lake@{metadata.version('training-data-lake')}"
# The client names a later revision of this schema, which collectors may lack. The fields in use are the same.
_ASSERTIONS_SCHEMA = (
    "https://openlineage.io/spec/facets/1-1-0/DataQualityAssertionsDatasetFacet.json"
    "#/$defs/DataQualityAssertionsDatasetFacet"
)

_KINDS: dict[str, Any] = {
    "dataQualityAssertions": facets.data_quality_assertions_dataset.DataQualityAssertionsDatasetFacet,
    "errorMessage": facets.error_message_run.ErrorMessageRunFacet,
    "lifecycleStateChange": facets.lifecycle_state_change_dataset.LifecycleStateChangeDatasetFacet,
    "outputStatistics": facets.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet,
    "ownership": facets.ownership_dataset.OwnershipDatasetFacet,
    "schema": facets.schema_dataset.SchemaDatasetFacet,
    "sourceCodeLocation": facets.source_code_location_job.SourceCodeLocationJobFacet,
    "symlinks": facets.symlinks_dataset.SymlinksDatasetFacet,
    "version": facets.dataset_version_dataset.DatasetVersionDatasetFacet,
}


def run_event(event: Event, namespace: str) -> standard.RunEvent:
    check_format("An event in the outbox", event.get("format"), FORMAT)
    given = dict(event["facets"])
    parent = given.pop("parent", None)
    of_run, of_job = _made(given, facets.RunFacet, apart=["sourceCodeLocation"])
    if parent:
        job = facets.parent_run.Job(namespace, parent["job"])
        of_run["parent"] = facets.parent_run.ParentRunFacet(
            facets.parent_run.Run(parent["run"]), job, producer=_PRODUCER
        )
    return standard.RunEvent(
        eventType=standard.RunState(event["type"]),
        eventTime=event["time"],
        producer=_PRODUCER,
        run=standard.Run(event["run"], of_run),
        job=standard.Job(namespace, event["job"], of_job),
        inputs=[_dataset(standard.InputDataset, one, "dataQualityAssertions") for one in event["inputs"]],
        outputs=[_dataset(standard.OutputDataset, one, "outputStatistics") for one in event["outputs"]],
    )


def _dataset(kind: Any, dataset: Dataset, directed: str) -> Any:
    """`directed` is the facet that only an input, or only an output, can have."""
    general, own = _made(dataset["facets"], facets.DatasetFacet, [directed])
    return kind(dataset["namespace"], dataset["name"], own, facets=general)


def _made(given: Mapping[str, Any], base: Any, apart: Collection[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The facets; those named in `apart` separately. One that the standard lacks is an extension of `base`."""
    made = {
        name: _KINDS[name](**values, producer=_PRODUCER)
        if name in _KINDS
        else base(producer=_PRODUCER).with_additional_properties(**values)
        for name, values in given.items()
    }
    if checks := made.get("dataQualityAssertions"):
        checks._schemaURL = _ASSERTIONS_SCHEMA
    separate = {name: made.pop(name) for name in apart if name in made}
    return made, separate

"""The work on asset partitions as OpenLineage events."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from lake_core.base import openlineage
from lake_core.base.openlineage import Dataset, Event, EventNames, EventType, Facets
from lake_core.catalog.database import Catalog
from lake_core.catalog.outbox import enqueue
from lake_format.errors import LakeError
from lake_format.manifest import StageStatistics


@dataclass
class PartitionRun:
    """One partition of one asset. The work fills in its outputs and checks."""

    job: str
    inputs: Sequence[Dataset]
    outputs: Sequence[Dataset] = ()
    checks: dict[str, bool] = field(default_factory=dict)

    def counted(self, statistics: StageStatistics) -> None:
        facet = {"outputStatistics": {"rowCount": statistics.records_out, "size": statistics.bytes_out}}
        self.outputs = [output | {"facets": output["facets"] | facet} for output in self.outputs]


@contextmanager
def recorded(
    catalog: Catalog, names: EventNames, steps: Mapping[str, PartitionRun], parent_job: str, parent_run: str
) -> Iterator[None]:
    """Queues START for each step, and COMPLETE or FAIL when the block ends."""

    def queue(kind: EventType, facets: Facets) -> None:
        if not steps:
            return
        facets = {"parent": {"job": parent_job, "run": parent_run}, **facets}
        with catalog.write() as connection:
            enqueue(connection, [_step_event(names, step, kind, parent_run, facets) for step in steps.values()])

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


def _step_event(names: EventNames, step: PartitionRun, kind: EventType, parent_run: str, facets: Facets) -> Event:
    assertions = [{"assertion": name, "success": passed} for name, passed in step.checks.items()]
    checked = {"dataQualityAssertions": {"assertions": assertions}} if assertions else {}
    inputs = [one | {"facets": one["facets"] | checked} for one in step.inputs]
    return openlineage.event(kind, step.job, names.run(parent_run, step.job), inputs, step.outputs, facets)

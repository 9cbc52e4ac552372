"""`lake status --metrics`: gauges in Prometheus's text format. They name no file."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from lake_core.base import clock
from lake_core.base.tasks import NoEngine, NotStoredError
from lake_core.erasure import journal
from lake_core.lake import Lake
from lake_core.landing.inbox import look
from lake_core.pipeline.executor import SourceExecutor
from lake_core.pipeline.plan import Plan
from lake_core.publishing.candidates import waiting_candidates
from lake_core.publishing.inventory import all_manifests, distinct_shards, withdrawn_names
from lake_format.errors import SettingsError

Sample = tuple[str, Mapping[str, str], float]

GAUGES = {
    "lake_needs_a_person": "The problems that no sensor will put right.",
    "lake_source_state": "1 for the state that a source is in.",
    "lake_dataset_state": "1 for the state that a dataset or a mix is in.",
    "lake_held_records": "The records that wait for a decision.",
    "lake_erasure_pending_seconds": "The age of the oldest erasure that is not finished.",
    "lake_inbox_waiting_seconds": "How long a source's oldest drop has lain unchanged in the inbox.",
    "lake_unpublished_seconds": "The age of the oldest drop that no version of a dataset has.",
    "lake_candidate_waiting_seconds": "The age of a candidate that waits for review.",
    "lake_raw_bytes": "A source's drops, as they landed.",
    "lake_published_bytes": "A source's shards in the live versions of all datasets.",
    "lake_cpu_seconds": "What a source's stages took, with its present drops and settings.",
}


def lake_metrics(lake: Lake, status: Mapping[str, Any]) -> str:
    """`status` is what `lake_status` gives."""
    plan = Plan(lake)
    samples = [*_states(status), *_waiting(lake, plan, status), *_costs(lake, plan, status)]
    lines = []
    for name, meaning in GAUGES.items():
        lines += [f"# HELP {name} {meaning}", f"# TYPE {name} gauge"]
        lines += [f"{name}{_labels(labels)} {round(value, 3)}" for own, labels, value in samples if own == name]
    return "".join(f"{line}\n" for line in lines)


def _labels(labels: Mapping[str, str]) -> str:
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
    pairs = ",".join(f'{name}="{value.translate(escapes)}"' for name, value in labels.items())
    return f"{{{pairs}}}" if pairs else ""


def _states(status: Mapping[str, Any]) -> Iterator[Sample]:
    yield "lake_needs_a_person", {}, len(status["needs_a_person"])
    yield "lake_held_records", {}, len(status["held"])
    for kind in ("source", "dataset"):
        for item in status[f"{kind}s"]:
            yield f"lake_{kind}_state", {kind: item["name"], "state": item["state"]}, 1


def _waiting(lake: Lake, plan: Plan, status: Mapping[str, Any]) -> Iterator[Sample]:
    asked = (journal.read_request(lake.history, id).requested for id in journal.pending(lake.history))
    yield "lake_erasure_pending_seconds", {}, max(map(clock.seconds_since, asked), default=0)

    oldest: dict[str, float] = {}
    for arrival in look(lake.zones.inbox, lake.settings).arrivals:
        changed = max(arrival.appeared, *(entry.modified for entry in arrival.entries))
        oldest[arrival.source] = max(oldest.get(arrival.source, 0), time.time() - changed)
    yield from (("lake_inbox_waiting_seconds", {"source": source}, seconds) for source, seconds in oldest.items())

    for item in status["datasets"]:
        if item["name"] in lake.settings.datasets and item["state"] != "invalid":
            is_published = item["state"] == "current" and not (item["candidate"] or item["rejected"])
            seconds = 0 if is_published else _unpublished_seconds(lake, plan, item["name"])
            yield "lake_unpublished_seconds", {"dataset": item["name"]}, seconds
    for candidate in waiting_candidates(lake.history):
        yield "lake_candidate_waiting_seconds", {"dataset": candidate.dataset}, clock.seconds_since(candidate.created)


def _unpublished_seconds(lake: Lake, plan: Plan, dataset: str) -> float:
    """By the newest version and not by the last attempt, since one that fails publishes nothing."""
    numbers = lake.published.numbers(dataset)
    sources = lake.published.manifest(f"{dataset}@{numbers[-1]}").sources if numbers else ()
    built = {(source.name, drop.name) for source in sources for drop in source.drops}
    ages = [0.0]
    for name in plan.specs.inputs_of(dataset):
        with suppress(SettingsError):
            drops = plan.specs.source(name).drops
            ages += [clock.seconds_since(drop.landed) for drop in drops if (name, drop.name) not in built]
    return max(ages)


def _costs(lake: Lake, plan: Plan, status: Mapping[str, Any]) -> Iterator[Sample]:
    def labels(source: str) -> dict[str, str]:
        return {"owner": lake.settings.source(source).owner, "source": source}

    withdrawn, published = withdrawn_names(lake.published), Counter[str]()
    live = [one for one in all_manifests(lake.published) if one.name not in withdrawn and not one.parts]
    for _, shard in distinct_shards(live):
        published[shard.source] += shard.bytes
    yield from (("lake_published_bytes", labels(source), size) for source, size in sorted(published.items()))

    workspace = lake.workspace(NoEngine())
    for item in status["sources"]:
        name = item["name"]
        if lake.settings.origin(name) == name:  # one with `from` has no drops of its own
            yield "lake_raw_bytes", labels(name), item["bytes"]
        if item["state"] == "current":
            with suppress(NotStoredError):
                executor = SourceExecutor(workspace, plan.specs.source(name))
                results = [executor.run(stage.name) for stage in executor.spec.chain.stages[1:]]
                seconds = sum(one.cpu_seconds for result in results for one in result.statistics)
                yield "lake_cpu_seconds", labels(name), seconds

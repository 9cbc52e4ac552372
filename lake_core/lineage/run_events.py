"""A training run as OpenLineage events."""

from typing import Any

import orjson

from lake_core.base import openlineage
from lake_core.base.openlineage import Dataset, Event, EventNames, EventType
from lake_core.catalog.runs import RecordedRun, Row
from lake_core.lineage.readings import readings_of

# An event that a collector refuses for its size would hold up all others. The catalog has what these leave out.
_MOST_STREAMS, _MOST_BYTES = 200, 32_000


def run_events(names: EventNames, before: RecordedRun | None, after: RecordedRun) -> list[Event]:
    """What a collector has to hear, having heard of `before`. A run that starts again after an end is a new one."""
    moments: list[tuple[EventType, str | None]] = []
    fresh = before is None or before.attempt != after.attempt
    if fresh:
        moments.append(("START", after.launched if before else after.started))
    if after.status != "started" and (fresh or (before and before.status != after.status)):
        moments.append(("FAIL", after.failed) if after.status == "failed" else ("COMPLETE", after.completed))
    late = None
    if before and not moments and (before.uses, before.models) != (after.uses, after.models):
        if after.status == "started":
            moments.append(("RUNNING", None))
        else:  # nothing may follow a run's end, so what is learned afterwards is a whole run of its own
            late = sorted(after.uses), sorted(after.models)
            moments += [("START", None), ("FAIL" if after.status == "failed" else "COMPLETE", None)]
    if not moments:
        return []

    newest = {model["name"]: model for model in sorted(after.models.values(), key=lambda model: model["logged"])}
    parents = {model["parent"] for model in after.models.values() if model["parent"]} - set(newest)
    inputs = [names.version(name, use["fingerprint"]) for name, use in after.uses.items()]
    inputs += [names.model(name) for name in sorted(parents)]
    outputs = [_model(names, model) for model in newest.values()]
    launch: dict[str, Any] = max(after.launches.values(), key=lambda launch: launch["time"], default={})
    streams = [reading.as_json() for reading in readings_of(after)]
    facets = {
        **openlineage.code_facets(launch.get("commit"), launch.get("dirty", False)),
        "lake_training": {
            "run": after.id,
            "params": _small(launch.get("params", {})),
            "streams": streams[-_MOST_STREAMS:],
        },
    }
    id = names.run("training", after.id, after.attempt, *(late or ()))
    return [openlineage.event(kind, f"train/{after.name}", id, inputs, outputs, facets, time) for kind, time in moments]


def _small(value: object) -> object:
    return value if len(orjson.dumps(value)) <= _MOST_BYTES else None


def _model(names: EventNames, model: Row) -> Dataset:
    return names.model(
        model["name"],
        version={"datasetVersion": model["id"]},
        symlinks=model["uri"] and openlineage.symlink(model["uri"], "LOCATION"),
        lake_model={name: _small(model[name]) for name in ("uri", "step", "metrics", "parent")},
    )

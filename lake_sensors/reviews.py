"""The sensor that shows candidates and the decisions on them."""

import json

import dagster as dg

from lake_assets.partitions import run_partition
from lake_assets.reviews import CANDIDATE, CHECK, candidate_metadata, verdict
from lake_core.pipeline.plan import Plan
from lake_core.pipeline.shape import Shape, landed_inputs
from lake_core.publishing.candidates import candidate_numbered
from lake_format.errors import LakeError
from lake_resources.lake import LakeResource
from lake_resources.names import Names


def report_reviews(
    names: Names, shape: Shape, context: dg.SensorEvaluationContext, resource: LakeResource
) -> dg.SensorResult:
    """After an approval it runs the dataset's job, which finds the version and materializes `published`."""
    known, requests = json.loads(context.cursor or "{}"), []
    events: list[dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation] = []
    try:
        lake = resource.open()
        for name in shape.reviewed:
            candidate = candidate_numbered(lake.history, name)
            if candidate is None or known.get(name) == [candidate.number, candidate.state]:
                continue
            key, outcome = names.key(name, CANDIDATE), verdict(candidate)
            if candidate.state == "waiting":
                events.append(dg.AssetMaterialization(key, metadata=candidate_metadata(lake, candidate)))
            else:
                events.append(dg.AssetObservation(key, metadata=outcome["metadata"]))
            events.append(dg.AssetCheckEvaluation(key, CHECK, **outcome))
            if candidate.state == "approved":
                plan = Plan(lake)
                is_mix = name in lake.settings.mixes
                if (plan.mix if is_mix else plan.dataset)(name).state == "current":  # else its next run does
                    tags = {} if is_mix else run_partition(plan.specs, landed_inputs(plan.specs, name))
                    requests.append(dg.RunRequest(candidate.name, job_name=names.publish_job(name), tags=tags))
            known[name] = [candidate.number, candidate.state]
    except LakeError as error:
        return dg.SensorResult(skip_reason=str(error))
    reason = None if requests else "Every candidate is shown."
    return dg.SensorResult(requests, skip_reason=reason, asset_events=events, cursor=json.dumps(known))

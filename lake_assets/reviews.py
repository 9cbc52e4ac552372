"""The candidate of each dataset that needs review, as an asset. Nothing computes it; a sensor reports on it."""

from typing import Any

import dagster as dg

from lake_assets.metadata import table
from lake_core.lake import Lake
from lake_core.pipeline.shape import Shape
from lake_core.publishing.candidates import Candidate, candidate_numbered
from lake_core.review.candidate import TABLES, counts_compared
from lake_core.stages.registry import PUBLISHED
from lake_resources.names import Names, identifier

CANDIDATE, CHECK = "candidate", "nothing_waits_for_review"


def review_definitions(names: Names, shape: Shape, name: str) -> dg.Definitions:
    if name in shape.mixes:
        deps, group = [names.key(part, PUBLISHED) for part in shape.mixes[name].inputs], "mixes"
    else:
        deps = [names.key(name, stage) for stage in shape.datasets[name].nodes[PUBLISHED].inputs]
        group = f"dataset_{identifier(name)}"
    description = f"The newest candidate. Trainers cannot read it until `lake approve {name} --reason TEXT`."
    spec = dg.AssetSpec(names.key(name, CANDIDATE), deps=deps, description=description, group_name=names.of(group))

    @dg.asset_check(
        asset=spec.key,
        name=CHECK,
        description="No candidate waits for a person's decision.",
        required_resource_keys={names.of("lake")},
    )
    def check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        lake = getattr(context.resources, names.of("lake")).open()
        return dg.AssetCheckResult(**verdict(candidate_numbered(lake.history, name)))

    return dg.Definitions(assets=[spec], asset_checks=[check])


def verdict(candidate: Candidate | None) -> dict[str, Any]:
    """What a result of the check has."""
    metadata = {"outcome": dg.MetadataValue.text(candidate.fate)} if candidate else {}
    is_waiting = candidate is not None and candidate.state == "waiting"
    return {"passed": not is_waiting, "severity": dg.AssetCheckSeverity.WARN, "metadata": metadata}


def candidate_metadata(lake: Lake, candidate: Candidate) -> dict[str, Any]:
    found = counts_compared(lake, candidate)
    facts = {"candidate": candidate.name, "by": " and ".join(candidate.authors), "live": found["live"] or "none"}
    facts["not_screened"] = found["not_screened"]["candidate"] or "nothing"
    facts["warnings"] = " ".join(found["warnings"]) or "none"
    tables = {key: table(found[key]) for key in ("totals", *TABLES) if found[key]}
    return {key: dg.MetadataValue.text(value) for key, value in facts.items()} | tables

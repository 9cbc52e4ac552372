"""lake.yaml as an asset, with a check that gives the line of any mistake."""

import dagster as dg

from lake_core.lake import Lake
from lake_core.pipeline.shape import Shape
from lake_core.team.applying import apply_if_alone
from lake_core.team.comparison import Comparison
from lake_format.errors import SettingsError
from lake_resources.lake import LakeResource
from lake_resources.names import Names

ASSET, CHECK = "lake_yaml", "can_be_used"


def settings_problem(resource: LakeResource) -> str:
    """Empty if there is none."""
    try:
        lake = resource.open()
        apply_if_alone(lake)
        return "\n".join(Shape.of(lake).problems) or _unapplied(lake)
    except SettingsError as error:
        return str(error)


def _unapplied(lake: Lake) -> str:
    """Being behind is no problem, since the sensors build from the record."""
    if lake.record and (comparison := Comparison.of(lake)).has_edits:
        return (
            f"This folder has edits that are not in the settings of record, {comparison.record}, which the sensors "
            "build from. See `lake settings diff`."
        )
    return ""


def problem_metadata(problem: str) -> dict[str, dg.TextMetadataValue]:
    return {"problem": dg.MetadataValue.text(problem)} if problem else {}


def settings_definitions(names: Names) -> dg.Definitions:
    description = "The lake's settings. While its check fails, the graph stays as it last was."
    spec = dg.AssetSpec(names.key(ASSET), description=description, group_name=names.of("curation"))

    @dg.asset_check(
        asset=spec.key,
        name=CHECK,
        description="lake.yaml is valid, and the files and code that it names are there.",
        required_resource_keys={names.of("lake")},
    )
    def check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        problem = settings_problem(getattr(context.resources, names.of("lake")))
        return dg.AssetCheckResult(passed=not problem, metadata=problem_metadata(problem))

    return dg.Definitions(assets=[spec], asset_checks=[check])

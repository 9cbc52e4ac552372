"""lake.yaml as an asset, with a check that gives the line of any mistake."""

import dagster as dg

from lake_core.pipeline.shape import Shape
from lake_format.errors import SettingsError
from lake_resources.lake import LakeResource
from lake_resources.names import Names

ASSET, CHECK = "lake_yaml", "can_be_used"


def settings_problem(resource: LakeResource) -> str:
    """Empty if there is none."""
    try:
        return "\n".join(Shape.of(resource.open()).problems)
    except SettingsError as error:
        return str(error)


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

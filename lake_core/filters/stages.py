"""From a source's settings to its filter stages."""

from lake_core.filters.heuristics import Heuristics
from lake_core.filters.language import Language
from lake_core.filters.settings import FilterSettings
from lake_core.stages.artifacts import Artifacts
from lake_core.stages.stage import Stage


def filter_stages(settings: FilterSettings, artifacts: Artifacts) -> dict[str, Stage | None]:
    """The stages in the order in which they run, with None for one that has nothing to do."""
    stages: dict[str, Stage | None] = dict.fromkeys(("language", "heuristics", "perplexity", "classifier"))
    if settings.modality == "text":
        stages["language"] = Language(settings.languages, 0.0)
        stages["heuristics"] = Heuristics()
    return stages


def setting_behind(reason: str) -> str:
    """The key, within a source's settings, that decides on removals for a ledger reason."""
    stage, _, rule = reason.partition(":")
    return "languages" if stage == "language" else f"rules.{rule}"

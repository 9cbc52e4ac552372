"""From a source's settings to its filter stages."""

from dataclasses import replace
from importlib.util import find_spec

from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.stage import Stage
from lake_core.settings.filters import FilterSettings
from lake_core.settings.rules import BLOCK_RULES, CONFIDENT, LINE_LIMITS, PRESETS, RULES
from lake_core.stages.filters.block_list import BlockList
from lake_core.stages.filters.classifier import EncoderClassifier, FileClassifier
from lake_core.stages.filters.heuristics import Heuristics
from lake_core.stages.filters.language import Language
from lake_core.stages.filters.model_files import names_an_encoder, pin_encoder
from lake_core.stages.filters.perplexity import Perplexity
from lake_core.stages.filters.user_filter import UserFilter
from lake_format.errors import MissingExtraError


def filter_stages(settings: FilterSettings, artifacts: Artifacts) -> dict[str, Stage | None]:
    """The stages in the order in which they run, with None for one that has nothing to do."""
    makers = {"language": _language, "heuristics": _heuristics, "perplexity": _perplexity, "classifier": _classifier}
    return {name: make(settings, artifacts) if settings.modality == "text" else None for name, make in makers.items()}


def setting_behind(reason: str) -> str:
    """The key, within a source's settings, that decides on the removals with this ledger reason."""
    stage, _, rule = reason.partition(":")
    if stage == "language":
        return "min_language_score" if rule == "low_score" else "languages"
    if stage != "heuristics":
        return {"too_low": f"{stage}.min", "too_high": f"{stage}.max"}.get(rule, stage)
    if rule in BLOCK_RULES:
        return "block"
    if rule in RULES:
        return f"rules.{rule}"
    return "filters" if rule else "quality"


def _language(settings: FilterSettings, artifacts: Artifacts) -> Stage:
    of_preset = CONFIDENT if settings.quality == "fineweb" else 0.0
    return Language(
        settings.languages, of_preset if settings.min_language_score is None else settings.min_language_score
    )


def _heuristics(settings: FilterSettings, artifacts: Artifacts) -> Stage | None:
    rules = tuple(
        replace(rule, limit=limit)
        for rule in PRESETS[settings.quality]
        if not isinstance(limit := settings.rules.get(rule.name, rule.limit), str)
    )
    lists = tuple(artifacts.pin(name, "block list") for name in settings.block_lists)
    block_list = BlockList(settings.block, lists) if settings.block or lists else None
    named = (entry.rpartition(":") for entry in settings.filters)
    filters = tuple(UserFilter(artifacts.pin(file, "filter file"), function) for file, _, function in named)
    if settings.quality == "none" and not block_list and not filters:
        return None
    return Heuristics(
        rules=rules,
        line_limits={name: int(settings.rules.get(name, limit)) for name, limit in LINE_LIMITS.items()},
        edits=settings.quality == "fineweb",
        is_chat=settings.kind == "chat",
        block_list=block_list,
        filters=filters,
    )


def _perplexity(settings: FilterSettings, artifacts: Artifacts) -> Stage | None:
    if settings.perplexity is None:
        return None
    model = artifacts.pin(settings.perplexity.model, "perplexity model")
    _require("kenlm", "`perplexity`", "kenlm")
    return Perplexity(settings.perplexity, model)


def _classifier(settings: FilterSettings, artifacts: Artifacts) -> Stage | None:
    if settings.classifier is None:
        return None
    if names_an_encoder(settings.classifier, artifacts):
        _require("transformers", "A Hugging Face classifier", "torch", "transformers")
        return EncoderClassifier(settings.classifier, pin_encoder(settings.classifier, artifacts))
    return FileClassifier(settings.classifier, artifacts.pin(settings.classifier.model, "classifier"))


def _require(extra: str, needed_for: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MissingExtraError.of(extra, needed_for)

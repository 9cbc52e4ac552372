"""From a source's settings to its filter stages."""

from dataclasses import replace
from importlib.util import find_spec

from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.document_stage import DocumentStage
from lake_core.settings.filters import FilterSettings
from lake_core.settings.rules import CONFIDENT, LINE_LIMITS, PRESETS
from lake_core.stages.filters.block_list import BlockList
from lake_core.stages.filters.classifier import EncoderClassifier, FileClassifier
from lake_core.stages.filters.heuristics import Heuristics
from lake_core.stages.filters.language import Language, language
from lake_core.stages.filters.model_files import names_an_encoder, pin_encoder
from lake_core.stages.filters.perplexity import Perplexity
from lake_core.stages.filters.user_filter import UserFilter
from lake_core.stages.functions.code import pin_code
from lake_format.errors import MissingExtraError


def _language(settings: FilterSettings, artifacts: Artifacts) -> DocumentStage:
    of_preset = CONFIDENT if settings.quality == "fineweb" else 0.0
    least = of_preset if settings.min_language_score is None else settings.min_language_score
    return Language(language.declared, {"languages": sorted(set(settings.languages)), "min_score": least}, ("text",))


def _heuristics(settings: FilterSettings, artifacts: Artifacts) -> DocumentStage | None:
    rules = tuple(
        replace(rule, limit=limit)
        for rule in PRESETS[settings.quality]
        if not isinstance(limit := settings.rules.get(rule.name, rule.limit), str)
    )
    lists = tuple(artifacts.pin(name, "block list") for name in settings.block_lists)
    block_list = BlockList(settings.block, lists) if settings.block or lists else None
    named = (entry.rpartition(":") for entry in settings.filters)
    filters = tuple(UserFilter(pin_code(file, artifacts), function) for file, _, function in named)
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


def _perplexity(settings: FilterSettings, artifacts: Artifacts) -> DocumentStage | None:
    if settings.perplexity is None:
        return None
    model = artifacts.pin(settings.perplexity.model, "perplexity model")
    _require("kenlm", "`perplexity`", "kenlm")
    return Perplexity(settings.perplexity, model)


def _classifier(settings: FilterSettings, artifacts: Artifacts) -> DocumentStage | None:
    if settings.classifier is None:
        return None
    if names_an_encoder(settings.classifier, artifacts):
        _require("transformers", "A Hugging Face classifier", "torch", "transformers")
        return EncoderClassifier(settings.classifier, pin_encoder(settings.classifier, artifacts))
    return FileClassifier(settings.classifier, artifacts.pin(settings.classifier.model, "classifier"))


def _require(extra: str, needed_for: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MissingExtraError.of(extra, needed_for)


# Each gives None for a source that leaves it nothing to do.
TEXT_FILTERS = {"language": _language, "heuristics": _heuristics, "perplexity": _perplexity, "classifier": _classifier}

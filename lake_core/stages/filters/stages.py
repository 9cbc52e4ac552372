"""From a source's settings to its filter stages."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.document_stage import DocumentStage
from lake_core.runtime.stage import stage_key
from lake_core.settings.filters import ClassifierSettings, FilterSettings, PerplexitySettings
from lake_core.settings.rules import CONFIDENT, ENGLISH_ONLY, LINE_LIMITS, OF_STOP_WORDS, rules_of
from lake_core.stages.filters.block_list import BlockList
from lake_core.stages.filters.by_language import ByLanguage
from lake_core.stages.filters.classifier import EncoderClassifier, FileClassifier
from lake_core.stages.filters.cleaning import Cleaning
from lake_core.stages.filters.heuristics import Heuristics
from lake_core.stages.filters.language import USUAL, Language, language
from lake_core.stages.filters.model_files import names_an_encoder, pin_encoder
from lake_core.stages.filters.named_scores import named_scores
from lake_core.stages.filters.perplexity import Perplexity
from lake_core.stages.filters.scores import ScoringStage
from lake_format.errors import MissingExtraError

_Make = Callable[[FilterSettings, Artifacts], DocumentStage | None]


def _language(settings: FilterSettings, artifacts: Artifacts) -> DocumentStage:
    def limits(own: FilterSettings) -> list[float]:
        of_preset = CONFIDENT if own.quality == "fineweb" else 0.0
        return [of_preset if own.min_language_score is None else own.min_language_score, own.undetermined_below]

    usual, others = limits(settings), {code: limits(settings.in_language(code)) for code in settings.by_language}
    all_limits = {USUAL: usual} | {code: own for code, own in others.items() if own != usual}
    # The published presets ask whether a text is English, so under them code keeps the language of its comments.
    names_code = settings.quality in ("auto", "code", "none") and settings.kind != "chat"
    given = {"languages": sorted(set(settings.languages)), "limits": all_limits, "names_code": names_code}
    return Language(language.declared, given, ("text", "source_id"))


def _cleaning(settings: FilterSettings, artifacts: Artifacts) -> DocumentStage | None:
    return Cleaning(settings.clean_lines) if settings.clean_lines else None


def _heuristics(settings: FilterSettings, artifacts: Artifacts) -> DocumentStage | None:
    named = [*settings.rules, "few_stop_words"] if settings.stop_words else settings.rules
    rules = tuple(
        replace(rule, limit=limit)
        for rule in rules_of(settings.quality, named)
        if not isinstance(limit := settings.rules.get(rule.name, rule.limit), str)
    )
    lists = tuple(artifacts.pin(name, "block list") for name in settings.block_lists)
    block_list = BlockList(settings.block, lists) if settings.block or lists else None
    if settings.quality == "none" and not block_list:
        return None
    return Heuristics(
        rules=rules,
        line_limits={name: int(settings.rules.get(name, limit)) for name, limit in LINE_LIMITS.items()},
        edits=settings.quality == "fineweb",
        is_chat=settings.kind == "chat",
        block_list=block_list,
        stop_words=settings.stop_words,
        in_any_language=OF_STOP_WORDS if settings.stop_words else (),
    )


def _perplexity(settings: FilterSettings, artifacts: Artifacts) -> DocumentStage | None:
    return _model(settings.perplexity, artifacts) if settings.perplexity else None


def _classifier(settings: FilterSettings, artifacts: Artifacts) -> DocumentStage | None:
    return _model(settings.classifier, artifacts) if settings.classifier else None


def _scores(settings: FilterSettings, artifacts: Artifacts) -> DocumentStage | None:
    return named_scores(settings, lambda one: _model(one, artifacts))


def _model(settings: PerplexitySettings | ClassifierSettings, artifacts: Artifacts) -> ScoringStage:
    if isinstance(settings, PerplexitySettings):
        model = artifacts.pin(settings.model, "perplexity model")
        _require("kenlm", "`perplexity`", "kenlm")
        return Perplexity(settings, model)
    if names_an_encoder(settings, artifacts):
        _require("transformers", "A Hugging Face classifier", "torch", "transformers")
        return EncoderClassifier(settings, pin_encoder(settings, artifacts))
    return FileClassifier(settings, artifacts.pin(settings.model, "classifier"))


def _by_language(make: _Make, settings: FilterSettings, artifacts: Artifacts) -> DocumentStage | None:
    usual, own = make(settings, artifacts), {}
    for code, given in sorted(settings.by_language.items()):
        stage, rules = make(settings.in_language(code), artifacts), given.get("rules")
        if isinstance(stage, Heuristics) and isinstance(rules, dict):
            limited = {rule.measure for rule in stage.rules if rule.name in rules}.intersection(ENGLISH_ONLY)
            stage = replace(stage, in_any_language=tuple(sorted(limited.union(stage.in_any_language))))
        if (stage and stage_key(stage)) != (usual and stage_key(usual)):
            own[code] = stage
    return ByLanguage(usual, own) if own else usual


def _require(extra: str, needed_for: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MissingExtraError.of(extra, needed_for)


# Each gives None for a source that leaves it nothing to do.
TEXT_FILTERS: dict[str, _Make] = {
    "language": _language,
    "cleaned": partial(_by_language, _cleaning),
    "heuristics": partial(_by_language, _heuristics),
    "perplexity": partial(_by_language, _perplexity),
    "classifier": partial(_by_language, _classifier),
    "scores": _scores,
}

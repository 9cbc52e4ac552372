"""A source's settings for the language and quality stages."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from lake_core.settings.addresses import parse_entry
from lake_core.settings.language_codes import LANGUAGE_CODES
from lake_core.settings.rules import BLOCK_RULES, LINE_LIMITS, PRESETS, RULES, Preset
from lake_core.settings.section import PRIVATE, Content, Gpus, Section, Share
from lake_format.names import did_you_mean

_DEFAULT_PRESETS = {"prose": "gopher", "code": "code", "chat": "chat"}


def _language(value: object) -> object:
    if value is False:  # how YAML reads Norwegian's code
        return "no"
    code = str(value).strip().lower()
    if code in LANGUAGE_CODES:
        return code
    plain = re.split("[-_]", code)[0]  # as in `en-US`
    hint = did_you_mean(plain, LANGUAGE_CODES) if plain in LANGUAGE_CODES else " The codes are those of Wikipedia."
    raise ValueError(f"expected a language code such as en, de or zh, got {value!r}.{hint}")


def _function(value: str) -> str:
    file, _, name = value.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise ValueError(f"expected a Python file and a function in it, such as filters.py:has_recipe, got {value!r}")
    if name in RULES or name in BLOCK_RULES:
        raise ValueError(f"a built-in rule is called `{name}`, so the ledger could not tell them apart. Rename it.")
    return value


def _blocked(value: str) -> str:
    if parse_entry(value) is None:
        raise ValueError("expected a domain such as example.com, or a URL such as example.com/forum")
    return value


def _listed(value: object) -> object:
    return () if value is None else (value,) if isinstance(value, str | bool) else value


_ONE_OR_MANY = BeforeValidator(_listed)
Languages = Annotated[tuple[Annotated[str, BeforeValidator(_language)], ...], _ONE_OR_MANY]


class ModelSettings(Section):
    model: str = Field(min_length=1)
    # Text in other languages gets no score and is kept. Empty scores all text.
    languages: Languages = ()
    # With neither limit, the score is published and nothing is removed.
    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _model_alone(cls, value: object) -> object:
        return {"model": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g}), which would remove everything")
        return self


class PerplexitySettings(ModelSettings):
    lowercase: bool = False  # for a model that was trained on lower-cased text


class ClassifierSettings(ModelSettings):
    label: str | None = Field(None, coerce_numbers_to_str=True)  # the class whose probability is the score
    revision: str | None = None  # of a model on the Hugging Face hub
    gpus: Gpus = 0  # for each worker that runs a Hugging Face model


class FilterSettings(Content):
    languages: Languages = ()
    min_language_score: Share | None = None  # None leaves it to the preset
    quality: Preset = "gopher"
    rules: dict[str, float | Literal["off"]] = Field(default_factory=dict)
    block: Annotated[tuple[Annotated[str, AfterValidator(_blocked)], ...], _ONE_OR_MANY] = Field(
        (), json_schema_extra=PRIVATE
    )
    block_lists: Annotated[tuple[str, ...], _ONE_OR_MANY] = ()
    filters: Annotated[tuple[Annotated[str, AfterValidator(_function)], ...], _ONE_OR_MANY] = ()
    perplexity: PerplexitySettings | None = None
    classifier: ClassifierSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _preset_of_the_kind(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("quality") is None:
            return given | {"quality": _DEFAULT_PRESETS.get(str(given.get("kind")), "gopher")}
        return given

    @field_validator("quality", mode="before")
    @classmethod
    def _preset_fits(cls, value: object, info: ValidationInfo) -> object:
        value = "none" if value is False else value
        kind = info.data.get("kind")
        if value == "fineweb" and kind == "chat":
            raise ValueError("`fineweb` edits the text, and conversations are published intact. Use chat or none.")
        if value == "chat" and kind not in ("chat", None):
            raise ValueError("the `chat` rules read a list of messages, so they need `kind: chat`")
        return value

    @field_validator("rules", mode="before")
    @classmethod
    def _rules_of_the_preset(cls, given: object, info: ValidationInfo) -> object:
        if given is None or "quality" not in info.data:
            return {}
        if not isinstance(given, dict):
            raise ValueError("expected rules with their limits, such as {too_short: 20, few_stop_words: off}")
        return {name: _limit(str(name), value, info.data["quality"]) for name, value in given.items()}

    @field_validator("perplexity", "classifier", mode="before")
    @classmethod
    def _model_switched_off(cls, value: object) -> object:
        return None if value is False else value

    @field_validator("languages", "block", "block_lists", "filters", "perplexity", "classifier", "rules")
    @classmethod
    def _only_for_text(cls, value: object, info: ValidationInfo) -> object:
        if value and (modality := info.data.get("modality", "text")) != "text":
            raise ValueError(f"this applies only to text, and the source has `modality: {modality}`")
        return value


def _limit(name: str, value: object, preset: Preset) -> float | str:
    names = {rule.name for rule in PRESETS[preset]} | set(LINE_LIMITS if preset == "fineweb" else ())
    if name not in names:
        owner = next((other for other, rules in PRESETS.items() if RULES.get(name) in rules), None)
        owner = "fineweb" if name in LINE_LIMITS else owner
        hint = f" It belongs to `quality: {owner}`." if owner else did_you_mean(name, names)
        raise ValueError(f"`quality: {preset}` has no rule `{name}`.{hint}")
    if name in LINE_LIMITS:
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1e9 or value % 1:
            raise ValueError(f"`{name}` expects a whole number up to 1000000000, got {value!r}")
        return value
    if value is False or value == "off":
        return "off"
    is_share = RULES[name].is_share
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= (1 if is_share else 1e18):
        expected = "a share from 0 to 1" if is_share else "a number that is not negative"
        raise ValueError(f"`{name}` expects {expected}, or off, got {value!r}")
    return value

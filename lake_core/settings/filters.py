"""A source's settings for the language and quality stages."""

import keyword
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from lake_core.settings.addresses import parse_entry
from lake_core.settings.cleaning import LineCleaning
from lake_core.settings.language_codes import LANGUAGE_CODES, UNDETERMINED
from lake_core.settings.rules import BLOCK_RULES, LINE_LIMITS, PRESETS, RULES, Preset, rules_of
from lake_core.settings.section import PRIVATE, SWITCH, Content, Gpus, Section, Share
from lake_format.names import did_you_mean

_DEFAULT_PRESETS = {"prose": "auto", "code": "code", "chat": "chat"}
_BY_LANGUAGE: tuple[str, ...] = (
    "min_language_score",
    "undetermined_below",
    "clean_lines",
    "quality",
    "rules",
    "stop_words",
)
_BY_LANGUAGE += ("perplexity", "classifier")


def _language(value: object) -> object:
    if value is False:  # how YAML reads Norwegian's code
        return "no"
    code = str(value).strip().lower()
    if code in LANGUAGE_CODES or code == UNDETERMINED:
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


def _column(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,62}", name) or keyword.iskeyword(name):
        raise ValueError(f"{name!r} cannot name a column: use lower-case letters, digits and `_`, a letter first")
    return name


def _listed(value: object) -> object:
    return () if value is None else (value,) if isinstance(value, str | bool) else value


_ONE_OR_MANY = BeforeValidator(_listed)
Language = Annotated[str, BeforeValidator(_language)]
Languages = Annotated[tuple[Language, ...], _ONE_OR_MANY]


class _Model(Section):
    model: str = Field(min_length=1)
    """The model's file or folder. A classifier can also be a name on the Hugging Face Hub."""
    languages: Languages = ()
    """The languages to score. Text in other languages gets no score and is kept. By default all text is scored."""

    @model_validator(mode="before")
    @classmethod
    def _model_alone(cls, value: object) -> object:
        return {"model": value} if isinstance(value, str) else value


class ModelSettings(_Model):
    min: float | None = None
    """A document with a lower score is removed. Without `min` or `max`, the score is published and removes nothing."""
    max: float | None = None
    """A document with a higher score is removed."""

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g}), which would remove everything")
        return self


class PerplexitySettings(ModelSettings):
    lowercase: bool = False
    """`true` lower-cases the text before scoring it, for a model that was trained on lower-cased text."""


class ClassifierSettings(ModelSettings):
    label: str | None = Field(None, coerce_numbers_to_str=True)
    """The class whose probability is the score."""
    revision: str | None = None
    """The revision to download, if `model` is on the Hugging Face Hub."""
    gpus: Gpus = 0
    """How many GPUs each worker gets to run a Hugging Face model. It can be a fraction of one GPU."""


class ScoreSettings(_Model):
    """A score that is only published. The other keys are those of its type."""

    type: Literal["classifier", "perplexity"] = "classifier"
    """The kind of model."""
    label: str | None = Field(None, coerce_numbers_to_str=True)
    """For a classifier: the class whose probability is the score."""
    revision: str | None = None
    """For a classifier on the Hugging Face Hub: the revision to download."""
    gpus: Gpus = 0
    """For a Hugging Face classifier: how many GPUs each worker gets. It can be a fraction of one GPU."""
    lowercase: bool = False
    """For a perplexity model: `true` lower-cases the text before scoring it."""

    @model_validator(mode="before")
    @classmethod
    def _no_cut(cls, value: object) -> object:
        if isinstance(value, dict) and value.keys() & {"min", "max"}:
            raise ValueError("a named score has no cut of its own. Use a dataset's `where` or `top`")
        return value

    @model_validator(mode="after")
    def _keys_of_its_type(self) -> Self:
        for key in ("label", "revision", "gpus") if self.type == "perplexity" else ("lowercase",):
            if getattr(self, key):
                raise ValueError(f"`{key}` is not for `type: {self.type}`")
        return self

    @property
    def as_filter(self) -> PerplexitySettings | ClassifierSettings:
        kind = PerplexitySettings if self.type == "perplexity" else ClassifierSettings
        return kind(**self.model_dump(include=set(kind.model_fields)))


class FilterSettings(Content):
    languages: Languages = ()
    """The [languages](filters.md#language) to keep, such as `[en, de]`. By default all are kept."""
    min_language_score: Share | None = None
    """A document is removed unless the confidence in its language is above this. The default is 0.65 with `quality:
    fineweb`, and otherwise 0."""
    undetermined_below: Share = 0.5
    """If the confidence in a kept document's language is below this, its language is published as `und` (undetermined).
    """
    clean_lines: Annotated[LineCleaning | None, SWITCH] = None
    """`true` [removes boilerplate lines](filters.md#line-cleaning) as C4 does. A mapping changes the rules."""
    quality: Preset = "auto"
    """The [preset of quality rules](filters.md#presets-and-rules) to apply. The default is `code` for `kind: code`,
    `chat` for `kind: chat`, and `none` for a source with `from_dataset`."""
    stop_words: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], _ONE_OR_MANY] = ()
    """The stop words that the quality rules count, in place of the English ones."""
    rules: dict[str, float | Literal["off"]] = Field(default_factory=dict)
    """Changes the limits of the preset's rules, or switches rules off, such as `{too_short: 20, hashes: off}`."""
    block: Annotated[tuple[Annotated[str, AfterValidator(_blocked)], ...], _ONE_OR_MANY] = Field(
        (), json_schema_extra=PRIVATE
    )
    """Domains and URLs whose documents are [removed](filters.md#block-lists)."""
    block_lists: Annotated[tuple[str, ...], _ONE_OR_MANY] = ()
    """Files of more domains and URLs to block, one a line."""
    filters: Annotated[tuple[Annotated[str, AfterValidator(_function)], ...], _ONE_OR_MANY] = ()
    """[Your own functions](filters.md#your-own-filters), each as `file.py:name`, that return `True` to keep a document.
    """
    perplexity: PerplexitySettings | None = None
    """A [KenLM model](filters.md#learned-quality) that scores each document, in the column `perplexity`."""
    classifier: ClassifierSettings | None = None
    """A [classifier](filters.md#learned-quality) that scores each document, in the column `quality_score`."""
    scores: dict[Annotated[str, AfterValidator(_column)], ScoreSettings | None] = Field(default_factory=dict)
    """More [scoring models](filters.md#named-scores), each under the name of the column that it fills. They remove
    nothing."""
    by_language: dict[Language, dict[str, JsonValue]] = Field(default_factory=dict)
    """Overrides filter settings for [single languages](filters.md#rules-by-language), such as `{de: {quality: none}}`.
    """

    def in_language(self, code: str) -> "FilterSettings":
        return _overridden({name: getattr(self, name) for name in FilterSettings.model_fields}, self.by_language[code])

    @field_validator("scores", "by_language", mode="before")
    @classmethod
    def _cleared(cls, value: object) -> object:
        return {} if value is None else value

    @field_validator("by_language")
    @classmethod
    def _overrides_fit(cls, value: dict[str, dict[str, Any]], info: ValidationInfo) -> object:
        usual = {name: info.data[name] for name in FilterSettings.model_fields if name in info.data}
        for code, own in value.items():
            for key in own.keys() - set(_BY_LANGUAGE):
                raise ValueError(f"`{code}.{key}` cannot differ by language.{did_you_mean(key, _BY_LANGUAGE)}")
            if usual.get("languages") and code not in usual["languages"]:
                raise ValueError(f"`{code}` is not among the source's `languages`, so it would have no effect. Add it")
            try:
                _overridden(usual, own)
            except ValidationError as error:
                problem = error.errors()[0]
                place, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
                raise ValueError(f"in `{code}.{place}`: {message}") from None
        return value

    @field_validator("languages")
    @classmethod
    def _by_likeliest_label(cls, value: tuple[str, ...]) -> object:
        if UNDETERMINED in value:
            raise ValueError(f"this goes by a text's likeliest language. Use `where: language = '{UNDETERMINED}'`")
        return value

    @field_validator("clean_lines")
    @classmethod
    def _not_of_conversations(cls, value: object, info: ValidationInfo) -> object:
        if value and info.data.get("kind") == "chat":
            raise ValueError("it edits the text, and conversations are published intact")
        return value

    @model_validator(mode="before")
    @classmethod
    def _preset_of_the_kind(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("quality") is None:
            return given | {"quality": _DEFAULT_PRESETS.get(str(given.get("kind")), "auto")}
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

    @field_validator(
        "languages",
        "block",
        "block_lists",
        "filters",
        "perplexity",
        "classifier",
        "rules",
        "clean_lines",
        "stop_words",
        "by_language",
    )
    @classmethod
    def _only_for_text(cls, value: object, info: ValidationInfo) -> object:
        if value and (modality := info.data.get("modality", "text")) != "text":
            raise ValueError(f"this applies only to text, and the source has `modality: {modality}`")
        return value

    @field_validator("scores")
    @classmethod
    def _fit_the_modality(cls, value: dict[str, ScoreSettings | None], info: ValidationInfo) -> object:
        modality = info.data.get("modality", "text")
        if value and modality == "table":
            raise ValueError("this applies only to text and images, and the source has `modality: table`")
        if modality == "image" and any(one and (one.type == "perplexity" or one.languages) for one in value.values()):
            raise ValueError("a picture's score comes from a Hugging Face model. Remove `type` and `languages`")
        return value


def _overridden(usual: dict[str, Any], own: dict[str, Any]) -> FilterSettings:
    """A section is merged key by key. Under another preset, the source's `rules` do not apply."""
    values = {name: one.model_dump() if isinstance(one, Section) else one for name, one in usual.items()}
    values |= {"scores": {}, "by_language": {}}
    if own.get("quality", values.get("quality")) != values.get("quality"):
        values["rules"] = {}
    for name, value in own.items():
        both = isinstance(value, dict) and isinstance(values.get(name), dict)
        values[name] = values[name] | value if both else value
    return FilterSettings.model_validate(values)


def _limit(name: str, value: object, preset: Preset) -> float | str:
    names = {rule.name for rule in rules_of(preset, [name])} | set(LINE_LIMITS if preset == "fineweb" else ())
    if name not in names:
        owner = next((other for other, rules in PRESETS.items() if any(rule.name == name for rule in rules)), None)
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

"""What lake.yaml may say. docs/settings.md describes each key."""

import fnmatch
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from lake_core.settings.about import About
from lake_core.settings.chat import TemplateSettings
from lake_core.settings.cleaning import ParagraphDedup
from lake_core.settings.deployment import IcebergCatalog, RaySettings, S3Settings, check_cron
from lake_core.settings.eval_sets import EvalSet
from lake_core.settings.filters import FilterSettings
from lake_core.settings.images import ImageSettings
from lake_core.settings.kafka import KafkaSettings
from lake_core.settings.lineage import LineageSettings
from lake_core.settings.mixes import MixSettings
from lake_core.settings.opt_outs import OptOutSettings
from lake_core.settings.privacy import PiiSettings
from lake_core.settings.reading import ReadingSettings
from lake_core.settings.section import ONE_OR_MORE, PRIVATE, SWITCH, Count, Section, Share, Size
from lake_core.settings.stages import StageEntry
from lake_format.names import NAME_RULE, TRAIN_SPLIT, is_name


def _name(text: str) -> str:
    if not is_name(text):
        raise ValueError(f"{text!r} cannot be a name: use {NAME_RULE}")
    return text


Name = Annotated[str, AfterValidator(_name)]
Threshold = Annotated[float, Field(ge=0.3, le=1)]


class NearDedupAcross(Section):
    threshold: Threshold = 0.8


class NearDedup(NearDedupAcross):
    scope: Literal["source", "drop"] = "source"


class SourceSettings(ReadingSettings, FilterSettings):
    derived_from: Name | None = Field(default=None, alias="from")
    license: str = "unknown"
    owner: str = "unknown"
    near_dedup: Annotated[NearDedup | None, SWITCH] = NearDedup()
    paragraph_dedup: Annotated[ParagraphDedup | None, SWITCH] = None
    stages: Annotated[tuple[StageEntry, ...], ONE_OR_MORE] = ()
    about: About = Field(default=About(), json_schema_extra=PRIVATE)
    opt_outs: OptOutSettings = OptOutSettings()
    pii: PiiSettings = PiiSettings()
    images: ImageSettings = ImageSettings()
    max_unreadable: Share = 0.1
    # Left out of every record of a build: it holds credentials, and does not shape the data.
    kafka: KafkaSettings | None = Field(default=None, exclude=True)

    @field_validator("paragraph_dedup")
    @classmethod
    def _of_plain_text(cls, value: object, info: ValidationInfo) -> object:
        if value and (info.data.get("modality") != "text" or info.data.get("kind") == "chat"):
            raise ValueError("it removes lines from texts, so it is not for conversations, images or tables")
        return value

    @property
    def reading(self) -> ReadingSettings:
        return ReadingSettings.model_construct(**{name: getattr(self, name) for name in ReadingSettings.model_fields})

    @classmethod
    def recorded(cls, values: Mapping[str, Any]) -> Self:
        """As a version was built. What format 1 did not record is as that release behaved."""
        then = {"opt_outs": "ignore", "undetermined_below": 0, "chat": {"as_given": values.get("kind") == "chat"}}
        return cls.model_validate({**then, **values, "pii": {"rules": 1, **values["pii"]}})


class Sample(Section):
    tokens: Count | None = None
    fraction: Annotated[float, Field(gt=0, le=1)] | None = None
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        if (self.tokens is None) == (self.fraction is None):
            raise ValueError("give either `tokens`, such as 1B, or `fraction`, such as 0.01")
        return self


class TopSettings(Section):
    by: str = Field(min_length=1, json_schema_extra=PRIVATE)  # SQL; the highest values are the best
    tokens: Count | None = None
    fraction: Annotated[float, Field(gt=0, le=1)] | None = None
    per: Literal["source", "language"] | None = None

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        if (self.tokens is None) == (self.fraction is None):
            raise ValueError("give either `tokens`, such as 10B, or `fraction`, such as 0.1")
        return self


class TokenizerSettings(Section):
    name: str = Field(default="openai-community/gpt2", min_length=1)
    revision: str | None = None
    # A token or its id. Left out, it is what the tokenizer's own files say; `bos: false` adds none.
    bos: bool | int | str | None = None
    eos: int | str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": "none"} if value is None else {"name": value} if isinstance(value, str) else value


class LabelSettings(Section):
    source: Name  # a table
    of: Name | None = None  # the source whose record ids the keys are; needed when the dataset has several
    key: str = "id"  # the table's column that holds them
    decimal_comma: bool = False  # whether `4,5` is a number
    as_given: bool = False  # whether `1.0` is no key for the id 1, and `n/a` is text, as in earlier versions


class DatasetSettings(Section):
    sources: Annotated[tuple[str, ...], ONE_OR_MORE, Field(min_length=1)]
    description: str = ""
    # It may quote a person's URL in order to leave it out.
    where: str = Field(default="true", min_length=1, json_schema_extra=PRIVATE)
    prefer: Annotated[tuple[Name, ...], ONE_OR_MORE] = ()  # whose copy stays, before the order of drops
    top: TopSettings | None = None
    sample: Sample | None = None
    # SQL, for how often an epoch reads a training document.
    upsample: str | None = Field(default=None, min_length=1, json_schema_extra=PRIVATE)
    near_dedup: Annotated[NearDedupAcross | None, SWITCH] = NearDedupAcross()
    decontaminate: Annotated[tuple[EvalSet, ...], ONE_OR_MORE] = ()
    labels: Annotated[tuple[LabelSettings, ...], ONE_OR_MORE] = ()
    tokenizer: TokenizerSettings = TokenizerSettings()
    chat_template: TemplateSettings | None = None
    shard_size: Size = 256_000_000
    splits: dict[Name, Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    auto_publish: bool = True

    @field_validator("where", mode="before")
    @classmethod
    def _from_boolean(cls, value: object) -> object:
        return str(value).lower() if isinstance(value, bool) else value

    @field_validator("shard_size")
    @classmethod
    def _in_range(cls, size: int) -> int:
        if not 1000 <= size <= 1 << 30:
            raise ValueError(f"expected a size from 1KB to 1GiB, such as 256MB, got {size:,} bytes")
        return size

    @field_validator("splits")
    @classmethod
    def _leave_some_for_training(cls, splits: dict[str, float]) -> dict[str, float]:
        if TRAIN_SPLIT in splits or sum(splits.values()) >= 1:
            raise ValueError(
                f"`{TRAIN_SPLIT}` is what the other splits leave: do not list it, and keep their sum under 1"
            )
        return splits


class Zones(Section):
    inbox: str | None = None
    raw: str | None = None
    curated: str | None = None
    published: str | None = None
    runs: str | None = None


class Retention(Section):
    """`lake gc` withdraws the versions that are past both, unless a run or a mix has used them."""

    days: Annotated[float, Field(ge=0)]
    versions: Annotated[int, Field(ge=1)] = 1  # of each dataset's newest, which always stay


class ErasureSettings(Section):
    max_share: Annotated[float, Field(gt=0, le=1)] | None = None  # a larger erasure needs --expect


class LakeSettings(Section):
    storage: str = "."
    zones: Zones = Zones()
    catalog: str = Field(default="sqlite:///catalog.db", repr=False)
    engine: Literal["local", "ray"] = "local"
    s3: S3Settings = S3Settings()
    ray: RaySettings = RaySettings()
    iceberg_catalogs: dict[Name, IcebergCatalog] = Field(default_factory=dict)
    lineage: LineageSettings = LineageSettings()
    signing_key: str = ".keys/signing.pem"
    scrub_schedule: Annotated[str, AfterValidator(check_cron)] | None = (
        None  # cron, in UTC, for `lake verify --all` under Dagster
    )
    retention: Retention | None = None
    erasure: ErasureSettings = ErasureSettings()
    require_run: bool = False
    settle_seconds: Annotated[float, Field(ge=0)] = 5  # how long a drop in the inbox must lie unchanged
    sources: dict[Name, SourceSettings] = Field(default_factory=dict)
    datasets: dict[Name, DatasetSettings] = Field(default_factory=dict)
    mixes: dict[Name, MixSettings] = Field(default_factory=dict)

    @field_validator("zones", "iceberg_catalogs", "sources", "datasets", "mixes", mode="before")
    @classmethod
    def _empty_section(cls, value: Any) -> object:
        return {} if value is None else value

    def source(self, name: str) -> SourceSettings:
        return self.sources.get(name) or SourceSettings()

    def origin(self, name: str) -> str:
        """The source whose drops `name` reads."""
        while parent := self.source(name).derived_from:
            name = parent
        return name

    def sources_of(self, dataset: str, landed: Collection[str]) -> list[str]:
        """The dataset's sources in order. A pattern stands for the text sources that have drops and are not derived."""
        plain = sorted(n for n in landed if self.source(n).modality == "text" and not self.source(n).derived_from)
        found = [
            name
            for entry in self.datasets[dataset].sources
            for name in ([entry] if is_name(entry) else [n for n in plain if fnmatch.fnmatchcase(n, entry)])
        ]
        return list(dict.fromkeys(found))

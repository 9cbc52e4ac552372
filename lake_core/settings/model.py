"""What lake.yaml may say. docs/settings.md is generated from the docstrings of the fields."""

import fnmatch
from collections.abc import Collection, Mapping
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from lake_core.settings.about import About
from lake_core.settings.chat import TemplateSettings
from lake_core.settings.cleaning import ParagraphDedup
from lake_core.settings.deployment import IcebergCatalog, RaySettings, S3Settings, check_cron
from lake_core.settings.derived import FromDataset, GenerateSettings
from lake_core.settings.embeddings import EmbeddingSettings, SemanticDedupSettings
from lake_core.settings.eval_sets import EvalSet
from lake_core.settings.filters import FilterSettings
from lake_core.settings.images import ImageSettings
from lake_core.settings.kafka import KafkaSettings
from lake_core.settings.lineage import LineageSettings
from lake_core.settings.mixes import MixSettings
from lake_core.settings.opt_outs import OptOutSettings
from lake_core.settings.policy import Policy
from lake_core.settings.privacy import PiiSettings
from lake_core.settings.reading import ReadingSettings
from lake_core.settings.section import (
    ONE_OR_MORE,
    PRIVATE,
    SWITCH,
    Count,
    FieldName,
    Name,
    Review,
    Section,
    Share,
    Size,
)
from lake_core.settings.stages import StageEntry
from lake_format.names import TRAIN_SPLIT, is_name

Threshold = Annotated[float, Field(ge=0.3, le=1)]


class NearDedupAcross(Section):
    threshold: Threshold = 0.8
    """The similarity from which a document is a copy."""


class NearDedup(NearDedupAcross):
    scope: Literal["source", "drop"] = "source"
    """What a document is compared with: all of its source, or its own drop."""


_OF_ANY_SOURCE = ("modality", "kind", "chat")


class SourceSettings(ReadingSettings, FilterSettings):
    derived_from: Name | None = Field(default=None, alias="from")
    """Read another source's drops, with its settings under those given here. Equal stages are shared."""
    from_dataset: FromDataset | None = None
    """Make its documents [from a published version](derived.md), in place of drops."""
    generate: GenerateSettings | None = None
    """[Ask a model](derived.md#generating) about each document of that version."""
    license: str = "unknown"
    """That of each record that has none of its own."""
    owner: str = "unknown"
    """Who answers for it."""
    region: Name | None = None
    """It is then [stored and built](policy.md#regions) only in a lake with this `region`."""
    near_dedup: Annotated[NearDedup | None, SWITCH] = NearDedup()
    """Removes [near copies](dedup.md). `false` switches it off."""
    paragraph_dedup: Annotated[ParagraphDedup | None, SWITCH] = None
    """`true` removes [lines that earlier documents had](dedup.md#paragraphs)."""
    stages: Annotated[tuple[StageEntry, ...], ONE_OR_MORE] = ()
    """[Python functions](stages.md) that edit text, add columns or drop documents."""
    about: About = Field(default=About(), json_schema_extra=PRIVATE)
    """Facts for [disclosures](opt-outs.md#disclosures)."""
    opt_outs: OptOutSettings = OptOutSettings()
    """What to do with pages whose owners [reserve them](opt-outs.md)."""
    pii: PiiSettings = PiiSettings()
    """How personal data is [screened](privacy.md). Screening cannot be switched off."""
    images: ImageSettings = ImageSettings()
    """The rules for [pictures](images.md#rules)."""
    max_unreadable: Share = 0.1
    """The share of a drop's bytes that may be unreadable before the source fails."""
    kafka: KafkaSettings | None = Field(default=None, exclude=True)
    """A [topic to land](drops.md#from-kafka). It holds credentials, so no record of a build has it."""

    @field_validator("paragraph_dedup")
    @classmethod
    def _of_plain_text(cls, value: object, info: ValidationInfo) -> object:
        if value and (info.data.get("modality") != "text" or info.data.get("kind") == "chat"):
            raise ValueError("it removes lines from texts, so it is not for conversations, images or tables")
        return value

    @model_validator(mode="before")
    @classmethod
    def _rules_were_applied(cls, given: Any) -> Any:
        """A version's documents have passed their rules, which were not written for a model's short answers."""
        if isinstance(given, dict) and given.get("from_dataset") and given.get("quality") is None:
            return given | {"quality": "none"}
        return given

    @model_validator(mode="after")
    def _reads_files_or_a_version(self) -> Self:
        if self.from_dataset is None:
            if self.generate:
                raise ValueError(
                    "`generate` sends only screened text, so it needs `from_dataset`. Publish this source in a "
                    "dataset, and make a second source from that"
                )
            return self
        if self.modality == "table":
            raise ValueError("`from_dataset` gives documents, and no table")
        for name in ("kafka", *(name for name in ReadingSettings.model_fields if name not in _OF_ANY_SOURCE)):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"`{name}` is about landed files, and a source with `from_dataset` has none")
        return self

    @property
    def reading(self) -> ReadingSettings:
        return ReadingSettings.model_construct(**{name: getattr(self, name) for name in ReadingSettings.model_fields})

    @classmethod
    def recorded(cls, values: Mapping[str, Any]) -> Self:
        """As a version was built. What format 1 did not record is as that release behaved."""
        then = {"opt_outs": "ignore", "undetermined_below": 0}
        pii = {name: value for name, value in values["pii"].items() if name != "rules"}
        chat = {name: value for name, value in values.get("chat", {}).items() if name != "as_given"}
        images = {"faces": "keep", "text": "keep", **values.get("images", {})}
        return cls.model_validate({**then, **values, "pii": pii, "chat": chat, "images": images})


# Among the `control_tokens` of a version of format 1 or 2: all that its tokenizer does not mark as special.
UNMARKED_TOKENS = ""


class Sample(Section):
    tokens: Count | None = None
    """About this many, such as `1B`, as estimated from up to 4,000 documents of each source."""
    fraction: Annotated[float, Field(gt=0, le=1)] | None = None
    """In place of `tokens`, a share of the documents."""
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0
    """Another gives another sample."""

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        if (self.tokens is None) == (self.fraction is None):
            raise ValueError("give either `tokens`, such as 1B, or `fraction`, such as 0.01")
        return self


class TopSettings(Section):
    by: str = Field(min_length=1, json_schema_extra=PRIVATE)
    """SQL. The highest values are the best."""
    tokens: Count | None = None
    """How many tokens to keep."""
    fraction: Annotated[float, Field(gt=0, le=1)] | None = None
    """In place of `tokens`, the share to keep."""
    per: Literal["source", "language"] | None = None
    """Rank within each of these."""

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        if (self.tokens is None) == (self.fraction is None):
            raise ValueError("give either `tokens`, such as 10B, or `fraction`, such as 0.1")
        return self


class TokenizerSettings(Section):
    name: str = Field(default="openai-community/gpt2", min_length=1)
    """A Hugging Face name, a tokenizer.json or its folder, `bytes` or `none`."""
    revision: str | None = None
    """That of a name on the Hub."""
    bos: bool | int | str | None = None
    """A token or its id, `true` or `false`. By default the tokenizer's own files decide."""
    eos: int | str | None = None
    """A token or its id. By default the tokenizer's own files decide."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": "none"} if value is None else {"name": value} if isinstance(value, str) else value


class LabelSettings(Section):
    source: Name
    """The table."""
    of: Name | None = None
    """The source whose record ids the keys are. It may be left out if the dataset has one source."""
    key: str = "id"
    """The table's column that holds them."""
    decimal_comma: bool = False
    """Read `4,5` and `1.203,25` as numbers. Otherwise such a column stays text, and the build says so."""

    @model_validator(mode="before")
    @classmethod
    def _has_one_way_to_match(cls, value: object) -> object:
        if isinstance(value, dict) and "as_given" in value:
            raise ValueError(
                "the key `1.0` always names the id `1` now, and `n/a` among numbers is null, so delete `as_given`. "
                "Published versions stay as they are"
            )
        return value


class DatasetSettings(Section):
    sources: Annotated[tuple[str, ...], ONE_OR_MORE, Field(min_length=1)]
    """Names, or patterns such as `"*"`: the text sources that have drops and are not derived, in order of name."""
    description: str = ""
    """For the card and for `lake search`."""
    where: str = Field(default="true", min_length=1, json_schema_extra=PRIVATE)
    """A DuckDB [condition](recipes.md#selecting-by-condition) that a document must meet."""
    prefer: Annotated[tuple[Name, ...], ONE_OR_MORE] = ()
    """The sources [whose copy stays](dedup.md#which-copy-stays), before the order of drops and of `sources`."""
    top: TopSettings | None = None
    """Keeps the [best documents](recipes.md#selecting-by-rank)."""
    sample: Sample | None = None
    """Keeps a random part."""
    upsample: str | None = Field(default=None, min_length=1, json_schema_extra=PRIVATE)
    """SQL for [how often an epoch reads](mixes.md#upsampling) each document."""
    near_dedup: Annotated[NearDedupAcross | None, SWITCH] = NearDedupAcross()
    """Removes near copies across sources. `false` switches it off."""
    embeddings: Annotated[EmbeddingSettings | None, SWITCH] = None
    """[Embeds](search.md#embeddings) each document, for `lake find --like`. `true` takes the default model."""
    semantic_dedup: Annotated[SemanticDedupSettings | None, SWITCH] = None
    """Removes documents that [mean the same](dedup.md#semantic-dedup) as a kept one. It implies `embeddings`."""
    decontaminate: Annotated[tuple[EvalSet, ...], ONE_OR_MORE] = ()
    """[Eval files](decontamination.md) whose items must not be trained on."""
    labels: Annotated[tuple[LabelSettings, ...], ONE_OR_MORE] = ()
    """[Tables](labels.md) whose columns go with the documents."""
    tokenizer: TokenizerSettings = TokenizerSettings()
    """A [tokenizer](tokenizers.md)'s name, or a mapping."""
    max_unknown: Share = 0.01
    """The share of a source's characters that the tokenizer [may fail to express](tokenizers.md#unknown-text)."""
    control_tokens: dict[str, Annotated[tuple[str, ...], ONE_OR_MORE]] = Field(default_factory=dict)
    """By source: the [control tokens](tokenizers.md#control-tokens) that get their own ids. A list is for all."""
    chat_template: TemplateSettings | None = None
    """`tokenizer`, a .jinja file or a mapping; see [templates](conversations.md#templates)."""
    shard_size: Size = 256_000_000
    """From 1KB to 1GiB. Writing a shard takes about five times its size in memory."""
    splits: dict[Name, Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    """Shares by name. The rest is `train`."""
    split_by: FieldName | None = None
    """`domain`, a column or a metadata field. Documents with [one value](derived.md#splits) stay in one split."""
    passage_index: Literal["first_use", "publish"] = "first_use"
    """When the [index of passages](search.md#the-index) is made."""
    review: Review = "none"
    """With `required`, a build makes a [candidate](review.md), which `lake approve` makes live."""
    auto_publish: bool = True
    """Whether sensors publish when the sources or settings change."""

    @field_validator("where", mode="before")
    @classmethod
    def _from_boolean(cls, value: object) -> object:
        return str(value).lower() if isinstance(value, bool) else value

    @field_validator("control_tokens", mode="before")
    @classmethod
    def _for_all_sources(cls, value: object) -> object:
        return {"*": value} if isinstance(value, str | list) else value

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

    @classmethod
    def recorded(cls, values: Mapping[str, Any]) -> Self:
        """As a version was built."""
        labels = [{name: value for name, value in table.items() if name != "as_given"} for table in values["labels"]]
        return cls.model_validate({"max_unknown": 1, "control_tokens": [UNMARKED_TOKENS], **values, "labels": labels})

    def control_tokens_of(self, source: str) -> tuple[str, ...]:
        return tuple(sorted({*self.control_tokens.get(source, ()), *self.control_tokens.get("*", ())}))


class Zones(Section):
    inbox: str | None = None
    """A folder or a bucket's URL, in place of `storage`/inbox."""
    raw: str | None = None
    """The same, for raw files."""
    curated: str | None = None
    """The same, for stage outputs."""
    published: str | None = None
    """The same, for versions."""
    runs: str | None = None
    """The same, for the reports of training jobs."""


class Retention(Section):
    """`lake gc` withdraws the versions that are past both, unless a run or a mix has used them."""

    days: Annotated[float, Field(ge=0)]
    """The age that a version must have."""
    versions: Annotated[int, Field(ge=1)] = 1
    """How many of each dataset's newest always stay."""


class ErasureSettings(Section):
    max_share: Annotated[float, Field(gt=0, le=1)] | None = 0.05
    """An [erasure](erasure.md#procedure) of a larger share of the lake's records needs `--expect`. 1 lets any pass."""


class LakeSettings(Section):
    storage: str = "."
    """A folder, `s3://bucket/prefix`, or [another cloud's location](clouds.md), which holds the zones."""
    zones: Zones = Zones()
    """Other places for single zones."""
    catalog: str = Field(default="sqlite:///catalog.db", repr=False)
    """Or a [PostgreSQL](deployment.md#postgresql) URL."""
    engine: Literal["local", "ray"] = "local"
    """What runs the work: processes on this machine, or a [Ray cluster](deployment.md#ray)."""
    s3: S3Settings = S3Settings()
    """How objects are kept on [S3](deployment.md#s3)."""
    ray: RaySettings = RaySettings()
    """How the cluster is reached."""
    iceberg_catalogs: dict[Name, IcebergCatalog] = Field(default_factory=dict)
    """[REST or Glue catalogs](clouds.md#iceberg-catalogs) that get the Iceberg tables too."""
    lineage: LineageSettings = LineageSettings()
    """Where [OpenLineage events](lineage.md#openlineage) go, and how much the UI draws."""
    signing_key: str = ".keys/signing.pem"
    """The file of [your key](history.md#keys)."""
    region: Name | None = None
    """Where the lake's storage and machines are, such as `eu`. Only admins change it."""
    policy: Policy = Policy()
    """[Rules](policy.md) that only admins change."""
    scrub_schedule: Annotated[str, AfterValidator(check_cron)] | None = None
    """When Dagster [checks every file](backup.md#scrubbing), as five cron fields in UTC."""
    retention: Retention | None = None
    """Which old versions [`lake gc`](proof.md#lake-gc---yes) withdraws."""
    erasure: ErasureSettings = ErasureSettings()
    """A guard on erasures."""
    require_run: bool = False
    """Whether reading tokens or documents outside a training run is an error."""
    settle_seconds: Annotated[float, Field(ge=0)] = 5
    """How long a drop in the [inbox](drops.md#through-the-inbox) must lie unchanged."""
    sources: dict[Name, SourceSettings] = Field(default_factory=dict)
    """By name. One that is not declared is landed and curated with the defaults."""
    datasets: dict[Name, DatasetSettings] = Field(default_factory=dict)
    """By name. Each gives numbered versions."""
    mixes: dict[Name, MixSettings] = Field(default_factory=dict)
    """By name. Each is a [version made of others](mixes.md)."""

    @field_validator("zones", "iceberg_catalogs", "policy", "sources", "datasets", "mixes", mode="before")
    @classmethod
    def _empty_section(cls, value: Any) -> object:
        return {} if value is None else value

    def source(self, name: str) -> SourceSettings:
        return self.sources.get(name) or _default_source()

    def origin(self, name: str) -> str:
        """The source whose drops `name` reads."""
        while parent := self.source(name).derived_from:
            name = parent
        return name

    def sources_of(self, dataset: str, landed: Collection[str]) -> list[str]:
        """The dataset's sources in order. A pattern stands for the text sources that have drops and are not derived."""
        texts = (name for name in landed if self.source(name).modality == "text")
        plain = sorted(n for n in texts if not (self.source(n).derived_from or self.source(n).from_dataset))
        found = [
            name
            for entry in self.datasets[dataset].sources
            for name in ([entry] if is_name(entry) else [n for n in plain if fnmatch.fnmatchcase(n, entry)])
        ]
        return list(dict.fromkeys(found))

    def generations(self) -> list[list[str]]:
        """The datasets, each in a later list than those that its sources read. A cycle raises a `CycleError`."""
        try:
            return self._generations(with_numbered=True)
        except CycleError:  # a dataset may be made from an earlier version of itself
            return self._generations(with_numbered=False)

    def _generations(self, *, with_numbered: bool) -> list[list[str]]:
        sorter: TopologicalSorter[str] = TopologicalSorter()
        for name, dataset in self.datasets.items():
            sorter.add(name)
            for source in dataset.sources:
                parent, wanted = self.parent_of(source), self.source(source).from_dataset
                if wanted and parent in self.datasets and (with_numbered or wanted.ref.number is None):
                    sorter.add(name, parent)
        sorter.prepare()
        found = []
        while ready := sorter.get_ready():
            found.append([name for name in self.datasets if name in ready])
            sorter.done(*ready)
        return found

    def needs_review(self, name: str) -> bool:
        """Of a dataset or a mix."""
        own = self.datasets.get(name) or self.mixes.get(name)
        return own is not None and own.review == "required"

    def refusal_of(self, source: str) -> str | None:
        """Why no drop may land in it, if none may."""
        own = self.source(source)
        if own.region and own.region != self.region:
            return self.region_problem(source, own.region)
        if source not in self.sources and self.policy.undeclared_sources == "refuse":
            return (
                f"`{source}` is not declared, and the policy refuses undeclared sources. Add it under `sources` in "
                "lake.yaml, with its `license` and `owner`, and run `lake settings apply`."
            )
        for key, demand in self.policy.shortfalls(own.pii, own.opt_outs):
            return (
                f"The policy asks of `{source}` {demand}. Set `sources.{source}.{key}`, and run `lake settings apply`."
            )
        return None

    def region_problem(self, source: str, region: str) -> str:
        here = f"is in `{self.region}`" if self.region else "states no `region`"
        return (
            f"`{source}` has data of the region `{region}`, and this lake {here}. Use a lake that is in that region, "
            f"and says so with `region: {region}` at the top of lake.yaml."
        )

    def named_versions(self) -> set[str]:
        """What mixes and sources ask for of this lake."""
        parents = (source.from_dataset for source in self.sources.values())
        parts = {part for mix in self.mixes.values() for part in mix.parts}
        return parts | {parent.name for parent in parents if parent and not parent.lake}

    def parent_of(self, source: str) -> str | None:
        """The dataset of this lake that the source reads."""
        parent = self.source(source).from_dataset
        return parent.ref.dataset if parent and not parent.lake else None


@cache
def _default_source() -> SourceSettings:
    return SourceSettings()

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
    """The Jaccard similarity of word 5-grams at or above which two documents are [near copies](dedup.md)."""


class NearDedup(NearDedupAcross):
    scope: Literal["source", "drop"] = "source"
    """Whether a document is compared with its whole source, or only with its own drop."""


_OF_ANY_SOURCE = ("modality", "kind", "chat")


class SourceSettings(ReadingSettings, FilterSettings):
    derived_from: Name | None = Field(default=None, alias="from")
    """The name of another source, whose raw files this source reads. It inherits that source's settings, and those
    given here override them. Stages that are the same in both run only once."""
    from_dataset: FromDataset | None = None
    """Takes the source's documents [from a published version](derived.md), in place of raw files. `from_dataset: web`
    is short for `{name: web}`."""
    generate: GenerateSettings | None = None
    """[Sends each document to a model](derived.md#generating), to rewrite or judge it. Needs `from_dataset`."""
    license: str = "unknown"
    """The licence of every record that does not state its own in `license_field`."""
    owner: str = "unknown"
    """The person or team that is responsible for the source."""
    region: Name | None = None
    """The [region](policy.md#regions) that the data must stay in. Only a lake with the same `region` stores or builds
    it."""
    near_dedup: Annotated[NearDedup | None, SWITCH] = NearDedup()
    """Removes [near copies](dedup.md) within the source. It is on by default, and `false` switches it off."""
    paragraph_dedup: Annotated[ParagraphDedup | None, SWITCH] = None
    """`true` removes [lines that repeat earlier text](dedup.md#paragraphs) of the source. A mapping sets the limits."""
    stages: Annotated[tuple[StageEntry, ...], ONE_OR_MORE] = ()
    """[Your own Python functions](stages.md) that edit text, add columns or remove documents."""
    about: About = Field(default=About(), json_schema_extra=PRIVATE)
    """Facts about the source that `lake disclose` puts in [disclosures](opt-outs.md#disclosures)."""
    opt_outs: OptOutSettings = OptOutSettings()
    """What to do with pages whose owners have [opted out of training](opt-outs.md). `opt_outs: mark` is short for
    `{action: mark}`."""
    pii: PiiSettings = PiiSettings()
    """How personal data and secrets are [found and replaced](privacy.md). This screening cannot be switched off."""
    images: ImageSettings = ImageSettings()
    """How [pictures](images.md#rules) are filtered, screened and resized."""
    max_unreadable: Share = 0.1
    """The source's build fails if more than this share of a drop's bytes [cannot be read](drops.md#when-a-file-is-bad).
    """
    kafka: KafkaSettings | None = Field(default=None, exclude=True)
    """A [Kafka topic](drops.md#from-kafka) to take records from. These settings hold credentials, so no build records
    them."""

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
    """About how many tokens to keep, such as `1B`. The count is estimated from up to 4,000 documents of each source."""
    fraction: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of the documents to keep. Give either this or `tokens`."""
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0
    """The sample's seed. Change it to draw another sample."""

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        if (self.tokens is None) == (self.fraction is None):
            raise ValueError("give either `tokens`, such as 1B, or `fraction`, such as 0.01")
        return self


class TopSettings(Section):
    by: str = Field(min_length=1, json_schema_extra=PRIVATE)
    """The SQL expression to rank documents by, such as `quality_score`. The highest values are kept."""
    tokens: Count | None = None
    """The most tokens to keep, such as `10B`."""
    fraction: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of the documents to keep. Give either this or `tokens`."""
    per: Literal["source", "language"] | None = None
    """Ranks each source or each language separately, and applies `tokens` or `fraction` to each."""

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        if (self.tokens is None) == (self.fraction is None):
            raise ValueError("give either `tokens`, such as 10B, or `fraction`, such as 0.1")
        return self


class TokenizerSettings(Section):
    name: str = Field(default="openai-community/gpt2", min_length=1)
    """A name on the Hugging Face Hub, or a tokenizer.json or its folder. `bytes` makes each byte a token and needs no
    download. `none` publishes no tokens."""
    revision: str | None = None
    """The revision to download, if `name` is on the Hugging Face Hub."""
    bos: bool | int | str | None = None
    """The token that begins each document, as text or an id. `true` adds the tokenizer's own, and `false` adds none. By
    default the tokenizer's files decide."""
    eos: int | str | None = None
    """The token that ends each document, as text or an id. By default the tokenizer's files decide."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": "none"} if value is None else {"name": value} if isinstance(value, str) else value


class LabelSettings(Section):
    source: Name
    """The source that holds the table of labels. It must have `modality: table`."""
    of: Name | None = None
    """The source whose documents the labels describe. It may be left out if the dataset has one source."""
    key: str = "id"
    """The table's column that holds the id of the record that each row describes."""
    decimal_comma: bool = False
    """`true` reads `4,5` and `1.203,25` as numbers. Otherwise a column of such values stays text, and the build says
    so."""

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
    """The sources to take documents from, as names or as patterns such as `"*"`. A pattern matches, in order of name,
    the text sources that have drops and have neither `from` nor `from_dataset`."""
    description: str = ""
    """A description for the dataset card, which `lake search` also searches."""
    where: str = Field(default="true", min_length=1, json_schema_extra=PRIVATE)
    """A [SQL condition](recipes.md#selecting-by-condition), in DuckDB's dialect, that a document must meet to be kept.
    """
    prefer: Annotated[tuple[Name, ...], ONE_OR_MORE] = ()
    """The sources [whose copy is kept](dedup.md#which-copy-stays) when documents are duplicates, best first. Without
    it, the order of the drops decides, and then the order of `sources`."""
    top: TopSettings | None = None
    """Keeps only the [highest-ranked documents](recipes.md#selecting-by-rank)."""
    sample: Sample | None = None
    """Keeps only a random sample of the documents."""
    upsample: str | None = Field(default=None, min_length=1, json_schema_extra=PRIVATE)
    """A SQL expression for [how many times an epoch reads](mixes.md#upsampling) each document, from 1 to 100."""
    near_dedup: Annotated[NearDedupAcross | None, SWITCH] = NearDedupAcross()
    """Removes [near copies](dedup.md) across the dataset's sources. It is on by default, and `false` switches it off.
    """
    embeddings: Annotated[EmbeddingSettings | None, SWITCH] = None
    """Computes an [embedding](search.md#embeddings) of each document, for `lake find --like`. `true` uses the default
    model."""
    semantic_dedup: Annotated[SemanticDedupSettings | None, SWITCH] = None
    """`true` removes documents that [mean the same](dedup.md#semantic-dedup) as a kept one. It switches `embeddings` on
    too."""
    decontaminate: Annotated[tuple[EvalSet, ...], ONE_OR_MORE] = ()
    """A list of [eval files](decontamination.md), each a path or a mapping. Documents that contain their items are
    removed."""
    labels: Annotated[tuple[LabelSettings, ...], ONE_OR_MORE] = ()
    """A list of [tables of labels](labels.md) whose columns are attached to the documents."""
    tokenizer: TokenizerSettings = TokenizerSettings()
    """The [tokenizer](tokenizers.md). `tokenizer: bytes` is short for `{name: bytes}`."""
    max_unknown: Share = 0.01
    """The build stops if the tokenizer [cannot encode](tokenizers.md#unknown-text) more than this share of a source's
    characters."""
    control_tokens: dict[str, Annotated[tuple[str, ...], ONE_OR_MORE]] = Field(default_factory=dict)
    """The [control tokens](tokenizers.md#control-tokens) that get their special ids when a document spells them out.
    Map each source's name to a list, or give one list for all sources."""
    chat_template: TemplateSettings | None = None
    """The [template](conversations.md#templates) that renders conversations for tokenizing: `tokenizer` for the
    tokenizer's own, a .jinja file, or a mapping."""
    shard_size: Size = 256_000_000
    """The target size of each published Parquet file, from `1KB` to `1GiB`. Writing a shard takes about five times its
    size in memory."""
    splits: dict[Name, Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    """The share of the documents for each held-out split, such as `{validation: 0.001}`. The rest is `train`."""
    split_by: FieldName | None = None
    """Keeps documents that [share a value](derived.md#splits) in the same split. Give a column, a metadata field, or
    `domain` for the URL's domain."""
    passage_index: Literal["first_use", "publish"] = "first_use"
    """When the [index for text search](search.md#the-index) is made: at the first search, or when a version is
    published."""
    review: Review = "none"
    """With `required`, a build makes a [candidate](review.md), which trainers cannot read until `lake approve`
    publishes it."""
    auto_publish: bool = True
    """Whether [Dagster's sensors](dagster.md#sensors-and-runs) publish a new version when the sources or settings
    change. `lake build` publishes either way."""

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
    """The folder or bucket URL where new files arrive. By default it is `inbox` under `storage`."""
    raw: str | None = None
    """The folder or bucket URL for the original files. By default it is `raw` under `storage`."""
    curated: str | None = None
    """The folder or bucket URL for the stages' outputs. By default it is `curated` under `storage`."""
    published: str | None = None
    """The folder or bucket URL for published versions. By default it is `published` under `storage`."""
    runs: str | None = None
    """The folder or bucket URL for the reports of training jobs. By default it is `runs` under `storage`."""


class Retention(Section):
    """`lake gc` withdraws the versions that are past both, unless a run or a mix has used them."""

    days: Annotated[float, Field(ge=0)]
    """How many days old a version must be before it can be withdrawn."""
    versions: Annotated[int, Field(ge=1)] = 1
    """How many of each dataset's newest versions are always kept."""


class ErasureSettings(Section):
    max_share: Annotated[float, Field(gt=0, le=1)] | None = 0.05
    """An [erasure](erasure.md#procedure) of more than this share of the lake's records must be confirmed with
    `--expect`. 1 switches the guard off."""


class LakeSettings(Section):
    storage: str = "."
    """Where the lake keeps its data: a folder, `s3://bucket/prefix`, or [another cloud's location](clouds.md). Each of
    the five [zones](architecture.md#zones) is a folder in it."""
    zones: Zones = Zones()
    """Puts single zones somewhere other than `storage`."""
    catalog: str = Field(default="sqlite:///catalog.db", repr=False)
    """The URL of the SQL database that indexes drops, versions and runs: SQLite or
    [PostgreSQL](deployment.md#postgresql)."""
    engine: Literal["local", "ray"] = "local"
    """What runs a build's tasks: processes on this machine, or a [Ray cluster](deployment.md#ray)."""
    s3: S3Settings = S3Settings()
    """Storage classes, encryption and retries on [S3](deployment.md#s3)."""
    ray: RaySettings = RaySettings()
    """How to reach the [Ray cluster](deployment.md#ray), with `engine: ray`."""
    iceberg_catalogs: dict[Name, IcebergCatalog] = Field(default_factory=dict)
    """Other [REST or Glue catalogs](clouds.md#iceberg-catalogs) to register the datasets' Iceberg tables in, by name.
    """
    lineage: LineageSettings = LineageSettings()
    """Where [OpenLineage events](lineage.md#openlineage) go, and how large the UI's lineage graph may be."""
    signing_key: str = ".keys/signing.pem"
    """The file of the [private key](history.md#keys) that signs your changes. It must be outside the zones."""
    region: Name | None = None
    """The [region](policy.md#regions) of the lake's storage and machines, such as `eu`. Only an admin can change it."""
    policy: Policy = Policy()
    """[Rules for the whole lake](policy.md), which only an admin can change."""
    scrub_schedule: Annotated[str, AfterValidator(check_cron)] | None = None
    """When Dagster [checks every file](backup.md#scrubbing) for damage, as five cron fields in UTC: `"0 3 * * 0"`."""
    retention: Retention | None = None
    """Lets [`lake gc`](proof.md#lake-gc---yes) withdraw old versions. A version is withdrawn only if it is past both
    limits and no run, mix or source has used it."""
    erasure: ErasureSettings = ErasureSettings()
    """A guard against erasing too much by mistake."""
    require_run: bool = False
    """`true` makes it an error to read tokens, pictures or documents outside a [recorded training
    run](lineage.md#recording-a-run)."""
    settle_seconds: Annotated[float, Field(ge=0)] = 5
    """How many seconds a drop in the [inbox](drops.md#through-the-inbox) must stay unchanged before the lake takes it.
    """
    sources: dict[Name, SourceSettings] = Field(default_factory=dict)
    """Each source's settings, under its name. A source that is not listed here gets the defaults."""
    datasets: dict[Name, DatasetSettings] = Field(default_factory=dict)
    """Each dataset's settings, under its name. A dataset selects from sources, and is published as numbered versions.
    """
    mixes: dict[Name, MixSettings] = Field(default_factory=dict)
    """Each [mix](mixes.md), under its name. A mix combines versions of datasets, and gives each a share of the tokens.
    """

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

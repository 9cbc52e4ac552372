"""Every stage, in order. To add one, write it in a folder of its own and give it a line here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import pyarrow as pa

from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.stage import Stage, published_columns
from lake_core.settings.embeddings import EmbeddingSettings
from lake_core.settings.model import DatasetSettings, SourceSettings
from lake_core.settings.stages import StageEntry
from lake_core.stages.chat.stage import Templated
from lake_core.stages.decontaminate.stage import decontamination_stage
from lake_core.stages.dedup.held_out import OUTPUT as HELD_OUT_COPIES
from lake_core.stages.dedup.policy import Signatures
from lake_core.stages.dedup.stages import CopiesAcrossSources, ExactCopies, NearCopies
from lake_core.stages.extract.stage import Extraction, Raw
from lake_core.stages.filters.language import Language
from lake_core.stages.functions.definition import PLACES, Declaration
from lake_core.stages.functions.users import Declared, UserStage
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.modality import Modality
from lake_core.stages.opt_outs.stage import opt_outs_stage
from lake_core.stages.paragraphs.stage import RepeatedParagraphs
from lake_core.stages.privacy.pictures import PictureScreening
from lake_core.stages.privacy.stage import ScreeningStage, screening_stage
from lake_core.stages.select.expression import Expression
from lake_core.stages.select.labelled import LabelledWhere, TableOfLabels
from lake_core.stages.select.placement import Splits
from lake_core.stages.select.top import Places, Top
from lake_core.stages.select.upsample import Upsample
from lake_core.stages.select.where import Where
from lake_core.stages.semantic.dedup import SemanticCopies
from lake_core.stages.semantic.model import EmbeddingModel
from lake_core.stages.semantic.stage import Embedded
from lake_core.stages.shards.labels_stage import Labels
from lake_core.stages.shards.rows import UNKNOWN_LICENSE, RowShape
from lake_core.stages.shards.stage import Shards
from lake_core.stages.shards.tokenizer import Tokenizer
from lake_format.errors import SettingsError
from lake_format.names import did_you_mean
from lake_format.schema import COPIES, GENRE, IMAGES, LOSS_MASK, PARENTS, REPEATS

Context = TypeVar("Context")

RAW, PUBLISHED = Raw.name, "published"  # the two ends, which landing and publishing carry out


@dataclass(frozen=True)
class Registered(Generic[Context]):
    name: str
    make: Callable[[Context], Stage | None]  # None where the settings leave it nothing to do
    description: str
    optional: bool = False  # whether it is an asset only where it is used


@dataclass(frozen=True)
class Source:
    """What a source's stage is made from."""

    name: str
    settings: SourceSettings
    artifacts: Artifacts
    stages: tuple[Stage, ...] = ()  # those before it
    inherited: Mapping[str, str] | None = None  # with `from_dataset`: the columns that its drops add

    @property
    def modality(self) -> Modality:
        return MODALITIES[self.settings.modality]

    @property
    def signatures(self) -> type[Signatures] | None:
        return self.modality.signatures

    @property
    def screening(self) -> ScreeningStage:
        return next(stage for stage in self.stages if isinstance(stage, ScreeningStage))


@dataclass(frozen=True)
class Dataset:
    """What a dataset's stage is made from, for one of its sources or tables."""

    name: str
    settings: DatasetSettings
    artifacts: Artifacts
    tokenizer: Tokenizer | None
    sources: Sequence[Source]  # all that hold documents
    columns: Mapping[str, str]  # those that the stages of any of them add
    source: Source

    @property
    def shape(self) -> RowShape:
        source, columns = self.source, published_columns(self.source.stages)
        splits = Splits.of(self.settings, source.settings, columns)
        control_tokens = self.settings.control_tokens_of(source.name)
        tokenizer = self.tokenizer and replace(self.tokenizer, control_tokens=control_tokens)
        shape = RowShape(source.name, source.modality.name, source.settings.license, splits, tokenizer, columns)
        rows_have_one = source.settings.license_field or source.settings.from_dataset
        for_all = source.settings.license != UNKNOWN_LICENSE and not rows_have_one
        conversations = source.settings.has_conversations and "rejected" in columns  # an old version may lack it
        return replace(shape, conversations=conversations, license_for_all=for_all)

    @property
    def common_shape(self) -> RowShape:
        """As SQL in its settings sees a document: with null for the columns of other sources' stages."""
        return replace(self.shape, columns=self.columns)

    @property
    def rank(self) -> int:
        """Of its source. The copy in a source with a lower one stays."""
        prefer = self.settings.prefer
        return prefer.index(self.source.name) if self.source.name in prefer else len(prefer)

    @property
    def taken(self) -> tuple[str, ...]:
        """The added columns, whose names no label can have."""
        return (*self.columns, LOSS_MASK, *([REPEATS] if self.settings.upsample else []))


def added_columns(sources: Sequence[Source]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for source in sources:
        for name, kind in published_columns(source.stages).items():
            if columns.setdefault(name, kind) != kind:
                raise SettingsError(
                    f"The column `{name}` has one type in `{source.name}` and another in an earlier source. "
                    "Give both the same, or rename one."
                )
    return columns


def _reads_opt_outs(source: Source) -> bool:
    return source.modality.holds_documents and source.settings.opt_outs.action != "ignore"


def _opt_outs(source: Source) -> Stage | None:
    pictures = source.modality.binary is not None
    return opt_outs_stage(source.settings.opt_outs, source.artifacts, pictures) if _reads_opt_outs(source) else None


def _extraction(source: Source) -> Stage:
    settings = source.settings
    return Extraction(
        settings.reading, source.modality, settings.max_unreadable, _reads_opt_outs(source), source.inherited
    )


def _filter(name: str, description: str, optional: bool = False) -> Registered[Source]:
    def make(source: Source) -> Stage | None:
        own = source.modality.filters.get(name)
        return own(source.settings, source.artifacts) if own else None

    return Registered(name, make, description, optional)


def _paragraphs(source: Source) -> Stage | None:
    return RepeatedParagraphs(source.settings.paragraph_dedup) if source.settings.paragraph_dedup else None


def _screening(source: Source) -> Stage:
    own = [stage for stage in source.stages if isinstance(stage, UserStage)]
    added = {name: kind for name, kind in (source.inherited or {}).items() if name != PARENTS} | published_columns(own)
    strings, lists = (tuple(name for name in added if added[name] == kind) for kind in ("string", "list<string>"))
    identified_by = source.modality.identified_by(source.settings)
    column = next((name for name in ("image", IMAGES) if name in identified_by), None)
    is_plain = source.modality.holds_documents and not (own or source.inherited)
    return screening_stage(
        source.settings.pii,
        source.artifacts,
        identified_by,
        strings,
        code=source.settings.kind == "code",
        fields=source.settings.extra_fields if is_plain else None,
        lists=lists,
        pictures=PictureScreening.of(column, source.settings.images) if column else None,
    )


def _exact_copies(source: Source) -> Stage | None:
    return ExactCopies(source.signatures) if source.signatures else None


def _near_copies(source: Source) -> Stage | None:
    signatures, near = source.signatures, source.settings.near_dedup
    return NearCopies(signatures, near) if signatures and near else None


def _templating(dataset: Dataset) -> Stage | None:
    if not (dataset.tokenizer and dataset.tokenizer.template):
        return None
    if not any(one.settings.has_conversations or not one.name for one in dataset.sources):
        raise SettingsError("It has a `chat_template`, and no source has conversations. Set `kind: chat` on those.")
    return Templated(dataset.tokenizer) if dataset.source.settings.has_conversations else None


def _selection(dataset: Dataset) -> Stage | None:
    condition, source = dataset.settings.where.strip(), dataset.source
    if condition.lower() == "true":
        return None
    offered = ["drop", *replace(dataset, source=dataset.sources[0]).common_shape.offered.names]
    labelled = dataset.settings.labels and Expression("where", condition).names_others(offered)
    if source.modality.holds_documents:
        shape = dataset.common_shape
        return LabelledWhere(condition, shape, dataset.taken) if labelled else Where(condition, shape)
    [table] = [table for table in dataset.settings.labels if table.source == source.name]
    return TableOfLabels(table, source.screening, table.of or dataset.sources[0].name) if labelled else None


def _decontamination(dataset: Dataset) -> Stage | None:
    if not dataset.source.modality.holds_documents:
        return None
    pictures = dataset.source.modality.binary is not None
    return decontamination_stage(
        dataset.settings.decontaminate,
        dataset.artifacts,
        dataset.shape.conversations,
        pictures,
        dataset.settings.embeddings,
    )


def _copies_across_sources(dataset: Dataset) -> Stage | None:
    signatures = dataset.source.signatures
    across = dataset.settings.near_dedup if len(dataset.sources) > 1 else None
    if signatures is None:
        return None
    near = dataset.source.settings.near_dedup
    return CopiesAcrossSources(signatures, near, across.threshold if across else None, dataset.rank)


def _embedding(dataset: Dataset) -> Stage | None:
    settings = dataset.settings
    if not ((settings.embeddings or settings.semantic_dedup) and dataset.source.modality.holds_documents):
        return None
    return Embedded(EmbeddingModel.pinned(settings.embeddings or EmbeddingSettings(), dataset.artifacts))


def _semantic_copies(dataset: Dataset) -> Stage | None:
    if not (dataset.settings.semantic_dedup and dataset.source.modality.holds_documents):
        return None
    if dataset.source.modality.binary:
        raise SettingsError("`semantic_dedup` compares texts, and different pictures share captions. Take it out.")
    return SemanticCopies(dataset.settings.semantic_dedup.threshold, dataset.rank)


def _top(dataset: Dataset) -> Stage | None:
    if not (dataset.settings.top and dataset.source.modality.holds_documents):
        return None
    return Top(dataset.name, Places(dataset.settings.top, dataset.common_shape))


def _shards(dataset: Dataset) -> Stage | None:
    if not dataset.source.modality.holds_documents:
        return None
    settings, shape = dataset.settings, dataset.shape
    _check_split_by(shape.splits, dataset.source)
    if settings.upsample:
        if REPEATS in dataset.columns:
            raise SettingsError(f"`upsample` adds the column `{REPEATS}`, and so does a stage. Rename the stage's.")
        offered = dataset.common_shape.offered.append(pa.field(COPIES, pa.int64()))
        shape = replace(shape, upsample=Upsample(settings.upsample, offered))
    return Shards(
        dataset.name, shape, dataset.source.screening, settings.shard_size, settings.sample, settings.max_unknown
    )


def _check_split_by(splits: Splits, source: Source) -> None:
    if not (splits.by and splits.by.column == "metadata" and source.name):
        return
    name, fields = splits.by.name, source.settings.extra_fields
    if not any(f"{name}.".startswith(f"{field}.") for field in fields):
        raise SettingsError(
            f"`split_by` names `{name}`, which is no column of `{source.name}` and none of its `extra_fields`. "
            f"Add it there, or split by `domain`.{did_you_mean(name, [*fields, *published_columns(source.stages)])}"
        )


def _labels(dataset: Dataset) -> Stage | None:
    name, taken = dataset.source.name, dataset.taken
    for table in dataset.settings.labels:
        if name == table.source:
            return Labels(
                dataset.name, taken, table, dataset.source.screening, dataset.sources[0].modality.binary is not None
            )
        if name == (table.of or dataset.sources[0].name):
            return Labels(dataset.name, taken)
    return None


SOURCE_STAGES: tuple[Registered[Source], ...] = (
    Registered(
        RAW, lambda _: Raw(), "The source's files as received. Materializing it lands what is complete in the inbox."
    ),
    Registered("extracted", _extraction, "A document for each record that could be read, with the main text of HTML."),
    _filter("language", "Each document's language, and only the wanted languages."),
    _filter("cleaned", "The documents without their lines that are no running text.", optional=True),
    _filter("heuristics", "The documents that pass the quality rules."),
    _filter("perplexity", "The documents that a KenLM model finds fluent, if the source names one."),
    _filter("classifier", "The documents that a quality classifier accepts, if the source names one."),
    _filter("scores", "The documents with their named scores.", optional=True),
    Registered("opt_outs", _opt_outs, "Which documents their owners have reserved from training."),
    Registered("paragraph_dedup", _paragraphs, "The documents without the lines that earlier ones had.", optional=True),
    Registered("screened", _screening, "The documents with personal data and secrets replaced by placeholders."),
    Registered("exact_dedup", _exact_copies, "The documents that are no copy of an earlier one of their source."),
    Registered("near_dedup", _near_copies, "The documents with no earlier kept one above the similarity threshold."),
)
DATASET_STAGES: tuple[Registered[Dataset], ...] = (
    Registered(Templated.name, _templating, "The conversations that the chat template can render.", optional=True),
    Registered("selected", _selection, "The screened documents that meet the dataset's `where`."),
    Registered("decontaminated", _decontamination, "The documents that hold no item of the dataset's eval sets."),
    Registered(
        "cross_source_dedup", _copies_across_sources, "One copy of each document, over all of the dataset's sources."
    ),
    Registered(Embedded.name, _embedding, "The documents with their embeddings.", optional=True),
    Registered(
        SemanticCopies.name,
        _semantic_copies,
        "The documents that mean something else than any earlier one.",
        optional=True,
    ),
    Registered("top", _top, "The best documents, by the dataset's `top`.", optional=True),
    Registered("shards", _shards, "The sample, tokenized and written as Parquet shards by source and split."),
    Registered("labels", _labels, "The label tables, matched to the published documents.", optional=True),
)
# A user's stage cannot have the name of an asset, of a stage output or of a reason.
TAKEN = {entry.name for entry in SOURCE_STAGES} | {entry.name for entry in DATASET_STAGES}
TAKEN |= {PUBLISHED, "lake_yaml", "pieces", "signatures", "dedup", "ledger", "taken", "erased", "places", REPEATS}
TAKEN |= {HELD_OUT_COPIES}
# A user's stage that runs before screening also runs before paragraph dedup, so that it removes no only copy.
_RUNS_BEFORE = {"screened": "paragraph_dedup"}


def source_stages(
    name: str, settings: SourceSettings, artifacts: Artifacts, inherited: Mapping[str, str] | None = None
) -> Source:
    """The source with the stages that it configures, its user's among them."""
    source = Source(name, settings, artifacts, inherited=inherited)
    own = list(_declared(source))
    for entry in SOURCE_STAGES:
        for declared in (one for one in own if _place(one.declaration) == entry.name):
            editable = "messages" if "messages" in source.modality.identified_by(settings) else "text"
            user_stage = declared.stage(source.stages, TAKEN, editable, not source.modality.binary, artifacts)
            source = replace(source, stages=(*source.stages, user_stage))
        if stage := entry.make(source):
            source = replace(source, stages=(*source.stages, stage))
    return source


def check_columns(source: Source) -> None:
    """For present settings. An old version may have a user's column of such a name."""
    for stage in source.stages:
        if GENRE in stage.columns and not isinstance(stage, Language):
            raise SettingsError(f"The lake has its own column `{GENRE}`. Rename that of `{stage.name}`.")
        if PARENTS in stage.columns and not isinstance(stage, Extraction):
            raise SettingsError(f"The lake has its own column `{PARENTS}`. Rename that of `{stage.name}`.")


def _place(declared: Declaration) -> str:
    return _RUNS_BEFORE.get(declared.before, declared.before)


def _declared(source: Source) -> Iterator[Declared]:
    for name in source.settings.filters:
        yield replace(Declared.of(StageEntry(stage=name), source.artifacts), setting="filters")
    place = 0
    for entry in () if source.settings.from_dataset else source.settings.stages:  # those make its drops
        if not source.modality.holds_documents:
            raise SettingsError(f"The stage {entry.stage} needs documents, and `{source.name}` is a table.")
        declared = Declared.of(entry, source.artifacts)
        if PLACES.index(declared.declaration.before) < place:
            raise SettingsError(
                f"The stage {entry.stage} runs before `{declared.declaration.before}`, and so before a stage that "
                "is listed ahead of it. List them in the order in which they run."
            )
        place = PLACES.index(declared.declaration.before)
        yield declared


def in_full(stages: Sequence[Stage]) -> list[str]:
    """The names of a source's stages, with the built-in ones that it skips in their places."""
    own = [stage for stage in stages if isinstance(stage, UserStage)]
    names = []
    for entry in SOURCE_STAGES:
        names += [stage.name for stage in own if _place(stage.declared) == entry.name]
        if not entry.optional or any(stage.name == entry.name for stage in stages):
            names.append(entry.name)
    return names

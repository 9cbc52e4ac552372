"""The first two stages: `raw`, a source's files as they landed, and `extracted`, their records as documents."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key
from lake_core.base.parallel import batched
from lake_core.base.words import plural
from lake_core.runtime.chunk_lists import ChunkList, ChunkPage
from lake_core.runtime.chunks import Chunk
from lake_core.runtime.one_pass import Queue, Step, serve_queues
from lake_core.runtime.stage import Stage
from lake_core.runtime.statistics import Statistics, add_counts
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.runtime.workspace import Workspace
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract import contract
from lake_core.stages.extract.extraction import (
    STAGE,
    TASK_BYTES,
    UNREADABLE_BYTES,
    TaskInput,
    extract,
    extraction_key,
    split_drop,
)
from lake_core.stages.extract.remarks import EMPTY_FILE, NO_MAIN_TEXT, PAGES_WITHOUT_TEXT, warnings
from lake_core.stages.images.screening_models import TextModels
from lake_core.stages.modality import Modality
from lake_format.errors import LakeError
from lake_format.schema import CHAT_COLUMNS, CONVERSATION_COLUMNS
from lake_format.storage import Store

# Rules that remove what lies beside the documents, and not a document.
NO_DOCUMENT = ("skipped", "not_a_page", "caption")
PAGE_TASKS = 128
_HELPERS_A_FILE = 16  # more than one reader can keep busy
_BAD_FILES = {
    contract.NO_PICTURE: "Their pictures cannot all be placed. `lake ledger` has each one's cause.",
    "unreadable": "They cannot be read. `lake preview` says what is wrong with each.",
    "too_large": "They are past a limit of their format, which `lake preview` names. Split the files.",
    contract.UNDECODABLE: "Their text cannot be decoded. Run OCR on a PDF whose text layer has no map to Unicode, and "
    "export other files again as UTF-8.",
}
_NO_TEXT = {
    EMPTY_FILE: "The files are empty. Check the copy or the download that made them.",
    NO_MAIN_TEXT: "The pages have no main text, as when a script writes it. Another `extractor` may find some.",
    PAGES_WITHOUT_TEXT: "The PDFs have no text layer. Set `ocr: true` on the source to read their scans.",
}


class SourceError(LakeError):
    """A source cannot go into a version as it is."""


@dataclass(frozen=True)
class Raw(Stage):
    name = "raw"
    version = 1

    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    def identity(self) -> Mapping[str, Any]:
        return {}

    def plan(self, inputs: Inputs) -> Work:
        return Work(inputs, inputs.chunks)

    def run(self, work: Work) -> StageResult:
        drops = work.chunks.drops
        files, size = sum(drop.files for drop in drops), sum(drop.bytes for drop in drops)
        return StageResult(work.chunks.key, work.chunks, [Statistics(files, files, size, size)])


@dataclass(frozen=True)
class Extraction(Stage):
    name = STAGE
    version = contract.VERSION

    settings: ReadingSettings
    modality: Modality
    max_unreadable: float
    signals: bool = False  # whether it notes what records say about training
    inherited: Mapping[str, str] | None = None  # the columns that its drops add, if they are made from a version
    publishes_pictures: bool = True  # of conversations; false for a version that has no column for them

    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    @property
    def writes(self) -> tuple[str, ...]:
        content: tuple[str, ...] = (
            "text",
            "messages",
            "metadata",
            self.modality.content,
            *[contract.SIGNALS] * self.signals,
        )
        content += () if self.inherited is None else contract.SCORES
        return ("detail", "key", "source_id", "url", "license", contract.GIVEN_SPLIT, *content, *self.columns)

    @property
    def columns(self) -> Mapping[str, str]:
        own = CHAT_COLUMNS if self.publishes_pictures else CONVERSATION_COLUMNS
        return (own if self.settings.has_conversations else {}) | {**(self.inherited or {})}

    @property
    def libraries(self) -> tuple[str, ...]:
        return contract.libraries(self.settings)

    def identity(self) -> Mapping[str, Any]:
        return self.settings.identity() | {"max_unreadable": self.max_unreadable, "signals": self.signals}

    def setting_behind(self, rule: str) -> str:
        if self.inherited is not None:
            return "chat" if self.settings.has_conversations else "from_dataset"
        return "modality" if rule in NO_DOCUMENT else "chat" if self.settings.has_conversations else "text_field"

    def advice(self, rule: str, statistics: Sequence[Statistics]) -> str | None:
        """For records that no field's name would have saved."""
        counts = add_counts(one.counts for one in statistics)
        lost = sum(one.removed.get(f"{STAGE}:{rule}", 0) for one in statistics)
        if rule in _BAD_FILES:
            notes = [note for one in statistics for note in one.notes][:2]
            return " ".join(f"In {note.rstrip('.')}." for note in notes) or _BAD_FILES[rule]
        return next(
            (said for key, said in _NO_TEXT.items() if rule == "no_text" and counts.get(key, 0) * 2 > lost), None
        )

    def warm_up(self) -> None:
        from lake_core.stages.extract.main_text import check_extractor

        check_extractor(self.settings.extractor)
        if self.settings.ocr:
            TextModels.pinned().reader()

    def task_inputs(self, workspace: Workspace, drop: Drop) -> list[TaskInput]:
        return split_drop(workspace, self.settings, self.modality, drop, self.signals)

    def plan(self, inputs: Inputs) -> Work:
        return Work.to_finish(inputs, _Extracted(inputs.chunks, self), (self.max_unreadable, inputs.source))

    def run(self, work: Work) -> StageResult:
        for batch in batched(self._unfinished_pages(work), work.pages_at_once):
            items = [item for _, own in batch for item in own]
            made = iter(_extract_all(work, items))
            pages = []
            for page, own in batch:
                chunks = chain.from_iterable(islice(made, len(own)))
                pages.append(replace(page, chunks=tuple(chunks)))
            work.chunks.finish(pages)
        assert work.total
        work.total.add_new_drops(partial(self._remarks, work.inputs.source))
        return work.result()

    def _unfinished_pages(self, work: Work) -> Iterator[tuple[ChunkPage, list[TaskInput]]]:
        """Each without its chunks, and with the input of the tasks that make them."""
        for drop, start in work.unfinished.items():
            pages = _in_pages(self.task_inputs(work.workspace, work.chunks.drops[drop]))
            for number in range(start, len(pages)):
                yield ChunkPage(drop, number, len(pages), ()), pages[number]

    def _remarks(self, source: str, drop: Drop, statistics: Statistics) -> list[str]:
        share, most = (
            min(1, statistics.counts.get(UNREADABLE_BYTES, 0) / max(drop.bytes, 1)),
            self.max_unreadable,
        )
        notes = " ".join(f"In {note.rstrip('.')}." for note in statistics.notes)
        if share > most:
            raise SourceError(
                f"{share:.0%} of drop {drop.name} of `{source}` is unreadable, and `max_unreadable` is "
                f"{most:g}. {notes} A landed file stays in its drop, also when a good copy "
                "lands later. So set it aside, and land the good copy if there is one: "
                f"lake set-aside {drop.source} {shlex.quote(drop.name)} [--file NUMBER]"
            )
        remarks = list(warnings(f"drop {drop.name} of `{source}`", {**statistics.removed, **statistics.counts}))
        if not (count := statistics.counts.get("unreadable")):
            return remarks
        parts = plural(count, "unreadable part")
        return [f"The ledger has {parts} from drop {drop.name} of `{source}`. {notes}", *remarks]


@dataclass(frozen=True)
class StoredTurns(Extraction):
    """Of an old version that has each conversation's turns as they landed, and none of its further columns."""

    @property
    def columns(self) -> Mapping[str, str]:
        return {}

    def task_inputs(self, workspace: Workspace, drop: Drop) -> list[TaskInput]:
        raise LakeError("this release reads conversations into another form than the version has.")


class _Extracted(ChunkList):
    def __init__(self, landed: ChunkList, stage: Extraction) -> None:
        super().__init__(landed, STAGE, extraction_key(stage.settings, stage.signals))
        self.content = stage.modality.content

    def key_of(self, drop: int) -> str:
        """An erasure blanks the outputs where they are, so they need not be read from raw again."""
        return cache_key(self.identity, self.drops[drop].digest, self.drops[drop].left_out)


def _extract_all(work: Work, items: Sequence[TaskInput]) -> list[list[Chunk]]:
    """Workers that have nothing left to read take over the later stages from those that read long files."""
    engine, store, long = work.workspace.engine, work.chunks.store, [item.key for item in items if item.is_long]
    if not (long and work.steps and engine.workers > 1):
        return engine.map(STAGE, partial(extract, store, steps=work.steps), items)
    helpers = [None] * min(engine.workers, _HELPERS_A_FILE * len(long))
    with work.workspace.scratch() as scratch:
        made = engine.map(STAGE, partial(_extract_or_help, store, scratch, work.steps, long), [*items, *helpers])
    return made[: len(items)]


def _extract_or_help(
    store: Store, scratch: Store, steps: Sequence[Step], long: Sequence[str], item: TaskInput | None
) -> list[Chunk]:
    if item is None:
        serve_queues(scratch, long, steps)
        return []
    if not item.is_long:
        return extract(store, item, steps)
    queue = Queue(scratch, item.key)
    chunks = extract(store, item, steps, queue)
    queue.close()
    return chunks


def _in_pages(items: Sequence[TaskInput]) -> list[list[TaskInput]]:
    pages: list[list[TaskInput]] = [[]]
    size = 0
    for item in items:
        if len(pages[-1]) == PAGE_TASKS or size >= PAGE_TASKS * TASK_BYTES:
            pages.append([])
            size = 0
        pages[-1].append(item)
        size += item.bytes
    return pages

"""Cutting a drop's files into tasks, each of which reads its files into chunks of documents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.drop import Drop, MadeFrom
from lake_core.base.keys import cache_key, library_versions
from lake_core.runtime.chunks import BASE_COLUMNS, ERASED, Chunk, StageOutput, kept_in_memory, output_path, write_output
from lake_core.runtime.markers import marker_path, read_marker, write_marker
from lake_core.runtime.one_pass import Queue, Step, run_steps
from lake_core.runtime.parents import ParentShard
from lake_core.runtime.statistics import Stopwatch, compare, count_values
from lake_core.runtime.workspace import Workspace
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract import contract
from lake_core.stages.extract.captions import Lookup, caption_files, plan_lookups
from lake_core.stages.extract.contract import Draws, RecordRange
from lake_core.stages.extract.input_file import InputFile
from lake_core.stages.extract.picture_files import PictureFiles, is_picture_file
from lake_core.stages.extract.raw import Landed
from lake_core.stages.extract.remarks import NO_URL
from lake_core.stages.images.screening_models import TextModels
from lake_core.stages.modality import Modality
from lake_format.schema import IMAGES, column_type
from lake_format.shard import bytes_in_lists
from lake_format.storage import Store

STAGE = "extracted"
SET_ASIDE = "set_aside"
UNREADABLE_BYTES = "unreadable_bytes"

TASK_BYTES = 16 << 20  # of raw files
TASK_FILES = 2000
CHUNK_BYTES = 20 << 20  # of documents
CHUNK_ROWS = 50_000
_NOTES = 5
_NOTED = contract.UNREADABLE | {"too_large", contract.UNDECODABLE, contract.NO_PICTURE}


@dataclass(frozen=True)
class Part:
    landed: Landed
    piece: RecordRange | None = None
    caption: Landed | None = None
    draws: Draws | None = None
    lookup: Lookup | None = None
    is_caption: bool = False
    pictures: PictureFiles | None = None

    @property
    def number(self) -> int:
        return self.landed.number

    @property
    def where(self) -> str:
        return f"drop {self.landed.drop.name}, file {self.number}"

    def opened(self) -> InputFile:
        """A file that is read in pieces was checked when it was cut. One that is sampled is not checked."""
        file = self.landed.file
        content = self.landed.open if self.piece or self.draws else self.landed.in_memory()
        caption = self.caption.in_memory() if self.caption else None
        suffix = contract.suffix_of(self.caption.file.name) if self.caption else ""
        read = InputFile(self.number, file.name, file.bytes, content, self.piece, caption, self.draws, file.edition)
        read = replace(read, pictures=self.pictures) if self.pictures else read
        return replace(
            read, describes=file.describes, caption_suffix=suffix, lookup=self.lookup, is_caption=self.is_caption
        )

    @property
    def captioned_by(self) -> list[int]:
        """The numbers of the other files that are read with it."""
        sidecar = [self.caption.number] if self.caption else []
        return sidecar + [table.number for table in (self.lookup.tables if self.lookup else ())]


def extraction_key(settings: ReadingSettings, signals: bool) -> str:
    libraries = library_versions(contract.libraries(settings))
    models = TextModels.pinned().hashes if settings.ocr else ()
    return cache_key(STAGE, contract.VERSION, settings.identity(), libraries, *[contract.SIGNALS] * signals, *models)


def parts_of(workspace: Workspace, settings: ReadingSettings, modality: Modality, drop: Drop) -> list[Part]:
    """Each of a drop's files, whole."""
    files, aside = workspace.history.listing(drop.folder), set(drop.set_aside)
    rewritten = workspace.history.hashes(file.path for file in files)
    landed = [Landed(workspace.raw, drop, n, file, file.hash_now(rewritten)) for n, file in enumerate(files)]
    names, held = [file.name for file in files], {file for file, _, _ in drop.held}
    if settings.has_conversations and any(map(is_picture_file, names)):
        left_out, own = aside | held, (one for one in landed if is_picture_file(one.file.name))
        pictures = PictureFiles({one.file.name: None if one.number in left_out else one.checked for one in own})
        return [Part(one, pictures=None if one.file.name in pictures.files else pictures) for one in landed]
    if not modality.sidecars:
        return [Part(one) for one in landed]
    pairs = contract.pair_captions(names)
    captions = {image: landed[at] for image, at in pairs.items() if at not in aside and at not in held}
    lookups = plan_lookups(names, lambda at: None if at in aside else landed[at].as_table())
    used = caption_files(names, lookups)
    return [Part(one, None, captions.get(at), None, lookups.get(at), at in used) for at, one in enumerate(landed)]


def split_drop(
    workspace: Workspace, settings: ReadingSettings, modality: Modality, drop: Drop, signals: bool
) -> list["TaskInput"]:
    parts, aside = parts_of(workspace, settings, modality, drop), set(drop.set_aside)
    identity = extraction_key(settings, signals)
    large = [part for part in parts if part.landed.file.bytes > TASK_BYTES * 1.5 and part.number not in aside]
    cuts = workspace.engine.map("planning", partial(_cut, workspace.outputs), large)
    pieces = {part.number: own for part, own in zip(large, cuts, strict=True)}
    groups: list[list[Part]] = []
    size = TASK_BYTES
    for part in parts:
        if part.number in pieces:
            groups += [[replace(part, piece=piece)] for piece in pieces[part.number]]
            size = TASK_BYTES
            continue
        if size + part.landed.file.bytes > TASK_BYTES or not groups or len(groups[-1]) == TASK_FILES:
            groups.append([])
            size = 0
        groups[-1].append(part)
        size += part.landed.file.bytes
    tasks = []
    for own in map(tuple, groups):
        left_out = tuple(part.number for part in own if part.number in aside)
        read = {number for part in own for number in (part.number, *part.captioned_by)}
        held = tuple((file, record) for file, record, _ in drop.held if file in read)
        key = cache_key(identity, drop.digest, (*left_out, *held), [(p.number, p.piece, p.captioned_by) for p in own])
        if any(part.pictures for part in own):
            key = cache_key(key, drop.left_out)
        task = TaskInput(settings, modality, drop.folder, drop.name, key, own, left_out, held, signals)
        tasks.append(replace(task, parent=ParentShard.of(drop.made_from, workspace.versions)))
    return tasks


def _cut(store: Store, part: Part) -> list[RecordRange]:
    """Check a large file, and find where it can be split among workers."""
    from lake_core.stages.extract.files import plan_pieces

    landed = part.landed
    landed.check()
    marker = marker_path(landed.drop.folder, "pieces", cache_key(contract.VERSION, landed.number, TASK_BYTES))
    if found := read_marker(store, marker):
        return [RecordRange(**piece) for piece in found]
    with landed.open() as file:
        pieces = plan_pieces(file, landed.file.name, TASK_BYTES)
    write_marker(store, marker, pieces)
    return pieces


@dataclass(frozen=True)
class TaskInput:
    """The files, or the piece of a file, that one task reads."""

    settings: ReadingSettings
    modality: Modality
    folder: str
    drop: str
    key: str
    parts: tuple[Part, ...]
    set_aside: tuple[int, ...]
    held: tuple[tuple[int, int], ...]
    signals: bool
    parent: ParentShard | None = None

    @property
    def made_from(self) -> MadeFrom | None:
        return self.parts[0].landed.drop.made_from

    @property
    def where(self) -> str:
        return Chunk(self.folder, self.drop, (self.parts[0].number, self.parts[-1].number), 0, 0, ()).where

    @property
    def is_long(self) -> bool:
        """Whether it reads a large file that could not be split."""
        return self.parts[0].piece == RecordRange()

    @property
    def bytes(self) -> int:
        return sum(TASK_BYTES if part.piece else part.landed.file.bytes for part in self.parts)


def extract(store: Store, task: TaskInput, steps: Sequence[Step] = (), queue: Queue | None = None) -> list[Chunk]:
    """Each chunk goes on through the `steps`, here or on a worker that serves the queue."""
    marker = marker_path(task.folder, STAGE, task.key)
    found = read_marker(store, marker)
    if found is not None:
        return [Chunk.from_json(chunk) for chunk in found]
    chunks, watch = [], Stopwatch()
    for table in _tables(task):
        with kept_in_memory():
            chunks.append(_write(store, task, table, watch))
            if not (queue and queue.offer(chunks[-1])):
                run_steps(steps, chunks[-1])
        watch = Stopwatch()
    write_marker(store, marker, chunks)
    return chunks


def _tables(task: TaskInput) -> Iterator[pa.Table]:
    from lake_core.stages.extract.derived import derived_documents
    from lake_core.stages.extract.documents import document_schema, read_documents

    files = (part.opened() for part in task.parts if part.number not in task.set_aside)
    pending: list[pa.RecordBatch] = []
    size = rows = 0
    schema = document_schema(task.settings, task.modality, task.signals)
    if task.made_from:
        more = {contract.GIVEN_SPLIT: "string", **dict.fromkeys(contract.SCORES, "float"), **task.made_from.columns}
        schema = pa.schema([*schema, *((name, column_type(kind)) for name, kind in more.items())])
        read = derived_documents(files, schema, task.parent, frozenset(task.held))
    else:
        read = read_documents(files, task.settings, task.modality, frozenset(task.held), task.signals)
    for batch in (one.slice(at, CHUNK_ROWS) for one in read for at in range(0, len(one), CHUNK_ROWS)):
        pending.append(batch)
        size, rows = size + batch.nbytes, rows + len(batch)
        if size >= CHUNK_BYTES or rows >= CHUNK_ROWS:
            yield pa.Table.from_batches(pending)
            pending, size, rows = [], 0, 0
    if rows:
        yield pa.Table.from_batches(pending)
    if task.set_aside:
        notes = [{"file": n, "record": 0, "reason": SET_ASIDE, "raw_bytes": 0, "key": 0} for n in task.set_aside]
        yield pa.Table.from_pylist(notes, schema)


def _with_given(task: TaskInput, documents: pa.Table) -> pa.Table:
    """With the split and the licence that each file landed with. A record's own licence comes first."""
    files = [part.landed.file for part in task.parts]
    places = pc.index_in(documents["file"], pa.array([part.number for part in task.parts], pa.int32()))
    splits = pa.array([file.split for file in files], pa.string()).take(places)
    licences = pa.array([file.license for file in files], pa.string()).take(places)
    licences = pc.coalesce(documents["license"], pc.if_else(documents["reason"].is_null(), licences, None))
    documents = documents.set_column(documents.column_names.index("license"), "license", licences)
    return documents.append_column(contract.GIVEN_SPLIT, splits)


def _write(store: Store, task: TaskInput, documents: pa.Table, watch: Stopwatch) -> Chunk:
    # Erased records take no room, so extracting again may cut elsewhere. A key must always mean the same records.
    key = cache_key(task.key, documents["file"][0].as_py(), documents["record"][0].as_py(), len(documents))
    documents = documents if task.made_from else _with_given(task, documents)
    rules, raw_bytes = documents["reason"], documents["raw_bytes"]
    is_whole = pc.or_(pc.equal(rules, ERASED), pc.match_substring(rules, ":"))  # it names the stage that made the drop
    reasons = pc.if_else(is_whole, rules, pc.binary_join_element_wise(STAGE, rules, ":"))
    sizes = pc.binary_length(documents[task.modality.content]).cast(pa.int64())
    if task.settings.has_conversations:
        sizes = pc.add(sizes, bytes_in_lists(documents[IMAGES]))
    base = pa.table([documents["file"], documents["record"], reasons, pc.fill_null(sizes, 0)], BASE_COLUMNS)
    columns = [name for name in documents.column_names if name not in (*BASE_COLUMNS, "raw_bytes", contract.REMARKS)]
    table = pa.table(base.columns + documents.select(columns).columns, [*BASE_COLUMNS, *columns])
    write_output(store, output_path(task.folder, STAGE, key), table)

    bad = raw_bytes.filter(pc.is_in(rules, pa.array(sorted(contract.UNREADABLE))))
    noted = documents.select(["file", "record", "detail"]).filter(pc.is_in(rules, pa.array(sorted(_NOTED))))
    landed = pa.table({"reason": pa.nulls(len(base), pa.string()), "size": raw_bytes})
    counts = {UNREADABLE_BYTES: pc.sum(bad, min_count=0).as_py(), "unreadable": len(noted)} if len(noted) else {}
    if task.signals and (policies := pc.sum(pc.match_substring(documents[contract.SIGNALS], "\n")).as_py()):
        counts[contract.POLICIES] = policies
    if held_out := pc.count(documents[contract.GIVEN_SPLIT].filter(rules.is_null())).as_py():
        counts[contract.HELD_OUT] = held_out
    counts |= count_values(pc.list_flatten(documents[contract.REMARKS]))
    if without_url := documents["url"].filter(rules.is_null()).null_count:
        counts[NO_URL] = without_url
    statistics = replace(
        compare(landed, base),
        counts=counts,
        notes=["file {file}, record {record}: {detail}".format(**row) for row in noted.slice(0, _NOTES).to_pylist()],
    )
    output = StageOutput(STAGE, key, tuple(columns), watch.stamp(statistics))
    files = documents["file"][0].as_py(), documents["file"][-1].as_py()
    return Chunk(
        task.folder, task.drop, files, len(base), max(statistics.bytes_in, statistics.bytes_out // 4), (output,)
    )

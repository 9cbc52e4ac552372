"""What a source does with its parent's documents: `generate`, and then its stages in order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from lake_core.base.keys import cache_key
from lake_core.base.tasks import Needs
from lake_core.derivation.functions import Function
from lake_core.derivation.prompts import STAGE as GENERATE
from lake_core.derivation.prompts import Prompt, Request
from lake_core.derivation.records import MadeFile, RecordWriter
from lake_core.derivation.replies import Replies
from lake_core.derivation.rows import BOOKKEEPING, Row, RowGroups
from lake_core.runtime.answers import Answers
from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.stage import stage_key
from lake_core.settings.model import SourceSettings
from lake_core.stages.functions.definition import checked_column
from lake_core.stages.functions.document import OWN_COLUMNS
from lake_core.stages.functions.users import Declared
from lake_core.stages.registry import TAKEN
from lake_format.errors import SettingsError
from lake_format.manifest import Manifest
from lake_format.schema import (
    CHAT_COLUMNS,
    CONVERSATION_COLUMNS,
    GENRE,
    LOSS_MASK,
    OPT_OUT,
    PARENTS,
    REPEATS,
    shard_schema,
    type_name,
)
from lake_format.storage import Store

VERSION = 1
_SCALARS = {"str": "string", "int": "int64", "float": "double", "bool": "bool"}
_TYPE_NAMES = _SCALARS | {f"list[{python}]": f"list<{name}>" for python, name in _SCALARS.items()}


@dataclass(frozen=True)
class Maker:
    """It is pickled to workers."""

    given: tuple[str, ...]  # the parent's columns that are read
    types: Mapping[str, str]  # of all that a row may have
    honors_opt_outs: bool
    prompt: Prompt | None
    functions: tuple[Function, ...]
    writer: RecordWriter
    replies: Replies | None = None  # once it has its stores

    @classmethod
    def of(cls, name: str, settings: SourceSettings, parent: Manifest, artifacts: Artifacts, lifts: int) -> Self:
        is_chat, added = settings.has_conversations, _inherited(parent)
        own = {*OWN_COLUMNS, *BOOKKEEPING, GENRE, *(CHAT_COLUMNS if is_chat else ())}
        for column in sorted(own.intersection(added)):
            raise SettingsError(
                f"{parent.name} has a column `{column}`, and `{name}` needs that name. Rename it there."
            )
        stored = shard_schema(parent.modality, {GENRE: "string", OPT_OUT: "string", **parent.columns})
        types = {one.name: type_name(one.type) for one in stored if one.name not in _NOT_GIVEN}
        given = tuple(types)
        types |= CHAT_COLUMNS if is_chat else {}

        prompt = Prompt.of(settings.generate, artifacts, given) if settings.generate else None
        for column, kind in settings.generate.columns.items() if settings.generate else ():
            if checked_column(column) in own or added.setdefault(column, _TYPE_NAMES[kind]) != _TYPE_NAMES[kind]:
                raise SettingsError(f"`generate.columns` has `{column}`, and that name is taken. Give it another.")
        functions: list[Function] = []
        for declared in (Declared.of(entry, artifacts) for entry in settings.stages):
            declared.check_columns(added, own)
            stage = declared.given(
                [*(types | added)], {*TAKEN, GENERATE, *(f.stage.name for f in functions)}, artifacts
            )
            functions.append(Function(stage, types | added, is_chat))
            added |= stage.columns
        grouping = [one.stage.name for one in functions if one.stage.declared.group_by]
        if len(grouping) > 1:
            raise SettingsError(f"`{grouping[0]}` and `{grouping[1]}` both group. Give each a source of its own.")
        if grouping and parent.modality != "text":
            raise SettingsError(f"`{grouping[0]}` groups documents, and pictures cannot be joined.")
        columns = {PARENTS: BOOKKEEPING[PARENTS], **added}
        writer = RecordWriter(name, settings.reading, settings.license, columns, bool(prompt), lifts)
        honors = settings.opt_outs.action == "honor"
        return cls(given, types | added | BOOKKEEPING, honors, prompt, tuple(functions), writer)

    @cached_property
    def key(self) -> str:
        """Stands for all that decides the records, but for the parent's rows."""
        writer, stages = self.writer, [stage_key(one.stage) for one in self.functions]
        settings = writer.reading.identity(), writer.license, writer.columns, writer.lifts, self.honors_opt_outs
        return cache_key(VERSION, settings, self.prompt and self.prompt.identity(), stages)

    @property
    def group_at(self) -> int | None:
        """The position of the function that groups."""
        return next((at for at, one in enumerate(self.functions) if one.stage.declared.group_by), None)

    def with_stores(self, raw: Store, origin: str, scratch: Store) -> Self:
        functions = tuple(replace(one, stage=one.stage.with_answers(raw, origin)) for one in self.functions)
        stored, failures = Answers.of(raw, origin, GENERATE), Answers(scratch.child("failures"))
        is_chat = self.writer.reading.has_conversations
        replies = Replies(self.prompt, is_chat, stored, failures) if self.prompt else None
        return replace(self, functions=functions, replies=replies)

    def requests(self, pieces: Sequence[RowGroups]) -> Iterator[list[Request]]:
        assert self.prompt
        for piece in pieces:
            for rows in piece.rows(self.given, self.honors_opt_outs):
                yield [request for row in rows if not row["reason"] for request in self.prompt.requests(row)]

    def rows(self, piece: RowGroups) -> Iterator[Row]:
        """As they are before any grouping."""
        for rows in piece.rows(self.given, self.honors_opt_outs):
            rows = list(self.replies.applied(rows)) if self.replies else rows
            yield from through(self.functions[: self.group_at], rows)

    def write(self, scratch: Store, piece: RowGroups) -> MadeFile:
        return self.writer.write(scratch, self.rows(piece))


_NOT_GIVEN = (PARENTS, LOSS_MASK, "token_count", "tokens")


def through(functions: Sequence[Function], rows: list[Row]) -> list[Row]:
    for function in functions:
        rows = function.of_documents(rows)
    return rows


def needs_of(functions: Sequence[Function]) -> Needs:
    """Of a task that runs them all."""
    needs = [one.stage.needs for one in functions]
    return Needs(max((one.gpus for one in needs), default=0), sum(one.memory for one in needs))


def _inherited(parent: Manifest) -> dict[str, str]:
    """The columns that users' stages gave it."""
    made_anew = {GENRE, OPT_OUT, PARENTS, LOSS_MASK}
    if CONVERSATION_COLUMNS.items() <= parent.columns.items():
        made_anew.update(name for name, _ in CHAT_COLUMNS.items() & parent.columns.items())
    if parent.provenance["settings"]["dataset"].get("upsample"):
        made_anew.add(REPEATS)
    return {name: kind for name, kind in parent.columns.items() if name not in made_anew}

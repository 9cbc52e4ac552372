"""Users' stages: from the entries of `stages:` and `filters:` in lake.yaml to stages that run their code."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import FrozenInstanceError, dataclass, replace
from functools import cache, partial
from types import GeneratorType
from typing import Any, Self

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from lake_core.base.keys import cache_key, library_versions
from lake_core.engine.pool import ProcessPool
from lake_core.runtime.answers import Answers
from lake_core.runtime.artifacts import Artifact, Artifacts, laid_out
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.document_stage import Measure, RecordError, Verdicts
from lake_core.runtime.loaded import loaded
from lake_core.runtime.markers import read_marker, write_marker
from lake_core.runtime.one_pass import Step
from lake_core.runtime.stage import Stage
from lake_core.runtime.work import StageResult, Work
from lake_core.settings.stages import StageEntry
from lake_core.stages.functions.cache import Owners, cached_batch, cached_calls
from lake_core.stages.functions.changes import Changes
from lake_core.stages.functions.code import Code, pin_code
from lake_core.stages.functions.definition import Declaration, NoAnswerError, StageFunction, as_stage
from lake_core.stages.functions.document import COLUMNS, OWN_COLUMNS, documents_in
from lake_core.stages.functions.stage import FunctionStage
from lake_format.errors import SettingsError
from lake_format.names import did_you_mean
from lake_format.schema import GENRE
from lake_format.storage import Store

_OFFERED_IF_WRITTEN = ("perplexity", "quality_score", "image", "width", "height")
_NO_ASSET_NAMES = {"context", "conf", "config", "meta", "input", "output", "type", "int", "str", "float", "bool"}
_NO_ASSET_NAMES |= {"dict", "arg_dict", "input_arg_dict", "output_arg_dict"}
_KINDS: dict[str, Any] = {"bool": bool, "int": int | float, "float": float}
_OWNER = "key"  # the column by which an erasure finds the answers that a record led to
_DECLARATION_FORMAT = 2
_FIX = (
    'Make it cope with that record, or return {"drop": "a_reason"} for it. '
    "Run again with LAKE_DEBUG=1 to see the exception's message."
)

Pinned = Artifact | tuple[tuple[str, Artifact], ...]  # a file, or a folder's files by path


@dataclass(frozen=True, kw_only=True)
class UserStage(FunctionStage):
    code: Code
    function: str
    files: tuple[Pinned, ...] = ()
    setting: str = "stages"  # the one that lists it
    answers: Answers | None = None  # of a stage with `cache=True`, once it knows its source

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.given, _OWNER) if self.declared.cache else self.given

    @property
    def is_repeatable(self) -> bool:
        return not self.declared.cache

    @property
    def description(self) -> str:
        return self.declared.description or "A stage of this lake's own."

    @property
    def columns(self) -> Mapping[str, str]:
        return self.declared.columns

    def identity(self) -> Mapping[str, Any]:
        files = [one.sha256 if isinstance(one, Artifact) else [(p, f.sha256) for p, f in one] for one in self.files]
        return {"code": self.code.source.sha256, "function": self.function, "settings": self.settings, "files": files}

    def setting_behind(self, rule: str) -> str:
        return self.setting

    def step(self, results: Mapping[str, StageResult], chunks: ChunkList) -> Step | None:
        """It has tasks of its own, so that a failure or a crash is reported as its own."""
        return None

    def with_answers(self, raw: Store, origin: str) -> Self:
        if not self.declared.cache:
            return self
        identity = {**self.identity(), "code": self.code.key_of(self.function)}
        key = cache_key(self.version, identity, library_versions(self.libraries))
        return replace(self, answers=Answers.of(raw, origin, f"{self.name}-{key}"))

    def run(self, work: Work) -> StageResult:
        if not (self.declared.cache and work.unfinished):
            return super().run(work)
        stage = self.with_answers(work.workspace.raw, work.drops[0].source)
        assert stage.answers
        result = FunctionStage.run(stage, work)
        stage.answers.merge()
        return result

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        if self.answers is None:
            return super().judge(batch.select(self.given))
        owners = [[str(key)] for key in batch[_OWNER].to_pylist()]
        batch, changes = batch.select(self.given), self.changes()
        return changes.of_documents(batch, self.results(batch, owners, changes))

    def results(self, batch: pa.RecordBatch, owners: Owners, changes: Changes) -> list[object]:
        """What the function gives for each document, or for the one group that the batch is."""
        if self.declared.batched:
            call = partial(self._results_of_rows, batch, changes)
            return cached_batch(self.answers, batch, owners, call) if self.answers else call(list(range(len(batch))))
        is_group = self.declared.group_by is not None
        if self.answers:
            return cached_calls(self.answers, batch, owners, partial(self._call, cache(self._bound)), is_group=is_group)
        return self._of_documents([documents_in(batch)] if is_group else documents_in(batch))

    def _results_of_rows(self, batch: pa.RecordBatch, changes: Changes, rows: list[int]) -> list[object]:
        some = batch.take(pa.array(rows, pa.int64()))
        try:
            return pa.table(changes.columns_of_batch(some, self._of_batch(some) if rows else None)).to_pylist()
        except RecordError as error:
            raise RecordError(error.problem, error.fix, rows[error.row]) from None

    def definition(self) -> StageFunction:
        return _definition(self.code, self.function)

    def warm_up(self) -> None:
        self._bound()

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        return []  # the code may need a GPU, or be gone

    def recount(self, stored: Mapping[str, Any]) -> list[Measure]:
        found = [Measure(name, _shown(stored[name]), "any", True) for name in self.columns]
        if self.editable and stored[self.editable] is not None:
            found.append(Measure(self.editable, "edited", "any", True))
        rule = (stored["reason"] or "").partition(":")[2]
        return [*found, Measure(rule or "drop", "dropped" if rule else "kept", "kept", not rule)]

    def _of_documents(self, documents: list[Any]) -> list[object]:
        function = cache(self._bound)
        return [self._call(function, row, document) for row, document in enumerate(documents)]

    def _call(self, function: Callable[[], Callable[[Any], object]], row: int, document: Any) -> object:
        """`function` gives the one to call, so that no model is loaded while every result is stored."""
        bound = function()
        try:
            result = bound(document)
            return list(result) if isinstance(result, GeneratorType) else result
        except (Exception, SystemExit) as error:
            raise self._failure(error, row) from None

    def _of_batch(self, batch: pa.RecordBatch) -> object:
        function = self._bound()
        try:
            return function(batch)
        except (Exception, SystemExit) as error:
            raise self._failure(error, _first_failing(function, batch)) from None

    def _failure(self, error: BaseException, row: int | None) -> RecordError:
        named = f"The stage `{self.name}` of {self.code.source.name}"
        if isinstance(error, NoAnswerError):
            advice = "A filter returns True or False. Put @stage above it, from lake_core.plugins, to return changes."
            return RecordError(f"{named} returned a {error}", advice, row or 0)
        problem = f"{named} raised {self.code.raised(error)}"
        if fix := self._slip(error):
            return RecordError(problem, fix, row or 0)
        if row is None:
            return RecordError(f"{problem} on a batch, though on no one document of it", _FIX.partition(". ")[2])
        return RecordError(problem, _FIX, row)

    def _slip(self, error: BaseException) -> str | None:
        """A mistake in the code, which no record is to blame for. Nothing of a document is quoted."""
        if isinstance(error, ImportError | NameError) and error.name:
            return f"Install or import `{error.name}`."
        if isinstance(error, FrozenInstanceError):
            return 'A document cannot be changed. Return the changes, as in {"text": ...}.'
        if isinstance(error, AttributeError) and type(error.obj).__name__ == "Document":
            name = str(error.name)
            fix = "Add it to `reads`." if name in COLUMNS else did_you_mean(name, self.given).strip()
            return f"A document has no `{name}` here. {fix}"
        if isinstance(error, TypeError) and str(error).startswith(("'Document' object", "object of type 'Document'")):
            return "A document has attributes, as in `document.text`. For Arrow batches, say `batched=True`."
        return None

    def _bound(self) -> Callable[[Any], object]:
        """The function, with its model and its settings."""
        definition = self.definition()
        settings = self._typed_settings(definition.function)
        if definition.load is None:
            return partial(definition.function, **settings)
        key = cache_key({**self.identity(), "settings": None})
        model = loaded(("stage", key), lambda: self._load(definition))
        return lambda given: definition.function(given, model, **settings)

    def _typed_settings(self, function: Callable[..., object]) -> dict[str, Any]:
        """lake.yaml leaves `no` and `1e-3` as text, so each goes by its argument's annotation, or else its default."""
        typed, parameters = dict(self.settings), inspect.signature(function).parameters
        for name, value in self.settings.items():
            stated = getattr(parameters[name].annotation, "__name__", str(parameters[name].annotation))
            kind = _KINDS.get(stated.partition(" ")[0]) or _KINDS.get(type(parameters[name].default).__name__)
            if kind and isinstance(value, str):
                try:
                    typed[name] = TypeAdapter(kind).validate_python(value)
                except ValidationError:
                    due = "true or false" if kind is bool else "a number"
                    raise SettingsError(f"The setting `{name}` of the stage `{self.name}` must be {due}.") from None
        return typed

    def _load(self, definition: StageFunction) -> object:
        assert definition.load is not None
        paths = []
        for one in self.files:
            if isinstance(one, Artifact):
                name = one.name.rpartition("/")[2]  # a library may go by the suffix
                paths.append(laid_out([(name, one)]) / name)
            else:
                paths.append(laid_out(one))
        try:
            return definition.load(*map(str, paths))
        except (Exception, SystemExit) as error:
            raise SettingsError(
                f"`load` of the stage `{self.name}` in {self.code.source.name} raised "
                f"{self.code.raised(error, private=False)}. It takes a path for each of `files`, and returns the model."
            ) from None


def _shown(value: object) -> float | str:
    return value if isinstance(value, float | str) else "null" if value is None else str(value).lower()


def _first_failing(function: Callable[[Any], object], batch: pa.RecordBatch) -> int | None:
    def fails(start: int, stop: int) -> bool:
        try:
            function(batch.slice(start, stop - start))
        except (Exception, SystemExit):
            return True
        return False

    start, stop = 0, len(batch)
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (start, middle) if fails(start, middle) else (middle, stop)
    return start if fails(start, stop) else None


def _definition(code: Code, function: str) -> StageFunction:
    found = code.function(function)
    return found if isinstance(found, StageFunction) else as_stage(found, function)


def _declaration(code: Code, function: str) -> Declaration:
    return _definition(code, function).declared


@dataclass(frozen=True)
class Declared:
    """An entry of `stages:`, with what its code declares."""

    entry: StageEntry
    code: Code
    declaration: Declaration
    setting: str = "stages"

    @classmethod
    def of(cls, entry: StageEntry, artifacts: Artifacts) -> "Declared":
        """The code runs in a process of its own, once: never in a sensor, nor in a code location."""
        code = pin_code(entry.code, artifacts)
        marker = f"stages/{cache_key(code.source.sha256, entry.function, _DECLARATION_FORMAT)}.json"
        if found := read_marker(artifacts.store, marker):
            return cls(entry, code, Declaration(**found))
        with ProcessPool(1) as pool:
            [declaration] = pool.map(f"loading {code.source.name}", _declaration, [code], [entry.function])
        write_marker(artifacts.store, marker, declaration)
        return cls(entry, code, declaration)

    def stage(
        self, earlier: Sequence[Stage], taken: Collection[str], editable: str, needs_text: bool, artifacts: Artifacts
    ) -> UserStage:
        """It follows the stages `earlier`. `taken` are the names that it cannot have."""
        if self.declaration.group_by:
            raise self._error(
                "`group_by` gathers published documents, so it needs a source with `from_dataset`. Publish this "
                "source in a dataset, and give the stage to a second source."
            )
        written = {column for stage in earlier for column in stage.writes}
        offered = [*COLUMNS, *(name for name in _OFFERED_IF_WRITTEN if name in written)]
        offered += dict.fromkeys(column for stage in earlier for column in stage.columns if column not in offered)
        added = {name: kind for one in earlier if isinstance(one, UserStage) for name, kind in one.columns.items()}
        built_in = {name for stage in earlier if not isinstance(stage, UserStage) for name in stage.columns}
        # An old version may have a user's `genre`. The planner refuses a new one.
        self.check_columns(added, (OWN_COLUMNS | built_in) - {GENRE})
        stage = self.given(offered, {*taken, *(stage.name for stage in earlier)}, artifacts)
        return replace(stage, editable=editable if self.declaration.edits else None, needs_text=needs_text)

    def given(self, offered: Sequence[str], taken: Collection[str], artifacts: Artifacts) -> UserStage:
        """As a stage that gets those of these columns which it reads."""
        declared = self.declaration
        if declared.name in taken:
            raise self._error(f"another stage is called `{declared.name}`. Give it another `name`.")
        if declared.name in _NO_ASSET_NAMES:
            raise self._error(f"Dagster allows no asset called `{declared.name}`. Give it another `name`.")
        self._check_settings()
        for name in declared.reads or ():
            if name not in offered:
                raise self._error(f"it reads `{name}`, which no stage before it writes.{did_you_mean(name, offered)}")
        return UserStage(
            declared,
            self.entry.settings,
            tuple(declared.reads or offered),
            code=self.code,
            function=self.entry.function,
            setting=self.setting,
            files=tuple(_pin(name, artifacts) for name in declared.files),
        )

    def _check_settings(self) -> None:
        known = self.declaration.settings
        for name in self.entry.settings.keys() - known.keys():
            raise self._error(f"it has no setting `{name}`: no such argument follows a `*`.{did_you_mean(name, known)}")
        for name in {name for name, required in known.items() if required} - self.entry.settings.keys():
            raise self._error(f"it needs a setting: {{stage: {self.entry.stage}, settings: {{{name}: ...}}}}")

    def check_columns(self, added: Mapping[str, str], own: Collection[str]) -> None:
        """`added` are the earlier stages', and `own` the lake's."""
        for name, kind in self.declaration.columns.items():
            if name in own:
                hint = " A stage edits it without declaring it." if name in ("text", "messages") else ""
                raise self._error(f"the lake has its own column `{name}`. Give yours another name.{hint}")
            if added.get(name, kind) != kind:
                raise self._error(f"an earlier stage has a column `{name}` of another type. Rename one.")

    def _error(self, problem: str) -> SettingsError:
        return SettingsError(f"The stage {self.entry.stage}: {problem}")


def _pin(name: str, artifacts: Artifacts) -> Pinned:
    folder = f"{name}/"
    if artifacts.recorded(folder) or (not artifacts.recorded(name) and artifacts.locate(name).is_dir()):
        return artifacts.pin_folder(folder, "stage's file", lambda: artifacts.locate(name))
    return artifacts.pin(name, "stage's file")

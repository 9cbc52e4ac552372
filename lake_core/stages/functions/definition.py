"""The `stage` decorator, and what it declares."""

import inspect
import keyword
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import GenericAlias
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from lake_core.runtime.document_stage import Measure
from lake_core.settings.section import Gpus, Size
from lake_format.errors import SettingsError
from lake_format.schema import column_type

PLACES = ("language", "heuristics", "perplexity", "classifier", "screened")
LARGEST_GROUP = 16_000_000  # bytes of text that a function gets at once. Joined, they still fit in one record

_TYPES: dict[object, str] = {str: "string", int: "int64", float: "double", bool: "bool"}
_TYPES |= {pa.type_for_alias(name): name for name in (*_TYPES.values(), "float")}
_TYPES |= {list[kind]: f"list<{_TYPES[kind]}>" for kind in (str, int, float, bool)}  # type: ignore[valid-type]
_TYPES |= {column_type(name): name for name in _TYPES.values()}
_NAME = re.compile(r"[a-z][a-z0-9_]{0,62}")


class NoAnswerError(TypeError):
    """A filter returned a value of this type."""


@dataclass(frozen=True)
class Declaration:
    """JSON values, so that a plan can be made without running the code."""

    name: str
    description: str
    version: int
    columns: Mapping[str, str]
    reads: Sequence[str] | None  # None is all that a document has
    edits: bool
    batched: bool
    before: str
    gpus: float
    memory: int
    files: Sequence[str]
    libraries: Sequence[str]
    settings: Mapping[str, bool]  # each with whether it is required
    cache: bool = False
    group_by: str | None = None
    group_size: int = 0


@dataclass(frozen=True)
class StageFunction:
    """A decorated function. Calling it calls the function, which is how to test one."""

    declared: Declaration
    function: Callable[..., Any]
    load: Callable[..., Any] | None
    measure: Callable[..., list[Measure]] | None

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        return self.function(*arguments, **settings)


def stage(
    function: Callable[..., Any] | None = None,
    /,
    *,
    columns: Mapping[str, Any] | None = None,
    batched: bool = False,
    version: int = 1,
    name: str | None = None,
    reads: Sequence[str] | None = None,
    edits: bool = True,
    before: str = PLACES[-1],
    load: Callable[..., Any] | None = None,
    files: Sequence[str] = (),
    libraries: Sequence[str] = (),
    gpus: float = 0,
    memory: int | str = 0,
    measure: Callable[..., list[Measure]] | None = None,
    cache: bool | None = None,
    group_by: str | None = None,
    group_size: int | str = LARGEST_GROUP,
) -> Any:
    """Make a function a stage. docs/stages.md describes each argument."""
    if function is not None and not callable(function):
        raise SettingsError('`stage` takes its options by name, as in @stage(columns={"title": str}).')
    if before not in PLACES:
        raise SettingsError(
            f"`before` is one of {', '.join(PLACES)}, not {before!r}. No stage runs after screening. To work on "
            "screened and deduplicated documents, give the stage to a source with `from_dataset`."
        )
    if group_by is not None and batched:
        raise SettingsError("A stage with `group_by` gets the list of a group's documents, so leave out `batched`.")
    if files and load is None:
        raise SettingsError("`files` are given to `load`, and this stage has none. Add `load=FUNCTION`.")

    def declare(function: Callable[..., Any]) -> StageFunction:
        parameters = inspect.signature(function).parameters.values()
        _check_arguments(function, with_model=load is not None)
        declared = Declaration(
            name=_checked_name(name or function.__name__, "a stage"),
            description=(inspect.getdoc(function) or "").partition("\n")[0],
            version=_valid(int, version, "`version` is a whole number"),
            columns={checked_column(column): _type_name(column, kind) for column, kind in _mapping(columns)},
            reads=None if reads is None else _listed(reads),
            edits=edits,
            batched=batched,
            before=before,
            gpus=_valid(Gpus, gpus, "`gpus` is a whole number, or a fraction of one"),
            memory=_valid(Size, memory, '`memory` is a size such as "8GB"') if memory else 0,
            files=_listed(files),
            libraries=_listed(libraries),
            settings={one.name: one.default is one.empty for one in parameters if one.kind == one.KEYWORD_ONLY},
            cache=load is not None if cache is None else _valid(bool, cache, "`cache` is True or False"),
            group_by=group_by and _valid(str, group_by, "`group_by` names a column or a metadata field"),
            group_size=_valid(Size, group_size, '`group_size` is a size such as "1MB"'),
        )
        return StageFunction(declared, function, load, measure)

    return declare(function) if function else declare


def as_stage(keeps: Callable[[Any], object], name: str) -> StageFunction:
    """A filter, which returns True to keep a document, as a stage that runs right after the rules."""

    def judge(document: Any) -> dict[str, str] | None:
        answer = keeps(document)
        if not isinstance(answer, bool | np.bool_):
            raise NoAnswerError(type(answer).__name__)
        return None if answer else {"drop": "false"}

    judge.__doc__ = keeps.__doc__
    return stage(judge, name=name.lower().strip("_"), edits=False, before="perplexity")


def _check_arguments(function: Callable[..., Any], with_model: bool) -> None:
    signature = inspect.signature(function)
    positional = [one for one in signature.parameters.values() if one.kind != one.KEYWORD_ONLY]
    try:
        signature.replace(parameters=positional).bind(*[None] * (1 + with_model))
    except TypeError:
        takes = "the document or batch, then what `load` returns" if with_model else "one document or batch"
        raise SettingsError(f"`{function.__name__}` must take {takes}. Put its settings after a `*`.") from None


def _checked_name(name: object, what: str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name) or keyword.iskeyword(name):
        raise SettingsError(
            f"{name!r} cannot name {what}. Use up to 63 lower-case letters, digits and `_`, starting with a letter, "
            "and no keyword of Python."
        )
    return name


def _mapping(columns: object) -> list[tuple[Any, Any]]:
    if not isinstance(columns, Mapping | None):
        raise SettingsError('`columns` gives each name a type, as in {"title": str}.')
    return list((columns or {}).items())


def checked_column(name: str) -> str:
    return _checked_name(name, "a column")


def _type_name(column: str, kind: object) -> str:
    if not isinstance(kind, type | GenericAlias | pa.DataType) or kind not in _TYPES:
        raise SettingsError(
            f"The column `{column}` cannot be a {kind!r}. Use str, int, float, bool or a list of one, such as "
            "list[str]; or JSON in a str."
        )
    return _TYPES[kind]


def _listed(values: Sequence[str]) -> list[str]:
    return [values] if isinstance(values, str) else [str(value) for value in values]


def _valid(kind: Any, value: object, rule: str) -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError:
        raise SettingsError(f"{rule}, not {value!r}.") from None

"""From what a stage's function returns to verdicts, with an error for all that does not fit its declaration."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.runtime.document_stage import RecordError, Verdicts
from lake_format.names import did_you_mean
from lake_format.schema import column_type

DROP = "drop"
EMPTIED = "empty"

# A reason is counted in the manifest, where erasure cannot reach, so it has no room for a document's text.
_REASON = re.compile(r"[A-Za-z][A-Za-z0-9_ -]{0,39}")
_PYTHON_NAMES = {"string": "str", "int64": "int", "double": "float", "float": "float", "bool": "bool"}
_PYTHON_NAMES |= {f"list<{name}>": f"list[{python}] with no None in it" for name, python in _PYTHON_NAMES.items()}
_MISFITS = (pa.ArrowException, TypeError, ValueError, OverflowError)


class Changes:
    def __init__(self, stage: str, types: Mapping[str, str], needs_text: bool, *, is_derived: bool = False) -> None:
        """`types` has all that the stage may write."""
        self._stage, self._types, self._needs_text = stage, {**types, DROP: "string"}, needs_text
        self._is_derived = is_derived

    def of_documents(self, batch: pa.RecordBatch, results: Sequence[object]) -> Verdicts:
        return self._verdicts(batch, self.columns_of_documents(results))

    def of_batch(self, batch: pa.RecordBatch, result: Any) -> Verdicts:
        return self._verdicts(batch, self.columns_of_batch(batch, result))

    def columns_of_documents(self, results: Sequence[object]) -> dict[str, pa.Array]:
        """Each that the stage may write, checked, with null for no change."""
        columns: dict[str, list[Any]] = {name: [None] * len(results) for name in self._types}
        for row, result in enumerate(results):
            if isinstance(result, list) and not self._is_derived:
                raise self._error(
                    "returned a list",
                    "A stage gives several documents for one in a source with `from_dataset`, where they can name "
                    "their parent. Publish this source in a dataset, and give the stage to a second source.",
                    row,
                )
            if not isinstance(result, Mapping | None):
                raise self._error(
                    f"returned a {type(result).__name__}",
                    'Return the changes as a dict, None for none, or {"drop": "a_reason"}.',
                    row,
                )
            for name, value in (result or {}).items():
                self._check_known(name, row)
                columns[name][row] = value
        return self._checked(columns)

    def columns_of_batch(self, batch: pa.RecordBatch, result: Any) -> dict[str, pa.Array]:
        if isinstance(result, pa.RecordBatch | pa.Table):
            # It may be the batch itself with columns added or replaced.
            given = {name: result[name] for name in result.column_names}
            result = {
                name: values for name, values in given.items() if name in self._types or not _has(batch, name, values)
            }
        if not isinstance(result, Mapping | None):
            raise self._error(f"returned a {type(result).__name__}", "Return a dict of columns, or an Arrow batch.")
        columns = dict.fromkeys(self._types, pa.nulls(len(batch)))
        for name, values in (result or {}).items():
            self._check_known(name, 0)
            if isinstance(values, str | bytes) or not hasattr(values, "__len__") or len(values) != len(batch):
                raise self._error(
                    f"did not return one value of `{name}` for each of the {len(batch):,} documents of a batch",
                    f"Keep every row, and give those that are to go a reason in the column `{DROP}`.",
                )
            columns[name] = values
        return self._checked(columns)

    def _checked(self, given: Mapping[str, Any]) -> dict[str, pa.Array]:
        columns = {name: self._array(name, values) for name, values in given.items()}
        rules = columns[DROP]
        for rule in rules.drop_null().unique().to_pylist():
            if not _REASON.fullmatch(rule):
                raise self._error(
                    "gave a reason that cannot name a rule",
                    'Use up to 40 letters, digits, spaces, `_` and `-`, such as "no_title", and None to keep it.',
                    pc.index(rules, rule).as_py(),
                )
        return columns

    def _verdicts(self, batch: pa.RecordBatch, columns: dict[str, pa.Array]) -> Verdicts:
        rules, counts = columns.pop(DROP), {}
        for name in {"text", "messages"}.intersection(columns):
            if name in batch.schema.names:  # so that it is stored again only where it changed
                columns[name] = pc.if_else(pc.equal(columns[name], batch[name]).fill_null(False), None, columns[name])
            counts["edited"] = len(batch) - columns[name].null_count
        if "text" in columns and self._needs_text:
            emptied = pc.match_substring_regex(columns["text"], r"^[\s\p{Z}]*$")
            rules = pc.coalesce(rules, pc.if_else(emptied, EMPTIED, None))
        return Verdicts(rules, columns, counts)

    def _array(self, name: str, values: Any) -> pa.Array:
        convert = _conversations if self._is_turns(name) else _objects if name == "metadata" else _converted
        kind = column_type(self._types[name])
        try:
            return convert(values, kind)
        except _MISFITS:
            pass
        listed = values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else list(values)
        row = next((row for row, value in enumerate(listed) if not _fits(convert, value, kind)), 0)
        due = "a dict" if name == "metadata" else _PYTHON_NAMES[self._types[name]]
        due = "a list of messages" if self._is_turns(name) else due
        found = type(listed[row]).__name__
        problem = f"a value of type {found}" + (" that is out of range or not valid" if found == due else "")
        fix = f"Return {due} or None" + (
            ", or declare another type in `columns`" if name not in (DROP, "text", "messages", "metadata") else ""
        )
        if name == DROP:
            fix = 'Return a reason, as in {"drop": "too_short"}, or None to keep it'
        elif found == "Tensor":
            fix = "Call `.tolist()` on it"
        raise self._error(f"returned {problem} for `{name}`", f"{fix}.", row)

    def _is_turns(self, name: str) -> bool:
        return name == "messages" or (self._is_derived and name in ("rejected", "tools"))

    def _check_known(self, name: object, row: int) -> None:
        if name not in self._types:
            # A name that is no identifier may be a piece of the document.
            shown = f"`{name}`" if isinstance(name, str) and name.isidentifier() else "a key"
            fix = f"Declare a new column in `columns`.{did_you_mean(str(name), self._types)}"
            if name in ("text", "messages"):
                fix = "Unless it says `edits=False`, a stage edits `text`, or `messages` for `kind: chat`."
                if not self._is_derived:
                    fix += " To make one of the other, give the stage to a source with `from_dataset`."
            raise self._error(f"returned {shown}, which it may not write", fix, row)

    def _error(self, problem: str, fix: str, row: int = 0) -> RecordError:
        return RecordError(f"The stage {self._stage} {problem}", fix, row)


def _has(batch: pa.RecordBatch, name: str, values: Any) -> bool:
    return name in batch.schema.names and pa.chunked_array([batch[name]]).equals(pa.table([values], [name])[0])


def _fits(convert: Any, value: object, kind: pa.DataType) -> bool:
    try:
        convert([value], kind)
    except _MISFITS:
        return False
    return True


def _converted(values: Any, kind: pa.DataType) -> pa.Array:
    """Arrow would make "1" of 1, and 1 of True, and so hide a mistake."""
    array = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else pa.array(values)
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    found = array.type
    if pa.types.is_list(kind) and array.null_count < len(array):
        return _lists(array, kind)
    if pa.types.is_floating(kind) and (pa.types.is_floating(found) or pa.types.is_integer(found)):
        numbers = array.cast(kind, safe=False)
        return pc.if_else(pc.is_nan(numbers), None, numbers)  # in `where`, NaN would be above every limit
    is_text = pa.types.is_large_string(found) or pa.types.is_string_view(found)
    alike = is_text if kind == pa.string() else pa.types.is_integer(found) and pa.types.is_integer(kind)
    if not (found == kind or alike or array.null_count == len(array)):
        raise TypeError
    return array.cast(kind)


def _lists(array: pa.Array, kind: pa.DataType) -> pa.Array:
    array = array.cast(pa.list_(array.type.value_type)) if hasattr(array.type, "value_type") else None
    if array is None or array.flatten().null_count:
        raise TypeError
    if _converted(array.flatten(), kind.value_type).null_count:
        raise ValueError
    return array.cast(kind)


def _objects(values: Any, kind: pa.DataType) -> pa.Array:
    """Dicts, or their JSON."""
    listed = values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else values
    objects = [orjson.loads(value) if isinstance(value, str) else value for value in listed]
    if not all(isinstance(value, dict | None) for value in objects):
        raise TypeError
    return pa.array([None if value is None else orjson.dumps(value).decode() for value in objects], kind)


def _conversations(values: Any, kind: pa.DataType) -> pa.Array:
    """Lists of messages, or their JSON."""
    listed = values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else values
    texts: list[str | None] = []
    for value in listed:
        messages = orjson.loads(value) if isinstance(value, str) else value
        if value is not None and not (isinstance(messages, list) and all(isinstance(m, dict | str) for m in messages)):
            raise TypeError
        texts.append(value if isinstance(value, str | None) else orjson.dumps(value).decode())
    return pa.array(texts, kind)

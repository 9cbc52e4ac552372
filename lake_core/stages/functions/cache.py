"""`cache=True`: calling a function once for each distinct document.

A result is stored under the values that the function read to give it. So a column that it never looks at may change,
or be added, and a copy under another URL costs no second call.
"""

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from lake_core.base.keys import cache_key
from lake_core.runtime.answers import Answer, Answers, answer_key
from lake_core.runtime.markers import read_marker, write_marker
from lake_core.stages.functions.document import documents_in

Owners = Sequence[Sequence[str]]  # of each call's result

_READS = "reads"  # the folder that has each set of columns which a call has read
_STORE_SECONDS = 1.0


def cached_calls(
    answers: Answers,
    batch: pa.RecordBatch,
    owners: Owners,
    call: Callable[[int, Any], object],
    *,
    is_group: bool = False,
) -> list[object]:
    """`call(row, document)` for each document; or with `is_group`, `call(0, documents)` once for all."""
    asked: set[str] = set()
    documents, values = documents_in(batch, asked), _Values(batch, is_group)
    arguments = [documents] if is_group else documents
    read_sets = _read_sets(answers)
    known = answers.find([values.key(row, names) for names in read_sets for row in range(len(arguments))])
    results, new, stored = [], [], time.monotonic()
    try:
        for row, argument in enumerate(arguments):
            keys = (values.key(row, names) for names in read_sets)
            if (value := next((known[key] for key in keys if key in known), None)) is None:
                asked.clear()
                result = call(row, argument)
                names = sorted(asked)
                if (value := _as_json(result)) is None:
                    results.append(result)  # it is refused where results are checked
                    continue
                if names not in read_sets:
                    read_sets.append(names)
                    write_marker(answers.store, f"{_READS}/{cache_key(names)}.json", names)
                new.append(Answer(values.key(row, names), owners[row], value))
                known[new[-1].key] = value
            results.append(json.loads(value))
            if new and time.monotonic() - stored > _STORE_SECONDS:
                answers.add(new)
                new, stored = [], time.monotonic()
    finally:
        answers.add(new)
    return results


def cached_batch(
    answers: Answers, batch: pa.RecordBatch, owners: Owners, call: Callable[[list[int]], Sequence[object]]
) -> list[object]:
    """`call(rows)` gives a result for each of the rows that have none yet. All of a batch's columns count as read."""
    values, names = _Values(batch, False), batch.schema.names
    keys = [values.key(row, names) for row in range(len(batch))]
    known = answers.find(keys)
    missing = {key: row for row, key in enumerate(keys) if key not in known}
    if missing:
        results = map(json.dumps, call(list(missing.values())))
        new = [Answer(key, owners[row], value) for (key, row), value in zip(missing.items(), results, strict=True)]
        answers.add(new)
        known |= {answer.key: answer.value for answer in new}
    return [json.loads(known[key]) for key in keys]


class _Values:
    def __init__(self, batch: pa.RecordBatch, is_group: bool) -> None:
        self._batch, self._is_group = batch, is_group
        self._columns: dict[str, list[Any]] = {}

    def key(self, row: int, names: Sequence[str]) -> bytes:
        present = [name for name in names if name in self._batch.schema.names]
        absent = [name for name in names if name not in present]
        if self._is_group:
            return answer_key({name: self._column(name) for name in present}, absent, len(self._batch))
        return answer_key({name: self._column(name)[row] for name in present}, absent)

    def _column(self, name: str) -> list[Any]:
        if name not in self._columns:
            values = self._batch[name].to_pylist()
            if self._batch[name].type == pa.binary():
                values = [value and hashlib.sha256(value).hexdigest() for value in values]
            elif pa.types.is_floating(self._batch[name].type):
                values = list(map(repr, values))  # JSON has no infinity
            self._columns[name] = values
        return self._columns[name]


def _read_sets(answers: Answers) -> list[list[str]]:
    stored = (read_marker(answers.store, entry.key) for entry in answers.store.list(_READS))
    return sorted(names for names in stored if names is not None)


def _as_json(result: object) -> str | None:
    def plain(value: object) -> object:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if isinstance(value, Mapping):
            return dict(value)
        raise TypeError

    try:
        return json.dumps(result, default=plain)
    except (TypeError, ValueError):
        return None

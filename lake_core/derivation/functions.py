"""Running a user's stage on a version's documents, where it may give several for one, or one for a group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lake_core.derivation.rows import Row, changed, joined, numbered, removed
from lake_core.runtime.document_stage import RecordError
from lake_core.stages.functions.changes import DROP, EMPTIED, Changes
from lake_core.stages.functions.users import UserStage
from lake_format.errors import SettingsError
from lake_format.schema import CONVERSATION_COLUMNS, PARENTS, column_type

NOTHING = "nothing"  # the rule, where a function gives no document
_ALWAYS_WRITABLE = {"metadata": "string", "license": "string", "source_id": "string"}


@dataclass(frozen=True)
class Function:
    stage: UserStage
    types: Mapping[str, str]  # of the columns that it gets
    is_chat: bool

    def of_documents(self, rows: Sequence[Row]) -> list[Row]:
        live = [row for row in rows if not row["reason"]]
        results = iter(self._results(live, [row[PARENTS] for row in live]))
        return [made for row in rows for made in ([row] if row["reason"] else self._made(row, *next(results)))]

    def of_group(self, rows: Sequence[Row], source_id: str) -> list[Row]:
        group = joined(rows, source_id)
        [(is_list, results)] = self._results(rows, [group[PARENTS]])
        if not is_list and not any(results[0].values()):
            results = []
        if any(result[DROP] is None and result.get("text") is None is result.get("messages") for result in results):
            raise SettingsError(f"The stage `{self.stage.name}` gave a group's document no `text` and no `messages`.")
        return self._made(group, is_list, results)

    def _results(self, rows: Sequence[Row], owners: Sequence[Sequence[str]]) -> list[tuple[bool, list[Row]]]:
        """For each call: whether it returned a list, and its checked changes."""
        schema = pa.schema({name: column_type(self.types[name]) for name in self.stage.given})
        changes = Changes(f"`{self.stage.name}`", self._writable(), False, is_derived=True)
        callers: Sequence[int] = range(len(rows))
        try:
            results = self.stage.results(pa.RecordBatch.from_pylist(rows, schema), owners, changes) if rows else []
            lists = [result if isinstance(result, list) else [result] for result in results]
            callers = [at for at, own in enumerate(lists) for _ in own]
            columns = changes.columns_of_documents([result for own in lists for result in own])
        except RecordError as error:
            parent = rows[callers[error.row]][PARENTS][0]
            raise SettingsError(f"{error.problem}, at the document {parent}. {error.fix}") from None
        checked = iter(pa.table(columns).to_pylist())
        return [(isinstance(one, list), [next(checked) for _ in own]) for one, own in zip(results, lists, strict=True)]

    def _writable(self) -> dict[str, str]:
        content = {"text": "string", "messages": "string"} | (CONVERSATION_COLUMNS if self.is_chat else {})
        return (content if self.stage.declared.edits else {}) | _ALWAYS_WRITABLE | {**self.stage.columns}

    def _made(self, row: Row, is_list: bool, results: Sequence[dict[str, Any]]) -> list[Row]:
        if not results:
            return [removed(row, f"{self.stage.name}:{NOTHING}")]
        made = []
        for number, result in enumerate(results):
            rule, text = result.pop(DROP), result.get("text")
            child = changed(numbered(row, number) if is_list else row, result)
            if text is not None and not (text.strip() or child.get("messages") or child.get("image")):
                rule = rule or EMPTIED
            made.append(removed(child, f"{self.stage.name}:{rule}") if rule else child)
        return made

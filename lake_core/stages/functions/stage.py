"""A function as a stage."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lake_core.base.tasks import Needs
from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts
from lake_core.stages.functions.changes import Changes
from lake_core.stages.functions.definition import Declaration, StageFunction
from lake_core.stages.functions.document import documents_in


@dataclass(frozen=True)
class FunctionStage(DocumentStage):
    declared: Declaration
    settings: Mapping[str, Any]
    given: tuple[str, ...]  # the columns that the function gets
    editable: str | None = None  # `text`, or a conversation's `messages`
    needs_text: bool = True  # whether a document without any is removed

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.declared.name

    @property
    def version(self) -> int:  # type: ignore[override]
        return self.declared.version

    @property
    def reads(self) -> tuple[str, ...]:
        return self.given

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(self._types)

    @property
    def needs(self) -> Needs:
        return Needs(self.declared.gpus, self.declared.memory)

    @property
    def libraries(self) -> tuple[str, ...]:
        return tuple(self.declared.libraries)

    @property
    def _types(self) -> dict[str, str]:
        return ({self.editable: "string"} if self.editable else {}) | {**self.declared.columns}

    def identity(self) -> Mapping[str, Any]:
        return self.settings

    @abstractmethod
    def definition(self) -> StageFunction: ...

    def changes(self) -> Changes:
        return Changes(f"`{self.name}`", self._types, self.needs_text)

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        changes = self.changes()
        if not self.declared.batched:
            return changes.of_documents(batch, self._of_documents(documents_in(batch)))
        return changes.of_batch(batch, self._of_batch(batch) if len(batch) else None)

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        measure = self.definition().measure
        return measure(document, **self.settings) if measure else []

    def _of_documents(self, documents: list[Any]) -> list[object]:
        function = self.definition().function
        return [function(document, **self.settings) for document in documents]

    def _of_batch(self, batch: pa.RecordBatch) -> object:
        return self.definition().function(batch, **self.settings)

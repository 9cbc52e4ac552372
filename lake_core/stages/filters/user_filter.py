"""Users' filters: functions that say yes or no, within the `heuristics` stage."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lake_core.runtime.document_stage import RecordError
from lake_core.runtime.units import Rows
from lake_core.stages.functions.code import Code
from lake_core.stages.functions.document import documents_in


@dataclass(frozen=True)
class UserFilter:
    """A function that takes a document and returns True to keep it. Its name is the rule in the ledger."""

    code: Code
    name: str

    def keeps(self, batch: pa.RecordBatch, rows: Rows) -> list[bool]:
        function, answers = self.code.function(self.name), []
        named = f"The filter {self.code.source.name}:{self.name}"
        if "messages" not in batch.schema.names:
            batch = batch.append_column("messages", pa.nulls(len(batch), pa.string()))
        for row, document in zip(rows.tolist(), documents_in(batch.take(rows)), strict=True):
            try:
                answer = function(document)
            except (Exception, SystemExit) as error:
                fix = "It must take one document and return True or False, whatever the document holds."
                raise RecordError(f"{named} raised {self.code.raised(error)}", fix, row) from None
            if not isinstance(answer, bool | np.bool_):
                fix = "It must return True to keep a document or False to remove it."
                raise RecordError(f"{named} returned a {type(answer).__name__}", fix, row)
            answers.append(bool(answer))
        return answers

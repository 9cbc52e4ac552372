"""Users' own filter functions."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from lake_core.runtime.artifacts import Artifact
from lake_core.runtime.loaded import loaded
from lake_format.errors import SettingsError
from lake_format.names import did_you_mean

COLUMNS = ("text", "url", "source_id", "license", "language", "language_score", "metadata", "messages")


@dataclass(frozen=True)
class Document:
    """What a filter function is given. It has not been screened yet."""

    text: str
    url: str | None
    source_id: str | None
    license: str | None
    language: str
    language_score: float
    metadata: dict[str, Any]
    messages: list[dict[str, Any]] | None = None

    @classmethod
    def all_in(cls, batch: pa.RecordBatch) -> list["Document"]:
        rows = batch.select([name for name in COLUMNS if name in batch.schema.names]).to_pylist()
        for row in rows:
            row["metadata"] = orjson.loads(row["metadata"] or "{}")
            row["messages"] = orjson.loads(row.get("messages") or "null")
        return [cls(**row) for row in rows]


@dataclass(frozen=True)
class UserFilter:
    """A function that takes a `Document` and returns True to keep it. Its name is the rule in the ledger."""

    code: Artifact
    name: str

    def keeps(self, batch: pa.RecordBatch) -> list[bool]:
        function, answers = self.function(), []
        for document in Document.all_in(batch):
            try:
                answer = function(document)
            except (Exception, SystemExit) as error:
                # The exception's own message may quote the document.
                raise SettingsError(
                    f"The filter {self.code.name}:{self.name} raised {self._where(error)}. "
                    "It must take one document and return True or False, whatever the document holds."
                ) from None
            if not isinstance(answer, bool | np.bool_):
                raise SettingsError(
                    f"The filter {self.code.name}:{self.name} returned a {type(answer).__name__}. "
                    "It must return True to keep a document or False to remove it."
                )
            answers.append(bool(answer))
        return answers

    def function(self) -> Callable[[Document], object]:
        module = loaded(("code", self.code.name, self.code.sha256), self._run_file)
        functions = {name: value for name, value in vars(module).items() if callable(value)}
        if self.name not in functions:
            raise SettingsError(f"{self.code.name} has no function `{self.name}`.{did_you_mean(self.name, functions)}")
        return functions[self.name]

    def _run_file(self) -> ModuleType:
        module = ModuleType(f"lake_filter_{self.code.sha256}")
        sys.modules[module.__name__] = module  # dataclasses look their module up
        try:
            exec(compile(self.code.read(), self.code.name, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            missing = f" No module is named `{error.name}`." if isinstance(error, ModuleNotFoundError) else ""
            raise SettingsError(
                f"Loading the filters in {self.code.name} raised {self._where(error)}.{missing} "
                "The file must stand alone, importing only installed packages."
            ) from None
        return module

    def _where(self, error: BaseException) -> str:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == self.code.name
        ]
        line = lines[-1] if lines else error.lineno if isinstance(error, SyntaxError) else None
        return type(error).__name__ + (f" on line {line}" if line else "")

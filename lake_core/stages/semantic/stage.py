"""The `embedded` stage."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.base.words import plural
from lake_core.runtime.document_stage import DocumentStage, Verdicts
from lake_core.runtime.statistics import add_counts
from lake_core.runtime.work import StageResult, Work
from lake_core.stages.semantic.model import LIBRARIES, EmbeddingModel

EMBEDDING = (
    "embedding"  # a column of the stage's output: little-endian float16, or null if the model cannot read the text
)
_UNREAD = "not_embedded"


@dataclass(frozen=True)
class Embedded(DocumentStage):
    name = "embedded"
    version = 1
    reads = ("text",)
    writes = (EMBEDDING,)
    libraries = LIBRARIES
    is_repeatable = False  # the last digits differ from one kind of processor to another

    model: EmbeddingModel

    def setting_behind(self, rule: str) -> str:
        return "embeddings"

    def identity(self) -> Mapping[str, Any]:
        return self.model.identity()

    def warm_up(self) -> None:
        self.model.loaded()

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        embedder = self.model.loaded()
        texts = batch["text"].to_pylist()
        vectors = [
            None if embedder.is_blind_to(text) else embedder.embed(text).astype("<f2").tobytes() for text in texts
        ]
        return Verdicts(None, {EMBEDDING: pa.array(vectors, pa.binary())}, {_UNREAD: vectors.count(None)})

    def run(self, work: Work) -> StageResult:
        result = super().run(work)
        if unread := add_counts(one.counts for one in result.statistics).get(_UNREAD):
            warning = (
                f"{plural(unread, 'document')} of `{work.inputs.source}` got no embedding, since the text is empty or "
                f"{self.model.name} does not know its script. They stay, and are not compared. Choose another `model`."
            )
            return replace(result, warnings=[*result.warnings, warning])
        return result


def vectors_in(column: pa.ChunkedArray, size: int) -> npt.NDArray[np.float32]:
    """Zeros for a document that has none."""
    data = b"".join(value or bytes(2 * size) for value in column.to_pylist())
    return np.frombuffer(data, "<f2").reshape(-1, size).astype(np.float32)

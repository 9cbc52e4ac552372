"""A dataset's `embeddings:` and `semantic_dedup:` mappings."""

from typing import Annotated

from pydantic import Field, model_validator

from lake_core.settings.section import Section


class EmbeddingSettings(Section):
    model: str = Field(default="sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    """The embedding model: a folder or a name on the Hugging Face Hub. It needs [an ONNX file and a
    tokenizer](search.md#embeddings)."""
    revision: str | None = None
    """The revision to download, if `model` is on the Hugging Face Hub."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"model": value} if isinstance(value, str) and value.lower() not in ("true", "false") else value


class SemanticDedupSettings(Section):
    threshold: Annotated[float, Field(ge=0.5, le=1)] = 0.95
    """A document is removed if its cosine similarity to a kept document is at least this."""

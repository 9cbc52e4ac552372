"""An entry of a dataset's `decontaminate` list."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from lake_core.settings.derived import Server
from lake_core.settings.section import Section


class EvalSet(Section):
    """A file of eval items, written as a path or as a mapping."""

    path: str = Field(min_length=1)
    """The file."""
    fields: tuple[str, ...] = ()
    """Such as `question` or `meta.prompt`. With none named, every field that holds text counts."""

    paraphrases: bool = False
    """Also look for its items [in other words](decontamination.md#paraphrases). It needs the extra `embeddings`."""
    judge: Server | None = None
    """With `paraphrases`: a model that decides on each passage that comes close."""

    @model_validator(mode="after")
    def _a_judge_needs_candidates(self) -> Self:
        if self.judge and not self.paraphrases:
            raise ValueError("`judge` decides on paraphrases, so set `paraphrases: true`")
        return self

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: object) -> object:
        if isinstance(value, str):
            return {"path": value}
        if not isinstance(value, dict | cls):
            raise ValueError("expected a path, or a mapping such as {path: evals/gsm8k.jsonl, fields: [question]}")
        return value

    @field_validator("fields", mode="before")
    @classmethod
    def _from_one_field(cls, value: object) -> object:
        return () if value is None else (value,) if isinstance(value, str) else value

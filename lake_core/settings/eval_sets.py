"""An entry of a dataset's `decontaminate` list."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from lake_core.settings.derived import Server
from lake_core.settings.section import Section


class EvalSet(Section):
    """A file of eval items, written as a path or as a mapping."""

    path: str = Field(min_length=1)
    """The [file of eval items](decontamination.md#eval-files)."""
    fields: tuple[str, ...] = ()
    """The fields of each item to look for, such as `question` or `meta.prompt`. By default, every field that holds
    text."""

    paraphrases: bool = False
    """`true` also looks for [reworded items](decontamination.md#paraphrases). Needs the `embeddings` extra."""
    judge: Server | None = None
    """A model that decides whether each close passage really is a reworded item. Needs `paraphrases: true`."""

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

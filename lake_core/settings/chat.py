"""How a source's conversations are laid out, and how a dataset renders them."""

import datetime
from typing import Annotated, Literal

from pydantic import Field, JsonValue, model_validator

from lake_core.settings.section import ONE_OR_MORE, PRIVATE, FieldName, Section

Fault = Literal["no_answer", "empty_turn", "result_without_call", "same_answers"]


class ChatSettings(Section):
    """A field that is not named here is looked for under its usual names."""

    system: FieldName | None = None
    prompt: FieldName | None = None
    context: Annotated[tuple[FieldName, ...], ONE_OR_MORE] = ()
    answer: FieldName | None = None
    reasoning: FieldName | None = None
    chosen: FieldName | None = None
    rejected: FieldName | None = None
    label: FieldName | None = None
    tools: FieldName | None = None
    # The keys within a turn.
    role: FieldName | None = None
    content: FieldName | None = None
    roles: dict[str, Literal["system", "user", "assistant", "tool"]] = Field(default={}, json_schema_extra=PRIVATE)
    ignore: Annotated[tuple[FieldName, ...], ONE_OR_MORE] = ()  # left out with no warning
    allow: Annotated[tuple[Fault, ...], ONE_OR_MORE] = ()
    as_given: bool = False  # `messages` as it landed and no other part, as in format 1

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class TemplateSettings(Section):
    file: str = Field(default="tokenizer", min_length=1)  # or a path
    date: datetime.date | None = None  # what `strftime_now` gives
    variables: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"file": value} if isinstance(value, str) else value

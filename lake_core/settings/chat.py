"""How a source's conversations are laid out, and how a dataset renders them."""

import datetime
from typing import Annotated, Literal

from pydantic import Field, JsonValue, model_validator

from lake_core.settings.section import ONE_OR_MORE, PRIVATE, FieldName, Section

Fault = Literal["no_answer", "empty_turn", "result_without_call", "same_answers", "cut_short"]


class ChatSettings(Section):
    """A field that is not named here is looked for under its usual names."""

    system: FieldName | None = None
    """The field with the system prompt."""
    prompt: FieldName | None = None
    """The field with the question."""
    context: Annotated[tuple[FieldName, ...], ONE_OR_MORE] = ()
    """Fields whose text is added to the question, as further paragraphs."""
    answer: FieldName | None = None
    """The field with the answer."""
    reasoning: FieldName | None = None
    """The field with the reasoning before the answer."""
    chosen: FieldName | None = None
    """The field with the better answer of a preference pair."""
    rejected: FieldName | None = None
    """The field with the worse answer of a pair."""
    label: FieldName | None = None
    """The field that rates the answer as good or bad: true, false, 1 or 0."""
    tools: FieldName | None = None
    """The field with the tools' definitions."""
    role: FieldName | None = None
    """The key within a turn that names the speaker."""
    content: FieldName | None = None
    """The key within a turn that holds the text."""
    roles: dict[str, Literal["system", "user", "assistant", "tool"]] = Field(default={}, json_schema_extra=PRIVATE)
    """Maps your data's names for speakers to the standard roles, such as `{guest: user}`."""
    ignore: Annotated[tuple[FieldName, ...], ONE_OR_MORE] = ()
    """Fields to leave out of the conversation without a warning."""
    allow: Annotated[tuple[Fault, ...], ONE_OR_MORE] = ()
    """[Faults](conversations.md#layouts) to tolerate. By default a conversation with any of them is removed."""

    @model_validator(mode="before")
    @classmethod
    def _has_one_form(cls, value: object) -> object:
        if isinstance(value, dict) and "as_given" in value:
            raise ValueError(
                "conversations have one form now, so delete `as_given`. To publish the turns as they landed too, "
                "list their field in `extra_fields`. Published versions stay as they are"
            )
        return value

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class TemplateSettings(Section):
    file: str = Field(default="tokenizer", min_length=1)
    """`tokenizer` for the tokenizer's own template, or a .jinja file."""
    date: datetime.date | None = None
    """The date that the template's `strftime_now` gives. Without it, the template cannot call that function."""
    variables: dict[str, JsonValue] = Field(default_factory=dict)
    """More variables for the template, by name."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"file": value} if isinstance(value, str) else value

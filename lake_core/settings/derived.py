"""The settings of a source that is made from a published version."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from lake_core.settings.section import PRIVATE, Count, Section
from lake_format.errors import UsageError
from lake_format.names import Ref

ColumnType = Literal["str", "int", "float", "bool", "list[str]", "list[int]", "list[float]", "list[bool]"]
_SET_BY_THE_LAKE = {
    "model": "`model`",
    "messages": "`prompt` and `system`",
    "n": "`per_document`",
    "api_key": "`api_key_env`",
    "stream": "whole answers",
}


class FromDataset(Section):
    name: str
    """`web` follows the latest version, and `web@3` stays. The setting can be just this."""
    lake: str | None = None
    """Another lake's folder or URL, as a training job names it."""

    @property
    def ref(self) -> Ref:
        return Ref.parse(self.name)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _names_a_version(cls, name: str) -> str:
        try:
            Ref.parse(name)
        except UsageError as error:
            raise ValueError(str(error)) from None
        return name


class Budget(Section):
    calls: Count | None = None
    """The most requests to have answered, over all builds with this model, prompt and parameters."""
    tokens: Count | None = None
    """The same, in the tokens of prompts and answers."""


class Server(Section):
    endpoint: str | None = Field(default=None, pattern=r"^(https?://|\$\{)\S+$", exclude=True, repr=False)
    """An OpenAI-compatible server, such as `http://127.0.0.1:8000/v1`. It is required, and no record has it."""
    model: str = Field(min_length=1)
    """Its name on that server."""
    api_key_env: str = Field(default="OPENAI_API_KEY", pattern=r"^[A-Z_][A-Z0-9_]{0,62}$", exclude=True)
    """The environment variable that holds the key, if the server needs one."""
    timeout: Annotated[float, Field(gt=0)] = 600
    """The seconds to wait for an answer."""
    retries: Annotated[int, Field(ge=0, le=100)] = 6
    """How often a request is repeated, with longer and longer pauses."""


class GenerateSettings(Server):
    prompt: str | None = None
    """A Jinja file, which gives the user's message. Without one, a conversation is sent as it is."""
    system: str | None = Field(default=None, json_schema_extra=PRIVATE)
    """The system message."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """Further fields of each request, such as `temperature` and `max_tokens`."""
    per_document: Annotated[int, Field(ge=1, le=1000)] = 1
    """How many answers to ask for."""
    columns: dict[str, ColumnType] = Field(default_factory=dict)
    """With these, the document stays and the answer [fills in columns](derived.md#a-judge)."""
    pattern: str | None = None
    """A regular expression with a named group for each column. By default the answer is read as JSON."""
    keep_cut_off: bool = False
    """Keep an answer that ran into `max_tokens`."""
    in_flight: Annotated[int, Field(ge=1, le=10_000)] = 64
    """The most requests at a time."""
    skip_unanswered: bool = False
    """Go on without the documents on which the server keeps failing. By default the build stops."""
    budget: Budget = Budget()
    """The build stops there, and keeps the answers so far."""

    @field_validator("parameters", mode="before")
    @classmethod
    def _typed_parameters(cls, values: object) -> object:
        """lake.yaml leaves `1e-3` as text."""
        if not isinstance(values, dict):
            return values
        for name in sorted(values.keys() & _SET_BY_THE_LAKE.keys()):
            raise ValueError(f"`{name}` cannot be among them. The lake uses {_SET_BY_THE_LAKE[name]}")
        is_number = re.compile(r"-?[\d.]+e-?\d+").fullmatch
        return {name: float(v) if isinstance(v, str) and is_number(v) else v for name, v in values.items()}

    @model_validator(mode="after")
    def _columns_fit(self) -> Self:
        if self.columns and self.per_document > 1:
            raise ValueError("`columns` takes one answer for each document, so leave out `per_document`")
        if self.pattern is not None:
            try:
                groups = re.compile(self.pattern).groupindex.keys()
            except re.error as error:
                raise ValueError(f"`pattern` is no regular expression: {error}") from None
            if not groups or groups != self.columns.keys():
                raise ValueError("`pattern` needs a named group, such as (?P<score>[0-5]), for each of `columns`")
        return self

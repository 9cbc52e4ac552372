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
    """The version to read. `web` follows the dataset's latest version, and `web@3` stays on that version."""
    lake: str | None = None
    """The folder or URL of [another lake](derived.md#another-lake) that has the version. By default it is this lake."""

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
    """The most answered requests, counted over all builds with the same model, prompt and parameters."""
    tokens: Count | None = None
    """The most tokens of prompts and answers, counted over the same builds."""


class Server(Section):
    endpoint: str | None = Field(default=None, pattern=r"^(https?://|\$\{)\S+$", exclude=True, repr=False)
    """The URL of an OpenAI-compatible server, such as `http://127.0.0.1:8000/v1`. It is required, and is left out of
    manifests."""
    model: str = Field(min_length=1)
    """The model's name on that server."""
    api_key_env: str = Field(default="OPENAI_API_KEY", pattern=r"^[A-Z_][A-Z0-9_]{0,62}$", exclude=True)
    """The environment variable that holds the API key, if the server needs one."""
    timeout: Annotated[float, Field(gt=0)] = 600
    """How many seconds to wait for an answer."""
    retries: Annotated[int, Field(ge=0, le=100)] = 6
    """How many times a failed request is retried, with longer and longer pauses."""


class GenerateSettings(Server):
    prompt: str | None = None
    """The Jinja file that makes the user's message from a document. Conversations need none: they are sent as they are.
    """
    system: str | None = Field(default=None, json_schema_extra=PRIVATE)
    """The system message."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """Further fields of each request, such as `temperature` and `max_tokens`."""
    per_document: Annotated[int, Field(ge=1, le=1000)] = 1
    """How many answers to ask for about each document."""
    columns: dict[str, ColumnType] = Field(default_factory=dict)
    """Makes the model a [judge](derived.md#a-judge): the document stays as it is, and the answer fills in these
    columns. Map each column's name to its type, such as `{score: int}`."""
    pattern: str | None = None
    """A regular expression that reads the answer, with a named group for each of `columns`. By default the answer is
    read as JSON."""
    keep_cut_off: bool = False
    """`true` keeps an answer that was cut off at `max_tokens`. By default such an answer makes no document."""
    in_flight: Annotated[int, Field(ge=1, le=10_000)] = 64
    """The most requests that are in progress at once."""
    skip_unanswered: bool = False
    """`true` leaves out the documents on which the server keeps failing. By default the build stops."""
    budget: Budget = Budget()
    """Limits on requests and tokens. At a limit the build stops, publishes nothing, and keeps the answers so far."""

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

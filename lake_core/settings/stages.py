"""An entry of a source's `stages` list."""

from pydantic import Field, JsonValue, field_validator, model_validator

from lake_core.settings.section import PRIVATE, Section


class StageEntry(Section):
    stage: str
    """The function, as `file.py:name` or `package.module:name`. An entry with no `settings` can be just this text."""
    settings: dict[str, JsonValue] = Field({}, json_schema_extra=PRIVATE)
    """Keyword arguments to pass to the function."""

    @property
    def code(self) -> str:
        return self.stage.rpartition(":")[0]

    @property
    def function(self) -> str:
        return self.stage.rpartition(":")[2]

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"stage": value} if isinstance(value, str) else value

    @field_validator("stage")
    @classmethod
    def _code_and_function(cls, value: str) -> str:
        return checked_entry(value)


def checked_entry(value: str) -> str:
    code, _, function = value.rpartition(":")
    is_module = all(part.isidentifier() for part in code.split("."))
    if not function.isidentifier() or not (code.endswith(".py") or is_module):
        raise ValueError(f"expected mine.py:headline or package.module:headline, got {value!r}")
    return value

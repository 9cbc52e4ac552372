"""`generate`: the requests for a document."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import orjson

from lake_core.base.keys import cache_key
from lake_core.derivation.rows import BOOKKEEPING, Row
from lake_core.runtime.answers import answer_key
from lake_core.runtime.artifacts import Artifact, Artifacts
from lake_core.settings.derived import GenerateSettings
from lake_format.errors import SettingsError
from lake_format.names import did_you_mean
from lake_format.schema import PARENTS

if TYPE_CHECKING:
    from jinja2 import Environment, Template

STAGE = "generate"
BYTES_A_TOKEN = 4
_OTHER_VARIABLES = ("document", "number")


class Request(NamedTuple):
    key: bytes
    owners: Sequence[str]
    body: dict[str, Any]

    @property
    def prompt_tokens(self) -> int:
        """An estimate."""
        return len(orjson.dumps(self.body["messages"])) // BYTES_A_TOKEN


@dataclass(frozen=True)
class Prompt:
    settings: GenerateSettings
    template: Artifact | None

    @classmethod
    def of(cls, settings: GenerateSettings, artifacts: Artifacts, columns: Collection[str]) -> Self:
        """`columns` are those that a document has."""
        if settings.prompt is None:
            return cls(settings, None)
        if "{{" in settings.prompt:
            raise SettingsError("`generate.prompt` names a file. Put the prompt in one, such as prompts/faq.jinja.")
        template = artifacts.pin(settings.prompt, "prompt")
        for name in sorted(_variables(template) - {*columns, *_OTHER_VARIABLES}):
            raise SettingsError(f"{template.name} uses `{name}`, which a document lacks.{did_you_mean(name, columns)}")
        if not _variables(template) - {"number"}:
            raise SettingsError(
                f"{template.name} uses nothing of the document. Put {{{{ text }}}} where its text goes."
            )
        return cls(settings, template)

    def described(self) -> dict[str, Any]:
        """For the manifest."""
        own = self.settings.model_dump(include={"model", "parameters", "per_document", "columns"})
        return own | {"prompt_sha256": self.template and self.template.sha256}

    @cached_property
    def job(self) -> str:
        """Stands for the settings that share a budget."""
        own = self.settings.model_dump(include={"model", "parameters", "system"})
        return cache_key(own, self.template and self.template.sha256)

    def identity(self) -> object:
        return self.job, self.settings.model_dump(include={"per_document", "columns", "pattern", "keep_cut_off"})

    def requests(self, row: Row) -> Iterator[Request]:
        settings = self.settings
        for number in range(settings.per_document):
            messages = self.turns(row, number)
            if settings.system:
                messages = [{"role": "system", "content": settings.system}, *messages]
            body: dict[str, Any] = {**settings.parameters, "model": settings.model, "messages": messages}
            if isinstance(body.get("seed"), int):
                body["seed"] += number  # else all answers would be the same
            yield Request(answer_key(body, number), row[PARENTS], body)

    def turns(self, row: Row, number: int) -> list[dict[str, Any]]:
        if self.template:
            return [{"role": "user", "content": self._rendered(self.template, row, number)}]
        if not row.get("messages"):
            raise SettingsError(f"`generate` needs a `prompt`, since the document {row['id']} is no conversation.")
        messages = orjson.loads(row["messages"])
        asked = max((at for at, turn in enumerate(messages) if turn["role"] == "user"), default=len(messages))
        return messages[: asked + 1]

    def _rendered(self, template: Artifact, row: Row, number: int) -> str:
        values = {name: value for name, value in row.items() if name not in BOOKKEEPING}
        values["metadata"] = orjson.loads(row.get("metadata") or "{}")
        values["messages"] = orjson.loads(row.get("messages") or "null")
        try:
            return _compiled(template).render(values, document=values, number=number)
        except Exception as error:  # a template can raise anything
            from jinja2 import UndefinedError

            cause = error if isinstance(error, UndefinedError) else type(error).__name__
            raise SettingsError(
                f"{template.name} failed on the document {row['id']}: {cause}. For a field that some documents lack, "
                "write `metadata.get('NAME', '')`."
            ) from None


@lru_cache(maxsize=1)
def _environment() -> "Environment":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    return ImmutableSandboxedEnvironment(
        undefined=StrictUndefined, finalize=lambda value: "" if value is None else value
    )


def _source_of(template: Artifact) -> str:
    try:
        return template.read().decode("utf-8-sig").rstrip()
    except UnicodeDecodeError:
        raise SettingsError(f"{template.name} is not UTF-8. Save it as that.") from None


@lru_cache(maxsize=16)
def _variables(template: Artifact) -> set[str]:
    from jinja2 import TemplateSyntaxError, meta

    try:
        _compiled(template)
        return meta.find_undeclared_variables(_environment().parse(_source_of(template)))
    except TemplateSyntaxError as error:
        raise SettingsError(f"{template.name}, line {error.lineno}: {str(error.message).rstrip('.')}.") from None


@lru_cache(maxsize=16)
def _compiled(template: Artifact) -> "Template":
    return _environment().from_string(_source_of(template))

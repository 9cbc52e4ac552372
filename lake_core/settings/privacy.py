"""A source's `pii` settings."""

import difflib
import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from lake_core.base import pii
from lake_core.settings.section import ONE_OR_MORE, PRIVATE, FieldName, Section
from lake_core.settings.stages import checked_entry

_SHORT_NAMES = {"EMAIL": pii.EMAIL, "PHONE": pii.PHONE, "CARD": pii.CARD, "IBAN": pii.IBAN}
_SHORT_NAMES |= {"SSN": pii.SSN, "IP": pii.IP, "SECRETS": pii.SECRET}


def kind_named(written: object) -> str:
    name = str(written).strip().upper()
    if not re.fullmatch(r"[A-Z][A-Z0-9_]{0,39}", name):
        raise ValueError("a kind's name has up to 40 letters, digits and underscores, such as EMPLOYEE_ID")
    return _SHORT_NAMES.get(name, name)


class NameSettings(Section):
    """The model that finds names and places."""

    engine: Literal["spacy", "transformers"] = "spacy"
    """The library that runs the model."""
    model: str = Field("en_core_web_sm", min_length=1)
    """An installed spaCy package, a name on the Hugging Face Hub, or a folder. With `engine: transformers`, the default
    is `dslim/bert-base-NER`."""
    kinds: tuple[Literal["PERSON", "LOCATION"], ...] = Field(("PERSON", "LOCATION"), min_length=1)
    """What to replace: the names of people, the names of places, or both."""

    @model_validator(mode="before")
    @classmethod
    def _default_model(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("engine") == "transformers":
            return {"model": "dslim/bert-base-NER", **value}
        return value

    @field_validator("kinds", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return [kind_named(name) for name in (value if isinstance(value, list | tuple) else [value])]


class PiiSettings(Section):
    action: Literal["redact", "drop"] = "redact"
    """What to do with personal data. `redact` replaces it with a placeholder, and `drop` removes the whole document."""
    actions: dict[str, Literal["redact", "drop", "keep"]] = Field({})
    """Overrides `action` for single [kinds of personal data](privacy.md), such as `{card: drop}`. `keep` leaves that
    kind as it is."""
    keep_fields: Annotated[tuple[FieldName, ...], ONE_OR_MORE] = ()
    """Fields that are [not screened](privacy.md#exemptions): extra fields, a table's columns, or columns that your own
    stage adds."""
    allow: tuple[str, ...] = Field((), json_schema_extra=PRIVATE)
    """Values that are never replaced. `@example.org` stands for every address at that domain."""
    patterns: dict[str, str] = Field({}, json_schema_extra=PRIVATE)
    """More kinds to find, each with a regular expression, such as `{STAFF_ID: 'E[0-9]{6}'}`. The syntax is that of RE2,
    which runs in linear time."""
    recognizers: dict[str, str] = Field({})
    """More kinds to find, each with [your own recognizer](privacy.md#your-own-recognizer), such as `{STAFF_ID:
    mine.py:staff_ids}`."""
    names: NameSettings | None = None
    """Also replaces [names of people and places](privacy.md#names-and-places), with a model. Give `true`, a spaCy
    model's name, or a mapping."""

    @property
    def kinds(self) -> tuple[str, ...]:
        """Every kind that these settings look for."""
        own = sorted({*self.patterns, *self.recognizers})
        return tuple(dict.fromkeys([*pii.BUILT_IN, *own, *(self.names.kinds if self.names else ())]))

    @property
    def kept_kinds(self) -> tuple[str, ...]:
        return tuple(kind for kind in self.kinds if self.actions.get(kind) == "keep")

    def drops(self, kind: str) -> bool:
        return self.actions.get(kind, self.action) == "drop"

    @model_validator(mode="before")
    @classmethod
    def _a_mapping(cls, value: Any) -> Any:
        if not isinstance(value, dict | cls):
            raise ValueError("expected {action: redact} or {action: drop}; screening cannot be switched off")
        if isinstance(value, dict) and value.get("action") == "keep":
            raise ValueError("screening cannot be switched off. Name the kinds to keep, as in `actions: {ip: keep}`")
        if isinstance(value, dict) and "rules" in value:
            raise ValueError("there is one set of rules now, so delete `rules`. Published versions stay as they are")
        return value

    @field_validator("actions", "patterns", "recognizers", mode="before")
    @classmethod
    def _by_kind(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError("expected a mapping from a kind, such as EMAIL_ADDRESS or EMPLOYEE_ID, to its value")
        by_kind = {kind_named(name): entry for name, entry in value.items()}
        if len(by_kind) < len(value):
            raise ValueError("a kind is named twice")
        return by_kind

    @field_validator("allow", mode="before")
    @classmethod
    def _quoted(cls, value: Any) -> Any:
        values = value if isinstance(value, list | tuple) else [value]
        for number, entry in enumerate(values, 1):
            if not isinstance(entry, str) or not entry.strip():
                raise ValueError(f"value {number} must be text that is not empty; put numbers in quotes")
        return values

    @field_validator("patterns")
    @classmethod
    def _usable(cls, value: dict[str, str]) -> dict[str, str]:
        for kind, pattern in value.items():
            _check_pattern(kind, pattern)
        return value

    @field_validator("recognizers")
    @classmethod
    def _in_code(cls, value: dict[str, str]) -> dict[str, str]:
        return {kind: checked_entry(entry) for kind, entry in value.items()}

    @field_validator("names", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        if isinstance(value, bool):
            return {} if value else None
        return {"model": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _known_kinds(self) -> Self:
        for kind in self.actions:
            if kind in pii.NAMES and kind not in self.kinds:
                raise ValueError(f"`actions` has {kind}, which is looked for only with `names: true`")
            if kind not in self.kinds:
                nearest = "".join(f" Did you mean {name}?" for name in difflib.get_close_matches(kind, self.kinds, 1))
                raise ValueError(f"`actions` has {kind}, and the kinds are {', '.join(self.kinds)}.{nearest}")
        return self


def _check_pattern(kind: str, pattern: str) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        matches_nothing = pc.match_substring_regex(pa.array([""]), pattern)[0].as_py()
    except pa.ArrowInvalid:
        # The library's message quotes the pattern, which may be private.
        raise ValueError(
            f"the pattern for {kind} is not a regular expression in RE2 syntax, "
            "which has no look-ahead, look-behind or back-references"
        ) from None
    if matches_nothing:
        raise ValueError(f"the pattern for {kind} matches empty text; make it require at least one character")

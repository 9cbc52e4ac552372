"""What the parts of lake.yaml have in common."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from lake_format.names import NAME_RULE, is_name

# Marks a field whose values may be personal or secret: `Field(json_schema_extra=PRIVATE)`.
# Manifests, which are widely read and beyond erasure, leave its values out.
PRIVATE: dict[str, Any] = {"private": True}


class Section(BaseModel):
    """A mapping in lake.yaml. A validator's `ValueError` is shown after the line and the key."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


class Content(Section):
    """What a source holds, which chooses the defaults of its other settings."""

    modality: Literal["text", "image", "table"] = "text"
    """What the source's records are: text documents, [pictures](images.md), or rows of a table of [labels](labels.md).
    """
    kind: Literal["prose", "code", "chat"] = "prose"
    """What kind of text the source holds. This decides how its files are read, and the default for `quality`."""


def _scaled(units: dict[str, int], example: str) -> BeforeValidator:
    def parse(value: object) -> object:
        if not isinstance(value, str):
            return value
        found = re.fullmatch(r"([0-9][0-9_]*(?:\.[0-9]+)?(?:e[0-9]+)?) ?([a-z]*)", value.strip().lower())
        if not found or found[2] not in units or float(found[1]) > 1e30:
            raise ValueError(f"expected {example}, got {value!r}")
        return round(float(found[1]) * units[found[2]])

    return BeforeValidator(parse)


_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
_BYTES = (
    {"": 1, "b": 1}
    | {prefix + end: 1000**power for prefix, power in _POWERS.items() for end in ("", "b")}
    | {prefix + "ib": 1024**power for prefix, power in _POWERS.items()}
)

Size = Annotated[int, Field(gt=0), _scaled(_BYTES, "a size such as 256MB")]
Count = Annotated[
    int, Field(gt=0), _scaled({"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}, "a count such as 1B")
]


def _name(text: str) -> str:
    if not is_name(text):
        raise ValueError(f"{text!r} cannot be a name: use {NAME_RULE}")
    return text


Name = Annotated[str, AfterValidator(_name)]
Review = Literal["none", "required"]
# A field's name, or a path through nested fields such as `meta.url`.
FieldName = Annotated[str, Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]


def _whole_above_one(gpus: float) -> float:
    if gpus > 1 and gpus % 1:
        raise ValueError(f"expected a fraction of one GPU or a whole number of them, got {gpus:g}")
    return gpus


Gpus = Annotated[float, Field(ge=0, le=64), AfterValidator(_whole_above_one)]


def _one_or_more(value: object) -> object:
    return () if value is None else (value,) if isinstance(value, str | int | dict) else value


ONE_OR_MORE = BeforeValidator(_one_or_more)


def _switch(value: object) -> object:
    word = str(value).lower()
    return None if word in ("false", "no", "off") else {} if word in ("true", "yes", "on") else value


SWITCH = BeforeValidator(_switch)  # `false` switches a section off, and `true` takes its defaults

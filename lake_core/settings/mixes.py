"""A mix's settings."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, TypeAdapter, model_validator

from lake_core.settings.section import Count, Review, Section
from lake_format.names import Ref

Weights = Annotated[
    dict[
        Annotated[str, AfterValidator(lambda text: str(Ref.parse(text)))],
        Annotated[float, Field(gt=0, allow_inf_nan=False)],
    ],
    Field(min_length=1),
]


class PhaseSettings(Section):
    tokens: Annotated[Count, Field(lt=1 << 60)]
    """How long the phase is, such as `900B`."""
    weights: Weights
    """Each version's share of its tokens."""


class Continues(Section):
    run: str = Field(min_length=1, max_length=400)
    """Its id or name, or the name of one of its models."""
    step: Annotated[int, Field(ge=1, lt=1 << 40)]
    """The first that the mix's own phases fill."""


class MixSettings(Section):
    weights: Weights | None = None
    """Each version's share of the tokens. A mix with no other setting can be just this mapping."""
    phases: tuple[PhaseSettings, ...] = Field(default=(), max_length=100)
    """In place of `weights`, for shares that [change during a run](mixes.md#epochs-and-phases)."""
    continues: Continues | None = None
    """The run that this mix [goes on from](mixes.md#continuing-a-run)."""
    max_epochs: Annotated[float, Field(gt=0)] = 4
    """A part that is read more often gives a warning."""
    review: Review = "none"
    """With `required`, a build makes a [candidate](review.md), which `lake approve` makes live."""

    @model_validator(mode="wrap")
    @classmethod
    def _from_weights(cls, value: Any, validate: Callable[[Any], Self]) -> Self:
        """The short form is the weights alone, in which a dataset may be called `phases`."""
        if isinstance(value, dict) and any(isinstance(value.get(name), dict | list) for name in cls.model_fields):
            mix = validate(value)
        else:
            if isinstance(value, dict) and "max_epochs" in value:  # a dataset of that name can be given with its number
                raise ValueError("`max_epochs` needs the long form: {weights: {web: 0.7, code: 0.3}, max_epochs: 8}")
            if isinstance(value, dict) and value.get("review") in ("required", "none"):
                raise ValueError("`review` needs the long form: {weights: {web: 0.7, code: 0.3}, review: required}")
            mix = validate({"weights": TypeAdapter(Weights).validate_python(value)})
        if bool(mix.weights) == bool(mix.phases):
            raise ValueError("give either `weights` or `phases`")
        if mix.continues and not mix.phases:
            raise ValueError("a mix that `continues` a run needs `phases`, which say how many more tokens it reads")
        return mix

    @property
    def parts(self) -> list[str]:
        """As they are written, in the order in which they first come."""
        return list(self.weights or dict.fromkeys(name for phase in self.phases for name in phase.weights))

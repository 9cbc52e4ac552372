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
    """The length of the phase in tokens, such as `900B`."""
    weights: Weights
    """Each version's share of the phase's tokens."""


class Continues(Section):
    run: str = Field(min_length=1, max_length=400)
    """The run's id or name, or the name of one of its models."""
    step: Annotated[int, Field(ge=1, lt=1 << 40)]
    """The step at which this mix's own phases begin. The steps before it are those that the run read."""


class MixSettings(Section):
    weights: Weights | None = None
    """Each version's share of the tokens, such as `{web@3: 0.7, code: 0.3}`. A mix with no other setting can be written
    as just this mapping."""
    phases: tuple[PhaseSettings, ...] = Field(default=(), max_length=100)
    """A list of phases, for shares that [change during a run](mixes.md#epochs-and-phases). Give either this or
    `weights`."""
    continues: Continues | None = None
    """An earlier training run that this mix [continues](mixes.md#continuing-a-run). Needs `phases`."""
    max_epochs: Annotated[float, Field(gt=0)] = 4
    """The build warns if the mix reads one of its versions more than this many times."""
    review: Review = "none"
    """With `required`, a build makes a [candidate](review.md), which trainers cannot read until `lake approve`
    publishes it."""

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

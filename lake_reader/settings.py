"""The settings of a stream of tokens or pictures."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from lake_format.errors import UsageError
from lake_format.schema import TRAIN_SPLIT
from lake_reader.arguments import whole_number

_ALWAYS_SAVED = ("seq_len", "global_batch", "seed", "split")
_CHOICES = {
    "unit": ("tokens", "images"),
    "packing": ("concat", "best_fit"),
    "long_documents": ("split", "truncate", "drop", "error"),
}

Form = Literal["tokens", "boundaries", "dict"]


@dataclass(frozen=True, kw_only=True)
class StreamSettings:
    """All that the order depends on, the version apart."""

    seq_len: int
    global_batch: int
    seed: int = 0
    split: str = TRAIN_SPLIT
    # A validation stream reads all of one part's source once, in the stored order.
    source: str | None = None
    part: int = 0
    packing: str = "concat"
    long_documents: str = "split"
    unit: str = "tokens"  # with `images`, a row is one document, and `seq_len` is 1

    def __post_init__(self) -> None:
        for name, least in (("seq_len", 1), ("global_batch", 1), ("seed", None), ("part", 0)):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least))
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise UsageError(
                    f"`{name}` must be one of {', '.join(map(repr, choices))}, not {getattr(self, name)!r}."
                )
        if self.packing == "concat" and self.long_documents != "split":
            raise UsageError('`long_documents` applies to `packing="best_fit"`. The plain stream cuts at every row.')

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _ALWAYS_SAVED} | self.options()

    def options(self) -> dict[str, Any]:
        """The other settings, where they are not at their defaults. So earlier releases' states stay valid."""
        others = (field for field in fields(self) if field.name not in _ALWAYS_SAVED)
        return {one.name: getattr(self, one.name) for one in others if getattr(self, one.name) != one.default}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Choices that do not change the order."""

    epochs: int | None
    rank: int
    world_size: int
    follow_erasures: bool
    timeout: float
    verify: bool = True
    form: Form = "tokens"

"""What a mix's weights and phases imply."""

from collections.abc import Sequence

from lake_format.manifest import Manifest, Phase, ShardPage, summands
from lake_format.schema import TRAIN_SPLIT


def epoch_tokens(version: Manifest) -> int:
    """In one pass over the training split, with upsampled documents as often as they are read, and with holes."""
    return sum(
        one.repeats * (sum(one.windows) if isinstance(one, ShardPage) else one.tokens + one.erased_tokens)
        for one in summands(version.shards)
        if one.split == TRAIN_SPLIT
    )


def epoch_pictures(version: Manifest) -> int:
    return sum(one.repeats * one.documents for one in summands(version.shards) if one.split == TRAIN_SPLIT)


def phases_of(mix: Manifest, parts: Sequence[Manifest]) -> Sequence[Phase]:
    """A mix without phases has one, as long as its parts together. `parts` is in the order of `mix.parts`."""
    return mix.phases or [_only_phase(mix, sum(map(epoch_tokens, parts)))]


def _only_phase(mix: Manifest, length: int) -> Phase:
    return Phase(length, [part.weight for part in mix.parts] or [1.0])


def phase_epochs(mix: Manifest, parts: Sequence[Manifest]) -> list[list[float]]:
    """How many times each phase reads each part's training split. A mix of images counts pictures."""
    sizes = [epoch_pictures(part) if part.modality == "image" else epoch_tokens(part) for part in parts]
    return [
        [weight * phase.tokens / size if size else 0.0 for weight, size in zip(phase.weights, sizes, strict=True)]
        for phase in mix.phases or [_only_phase(mix, sum(sizes))]
    ]


def part_epochs(mix: Manifest, parts: Sequence[Manifest]) -> list[float]:
    """The same over all phases."""
    return [sum(own) for own in zip(*phase_epochs(mix, parts), strict=True)]

"""What a mix's weights imply."""

from collections.abc import Sequence

from lake_format.manifest import Manifest
from lake_format.schema import TRAIN_SPLIT


def part_epochs(mix: Manifest, parts: Sequence[Manifest]) -> list[float]:
    """How many times one epoch of the mix reads each part's training split. `parts` is in the order of `mix.parts`.

    An epoch of a mix is as long as its parts together, counting the holes that erasure left.
    """
    sizes = [sum(s.tokens + s.erased_tokens for s in part.shards if s.split == TRAIN_SPLIT) for part in parts]
    return [part.weight * sum(sizes) / size if size else 0.0 for part, size in zip(mix.parts, sizes, strict=True)]

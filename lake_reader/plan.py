"""A stream as a pure function: which tokens, or which picture, each row holds at each step."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import accumulate, pairwise

from lake_format.errors import UsageError
from lake_format.manifest import Manifest, Phase, Shard, TokenizerInfo
from lake_format.schema import TRAIN_SPLIT
from lake_reader.bundles import Bundles, RowOrder, bundles_of
from lake_reader.fetch import Fetcher
from lake_reader.lanes import lay_lanes
from lake_reader.order import Extent, FixedWindows, Order
from lake_reader.parts import Part, check_split
from lake_reader.passes import PassesByLane, SharedPasses, Turn
from lake_reader.settings import StreamSettings
from lake_reader.strands import ENDLESS, EpochOrder, Strand

# Rows of pictures that share a lane. A reader holds a group or two for each lane, and a group of pictures is large.
_IMAGE_BAND = 32


class Plan:
    """Making one reads nothing, but for best-fit packing; indexes are read as positions are asked for."""

    def __init__(self, manifest: Manifest, parts: Sequence[Part], settings: StreamSettings, fetcher: Fetcher) -> None:
        self.of_images = settings.unit == "images"
        if self.of_images:
            _check_images(manifest, parts)
        else:
            self.tokenizer = _shared_tokenizer(manifest, parts)
        self.is_validation = settings.source is not None
        if self.is_validation:
            parts = [Part(parts[settings.part].manifest, 1.0)]
        for part in parts:
            check_split(part.manifest.name, [part], settings.split)
        self.parts, self.settings, self._fetcher = parts, settings, fetcher
        self.shards = [part.shards(settings.split, settings.source, fetcher.page) for part in parts]
        in_order_1 = manifest.order == 1 and not (self.is_validation or self.of_images) and settings.packing == "concat"
        self.extents = [self._extent(part, own, in_order_1) for part, own in zip(parts, self.shards, strict=True)]
        totals = [extent.total for extent in self.extents]
        phases = manifest.phases if settings.split == TRAIN_SPLIT and not self.is_validation else ()
        phases = phases or (Phase(sum(totals), [part.weight for part in parts]),)
        self.steps_per_epoch = self._steps_in(manifest, sum(phase.tokens for phase in phases), totals)
        self._order = lru_cache(4 * len(parts))(self._new_order)
        self._passes = self._passes_by_lane(totals) if in_order_1 else self._shared_passes(phases, totals)

    def strands(self, steps: range, rows: range | None = None) -> Iterator[Strand]:
        """All that supply these rows in these steps, and some that pause in them."""
        for passes in self._passes:
            yield from passes.strands(steps, rows or range(self.settings.global_batch))

    def _extent(self, part: Part, shards: Sequence[Shard], in_order_1: bool) -> Extent | Bundles:
        if self.settings.packing == "best_fit":
            return bundles_of(part.manifest, shards, self.settings, self._fetcher)
        if in_order_1:
            return Extent.of(shards, "tokens")
        return FixedWindows.of_shards(shards, "documents" if self.of_images else "tokens")

    def _steps_in(self, manifest: Manifest, tokens: int, totals: list[int]) -> int:
        settings, size = self.settings, self.settings.global_batch * self.settings.seq_len
        steps = -(-tokens // size) if self.is_validation else tokens // size
        if steps and all(totals):
            return steps
        name, tokens = (manifest.name, tokens) if all(totals) else (self.parts[totals.index(0)].manifest.name, 0)
        if self.of_images:
            raise UsageError(
                f"{name} is too small for one batch: its {settings.split} split has {tokens:,} pictures, and "
                f"`global_batch` is {size:,}. Lower it, or add data."
            )
        raise UsageError(
            f"{name} is too small for one batch: its {settings.split} split has {tokens:,} tokens, and "
            f"{settings.global_batch} x {settings.seq_len} takes {size:,}. "
            "Lower `global_batch` or `seq_len`, or add data."
        )

    def _passes_by_lane(self, totals: list[int]) -> Sequence[PassesByLane | SharedPasses]:
        laid = lay_lanes([part.weight for part in self.parts], self.settings.global_batch, order=1)
        return [
            PassesByLane(lanes, partial(self._order, part), totals[part], self.settings.seq_len)
            for part, lanes in enumerate(laid)
        ]

    def _shared_passes(self, phases: Sequence[Phase], totals: list[int]) -> Sequence[PassesByLane | SharedPasses]:
        seq_len, rows = self.settings.seq_len, self.settings.global_batch
        ends = [tokens // (seq_len * rows) for tokens in accumulate(phase.tokens for phase in phases[:-1])]
        steps = [range(start, stop) for start, stop in pairwise([0, *ends, ENDLESS])]
        laid = [lay_lanes(phase.weights, rows, order=2, band=_IMAGE_BAND if self.of_images else 1) for phase in phases]
        found = []
        for part, total in enumerate(totals):
            sequences = -(-total // seq_len) if self.is_validation else max(1, total // seq_len)
            if phases[0].weights[part] == sum(phases[0].weights) and sequences > rows and not self.is_validation:
                sequences -= sequences % rows  # read by itself, a version's epochs end where steps do
            turns = [Turn(own, lanes[part]) for own, lanes in zip(steps, laid, strict=True)]
            found.append(SharedPasses(turns, partial(self._order, part), sequences, seq_len))
        return found

    def _new_order(self, part: int, number: int) -> EpochOrder:
        manifest, shards, fetcher = self.parts[part].manifest, self.shards[part], self._fetcher
        key = None if self.is_validation else f"seed {self.settings.seed} part {part} epoch {number}"
        if isinstance(extent := self.extents[part], Bundles):
            return RowOrder(extent, key)
        return Order(extent, key, lambda numbers: fetcher.heads(manifest, [shards[n] for n in numbers]))


def _shared_tokenizer(manifest: Manifest, parts: Sequence[Part]) -> TokenizerInfo:
    tokenizers = [part.manifest.tokenizer for part in parts]
    if tokenizers[0] is None or None in tokenizers:
        raise UsageError(f"{manifest.name} has no tokens. Read it with `documents()`, or give it a tokenizer.")
    if len({(t.sha256, t.eos, t.width) for t in tokenizers if t}) > 1:
        raise UsageError(f"The parts of {manifest.name} have different tokenizers. Mix versions that share one.")
    return tokenizers[0]


def _check_images(manifest: Manifest, parts: Sequence[Part]) -> None:
    for part in parts:
        if part.manifest.modality != "image":
            raise UsageError(
                f"{part.manifest.name} has no pictures. Read {manifest.name} with `tokens()` or `documents()`."
            )

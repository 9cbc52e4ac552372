"""The token stream as a pure function: which tokens each row holds at each step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from lake_format.errors import UsageError
from lake_format.index import IndexHead
from lake_format.manifest import Manifest, Shard
from lake_format.schema import TRAIN_SPLIT
from lake_reader.arguments import whole_number
from lake_reader.lanes import Lane, lay_lanes
from lake_reader.order import Order, Piece, random_words, token_extent
from lake_reader.parts import Part, check_split


@dataclass(frozen=True, kw_only=True)
class StreamSettings:
    """All that the order depends on, the version apart."""

    seq_len: int
    global_batch: int
    seed: int = 0
    split: str = TRAIN_SPLIT

    def __post_init__(self) -> None:
        for name, least in (("seq_len", 1), ("global_batch", 1), ("seed", None)):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least))


class Plan:
    """Making one reads nothing; indexes are read as positions are asked for."""

    def __init__(
        self,
        manifest: Manifest,
        parts: Sequence[Part],
        settings: StreamSettings,
        read_heads: Callable[[Manifest, list[Shard]], list[IndexHead]],
    ) -> None:
        self.parts, self.settings, self._read_heads = parts, settings, read_heads
        tokenizers = [part.manifest.tokenizer for part in parts]
        if tokenizers[0] is None or None in tokenizers:
            raise UsageError(f"{manifest.name} has no tokens. Read it with `documents()`, or give it a tokenizer.")
        if len({(t.sha256, t.eos, t.width) for t in tokenizers if t}) > 1:
            raise UsageError(f"The parts of {manifest.name} have different tokenizers. Mix versions that share one.")
        self.tokenizer = tokenizers[0]
        for part in parts:
            check_split(part.manifest.name, [part], settings.split)
        self.shards = [part.shards(settings.split) for part in parts]
        self._extents = [token_extent(shards) for shards in self.shards]
        totals = [extent.total for extent in self._extents]
        self.steps_per_epoch = sum(totals) // (settings.global_batch * settings.seq_len)
        if not self.steps_per_epoch or not all(totals):
            name, tokens = (manifest.name, sum(totals)) if all(totals) else (parts[totals.index(0)].manifest.name, 0)
            raise UsageError(
                f"{name} is too small for one batch: its {settings.split} split has {tokens:,} tokens, and "
                f"{settings.global_batch} x {settings.seq_len} takes {settings.global_batch * settings.seq_len:,}. "
                "Lower `global_batch` or `seq_len`, or add data."
            )
        sequences = [total // settings.seq_len for total in totals]
        self.lanes = lay_lanes([part.weight for part in parts], sequences, settings.global_batch)
        self.order = lru_cache(2 * len(parts) + 2)(self._order)

    def lane_start(self, lane: Lane, epoch: int) -> int:
        """Where in that epoch's order the lane begins. The origin moves, so that other tokens are left over."""
        origin = int(random_words(f"{self._key(lane.part, epoch)} origin", 1)[0])
        return (origin + lane.start * self.settings.seq_len) % self._extents[lane.part].total

    def spans(self, lane: Lane, start_step: int, stop_step: int) -> Iterator[tuple[Order, int, int]]:
        """(order, position, tokens) for what the lane supplies in these steps, an epoch of its part at a time."""
        sequence, stop = lane.taken_before(start_step), lane.taken_before(stop_step)
        while sequence < stop:
            epoch, done = divmod(sequence, lane.length)
            count, order = min(stop - sequence, lane.length - done), self.order(lane.part, epoch)
            position = (self.lane_start(lane, epoch) + done * self.settings.seq_len) % order.total
            yield order, position, count * self.settings.seq_len
            sequence += count

    def pieces(self, lane: Lane, start_step: int, stop_step: int) -> Iterator[Piece]:
        for order, position, tokens in self.spans(lane, start_step, stop_step):
            yield from order.pieces(position, tokens)

    def _key(self, part: int, epoch: int) -> str:
        return f"seed {self.settings.seed} part {part} epoch {epoch}"

    def _order(self, part: int, epoch: int) -> Order:
        manifest, shards = self.parts[part].manifest, self.shards[part]
        return Order(
            self._extents[part],
            self._key(part, epoch),
            lambda numbers: self._read_heads(manifest, [shards[number] for number in numbers]),
        )

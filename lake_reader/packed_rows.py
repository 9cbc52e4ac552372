"""From a bundle's stored bytes to its packed rows."""

from collections.abc import Sequence

import numpy as np

from lake_format.index import IndexHead
from lake_format.manifest import TokenizerInfo
from lake_reader.best_fit import pack
from lake_reader.bundles import Rows, first_lengths
from lake_reader.order import Ints
from lake_reader.packing import IGNORED, START, Array, gather, stored_counts, unlearned
from lake_reader.settings import StreamSettings

Stored = tuple[IndexHead, int, bytes]  # a group: its shard's head, its number, and its bytes


def packed_planes(
    piece: Rows, groups: Sequence[Stored], settings: StreamSettings, tokenizer: TokenizerInfo, marked: bool
) -> list[Array]:
    """The whole bundle's tokens and, on request, their marks. Padding and erased documents are end tokens."""
    width, counts = tokenizer.width, [stored_counts(*one) for one in groups]
    lengths = np.concatenate([first_lengths(h, g, own) for (h, g, _), own in zip(groups, counts, strict=True)])
    packing = pack(lengths, settings.seq_len, settings.long_documents)
    # Each row ends in a chunk of padding, which may be empty. Chunks with nothing stored come last.
    rows, is_stored = np.arange(len(packing.used)), np.concatenate([h.places(g) >= 0 for h, g, _ in groups])
    stored = is_stored[packing.documents]
    sizes = np.concatenate([packing.lengths[stored], packing.lengths[~stored], settings.seq_len - packing.used])
    places = piece.places(np.concatenate([packing.rows[stored], packing.rows[~stored], rows]))
    turns = np.concatenate([np.flatnonzero(stored), np.flatnonzero(~stored), len(stored) + rows])
    order = np.argsort(places * len(turns) + turns)
    documents, offsets = (np.cumsum(is_stored) - 1)[packing.documents[stored]], packing.offsets[stored]
    filling = sizes[len(documents) :]

    def laid_out(buffers: list[bytes | Array], width: int, filler: int) -> Array:
        """Each buffer ends in its group's values."""
        ends = np.cumsum([len(buffer) for buffer in buffers])
        starts = np.concatenate([_starts(own * width, end) for own, end in zip(counts, ends, strict=True)])
        chunks = [starts[documents] + offsets * width, ends[-1] + (np.cumsum(filling) - filling) * width]
        data = b"".join([*buffers, filler.to_bytes(width, "little") * int(filling.sum())])  # type: ignore[list-item]
        return gather(data, np.concatenate(chunks), sizes * width, order).view(f"<u{width}")

    planes = [laid_out([data for *_, data in groups], width, tokenizer.eos)]
    if marked:
        ignored = [unlearned(*one) for one in groups]
        marks = np.require(laid_out([*ignored], 1, IGNORED), requirements="W")
        in_order = sizes[order]
        marks[(np.cumsum(in_order) - in_order)[in_order > 0]] |= START
        planes.append(marks)
    return planes


def _starts(lengths: Array, end: int) -> Ints:
    """Of values that each follow a 4-byte length, and end at `end`."""
    ends = np.cumsum(lengths.astype(np.int64) + 4)
    return np.asarray(end - ends[-1:].sum() + ends - lengths)

"""What a source would make of some of its parent's documents, and what making all of them would ask of a model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from lake_core.base import clock
from lake_core.base.drop import Drop, MadeFrom
from lake_core.base.listing import EDITION, RawFile
from lake_core.base.tasks import Engine
from lake_core.derivation.derive import make_files
from lake_core.derivation.prompts import STAGE
from lake_core.derivation.rows import RowGroups
from lake_core.derivation.spec import Derivation, Unit
from lake_core.lake import Lake
from lake_core.runtime.answers import Answers
from lake_core.stages.extract.extraction import Part
from lake_core.stages.extract.raw import Landed
from lake_format.storage import Store

_MOST_GENERATED = 100  # documents in a preview, since each costs money
_MOST_COUNTED, _MOST_PIECES = 20_000, 32


@dataclass(frozen=True)
class Calls:
    calls: int
    prompt_tokens: int


def calls_left(raw: Store, derivation: Derivation) -> Calls:
    """Exact for a small version, and else from a sample. Tokens are taken as four bytes each."""
    pieces, share = _sample(derivation, derivation.missing, _MOST_COUNTED)
    stored = [Answers.of(raw, derivation.origin, STAGE), *Answers.of_other_sources(raw, derivation.origin, STAGE)]
    tokens: dict[bytes, int] = {}
    for requests in derivation.maker.requests(pieces):
        known = {key for one in stored for key in one.known([request.key for request in requests])}
        tokens |= {request.key: request.prompt_tokens for request in requests if request.key not in known}
    return Calls(round(len(tokens) / share), round(sum(tokens.values()) / share))


def sample_drops(
    lake: Lake, engine: Engine, derivation: Derivation, documents: int, scratch: Store
) -> tuple[list[Part], float]:
    """Files in scratch space, each as a drop of its own; and the share of the parent that they were made from."""
    maker, parent = derivation.maker, derivation.parent
    units = [Unit("", [shard for shard in parent.shards if shard.documents])]
    pieces, share = _sample(derivation, units, min(documents, _MOST_GENERATED) if maker.prompt else documents)
    parts = []
    for number, made in enumerate(make_files(lake, engine, derivation, pieces, scratch)):
        shard = asdict(pieces[number].shard.entry) if maker.group_at is None else None
        made_from = MadeFrom(maker.key, derivation.lake, parent.dataset, "", shard, maker.writer.columns, "")
        drop = Drop(derivation.origin, f"sample-{number}", made.sha256, 1, made.bytes, clock.now(), made_from=made_from)
        file = RawFile("sample.jsonl", made.sha256, made.bytes, edition=EDITION)
        if made.bytes:
            scratch.write(file.key, scratch.read(made.sha256))
            parts.append(Part(Landed(scratch, drop, 0, file, made.sha256)))
    return parts, share


def _sample(derivation: Derivation, units: Sequence[Unit], documents: int) -> tuple[list[RowGroups], float]:
    """With its share. A shard is sorted by a hash, so its first rows are a random sample."""
    every = [piece for unit in units for piece in derivation.pieces(unit)]
    total = sum(piece.about_rows for piece in every)
    if total <= documents:
        return every, 1.0
    some = every[:: -(-len(every) // min(documents, _MOST_PIECES))]
    share = min(1, documents / sum(piece.about_rows for piece in some))
    some = [
        replace(piece, groups=piece.groups[:1], most_rows=max(1, round(piece.about_rows * share))) for piece in some
    ]
    return some, sum(piece.about_rows for piece in some) / total

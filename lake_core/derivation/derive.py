"""Making and landing the drops that a source lacks for its parent's version."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from itertools import islice

from lake_core.base import clock
from lake_core.base.drop import Drop, MadeFrom
from lake_core.base.keys import cache_key, stored_sha256
from lake_core.base.listing import EDITION, RawFile, encode_listing, listing_path
from lake_core.base.parallel import batched, each
from lake_core.base.progress import log
from lake_core.base.tasks import Engine
from lake_core.derivation.groups import write_groups
from lake_core.derivation.maker import Maker, needs_of
from lake_core.derivation.prompts import STAGE as GENERATE
from lake_core.derivation.records import MadeFile, hash_of_record
from lake_core.derivation.rows import RowGroups
from lake_core.derivation.spec import Derivation, Unit
from lake_core.erasure import journal
from lake_core.erasure.find.files import StoredFile, files_of_drop
from lake_core.history.entries import Fact
from lake_core.history.log import History
from lake_core.lake import Lake
from lake_core.runtime.answers import Answers
from lake_core.stages.extract.files import read_records
from lake_format.errors import DamagedError, LakeError, MissingObjectError
from lake_format.storage import Store

_SHARDS_A_WORKER = 4  # in one batch. It bounds scratch space, and the work that a crash loses


def derive(lake: Lake, engine: Engine, derivation: Derivation) -> None:
    """It raises a `PendingErasureError` if an erasure is recorded meanwhile. The answers so far are kept."""
    spare = _by_records(lake.history, engine, derivation.spare)
    for units in batched(derivation.missing, _SHARDS_A_WORKER * engine.workers):
        with lake.workspace(engine).scratch() as scratch:
            pieces = [list(derivation.pieces(unit)) for unit in units]
            files = iter(make_files(lake, engine, derivation, [piece for own in pieces for piece in own], scratch))
            for unit, own in zip(units, pieces, strict=True):
                count = len(own) if derivation.maker.group_at is None else None
                _land(
                    lake.history, derivation, unit, [one for one in islice(files, count) if one.bytes], scratch, spare
                )


def make_files(
    lake: Lake, engine: Engine, derivation: Derivation, pieces: Sequence[RowGroups], scratch: Store
) -> list[MadeFile]:
    """In scratch space: one for each piece, or for each partition of groups."""
    maker = derivation.maker.with_stores(lake.zones.raw, derivation.origin, scratch)
    for stage in (function.stage for function in maker.functions):
        engine.require(stage.name, stage.needs)
    if maker.replies:
        _ask(lake, engine, derivation, maker, pieces)
    if maker.group_at is None:
        label = ", ".join(function.stage.name for function in maker.functions) or f"reading {derivation.parent.name}"
        files = engine.map(label, partial(maker.write, scratch), pieces, needs=needs_of(maker.functions))
    else:
        files = write_groups(engine, scratch, maker, pieces)
    for answers in (maker.replies and maker.replies.stored, *(function.stage.answers for function in maker.functions)):
        if answers:
            answers.merge()
    return files


def _ask(lake: Lake, engine: Engine, derivation: Derivation, maker: Maker, pieces: Sequence[RowGroups]) -> None:
    """In this process, which keeps the key off the workers and the limits exact. Each further pass is gentler."""
    from lake_core.derivation.client import Asking  # these load slow libraries
    from lake_core.erasure.text.suppression import Suppressed

    replies, source = maker.replies, maker.writer.source
    assert replies
    settings, in_flight = replies.prompt.settings, replies.prompt.settings.in_flight
    total = sum(piece.about_rows for piece in pieces) * settings.per_document
    others = Answers.of_other_sources(lake.zones.raw, derivation.origin, GENERATE)
    erased, check = journal.tombstones_in_force(lake.history), partial(_check_may_go_on, lake.history, derivation)
    suppressed = Suppressed(erased.salt, erased.suppressed) if erased.suppressed else None
    while True:
        asking = Asking(source, replies, others, in_flight, suppressed)
        with engine.progress.bar(f"generating {source}", total) as advance:
            asking.run(maker.requests(pieces), advance, check)
        if not asking.unanswered:
            return
        causes = ", ".join(f"{cause}: {count:,}" for cause, count in asking.unanswered.most_common())
        if not asking.answered:
            raise LakeError(
                f"The server that `{source}` generates with left requests unanswered ({causes}), so nothing was "
                "published. The other answers are kept, and the next build asks only for these. Check the server and "
                "`endpoint`, raise `timeout`, or set `skip_unanswered: true` to go on without their documents."
            )
        in_flight = max(1, in_flight // 2)
        log.warning("Asking again for what `%s` got no answer to (%s).", source, causes)


def _check_may_go_on(history: History, derivation: Derivation) -> None:
    if journal.pending(history):
        journal.refuse_if_pending(history)
    derivation.published.check_live(derivation.parent.dataset, derivation.parent.number)


def _land(
    history: History,
    derivation: Derivation,
    unit: Unit,
    made: Sequence[MadeFile],
    scratch: Store,
    spare: dict[str, Drop],
) -> None:
    """A spare drop with the same records is used again, as when an erasure has taken the same out of both."""
    maker, source, records = derivation.maker, derivation.origin, _in_hex(sum(file.records for file in made))
    shard = asdict(unit.shards[0]) if maker.group_at is None else None
    made_from = MadeFrom(
        maker.key, derivation.lake, derivation.parent.dataset, unit.content, shard, maker.writer.columns, records
    )
    if same := spare.pop(records, None):
        change = {"source": source, "name": same.name, "made_from": asdict(made_from)}
        fact, metadata = Fact("reuse", f"{source}/{same.name}", {"drops": [change]}), {}
    else:
        files = [RawFile(f"{n:05d}.jsonl", one.sha256, one.bytes, edition=EDITION) for n, one in enumerate(made)]
        list(
            each(
                scratch,
                partial(_copy_to_raw, scratch, history.zones.raw, history.hashes(file.path for file in files)),
                files,
            )
        )
        name = f"{len(history.drops().get(source, ())) + 1:06d}"
        digest, size = cache_key([file.sha256 for file in files]), sum(file.bytes for file in files)
        drop = Drop(source, name, digest, len(files), size, clock.now(), made_from=made_from)
        fact, metadata = (
            Fact("land", f"{source}/{name}", asdict(drop)),
            {listing_path(drop.folder): encode_listing(files)},
        )
    with journal.no_new_erasure(history):
        derivation.published.check_live(derivation.parent.dataset, derivation.parent.number)
        history.append(fact, metadata)


def _copy_to_raw(scratch: Store, raw: Store, rewritten: Mapping[str, str], file: RawFile) -> None:
    """One that is there and whole stays as it is, since an erasure may have rewritten it."""
    if stored_sha256(raw, file.key) != rewritten.get(file.path, file.sha256):
        with scratch.open(file.sha256) as content:
            raw.write(file.key, content)


def _by_records(history: History, engine: Engine, drops: Sequence[Drop]) -> dict[str, Drop]:
    """By the sum of the hashes of the records that each has now."""
    found = {drop.made_from.records: drop for drop in drops if drop.made_from and not drop.revision}
    revised = [drop for drop in drops if drop.revision]
    files = [files_of_drop(history, drop, ()).files for drop in revised]
    sums = engine.map("reading earlier drops", partial(_sum_of_records, history.zones.raw), files)
    return found | {total: drop for total, drop in zip(sums, revised, strict=True) if total}


def _sum_of_records(raw: Store, files: Sequence[StoredFile]) -> str | None:
    total = 0
    try:
        for file in files:
            with file.open(raw) as content:
                total += sum(hash_of_record(one.body) for one in read_records(content, file.name) if not one.reason)
    except (DamagedError, MissingObjectError):
        return None
    return _in_hex(total)


def _in_hex(total: int) -> str:
    return f"{total % (1 << 128):032x}"

"""Taking records out of received files: in the raw zone, and in the inbox."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import BinaryIO

from lake_core.base.listing import (
    RawFile,
    encode_listing,
    listing_path,
    raw_key,
)
from lake_core.base.parallel import each
from lake_core.base.tasks import Engine
from lake_core.erasure.holdings import HeldFile, all_holdings
from lake_core.erasure.journal import DropErasure, FileErasure, Request
from lake_core.erasure.rewriting import UNKNOWN, Rewriter
from lake_core.erasure.sweep import Sweep
from lake_core.erasure.tombstones import Tombstones
from lake_core.history.log import LOST, History
from lake_core.lake import Lake
from lake_core.landing.inbox import UNFINISHED
from lake_core.settings.model import LakeSettings
from lake_core.stages.extract.formats import survivors
from lake_core.stages.extract.survivors import write_survivors
from lake_format.storage import Store

_LONGEST_WAIT = 60
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class RawEdit:
    """The listing's entry, which named the raw file `before`, comes to name `after`."""

    folder: str
    number: int
    before: str
    after: str


def all_listings(history: History) -> dict[str, list[RawFile]]:
    folders = [drop.folder for own in history.drops().values() for drop in own]
    return dict(zip(folders, each(history.zones.curated, history.listing, folders), strict=True))


def plan_raw_edits(history: History, request: Request) -> list[RawEdit]:
    """A file is rewritten under its own key if every drop that lists it loses the same records and keeps some.

    Otherwise the drops that lose records get a stand-in, so that another source's copy of the same file, or another
    picture's equal caption, is not touched, and may still land later.
    """
    edits = {(drop.folder, file.number): file for drop in request.drops for file in drop.files}
    listings = all_listings(history)
    fates: dict[str, set[object]] = {listings[folder][number].sha256: set() for folder, number in edits}
    for folder, files in listings.items():
        for number, file in enumerate(files):
            if file.sha256 in fates and not file.outside:
                edit = edits.get((folder, number))
                fates[file.sha256].add(edit and (repr(edit.records), edit.rename, edit.total, file.edition))
    planned = []
    for (folder, number), edit in edits.items():
        file = listings[folder][number]
        origin: tuple[object, ...] = (
            () if edit.records is None else (file.sha256, PurePosixPath(file.name).suffixes, edit.records)
        )
        origin += (file.edition,) * (file.edition > 1 and bool(origin))
        stand_in = hashlib.sha256(ascii(("survivors", edit.total, origin)).encode()).hexdigest()
        in_place = len(fates[file.sha256]) == 1 and not edit.rename and not file.outside
        planned.append(RawEdit(folder, number, file.sha256, file.sha256 if in_place else stand_in))
    return planned


@dataclass(frozen=True)
class Survive:
    """Writes what is left of a file under `key`, and returns its hash."""

    store: Store
    rewriter: Rewriter
    file: HeldFile
    edit: FileErasure
    key: str

    def __str__(self) -> str:
        return f"rewriting file {self.edit.number}"

    def run(self) -> str:
        sha256 = self.rewriter.is_done(self.store, self.key)
        if sha256 is None and self.edit.records is not None and self.file.is_damaged(self.store):
            return UNKNOWN  # it is left, since it may be all there is of other people's records
        sha256 = sha256 or self.rewriter.write(self.store, self.key, self._write)
        self.store.forget_history(self.key)
        return sha256

    def _write(self, out: BinaryIO) -> None:
        if self.edit.records is None:
            survivors.write(map(survivors.erased, range(self.edit.total)), out)
        else:
            with self.file.open(self.store) as content:
                write_survivors(content, self.file.read_as, self.edit.records, out, self.file.edition)


def rewrite_raw(
    history: History,
    engine: Engine,
    rewriter: Rewriter,
    drops: Sequence[DropErasure],
    planned: Sequence[RawEdit],
    *,
    checked: bool,
) -> tuple[dict[str, str], dict[str, bytes]]:
    """The hashes of the files that it wrote, and the listings that have to change, by path."""
    edits = {(drop.folder, file.number): file for drop in drops for file in drop.files}
    before = {drop.folder: history.listing(drop.folder) for drop in drops}
    after = {folder: list(files) for folder, files in before.items()}
    due = history.hashes(f"raw/{raw_key(one.before)}" for one in planned)
    tasks: dict[str, Survive] = {}
    for one in planned:
        file, edit = before[one.folder][one.number], edits[one.folder, one.number]
        if file.sha256 == LOST:
            continue
        held = HeldFile.landed(file, due)
        if file.outside:  # it has all that was ever erased from it
            edit = replace(edit, records=history.erased_in(one.folder)[one.number])
        if not checked:
            held = replace(held, sha256=None)
        tasks[f"raw/{raw_key(one.after)}"] = Survive(history.zones.raw, rewriter, held, edit, raw_key(one.after))
    history.catalog.confirm_locks()
    hashes = dict(zip(tasks, engine.run("rewriting raw files", list(tasks.values())), strict=True))
    for one in planned:
        file, path = before[one.folder][one.number], f"raw/{raw_key(one.after)}"
        # One that its owner has changed stays registered: there is nothing to read in its place.
        if file.sha256 != LOST and not (file.outside and hashes[path] == UNKNOWN):
            after[one.folder][one.number] = edits[one.folder, one.number].applied_to(file, one.after)
    return hashes, {listing_path(f): encode_listing(files) for f, files in after.items() if files != before[f]}


def replaced_raw(history: History, planned: Sequence[RawEdit]) -> list[str]:
    """The keys of the originals that no drop lists any more."""
    listed = {file.sha256 for files in all_listings(history).values() for file in files if not file.outside}
    return [raw_key(sha256) for sha256 in sorted({one.before for one in planned} - listed)]


def erase_from_unlanded(lake: Lake, engine: Engine, rewriter: Rewriter, request: Request) -> Iterator[str]:
    """Search by the tombstones, since these files come and go. Yields those that had to be left."""
    inbox = lake.zones.inbox
    seen = {entry.key: entry for entry in inbox.list()}
    unlanded = [holding for holding in all_holdings(lake) if not holding.folder]
    sweep = Sweep(lake, engine, unlanded, Tombstones(request.tombstones.salt))
    sweep.match(request.tombstones)
    sweep.describe()
    deletions: defaultdict[bool, list[str]] = defaultdict(list)
    for place, edit in sweep.edits():
        holding = sweep.holdings[place[0]]
        file = holding.files[edit.number]
        if holding.store is not inbox:
            holding.store.delete(file.key)  # a landing that failed left it, and so its original is still there
        elif file.key not in seen or not _is_at_rest(
            lake.zones.inbox, lake.settings, file.key, seen[file.key].modified
        ):
            yield f"{holding.describe(edit.number)}, which is still being copied. It is erased when it lands."
        else:
            if edit.records is not None:
                stem = f"erased-{request.id}-{request.tombstones.hash('', file.key)}"
                renamed = file.key.removesuffix(file.name) + edit.new_name(file.name, stem)
                Survive(inbox, rewriter, file, edit, renamed if edit.rename else file.key).run()
            if edit.rename:
                deletions[place in sweep.whole].append(file.key)
    # A picture's tombstone is what finds its sidecars, so they go first.
    for key in deletions[True] + deletions[False]:
        inbox.delete(key)
    for folder in [f"{source}/{drop}" for source in inbox.folders() for drop in inbox.folders(source)]:
        inbox.delete_empty_folders(folder)  # a folder's name can be a person's too
    inbox.forget_history("")  # of all of it: a file that its producer deleted is in no listing


def _is_at_rest(inbox: Store, settings: LakeSettings, key: str, modified: float) -> bool:
    """Replacing a file that is being written would lose the rest of it."""
    if key.lower().endswith(UNFINISHED):
        return time.time() - modified > _ABANDONED_SECONDS
    time.sleep(max(0, min(_LONGEST_WAIT, modified + settings.settle_seconds - time.time())))
    return (now := inbox.stat(key)) is not None and now.modified == modified

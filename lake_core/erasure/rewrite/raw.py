"""Taking records out of files in the raw zone, and in the inbox."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath
from typing import BinaryIO

from lake_core.base.listing import RawFile, encode_listing, listing_path, raw_key
from lake_core.base.parallel import each
from lake_core.base.tasks import Engine
from lake_core.erasure.find.cache import TaskCache
from lake_core.erasure.find.files import FileSet, StoredFile, all_file_sets
from lake_core.erasure.find.search import Search
from lake_core.erasure.journal import DropErasure, FileErasure, Request
from lake_core.erasure.rewrite.rewriter import UNKNOWN, Rewriter
from lake_core.erasure.tombstones import Tombstones
from lake_core.history.log import LOST, History
from lake_core.landing.inbox import UNFINISHED
from lake_core.settings.model import LakeSettings
from lake_core.stages.extract.derived import RECORD_START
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
        origin: tuple[object, ...] = ()
        if edit.records is not None:
            origin = (file.sha256, PurePosixPath(file.name).suffixes, edit.records)
            if file.edition > 1:
                origin += (file.edition,)
        stand_in = hashlib.sha256(ascii(("survivors", edit.total, origin)).encode()).hexdigest()
        in_place = len(fates[file.sha256]) == 1 and not edit.rename and not file.outside
        planned.append(RawEdit(folder, number, file.sha256, file.sha256 if in_place else stand_in))
    return planned


def rewrite_file(store: Store, rewriter: Rewriter, edit: FileErasure, file: StoredFile, key: str) -> str:
    """Write what is left of a file under `key`. Returns its hash."""

    def write(out: BinaryIO) -> None:
        if edit.records is None:
            survivors.write(map(survivors.erased, range(edit.total)), out)
        else:
            with file.open(store) as content:
                write_survivors(content, file.read_as, edit.records, out, file.edition)

    sha256 = rewriter.is_done(store, key)
    if sha256 is None and edit.records is not None and file.is_damaged(store):
        return UNKNOWN  # it is left, since it may be all there is of other people's records
    sha256 = sha256 or rewriter.write(store, key, write)
    store.forget_history(key)
    return sha256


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
    calls: dict[str, tuple[FileErasure, StoredFile, str]] = {}
    for one in planned:
        file, edit = before[one.folder][one.number], edits[one.folder, one.number]
        if file.sha256 == LOST:
            continue
        stored = StoredFile.landed(file, due)
        if file.outside:  # it has all that was ever erased from it
            edit = replace(edit, records=history.erased_in(one.folder)[one.number])
        if not checked:
            stored = replace(stored, sha256=None)
        calls[f"raw/{raw_key(one.after)}"] = edit, stored, raw_key(one.after)
    history.catalog.confirm_locks()
    rewrite = partial(rewrite_file, history.zones.raw, rewriter)
    results = engine.map("rewriting raw files", rewrite, *zip(*calls.values(), strict=True))
    hashes = dict(zip(calls, results, strict=True))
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


def erase_from_inbox(
    history: History, settings: LakeSettings, engine: Engine, rewriter: Rewriter, request: Request
) -> Iterator[str]:
    """Search by the tombstones, since these files come and go. Yields those that had to be left."""
    inbox = history.zones.inbox
    seen = {entry.key: entry for entry in inbox.list()}
    unlanded = [file_set for file_set in all_file_sets(history, settings) if not file_set.folder]
    unlanded = [_without_derived_files(one) if one.store is not inbox else one for one in unlanded]
    search = Search(history, settings, TaskCache(engine), unlanded, Tombstones(request.tombstones.salt))
    search.match(request.tombstones)
    search.describe()
    deletions: defaultdict[bool, list[str]] = defaultdict(list)
    for place, edit in search.edits():
        file_set = search.file_sets[place[0]]
        file = file_set.files[edit.number]
        if file_set.store is not inbox:
            file_set.store.delete(file.key)  # a landing that failed left it, and so its original is still there
        elif file.key not in seen or not _is_at_rest(inbox, settings, file.key, seen[file.key].modified):
            yield f"{file_set.describe(edit.number)}, which is still being copied. It is erased when it lands."
        else:
            if edit.records is not None:
                stem = f"erased-{request.id}-{request.tombstones.hash('', file.key)}"
                renamed = file.key.removesuffix(file.name) + edit.new_name(file.name, stem)
                rewrite_file(inbox, rewriter, edit, file, renamed if edit.rename else file.key)
            if edit.rename:
                deletions[place in search.whole].append(file.key)
    # A picture's tombstone is what finds its sidecars, so they go first.
    for key in deletions[True] + deletions[False]:
        inbox.delete(key)
    for folder in [f"{source}/{drop}" for source in inbox.folders() for drop in inbox.folders(source)]:
        inbox.delete_empty_folders(folder)  # a folder's name can be a person's too
    inbox.forget_history("")  # of all of it: a file that its producer deleted is in no listing


def _without_derived_files(strays: FileSet) -> FileSet:
    """It deletes those that a build made from a version and did not land. No tombstone would find their records."""
    left = []
    for file in strays.files:
        if file.bytes >= len(RECORD_START) and strays.store.read_range(file.key, 0, len(RECORD_START)) == RECORD_START:
            strays.store.delete(file.key)
        else:
            left.append(file)
    return replace(strays, files=tuple(left))


def _is_at_rest(inbox: Store, settings: LakeSettings, key: str, modified: float) -> bool:
    """Replacing a file that is being written would lose the rest of it."""
    if key.lower().endswith(UNFINISHED):
        return time.time() - modified > _ABANDONED_SECONDS
    time.sleep(max(0, min(_LONGEST_WAIT, modified + settings.settle_seconds - time.time())))
    now = inbox.stat(key)
    return now is not None and now.modified == modified

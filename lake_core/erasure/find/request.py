"""What a search has found, as a request: record numbers, ids and tombstones, with no readable content."""

from collections import Counter, defaultdict

from lake_core.base import clock
from lake_core.erasure.find.files import reading_key
from lake_core.erasure.find.search import Search
from lake_core.erasure.journal import DropErasure, FileErasure, Request, next_id
from lake_core.erasure.tombstones import Tombstones


def make_request(search: Search, tombstones: Tombstones, requested_by: str, reason: str) -> Request:
    search.describe()
    found, file_sets, edits = search.found, search.file_sets, dict(search.edits())
    files: defaultdict[int, list[FileErasure]] = defaultdict(list)
    for (at, _), edit in edits.items():
        files[at].append(edit)
    causes, not_landed = Counter[str](), 0
    for (at, _), count, hit in search.going():
        causes[hit.cause] += count
        if not file_sets[at].folder:
            not_landed += count
    emptied = {place for place, edit in edits.items() if edit.records is None}
    landed = [(at, one, one.folder) for at, one in enumerate(file_sets) if one.folder]
    damaged = search.damaged_folders
    originals = (file_sets[at].files[number].original for at, number in edits)

    # An id is shared if someone else's record has the same content, and stays.
    own = search.identify()
    ids = frozenset(one.id for one in own if one.id)
    shared = {one.id or "" for one in search.staying_with(ids)}
    return Request(
        id=next_id(search.history),
        requested=clock.now(),
        requested_by=requested_by,
        reason=reason,
        selectors={},
        documents=causes.total(),
        causes=dict(causes),
        not_landed=not_landed,
        drops=[DropErasure(one.source, one.drop, folder, files[at]) for at, one, folder in landed if at in files],
        ids=sorted(ids - shared),
        shared_ids=sorted(shared),
        twins=sorted({one.twin for one in own if one.twin} - (ids - shared)),
        tombstones=tombstones,
        answers=sorted(found.answers),
        searched={
            folder: reading_key(search.settings, one.source) for _, one, folder in landed if folder not in damaged
        },
        unsearched=[file_sets[at].describe(n) for at, n in sorted((found.unsearched - emptied) | found.damaged)],
        pictures=sum(found.pictures.values()),
        not_owned=list(filter(None, originals)),
        lost=[file_sets[at].describe(n) for at, n in sorted(found.lost & edits.keys())],
    )

"""From selectors to a request, and what the person at the terminal is told about it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lake_core.erasure import journal
from lake_core.erasure.find.cache import TaskCache
from lake_core.erasure.find.files import all_file_sets
from lake_core.erasure.find.mentions import find_mentions
from lake_core.erasure.find.request import make_request
from lake_core.erasure.find.search import Search
from lake_core.erasure.find.tickets import check_tickets, tickets_of
from lake_core.erasure.held import Held
from lake_core.erasure.journal import Request
from lake_core.erasure.selectors import Choices, Selector
from lake_core.erasure.text.redaction import redact
from lake_core.erasure.text.suppression import encrypted
from lake_core.erasure.tombstones import Tombstones
from lake_core.lake import Lake
from lake_core.publishing.signed import check_all_versions
from lake_format.errors import UsageError


@dataclass(frozen=True)
class SearchResult:
    request: Request
    unmatched: Sequence[Selector]
    held: Sequence[Held]
    why: Sequence[Mapping[str, Any]]  # of each record that goes or is held. It quotes them, for the terminal only
    share: float | None  # of the lake's records, if that is over `erasure.max_share`
    folders: Sequence[str | None]  # of the file sets, in the order of the search


def check_selectors(lake: Lake, selectors: Collection[Selector]) -> None:
    check_tickets(selectors)
    if not selectors:
        raise UsageError(
            "Say what to erase, with --id, --url, --domain, --source, --containing, --image or --from-file."
        )
    for name in (one.value for one in selectors if one.kind == "source"):
        origin = lake.settings.origin(name)
        if origin != name:
            raise UsageError(f"`{name}` is derived from `{origin}` and has no records of its own. Erase `{origin}`.")
    lake.check_repaired()
    lake.history.check()


def find(
    lake: Lake,
    tasks: TaskCache,
    selectors: Collection[Selector],
    reason: str,
    choices: Choices,
    earlier: SearchResult | None = None,
) -> SearchResult:
    """The caller holds `lake.in_use()`."""
    file_sets, blank = all_file_sets(lake.history, lake.settings), journal.no_tombstones(lake.history)
    if earlier:  # its tasks are cached only under the same positions and the same salt
        positions = {folder: at for at, folder in enumerate(earlier.folders) if folder}
        file_sets.sort(key=lambda one: positions.get(one.folder or "", len(earlier.folders)))
        if not journal.erasures(lake.history):
            blank = Tombstones(earlier.request.tombstones.salt)
    check_all_versions(lake.history)

    search = Search(lake.history, lake.settings, tasks, file_sets, blank, choices.copies)
    search.select(selectors)
    search.add_copies()
    search.add_descendants()
    search.add_labels()

    sources = {Selector("source", search.file_sets[at].source) for (at, _), _ in search.edits()}
    matched = (search.found.matched | sources).intersection(selectors)
    tombstones, suppressed = _tombstones(search, blank, selectors, matched, choices.suppress)
    request = make_request(search, tombstones, lake.history.user(), redact(reason, selectors))
    mentions, suspects = find_mentions(lake, tasks, file_sets, selectors), search.suspects()
    request = replace(
        request,
        selectors=dict(Counter(one.kind for one in sorted(set(selectors)))),
        remains=[redact(line, selectors) for line in mentions],
        not_owned=[redact(url, selectors) for url in request.not_owned],
        held=[one.name for one in suspects],
        tickets=tickets_of(search, request, list(selectors), suppressed, mentions),
    )
    unmatched = [one for one in dict.fromkeys(selectors) if one not in matched]
    share = _excess_share(search, request.documents, lake.settings.erasure.max_share or 1)
    folders = [one.folder for one in file_sets]
    return SearchResult(request, unmatched, list(suspects), list(_why(search)), share, folders)


def _tombstones(
    search: Search, blank: Tombstones, selectors: Collection[Selector], matched: set[Selector], suppress: bool
) -> tuple[Tombstones, set[Selector]]:
    """Of the records and of the selectors themselves; and the selectors whose words will be suppressed."""
    words = [one for one in selectors if suppress and one.kind in ("containing", "substring")]
    entries = {one: list(encrypted(blank.salt, one)) for one in words}
    # An address stays out whether or not it has been crawled yet. A source that has no files may be a slip.
    named = replace(
        blank,
        hashes=frozenset(blank.hash(one.kind, one.value) for one in selectors if one.kind in ("url", "domain")),
        sources=frozenset(one.value for one in matched if one.kind == "source"),
        suppressed=frozenset(entry for own in entries.values() for entry in own),
    )
    images = [one for one in selectors if one.kind == "image"]
    sketches = list(search.found.sketches) if words or images else []
    if images:
        from lake_core.erasure.find.pictures import picture_tombstones  # it loads slow libraries

        sketches.append(picture_tombstones(blank, images))
    tombstones = named.joined([search.tombstones, *sketches])
    if tombstones.sketches.get("picture"):
        tombstones = tombstones.joined(search.published_pictures())
    return tombstones, {one for one in words if entries[one]}


def _excess_share(search: Search, documents: int, most: float) -> float | None:
    share = documents / max(1, search.count_records(documents / most)) if most < 1 else 0
    return share if share > most else None


def _why(search: Search) -> Iterator[dict[str, Any]]:
    going = search.found.records
    suspects = {
        place: {number: hit for number, hit in hits.items() if number not in going.get(place, ())}
        for place, hits in search.found.suspects.items()
    }
    for (at, file), hits in (*sorted(going.items()), *sorted(suspects.items())):
        file_set = search.file_sets[at]
        place = {"source": file_set.source, "drop": file_set.drop, "file": file_set.files[file].name}
        yield from (place | {"record": n, "cause": hits[n].cause, "excerpt": hits[n].excerpt} for n in sorted(hits))

"""Keeping erased content from coming back: no drop is built before it has been searched for every tombstone.

A match becomes an erasure of its own, with its own receipt. What is only suspected is held.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from lake_core.base.drop import Drop
from lake_core.base.progress import log
from lake_core.base.tasks import Engine
from lake_core.base.words import plural
from lake_core.erasure import journal
from lake_core.erasure.find.cache import TaskCache
from lake_core.erasure.find.files import current_readings, files_of_drop, reading_key
from lake_core.erasure.held import hold
from lake_core.history.log import History
from lake_core.lake import Lake
from lake_core.runtime.markers import read_marker, write_marker
from lake_core.settings.model import LakeSettings
from lake_format.storage import Store

_CHECKED = f"{journal.FOLDER}/checked.json"
# It has, by drop folder: the last erasure that it was searched for, and under which `reading_key`


def is_clear(lake: Lake, engine: Engine, drops: Mapping[str, Sequence[Drop]]) -> bool:
    """Whether these drops may be built. If not, an erasure is pending. The caller holds `lake.in_use()`."""
    every = [drop for own in drops.values() for drop in own]
    if not journal.pending(lake.history) and _unchecked(lake.history, lake.settings, every):
        with journal.requests_lock(lake.history):
            if not journal.pending(lake.history):
                _check(lake.history, lake.settings, engine, _unchecked(lake.history, lake.settings, every))
    return not journal.pending(lake.history)


def _checked(curated: Store) -> dict[str, list[str]]:
    return (read_marker(curated, _CHECKED) or {}).get("drops", {})


def _unchecked(history: History, settings: LakeSettings, drops: Iterable[Drop]) -> list[tuple[Drop, str, list[str]]]:
    """Each with its `reading_key`, and the erasures since it was last checked."""
    if not (ids := journal.with_tombstones(history)):
        return []
    checked, key_of, found = _checked(history.zones.curated), cache(partial(reading_key, settings)), []
    for drop in drops:
        last, key = checked.get(drop.folder, ("", ""))
        if since := [id for id in ids if id > last or key != key_of(drop.source)]:
            found.append((drop, key_of(drop.source), since))
    return found


def _check(
    history: History, settings: LakeSettings, engine: Engine, drops: Sequence[tuple[Drop, str, list[str]]]
) -> None:
    from lake_core.erasure.find.request import make_request  # these load the parsers
    from lake_core.erasure.find.search import Search

    request_of = cache(partial(journal.read_request, history))
    groups: defaultdict[tuple[str, ...], list[Drop]] = defaultdict(list)
    for drop, key, since in drops:
        groups[tuple(id for id in since if request_of(id).searched.get(drop.folder) != key)].append(drop)
    derived = {drop.folder for drop, _, _ in drops if drop.made_from}
    unread: set[str | None] = set()  # a file that is mended later has to be searched then
    for ids, own in groups.items():
        blank = journal.no_tombstones(history)
        tombstones = blank.joined(request_of(id).tombstones for id in ids)
        if tombstones == blank:
            continue
        file_sets = [files_of_drop(history, d, current_readings(settings, d.source)) for d in own]
        search = Search(history, settings, TaskCache(engine), file_sets, blank)
        search.match(tombstones)
        if search.found.records or search.whole:
            search.add_descendants()
        search.add_labels()
        labels = replace(blank, hashes=frozenset(search.found.labels))
        request = make_request(search, labels, "the lake's tombstones", "It matches content that was erased before.")
        unread |= search.damaged_folders
        if suspects := search.suspects():
            hold(history, suspects)
            log.warning(
                "Held back, since they may be about what was erased: %d. `lake held` lists them.", len(suspects)
            )
        if request.drops:
            journal.record_request(history, request)
            log.warning(
                "Erased content %s again. Erasure %s takes out %s.",
                "was made" if derived.issuperset(one.folder for one in request.drops) else "has landed",
                request.id,
                plural(request.documents, "record"),
            )
    done = {drop.folder: [since[-1], key] for drop, key, since in drops if drop.folder not in unread}
    write_marker(history.zones.curated, _CHECKED, {"drops": _checked(history.zones.curated) | done})

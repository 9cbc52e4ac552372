"""Following the erasures of the lakes whose versions this one reads."""

from collections.abc import Mapping
from dataclasses import replace

from lake_core.base.progress import log
from lake_core.base.tasks import Engine
from lake_core.base.zones import FOLLOWED
from lake_core.erasure import journal
from lake_core.erasure.find.cache import TaskCache
from lake_core.erasure.find.files import all_file_sets
from lake_core.lake import Lake, impatient
from lake_core.runtime.markers import read_marker, write_marker
from lake_format import downstream
from lake_format.contact_details import without_contact_details
from lake_format.errors import LakeError, StorageError
from lake_format.manifest import Manifest
from lake_format.published import Published
from lake_format.storage import Store, open_store
from lake_reader.runs import TrainingRun

_LONGEST_RUN_NAME = 200


def announce(lake: Lake, upstream: Published, version: Manifest) -> None:
    """Before anything of the version is read. Its lake then names this one on receipts, and lists what it erases."""
    name = downstream.upstream_name(upstream.store.url(), version.dataset)
    earlier = downstream.erasures_of(upstream.store, version.dataset)
    run = without_contact_details(downstream.RUN_PREFIX + lake.zones.published.url())[:_LONGEST_RUN_NAME]
    with TrainingRun(run, upstream, {}, run) as reading:
        reading.open(version.name)
    upstream.check_live(version.dataset, version.number)  # an erasure may have missed the report
    with journal.requests_lock(lake.history):
        if name not in _upstreams(lake):
            write_marker(lake.zones.curated, FOLLOWED, _followed(lake) | {name: max(earlier, default="")})


def is_behind(lake: Lake) -> bool:
    """Whether another lake has erased something that this one has not caught up with."""
    return any(_new_erasures(lake).values())


def follow_erasures(lake: Lake, engine: Engine) -> bool:
    """Record an erasure of what was made from the documents that are gone. The caller holds `lake.in_use()`."""
    if not is_behind(lake):
        return False
    from lake_core.erasure.find.request import make_request  # these load the parsers
    from lake_core.erasure.find.search import Search

    with journal.requests_lock(lake.history):
        new, upstreams = _new_erasures(lake), _upstreams(lake)
        ids = [id for name, own in new.items() for one in own for id in downstream.erased_ids(*upstreams[name], one)]
        file_sets = [one for one in all_file_sets(lake.history, lake.settings) if one.folder]
        search = Search(lake.history, lake.settings, TaskCache(engine), file_sets, journal.no_tombstones(lake.history))
        search.add_descendants(dict.fromkeys(ids, frozenset()))
        search.add_labels()
        reason = "; ".join(f"Erasure {', '.join(own)} in {name}" for name, own in new.items() if own)
        request = make_request(search, search.tombstones, "the lake that it reads", f"{reason}.")
        journal.record_request(lake.history, replace(request, searched={}))
        log.warning("%s. Erasure %s takes out the %d records made from it.", reason, request.id, request.documents)
        write_marker(lake.zones.curated, FOLLOWED, _followed(lake) | {n: max(own) for n, own in new.items() if own})
    return True


def show_followed(lake: Lake) -> None:
    """Tell readers that the versions here are clear of those erasures."""
    last = {name: erasure for name, erasure in _followed(lake).items() if erasure}
    if not last or journal.pending(lake.history):
        return
    for dataset in lake.published.datasets():
        try:
            is_current = downstream.followed(lake.zones.published, dataset) == last
        except LakeError:
            is_current = False
        if not is_current:
            lake.zones.published.write(downstream.followed_key(dataset), downstream.encode_followed(last))


def _followed(lake: Lake) -> dict[str, str]:
    return read_marker(lake.zones.curated, FOLLOWED) or {}


def _upstreams(lake: Lake) -> dict[str, tuple[Store, str]]:
    """By `upstream_name`: the published zone and the dataset."""
    made = (drop.made_from for own in lake.history.drops().values() for drop in own)
    places = {(one.lake, one.dataset) for one in made if one and one.lake}
    found = {downstream.upstream_name(url, dataset): (url, dataset) for url, dataset in places}
    # It may have stored answers before its first drop.
    found |= {name: (name.rpartition("/")[0], name.rpartition("/")[2]) for name in _followed(lake)}
    return {name: (impatient(open_store(url)), dataset) for name, (url, dataset) in sorted(found.items())}


def _new_erasures(lake: Lake) -> Mapping[str, list[str]]:
    last, found = _followed(lake), {}
    for name, (store, dataset) in _upstreams(lake).items():
        try:
            found[name] = [one for one in downstream.erasures_of(store, dataset) if one > last.get(name, "")]
        except StorageError as error:
            log.warning("The erasures of %s cannot be followed now. %s", name, error)
    return found

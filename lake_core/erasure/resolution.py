"""From selectors to a request. Nothing here changes the lake but `submit`, and that only by recording the request."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from lake_core.base.people import current_user
from lake_core.base.tasks import ONE_CORE, Engine, Needs, Result, Task
from lake_core.catalog.database import Catalog
from lake_core.erasure import journal
from lake_core.erasure.found import Selectors
from lake_core.erasure.holdings import HeldFile, Holding, all_holdings
from lake_core.erasure.holds import Held, hold
from lake_core.erasure.journal import Request
from lake_core.erasure.needles import Needles
from lake_core.erasure.received import in_tasks
from lake_core.erasure.scans import Search
from lake_core.erasure.selectors import Selector, folded
from lake_core.erasure.suppression import Suppressed, sealed
from lake_core.erasure.sweep import Sweep
from lake_core.erasure.tickets import check_tickets, tickets_of
from lake_core.erasure.tombstones import Tombstones
from lake_core.erasure.withholding import without_selectors
from lake_core.lake import Lake
from lake_core.publishing.inventory import all_recipes
from lake_core.publishing.signed import check_all_versions
from lake_core.publishing.withdrawal import check_reason
from lake_core.settings.reading import ReadingSettings
from lake_format.errors import UsageError
from lake_format.storage import Store


@dataclass(frozen=True)
class Choices:
    copies: bool | None = None  # by default, a distinct document that is asked for by id or address takes its own
    suppress: bool = True  # whether later records that hold the words of `containing` are held
    expect: int | None = None


_USUAL = Choices()


@dataclass(frozen=True)
class Resolution:
    request: Request
    unmatched: Sequence[Selector]
    held: Sequence[Held]
    why: Sequence[Mapping[str, Any]]  # of each record that goes or is held. It quotes them, for the terminal only
    share: float | None  # of the lake's records, if that is over `erasure.max_share`


def resolve(
    lake: Lake, engine: Engine, selectors: Collection[Selector], reason: str, choices: Choices = _USUAL
) -> Resolution:
    _check(lake, selectors)
    with lake.in_use():
        return _resolve(
            lake, engine, all_holdings(lake), journal.no_tombstones(lake.history), selectors, reason, choices
        )


def submit(
    lake: Lake, engine: Engine, selectors: Collection[Selector], reason: str, choices: Choices = _USUAL
) -> Resolution:
    """Resolve the selectors and record the request, also if nothing matches. From then on the lake will carry it out.

    The search holds up nothing. It is then made again under the locks, where only what has changed meanwhile is read.
    """
    _check(lake, selectors)
    reason, engine = check_reason(without_selectors(reason, selectors)), _Remembering(engine)
    with lake.in_use():
        blank, first = journal.no_tombstones(lake.history), all_holdings(lake)
        _resolve(lake, engine, first, blank, selectors, reason, choices)
        with _inbox_at_rest(lake.catalog, lake.zones.inbox), journal.requests_lock(lake.history):
            places = {one.folder: at for at, one in enumerate(first) if one.folder}
            holdings = sorted(all_holdings(lake), key=lambda one: places.get(one.folder or "", len(first)))
            blank = journal.no_tombstones(lake.history) if journal.erasures(lake.history) else blank
            resolution = _resolve(lake, engine, holdings, blank, selectors, reason, choices)
            _check_size(resolution, choices.expect)
            hold(lake.history, resolution.held)
            journal.record_request(lake.history, resolution.request)
    return resolution


def lift_tombstones(lake: Lake, id: str, reason: str) -> None:
    lake.prepare()
    with lake.in_use():
        if (id := id.zfill(6)) in journal.with_tombstones(lake.history):
            stones = journal.read_request(lake.history, id).tombstones
            if Suppressed(stones.salt, stones.suppressed).excerpt(reason):
                raise UsageError("The reason is kept, and holds a value that was erased. Give a ticket number instead.")
        journal.lift(lake.history, id, check_reason(reason))


def _resolve(
    lake: Lake,
    engine: Engine,
    holdings: Sequence[Holding],
    blank: Tombstones,
    selectors: Collection[Selector],
    reason: str,
    choices: Choices,
) -> Resolution:
    check_all_versions(lake.history)
    sweep = Sweep(lake, engine, holdings, blank, choices.copies)
    sweep.select(selectors)
    sweep.add_copies()
    sweep.add_labels()
    holders = {Selector("source", holdings[at].source) for (at, _), _ in sweep.edits()}
    matched = (sweep.found.matched | holders).intersection(selectors)
    words = [one for one in selectors if one.kind in ("containing", "substring") and choices.suppress]
    entries = {one: list(sealed(blank.salt, one)) for one in words}
    # An address stays out whether or not it has been crawled yet. A source that has no files may be a slip.
    named = replace(
        blank,
        hashes=frozenset(blank.hash(one.kind, one.value) for one in selectors if one.kind in ("url", "domain")),
        sources=frozenset(one.value for one in matched if one.kind == "source"),
        suppressed=frozenset(entry for own in entries.values() for entry in own),
    )
    tombstones = named.joined([sweep.tombstones, *(sweep.found.sketches if words else ())])
    request = sweep.request(tombstones, current_user(), without_selectors(reason, selectors))
    remains, suspects = _remains(lake, engine, holdings, selectors), sweep.suspects()
    request = replace(
        request,
        selectors=dict(Counter(one.kind for one in sorted(set(selectors)))),
        remains=[without_selectors(line, selectors) for line in remains],
        not_owned=[without_selectors(url, selectors) for url in request.not_owned],
        held=[one.name for one in suspects],
        tickets=tickets_of(sweep, request, list(selectors), {one for one, own in entries.items() if own}, remains),
    )
    most = lake.settings.erasure.max_share or 1
    share = request.documents / max(1, sweep.count_records(request.documents / most)) if most < 1 else 0
    unmatched = [one for one in dict.fromkeys(selectors) if one not in matched]
    return Resolution(request, unmatched, list(suspects), list(_why(sweep)), share if share > most else None)


def _why(sweep: Sweep) -> Iterator[dict[str, Any]]:
    going = sweep.found.records
    suspects = {
        place: {number: hit for number, hit in hits.items() if number not in going.get(place, ())}
        for place, hits in sweep.found.suspects.items()
    }
    for (at, file), hits in (*sorted(going.items()), *sorted(suspects.items())):
        holding = sweep.holdings[at]
        place = {"source": holding.source, "drop": holding.drop, "file": holding.files[file].name}
        yield from (place | {"record": n, "cause": hits[n].cause, "excerpt": hits[n].excerpt} for n in sorted(hits))


def _check_size(resolution: Resolution, expect: int | None) -> None:
    count = resolution.request.documents
    if expect is None and resolution.share:
        raise UsageError(
            f"This would erase {count:,} of the lake's records, which is {resolution.share:.1%} and over "
            f"`erasure.max_share`, so nothing was changed. Check the preview, without --yes, then add --expect {count}."
        )
    if expect not in (None, count):
        raise UsageError(f"This would erase {count:,} records and not {expect:,}, so nothing was changed.")


class _Remembering(Engine):
    """Runs no task twice."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.workers)
        self._engine = engine
        self._done: defaultdict[str, list[tuple[Task[Any], Any]]] = defaultdict(list)

    def run(self, label: str, tasks: Sequence[Task[Result]], needs: Needs = ONE_CORE) -> list[Result]:
        due = [task for task in tasks if all(task != other for other, _ in self._done[str(task)])]
        for task, result in zip(due, self._engine.run(label, due, needs), strict=True):
            self._done[str(task)].append((task, result))
        return [next(result for other, result in self._done[str(task)] if other == task) for task in tasks]

    def _completed(self, tasks: Sequence[Task[Result]], needs: Needs) -> Iterator[tuple[int, Result]]:
        return enumerate(self.run("", tasks, needs))


def _check(lake: Lake, selectors: Collection[Selector]) -> None:
    settings = lake.settings
    check_tickets(selectors)
    if not selectors:
        raise UsageError("Say what to erase, with --id, --url, --domain, --source, --containing or --from-file.")
    for name in (one.value for one in selectors if one.kind == "source"):
        if (origin := settings.origin(name)) != name:
            raise UsageError(f"`{name}` is derived from `{origin}` and has no records of its own. Erase `{origin}`.")
    lake.check_repaired()
    lake.history.check()


@contextmanager
def _inbox_at_rest(catalog: Catalog, inbox: Store) -> Iterator[None]:
    """Else a file could move from the inbox to a drop behind the search's back."""
    with ExitStack() as locks:
        for source in sorted(inbox.folders()):
            locks.enter_context(catalog.lock(f"the inbox of {source}"))
        yield


def _remains(
    lake: Lake, engine: Engine, holdings: Sequence[Holding], selectors: Collection[Selector]
) -> dict[str, Selectors]:
    """Where what was searched for stands in things that people wrote, which erasure does not edit."""
    owners = {
        one if one.kind == "containing" else Selector("substring", folded(one.value)): one
        for one in selectors
        if one.is_personal
    }
    if not owners:
        return {}
    needles = frozenset(owners)
    texts = {"lake.yaml. Edit it.": lake.document.path.read_text(errors="replace")}
    for manifest, recipe in all_recipes(lake.history):
        settings = [recipe.settings, *(source.settings for source in (*recipe.sources, *recipe.tables))]
        texts[f"the recorded settings of {manifest.name}."] = str(settings)
    for holding in holdings:
        texts[f"the name of drop {holding.drop} of {holding.source}."] = f"{holding.source}/{holding.drop}"
    finder = Needles(needles)
    places = {place: frozenset(finder.within(text)) for place, text in texts.items()}

    store = lake.artifacts().store
    files = tuple(HeldFile("file", entry.key, entry.size) for entry in store.list() if "/" not in entry.key)
    groups = in_tasks([Holding("", "", None, store, files, (ReadingSettings(),))], ((0, n) for n in range(len(files))))
    tasks = [Search(one, Tombstones("00"), copies=False, selectors=needles) for one in groups]
    for found in engine.run("searching lists and eval sets", tasks):
        for place in found.records.keys() - found.named.keys():
            copy = f"{store.url(files[place[1]].key)}, the copy of a file that lake.yaml names or once named."
            places[copy] = frozenset(one for hit in found.records[place].values() for one in hit.selectors)
    return {place: frozenset(owners[one] for one in found) for place, found in places.items() if found}

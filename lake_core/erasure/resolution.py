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
from lake_core.erasure.holdings import HeldFile, Holding, all_holdings
from lake_core.erasure.holds import Held, hold
from lake_core.erasure.journal import Request
from lake_core.erasure.needles import Needles
from lake_core.erasure.received import in_tasks
from lake_core.erasure.scans import Search
from lake_core.erasure.selectors import Selector, folded
from lake_core.erasure.suppression import Suppressed, sealed
from lake_core.erasure.sweep import Sweep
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
    suppress: bool = False
    expect: int | None = None


_USUAL = Choices()


@dataclass(frozen=True)
class Resolution:
    request: Request
    unmatched: Sequence[Selector]  # they are left out of the request
    held: Sequence[Held]
    why: Sequence[Mapping[str, Any]]  # of each record. It quotes them, so it is for the terminal only
    share: float | None  # of the lake's records, if that is over `erasure.max_share`

    @property
    def is_empty(self) -> bool:
        return not self.request.selectors


def resolve(
    lake: Lake, engine: Engine, selectors: Collection[Selector], reason: str, choices: Choices = _USUAL
) -> Resolution:
    _check(lake, selectors, choices)
    with lake.in_use():
        return _resolve(
            lake, engine, all_holdings(lake), journal.no_tombstones(lake.history), selectors, reason, choices
        )


def submit(
    lake: Lake, engine: Engine, selectors: Collection[Selector], reason: str, choices: Choices = _USUAL
) -> Resolution:
    """Resolve the selectors and, if any matches, record the request. From then on the lake will carry it out.

    The search holds up nothing. It is then made again under the locks, where only what has changed meanwhile is read.
    """
    _check(lake, selectors, choices)
    reason, engine = check_reason(reason), _Remembering(engine)
    with lake.in_use():
        blank, first = journal.no_tombstones(lake.history), all_holdings(lake)
        _resolve(lake, engine, first, blank, selectors, reason, choices)
        with _inbox_at_rest(lake.catalog, lake.zones.inbox), journal.requests_lock(lake.history):
            places = {one.folder: at for at, one in enumerate(first) if one.folder}
            holdings = sorted(all_holdings(lake), key=lambda one: places.get(one.folder or "", len(first)))
            blank = journal.no_tombstones(lake.history) if journal.erasures(lake.history) else blank
            resolution = _resolve(lake, engine, holdings, blank, selectors, reason, choices)
            if not resolution.is_empty:
                _check_size(resolution, choices.expect)
                hold(lake.history, resolution.held)
                journal.record_request(lake.history, resolution.request)
    return resolution


def lift_tombstones(lake: Lake, id: str, reason: str) -> None:
    reason = check_reason(reason)
    lake.prepare()
    with lake.in_use():
        if (id := id.zfill(6)) in journal.with_tombstones(lake.history):
            stones = journal.read_request(lake.history, id).tombstones
            if Suppressed(stones.salt, stones.suppressed).excerpt(reason):
                raise UsageError("The reason is kept, and holds a value that was erased. Give a ticket number instead.")
        journal.lift(lake.history, id, reason)


def label_tables(lake: Lake) -> Iterator[tuple[str, str, str]]:
    """Each table's origin, its key column, and the origin that it describes: in lake.yaml, and in any version."""
    settings, drops = lake.settings, lake.history.drops()
    for name, dataset in settings.datasets.items():
        for one in dataset.labels:
            for of in [one.of] if one.of else settings.sources_of(name, drops)[:1]:
                yield settings.origin(one.source), one.key, settings.origin(of)
    for _, recipe in all_recipes(lake.history):
        origins = {source.name: source.origin for source in recipe.sources}
        for used, table in zip(recipe.settings["labels"], recipe.tables, strict=True):
            yield table.origin, used["key"], origins[used["of"] or recipe.sources[0].name]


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
    sweep.add_labels(label_tables(lake))
    holders = {Selector("source", holdings[at].source) for (at, _), _ in sweep.edits()}
    suppressed = {one for one in selectors if one.kind == "containing" and choices.suppress}
    matched = (sweep.found.matched | holders | suppressed).intersection(selectors)
    named = replace(
        blank,
        hashes=frozenset(blank.hash(one.kind, one.value) for one in matched if one.kind in ("url", "domain")),
        sources=frozenset(one.value for one in matched if one.kind == "source"),
        suppressed=frozenset(entry for one in suppressed for entry in sealed(blank.salt, one.value)),
    )
    request = sweep.request(named.joined([sweep.tombstones]), current_user(), without_selectors(reason, selectors))
    request = replace(
        request,
        selectors=dict(Counter(one.kind for one in sorted(matched))),
        remains=[without_selectors(line, selectors) for line in _remains(lake, engine, holdings, matched)],
        not_owned=[without_selectors(url, selectors) for url in request.not_owned],
    )
    most = lake.settings.erasure.max_share
    share = request.documents / max(1, sweep.count_records(request.documents / most)) if most else 0
    unmatched = [one for one in dict.fromkeys(selectors) if one not in matched]
    return Resolution(request, unmatched, sweep.suspects(), list(_why(sweep)), share if share > (most or 1) else None)


def _why(sweep: Sweep) -> Iterator[dict[str, Any]]:
    for (at, file), hits in sorted(sweep.found.records.items()):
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


def _check(lake: Lake, selectors: Collection[Selector], choices: Choices) -> None:
    settings = lake.settings
    if choices.suppress and not any(one.kind == "containing" for one in selectors):
        raise UsageError("--suppress holds later records with the words of --containing, and not with --substring.")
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


def _remains(lake: Lake, engine: Engine, holdings: Sequence[Holding], matched: Collection[Selector]) -> Iterator[str]:
    """Where what was searched for stands in things that people wrote, which erasure does not edit."""
    personal = (one for one in matched if one.is_personal)
    needles = frozenset(
        one if one.kind == "containing" else Selector("substring", folded(one.value)) for one in personal
    )
    if not needles:
        return
    texts = {"lake.yaml. Edit it.": lake.document.path.read_text(errors="replace")}
    for manifest, recipe in all_recipes(lake.history):
        settings = [recipe.settings, *(source.settings for source in (*recipe.sources, *recipe.tables))]
        texts[f"the recorded settings of {manifest.name}."] = str(settings)
    for holding in holdings:
        texts[f"the name of drop {holding.drop} of {holding.source}."] = f"{holding.source}/{holding.drop}"
    finder = Needles(needles)
    yield from (place for place, text in texts.items() if finder.within(text))

    store = lake.artifacts().store
    files = tuple(HeldFile("file", entry.key, entry.size) for entry in store.list() if "/" not in entry.key)
    groups = in_tasks([Holding("", "", None, store, files, (ReadingSettings(),))], ((0, n) for n in range(len(files))))
    tasks = [Search(one, Tombstones("00"), copies=False, selectors=needles) for one in groups]
    for found in engine.run("searching lists and eval sets", tasks):
        for _, number in found.records.keys() - found.named:
            yield f"{store.url(files[number].key)}, the copy of a file that lake.yaml names or once named."

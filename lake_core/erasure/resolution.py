"""From selectors to a request. Nothing here changes the lake but `submit`, and that only by recording the request."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from lake_core.base.people import current_user
from lake_core.base.tasks import Engine
from lake_core.catalog.database import Catalog
from lake_core.erasure import journal
from lake_core.erasure.holdings import HeldFile, Holding, all_holdings
from lake_core.erasure.journal import Request
from lake_core.erasure.scans import Search, containing, in_tasks
from lake_core.erasure.selectors import Selector, folded, without_selectors
from lake_core.erasure.sweep import Sweep
from lake_core.lake import Lake
from lake_core.publishing.inventory import all_recipes
from lake_core.publishing.signed import check_all_versions
from lake_core.publishing.withdrawal import check_reason
from lake_core.settings.model import LakeSettings
from lake_core.settings.reading import ReadingSettings
from lake_format.errors import UsageError
from lake_format.storage import Store


@dataclass(frozen=True)
class Resolution:
    request: Request
    unmatched: Sequence[Selector]  # they are left out of the request

    @property
    def is_empty(self) -> bool:
        return not self.request.selectors


def resolve(lake: Lake, engine: Engine, selectors: Collection[Selector], reason: str) -> Resolution:
    _check(lake.settings, selectors)
    lake.check_repaired()
    lake.history.check()
    with lake.in_use():
        check_all_versions(lake.history)
        sweep, blank = Sweep(lake, engine, all_holdings(lake)), journal.no_tombstones(lake.history)
        sweep.select(selectors)
        selected, exact = sweep.describe(blank, with_sketches=True)
        sweep.match(replace(selected, sources=frozenset(s.value for s in selectors if s.kind == "source")), exact)
        sweep.add_known_copies()
        # Copies get no sketch, so that erasure does not creep along a chain of similar pages.
        copies, _ = sweep.describe(blank, with_sketches=False)
        holders = {Selector("source", sweep.holdings[at].source) for (at, _), _ in sweep.edits()}
        matched = (sweep.found.matched | holders).intersection(selectors)
        named = replace(
            blank,
            hashes=frozenset(blank.hash(one.kind, one.value) for one in matched if one.kind in ("url", "domain")),
            sources=frozenset(one.value for one in matched if one.kind == "source"),
        )
        request = replace(
            sweep.request(named.joined([selected, copies]), current_user(), without_selectors(reason, selectors)),
            selectors=dict(Counter(one.kind for one in sorted(matched))),
            remains=[without_selectors(line, selectors) for line in _remains(lake, engine, sweep.holdings, matched)],
        )
    request = replace(request, not_owned=[without_selectors(url, selectors) for url in request.not_owned])
    return Resolution(request, [one for one in dict.fromkeys(selectors) if one not in matched])


def submit(lake: Lake, engine: Engine, selectors: Collection[Selector], reason: str) -> Resolution:
    """Resolve the selectors and, if any matches, record the request. From then on the lake will carry it out."""
    _check(lake.settings, selectors)
    reason = check_reason(reason)
    with lake.in_use(), _inbox_at_rest(lake.catalog, lake.zones.inbox), journal.requests_lock(lake.catalog):
        resolution = resolve(lake, engine, selectors, reason)
        if not resolution.is_empty:
            journal.record_request(lake.history, resolution.request)
    return resolution


def _check(settings: LakeSettings, selectors: Collection[Selector]) -> None:
    if not selectors:
        raise UsageError("Say what to erase, with --id, --url, --domain, --source, --containing or --from-file.")
    for name in (one.value for one in selectors if one.kind == "source"):
        if (origin := settings.origin(name)) != name:
            raise UsageError(f"`{name}` is derived from `{origin}` and has no records of its own. Erase `{origin}`.")


@contextmanager
def _inbox_at_rest(catalog: Catalog, inbox: Store) -> Iterator[None]:
    """Else a file could move from the inbox to a drop behind the search's back."""
    with ExitStack() as locks:
        for source in sorted(inbox.folders()):
            locks.enter_context(catalog.lock(f"the inbox of {source}"))
        yield


def _remains(lake: Lake, engine: Engine, holdings: Sequence[Holding], matched: Collection[Selector]) -> Iterator[str]:
    """Where what was searched for stands in things that people wrote, which erasure does not edit."""
    needles = sorted({Selector("containing", folded(one.value)) for one in matched if one.is_personal})
    if not needles:
        return
    texts = {"lake.yaml. Edit it.": lake.document.path.read_text(errors="replace")}
    for manifest, recipe in all_recipes(lake.history):
        settings = [recipe.settings, *(source.settings for source in (*recipe.sources, *recipe.tables))]
        texts[f"the recorded settings of {manifest.name}."] = str(settings)
    for holding in holdings:
        texts[f"the name of drop {holding.drop} of {holding.source}."] = f"{holding.source}/{holding.drop}"
    places = list(texts)
    yield from (places[at] for at in sorted({at for at, _ in containing([*map(folded, texts.values())], needles)}))

    store = lake.artifacts().store
    files = tuple(HeldFile("file", entry.key, entry.size) for entry in store.list() if "/" not in entry.key)
    groups = in_tasks([Holding("", "", None, store, files, (ReadingSettings(),))], ((0, n) for n in range(len(files))))
    for found in engine.run("searching lists and eval sets", [Search(one, frozenset(needles)) for one in groups]):
        for _, number in found.records.keys() - found.named:
            yield f"{store.url(files[number].key)}, the copy of a file that lake.yaml names or once named."

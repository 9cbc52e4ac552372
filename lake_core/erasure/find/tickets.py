"""Counting an erasure's records for each ticket, which is one person's request among several."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from lake_core.erasure.find.search import Search
from lake_core.erasure.journal import Request, Ticket
from lake_core.erasure.selectors import Selector, Selectors
from lake_core.erasure.text.redaction import redact
from lake_format.errors import UsageError

_LONGEST_NAME = 100


@dataclass
class _Tally:
    selectors: set[Selector] = field(default_factory=set)
    documents: int = 0
    held: list[tuple[str, str, int, int]] = field(default_factory=list)
    still_in: int = 0
    ids: set[str] = field(default_factory=set)
    twins: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)
    not_owned: set[str] = field(default_factory=set)


def check_tickets(selectors: Collection[Selector]) -> None:
    by_ticket = defaultdict(list)
    for one in selectors:
        by_ticket[one.ticket].append(one)
    for name, own in by_ticket.items():
        if name.startswith("line "):
            continue
        if len(name) > _LONGEST_NAME or not name.isprintable() or "@" in name or redact(name, own) != name:
            raise UsageError(
                f"The receipt keeps each ticket's name for good, so `{name[:_LONGEST_NAME]}` cannot be one. "
                f"Give a number or a code of up to {_LONGEST_NAME} characters, with no part of a name or an address."
            )


def tickets_of(
    search: Search,
    request: Request,
    selectors: Sequence[Selector],
    suppressed: Collection[Selector],
    remains: Mapping[str, Selectors],
) -> list[Ticket]:
    tallies, by_selector = defaultdict[str, _Tally](_Tally), defaultdict[Selector, set[str]](set)
    for one in selectors:
        tallies[one.ticket].selectors.add(one)
        by_selector[one].add(one.ticket)

    def asking_for(own: Iterable[Selector]) -> list[_Tally]:
        return [tallies[name] for name in {name for one in own for name in by_selector[one]}]

    for (at, file), count, hit in search.going():
        file_set = search.file_sets[at]
        for tally in asking_for(hit.selectors):
            tally.documents += count
            tally.folders.update(filter(None, [file_set.folder]))
            tally.not_owned.update(filter(None, [file_set.files[file].original]))
    twins = set(request.twins)
    for known in search.identify():
        for tally in asking_for(search.hit_of(known).selectors):
            tally.ids.update(filter(None, [known.id]))
            tally.twins.update(twins & {known.twin or ""})
    for held, hit in search.suspects().items():
        for tally in asking_for(hit.selectors):
            tally.held.append((held.source, held.drop, held.file, held.record))
    for own in remains.values():
        for tally in asking_for(own):
            tally.still_in += 1
    return [
        Ticket(
            ticket=name,
            selectors=dict(Counter(one.kind for one in sorted(tally.selectors))),
            documents=tally.documents,
            held=tally.held,
            suppressed=any(one in suppressed or one.kind in ("url", "domain") for one in tally.selectors),
            ids=sorted(tally.ids),
            twins=sorted(tally.twins),
            sources=sorted(request.tombstones.sources & {one.value for one in tally.selectors if one.kind == "source"}),
            folders=sorted(tally.folders),
            not_owned=len(tally.not_owned),
            still_in=tally.still_in,
        )
        for name, tally in tallies.items()
    ]

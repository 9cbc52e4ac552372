"""Reading the whole history from storage, and checking it as a chain."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import pairwise

from lake_core.base.zones import Zones
from lake_core.history.entries import Entry, Fact, entry_key, replicas, stored_entry, stored_numbers
from lake_core.history.people import People, people_after
from lake_format.envelope import PublicKey, SignatureError
from lake_format.storage import Store

_THREADS = 16


@dataclass(frozen=True)
class Chain:
    entries: Mapping[int, Entry]  # in order; each is signed by a key that those before it allow
    last: int  # the highest number that anything has
    faulty: Sequence[tuple[Store, int, str]]  # each stored copy that is not its entry, and how

    @classmethod
    def read(cls, zones: Zones, spare: Mapping[int, bytes] | None = None, up_to: int | None = None) -> "Chain":
        """`spare` is the catalog's copy, which stands in for an entry that every zone lacks."""
        stores, spare = replicas(zones), spare or {}
        listed = [stored_numbers(store) for store in stores]
        numbers = sorted(n for n in {*spare}.union(*listed) if up_to is None or n <= up_to)
        with ThreadPoolExecutor(1 if zones.curated.local_path() else _THREADS) as threads:
            copies = [
                dict(zip(numbers, threads.map(partial(stored_entry, store), numbers), strict=True)) for store in stores
            ]
        entries: dict[int, Entry] = {}
        people: People | None = None
        for number in numbers:
            votes = Counter(filter(None, [*(own[number] for own in copies), spare.get(number)]))
            for data, _ in votes.most_common():
                with suppress(SignatureError):
                    entry = Entry.parse(data)
                    if entry.number == number and _may_follow(entry, entries.get(number - 1), people):
                        entries[number], people = entry, people_after(people, entry)
                        break
        faulty = [
            (store, number, "is missing" if own[number] is None else "has been altered")
            for number in numbers
            for store, own in zip(stores, copies, strict=True)
            if (own[number] != entries[number].envelope.to_json() if number in entries else own[number] is not None)
        ]
        return cls(entries, max([*numbers, up_to or 0]), faulty)

    @property
    def head(self) -> Entry | None:
        return self.entries[max(self.entries)] if self.entries else None

    @cached_property
    def people(self) -> People:
        """As of the head, which it must have."""
        return self.people_at(self.last or 1)

    def people_at(self, number: int) -> People:
        found = reduce(people_after, (entry for entry in self.entries.values() if entry.number <= number), None)
        assert found
        return found

    def gaps(self) -> list[range]:
        """The numbers that have no entry."""
        bounds = [0, *self.entries, self.last + 1]
        return [range(low + 1, high) for low, high in pairwise(bounds) if high > low + 1]

    def facts(self, *actions: str) -> Iterator[tuple[Entry, Fact]]:
        return ((entry, fact) for entry in self.entries.values() for fact in entry.facts() if fact.action in actions)

    def hashes(self) -> dict[str, str]:
        return {
            path: sha for entry in self.entries.values() for fact in entry.facts() for path, sha in fact.files.items()
        }

    def problems(self) -> list[str]:
        found = [f"Entry {n} of the history {how}: {store.url(entry_key(n))}." for store, n, how in self.faulty[:20]]
        if len(self.faulty) > len(found):
            found.append(f"So are {len(self.faulty) - len(found):,} more copies of entries.")
        return found + [f"The history has no true copy of {describe(gap)}." for gap in self.open_gaps()]

    def open_gaps(self) -> list[range]:
        return [gap for gap in self.gaps() if f"curated/{entry_key(gap.start)}" not in self.excused()]

    def excused(self) -> set[str]:
        """The paths of what was given up as lost."""
        return {path for _, fact in self.facts("repair") for path in fact.details.get("given_up", ())}

    def distrust(self, keys: Sequence[PublicKey]) -> str | None:
        """Why none of these keys vouches for the head, if none does.

        A key vouches for all before its entries, and for all after them up to a break. Its holder may write on without
        noticing a break, so only their change of keys vouches for one.
        """
        trusted, has_signed, intruder = False, False, None
        for entry in self.entries.values():
            is_own = entry.key in keys
            if entry.fact.action == "replace-key":
                trusted, intruder = is_own, entry if has_signed and not is_own else None
            elif is_own and (intruder is None or entry.fact.action in ("enrol", "revoke", "rotate-key")):
                trusted, intruder = True, None
            else:
                trusted = trusted and entry.number - 1 in self.entries
            has_signed |= is_own
        if trusted or self.head is None:
            return None
        if intruder:
            return (
                f"At entry {intruder.number}, {intruder.by} made {intruder.key.id} an admin's key with `lake key "
                f"--replace`, which {keys[0].id} does not vouch for. Its holder can revoke that key, or accept it with "
                "`lake key --rotate`."
            )
        return f"The history ends signed by the key {self.head.key.id}, which {keys[0].id} does not vouch for."


def describe(gap: range) -> str:
    return f"entry {gap.start}" if len(gap) == 1 else f"entries {gap.start} to {gap[-1]}"


def _may_follow(entry: Entry, before: Entry | None, people: People | None) -> bool:
    if before is None or people is None:
        return entry.number > 1 or not entry.previous
    return entry.previous == before.sha256 and people.may_sign(entry)

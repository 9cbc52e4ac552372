"""Judging a URL by what its site says, in robots.txt and in its TDMRep file."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from urllib.parse import urlsplit

import orjson

from lake_core.runtime.artifacts import Artifact
from lake_core.stages.extract.encodings import decode
from lake_core.stages.extract.preferences import CLEAR
from lake_core.stages.extract.site_policies import (
    ANY_CRAWLER,
    ROBOTS,
    TDMREP,
    Group,
    Rule,
    hash_of_crawler,
    hash_of_piece,
    hash_of_site,
    parse_policy,
    path_bytes,
)

_SITES_HELD = 4096
_MOST_REDIRECTS = 5  # as RFC 9309 has it
_LONGEST_PATH = 8192


class Path:
    """A URL's path and query."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        query = f"?{parts.query}" if parts.query else ""
        self._data = path_bytes((parts.path or "/") + query)[:_LONGEST_PATH]
        self._hashes: dict[int, list[int]] = {}

    def fits(self, rule: Rule) -> bool:
        data, ((at, first), *others) = self._data, rule.pieces
        if at > len(data) or hash_of_piece(data[:at]) != first:
            return False
        for number, (length, piece) in enumerate(others, 1):
            earliest = max(at, len(data) - length) if rule.to_the_end and number == len(others) else at
            try:
                at = self._windows(length).index(piece, earliest) + length
            except ValueError:
                return False
        return at == len(data) or not rule.to_the_end

    def signals(self, rules: Iterable[Rule]) -> list[str]:
        """Those of the longest rules that fit."""
        fitting = [(_length(rule), rule.signal) for rule in rules if self.fits(rule)]
        longest = max((length for length, _ in fitting), default=0)
        return [signal for length, signal in fitting if length == longest]

    def _windows(self, length: int) -> list[int]:
        """The hash of so many bytes from each place."""
        if length not in self._hashes:
            places = range(len(self._data) - length + 1)
            self._hashes[length] = [hash_of_piece(self._data[at : at + length]) for at in places]
        return self._hashes[length]


def _length(rule: Rule) -> int:
    return sum(length for length, _ in rule.pieces) + len(rule.pieces) + rule.to_the_end


class Robots:
    """Each crawler is judged by the groups that name it, or else by those for all. One refusal reserves."""

    def __init__(self, groups: Sequence[Group], crawlers: Sequence[str]) -> None:
        def naming(name: str) -> tuple[int, ...]:
            return tuple(at for at, group in enumerate(groups) if name in group.crawlers)

        for_everyone = [rule for group in groups if not group.crawlers for rule in group.usage]
        self._groups = [
            Group(
                access=[rule for at in places for rule in groups[at].access],
                usage=[*for_everyone, *(rule for at in places for rule in groups[at].usage)],
            )
            for places in sorted({naming(hash_of_crawler(name)) or naming(ANY_CRAWLER) for name in crawlers})
        ]

    def signals(self, path: Path) -> list[str]:
        # Where an Allow and a Disallow are equally long, the page is allowed.
        if any(set(path.signals(group.access)) == {ROBOTS} for group in self._groups):
            return [ROBOTS]
        return [signal for group in self._groups for signal in path.signals(group.usage)] + [CLEAR]


class TdmRep:
    def __init__(self, groups: Sequence[Group]) -> None:
        self._rules = groups[0].usage

    def signals(self, path: Path) -> list[str]:
        """The first rule that fits decides."""
        return next(([rule.signal] for rule in self._rules if path.fits(rule)), [])


class Sites:
    def __init__(
        self, crawlers: Sequence[str], captured: Iterable[Iterable[str]], given: Iterable[tuple[str, Artifact]]
    ) -> None:
        """`captured` has each drop's stored policies, in order. `given` has hosts with files, which count instead."""
        self._crawlers, self._captured = crawlers, dict[str, tuple[str, ...]]()
        for of_drop in captured:
            newer = defaultdict[str, set[str]](set)
            for name, _, rules in (policy.partition("\n") for policy in of_drop):
                if rules != "null":
                    newer[name].add(sys.intern(rules))  # most sites have their software's default
            self._captured |= {name: tuple(sorted(own)) for name, own in newer.items()}
        self._given = {hash_of_site(f"{scheme}://{host}"): file for host, file in given for scheme in ("http", "https")}
        self._policies = lru_cache(_SITES_HELD)(self._load)

    def signals(self, url: str) -> list[str]:
        """Of several captures of one file in a drop, any that reserves counts."""
        site = hash_of_site(url)
        policies = self._policies(site) if site else []
        if not policies:
            return []
        path = Path(url)
        return [signal for policy in policies for signal in policy.signals(path)]

    def _load(self, site: str) -> list[Robots | TdmRep]:
        robots = [Robots(groups, self._crawlers) for groups in self._files(ROBOTS, site)]
        return [*robots, *map(TdmRep, self._files(TDMREP, site))]

    def _files(self, kind: str, site: str, redirects: int = 0) -> list[list[Group]]:
        if kind == ROBOTS and site in self._given:
            groups = parse_policy(ROBOTS, decode(self._given[site].read()))
            return [groups] if groups else []
        files = []
        for rules in map(orjson.loads, self._captured.get(f"{kind} {site}", ())):
            if isinstance(rules, list):
                files.append([Group.from_json(group) for group in rules])
            elif redirects < _MOST_REDIRECTS:
                files += self._files(kind, rules, redirects + 1)
        return files

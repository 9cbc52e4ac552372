"""What a whole site says: its robots.txt, and its TDMRep file."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

import orjson
from protego import Protego

from lake_core.runtime.artifacts import Artifact
from lake_core.stages.extract.encodings import decode
from lake_core.stages.extract.signals import CLEAR, ROBOTS, read_signal

_PORTS = {"http": 80, "https": 443}
_SITES_HELD = 4096
_LINE = re.compile(r"^[ \t]*([\w-]+)[ \t]*:([^#\n]*)", re.MULTILINE)


def site_of(url: str) -> str | None:
    """A policy holds for one scheme, host and port."""
    with suppress(ValueError, KeyError):
        parts = urlsplit(url)
        host = (parts.hostname or "").rstrip(".").encode("idna").decode()
        return f"{parts.scheme}://{host}:{parts.port or _PORTS[parts.scheme]}"
    return None


class Robots:
    def __init__(self, text: str, crawlers: Sequence[str]) -> None:
        text = text.replace("\r", "\n").lstrip("\ufeff")
        self._rules, self._crawlers = Protego.parse(text), crawlers
        self._preferences = list(_preferences(text, {"*", *(name.lower() for name in crawlers)}))
        # Sites answer for a missing file with a page, which says nothing either way.
        self._is_one = not text.lstrip().startswith("<")

    def signals(self, url: str) -> list[str]:
        if not all(self._rules.can_fetch(url, name) for name in self._crawlers):
            return [ROBOTS]
        fitting = [(len(path), signal) for path, signal in self._preferences if _fits(url, path)]
        longest = max((length for length, _ in fitting), default=0)
        return [signal for length, signal in fitting if length == longest] + [CLEAR] * self._is_one


class TdmRep:
    def __init__(self, text: str) -> None:
        self._rules = []
        with suppress(orjson.JSONDecodeError, TypeError):
            self._rules = [rule for rule in orjson.loads(text.lstrip("\ufeff")) if isinstance(rule, dict)]

    def signals(self, url: str) -> list[str]:
        """The first rule that fits decides."""
        rule = next((rule for rule in self._rules if _fits(url, str(rule.get("location", "\0")))), {})
        return list(read_signal("tdm-reservation", str(rule.get("tdm-reservation"))))


class Sites:
    def __init__(
        self, crawlers: Sequence[str], captured: Iterable[tuple[str, str]], given: Iterable[tuple[str, Artifact]]
    ) -> None:
        """`captured` has each policy's URL and signals, and `given` hosts with files, which count instead."""
        self._crawlers, self._captured = crawlers, defaultdict[str | None, set[str]](set)
        for url, policy in captured:
            self._captured[site_of(url)].add(policy)
        self._given = {site_of(f"{scheme}://{host}"): file for host, file in given for scheme in _PORTS}
        self._parsed = lru_cache(_SITES_HELD)(self._parse)

    def signals(self, url: str) -> list[str]:
        """Of several captures of one file, any that reserves counts."""
        site = site_of(url)
        return [signal for policy in self._parsed(site) for signal in policy.signals(url)] if site else []

    def _parse(self, site: str) -> list[Robots | TdmRep]:
        texts = [policy.partition("\n")[::2] for policy in sorted(self._captured.get(site, ()))]
        if file := self._given.get(site):
            texts = [(ROBOTS, decode(file.read())), *(one for one in texts if one[0] != ROBOTS)]
        return [Robots(text, self._crawlers) if kind == ROBOTS else TdmRep(text) for kind, text in texts]


def _preferences(text: str, agents: set[str]) -> Iterator[tuple[str, str]]:
    """Each with its path, from the groups for these agents and from before any group."""
    applies, among_agents = True, False
    for name, value in ((name.lower(), value.strip()) for name, value in _LINE.findall(text)):
        if name == "user-agent":
            applies = value.lower() in agents or (applies and among_agents)
        elif applies and name.startswith("content-"):
            path = value.split()[0] if value.startswith("/") else ""
            yield from ((path, signal) for signal in read_signal(name, value.lower()))
        among_agents = name == "user-agent"


def _fits(url: str, pattern: str) -> bool:
    """As the start of its path, with `*` for anything and `$` for the end."""
    parts = urlsplit(url)
    path = (parts.path or "/") + f"?{parts.query}" * bool(parts.query)
    pattern = re.sub(r"[\[?]", r"[\g<0>]", pattern)
    return fnmatch.fnmatchcase(path, pattern[:-1] if pattern.endswith("$") else f"{pattern}*")

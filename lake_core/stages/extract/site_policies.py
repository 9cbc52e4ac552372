"""A site's robots.txt or TDMRep file, as hashes.

Other pages are judged by these files, so their rules have to outlive an erasure of the capture. They can, because
nothing readable is kept: comments are left out, and the site, the crawlers' names and the literal parts of each path
are hashed. A URL is matched by hashing its own parts.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import orjson
import xxhash

from lake_core.stages.extract.preferences import CLEAR, read_signal

ROBOTS, TDMREP = "robots_txt", "tdmrep_json"
# A stored policy is its kind and its site's hash on one line, and its rules as JSON on the next.
STORED = r"^\w+ [0-9a-f]{16}\n"
ANY_CRAWLER = "*"

_PORTS = {"http": 80, "https": 443}
_LINE = re.compile(r"^[ \t]*(user[ _-]?agent|[a-z-]+)(?:[ \t]*:|[ \t]+(?=[/*]))([^#\n]*)", re.MULTILINE | re.I)
_WEB_PAGE = re.compile(r"\s*<(?:!doctype|html|head|body|title|\?xml)", re.IGNORECASE)
_ONLY_COMMENTS = re.compile(r"(?:\s*+#[^\n]*+)*+\s*+")
_DISALLOW = re.compile(r"di(?:s|ss)a?ll?[ao]w")  # with the usual misspellings
_OTHER_RULES = ("crawl-delay", "request-rate", "visit-time")
_SITE_IN_PATH = re.compile(r"^https?://[^/]*", re.IGNORECASE)

HashedBytes = tuple[int, int]  # the length and the hash of a run of literal bytes


@dataclass(frozen=True)
class Rule:
    """For the paths that begin with the first piece and hold the others in order, as if joined by `*`."""

    pieces: list[HashedBytes]
    to_the_end: bool
    signal: str

    @classmethod
    def of(cls, pattern: str, signal: str) -> "Rule":
        literals = map(path_bytes, _SITE_IN_PATH.sub("", pattern).removesuffix("$").split("*"))
        return cls([(len(one), hash_of_piece(one)) for one in literals], pattern.endswith("$"), signal)


@dataclass
class Group:
    """What some crawlers may fetch, and what they may use for training."""

    crawlers: list[str] = field(default_factory=list)  # none, for the lines before the first group
    access: list[Rule] = field(default_factory=list)
    usage: list[Rule] = field(default_factory=list)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Group":
        access, usage = ([Rule(**rule) for rule in values[name]] for name in ("access", "usage"))
        return cls(values["crawlers"], access, usage)


def path_bytes(path: str) -> bytes:
    """The same for `/café/` and `/caf%C3%A9/`."""
    return unquote_to_bytes(path.encode(errors="replace"))


def hash_of_piece(data: bytes) -> int:
    return xxhash.xxh32_intdigest(data)


def hash_of_crawler(name: str) -> str:
    return xxhash.xxh32_hexdigest(name.lower().encode())


def hash_of_site(url: str) -> str | None:
    """A policy holds for one scheme, host and port."""
    with suppress(ValueError, KeyError):
        parts = urlsplit(url)
        host = (parts.hostname or "").rstrip(".").encode("idna").decode()
        return xxhash.xxh3_64_hexdigest(f"{parts.scheme}://{host}:{parts.port or _PORTS[parts.scheme]}".encode())
    return None


def stored_policy(kind: str, url: str, rules: object) -> str | None:
    """`rules` are a list of groups; or the hash of the site that it redirects to; or None, for no evidence."""
    site = hash_of_site(url)
    return site and f"{kind} {site}\n{orjson.dumps(rules).decode()}"


def parse_policy(kind: str, text: str) -> list[Group] | None:
    """None if it is no such file. Many sites answer for a missing one with an error page."""
    text = text.lstrip("\ufeff")
    return _parse_robots(text.replace("\r", "\n")) if kind == ROBOTS else _parse_tdmrep(text)


def _parse_robots(text: str) -> list[Group] | None:
    if _WEB_PAGE.match(text):
        return None
    groups, is_robots, among_agents = [Group()], bool(_ONLY_COMMENTS.fullmatch(text)), False
    for name, value in ((name.lower(), value.strip()) for name, value in _LINE.findall(text)):
        if name.startswith("user") and name.endswith("agent"):
            if not among_agents:
                groups.append(Group())
            groups[-1].crawlers += _crawlers_in(value)
            among_agents = True
        elif name == "allow" or _DISALLOW.fullmatch(name):
            if value:
                groups[-1].access.append(Rule.of(value, CLEAR if name == "allow" else ROBOTS))
            among_agents = False
        elif name in ("content-usage", "content-signal"):
            path = value.split()[0] if value.startswith("/") else ""
            groups[-1].usage += [Rule.of(path, signal) for signal in read_signal(name, value.lower())]
            among_agents = False
        elif name in _OTHER_RULES:
            among_agents = False
        elif name != "sitemap":
            continue
        is_robots = True
    return groups if is_robots else None


def _crawlers_in(value: str) -> Iterator[str]:
    """People write `CCBot/2.0`, several names on a line, or a crawler's whole User-Agent header."""
    if value.split()[:1] == [ANY_CRAWLER]:
        yield ANY_CRAWLER
    yield from map(hash_of_crawler, re.findall(r"[A-Za-z][\w-]*", value, re.ASCII))


def _parse_tdmrep(text: str) -> list[Group] | None:
    try:
        entries = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    rules = [
        Rule.of(str(entry["location"]), signal)
        for entry in (entries if isinstance(entries, list) else [entries])
        if isinstance(entry, dict) and "location" in entry
        for signal in read_signal("tdm-reservation", str(entry.get("tdm-reservation")))
    ]
    return [Group(usage=rules)] if rules else None

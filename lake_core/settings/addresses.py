"""URLs and block list entries in one form, so that an entry matches however either is written."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

_ADDRESS = re.compile(
    r"(?:[a-z][a-z0-9+.-]*://|//)?(?:[^/?#]*@)?(?P<host>\[[^\]]*\]|[^/?#:]*)(?::[0-9]*)?"
    r"(?P<path>[^?#]*)(?P<query>\?[^#]+)?"
)
_HOST = re.compile(r"[\w-]+(\.[\w-]+)*|\[[0-9a-f:.]+\]")
# A URL can be any text, so the work on one is bounded.
_LONGEST_HOST, _DEEPEST_PATH = 253, 64


def _parts(address: str) -> tuple[str, str, str]:
    found = _ADDRESS.match(address.strip().lower())
    assert found  # every part is optional
    host = found["host"].strip(".")[-_LONGEST_HOST:]
    if not host.isascii():
        with suppress(UnicodeError):
            host = host.encode("idna").decode()
    return host, unquote(found["path"]).lower().rstrip("/"), found["query"] or ""


def parse_entry(entry: str) -> str | None:
    """The key of a domain or a URL, or None if it is neither."""
    host, path, query = _parts(entry.strip().removeprefix("*."))
    if not _HOST.fullmatch(host) or path[:1] not in ("", "/") or "*" in path:
        return None
    return f"{host.removeprefix('www.')}{path}/{query}" if path or query else host


def keys_of(url: str) -> Iterator[tuple[str, str]]:
    """The rule and key of every entry that would block a URL: its domain and those above, its path and those above."""
    host, path, query = _parts(url)
    labels = host.split(".")
    for first in range(len(labels)):
        yield "blocked_domain", ".".join(labels[first:])
    site = prefix = host.removeprefix("www.")
    for segment in path.split("/", _DEEPEST_PATH)[1:]:
        prefix += "/" + segment
        yield "blocked_url", prefix + "/"
    if query:
        yield "blocked_url", f"{site}{path}/{query}"

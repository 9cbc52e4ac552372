"""The forms in which two URLs are compared."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from urllib.parse import unquote

_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://|//)?(?:[^/?#]*@)?(\[[^\]]*\]|[^/?#:]*)(:[0-9]*)?([^?#]*)([^#]*)", re.I)
# Parameters that say how a reader came, and not which page is meant.
_TRACKING = re.compile(
    r"(?:(?:utm|mtm|pk|mc|vero|oly|hsa|at)_\w*|_hs\w+|_gl|_ga|(?:fb|g|d|ms|y|tw|tt)clid|msclkid|[gw]braid|gclsrc"
    r"|gad_source|igsh(?:id)?|mkt_tok|ref_(?:src|url)|srsltid|hsctatracking|(?:o|n|cmp|s_|i)cid|cmpid"
    r"|phpsessid|jsessionid)(?:=.*)?",
    re.IGNORECASE | re.DOTALL,
)
_SESSION_IN_PATH = re.compile(r";jsessionid=[^/]*\Z", re.IGNORECASE)
_OTHER_EDITION = re.compile(r"\A(?:m|mobile|amp|www\d)\.")
_SAME_FOLDER = re.compile(r"/(?:amp|print|index\.\w{3,4})\Z")
_MOST_PARAMETERS = 16


def split_url(url: str) -> tuple[str, str]:
    """The host, and the rest without a default port, a last slash or a fragment. A path keeps its case."""
    found = _URL.match(url.strip())
    assert found  # every part is optional
    host, port, path, query = found.groups("")
    host = host.lower().strip(".")[-253:]
    with suppress(UnicodeError):
        host = host if host.isascii() else host.encode("idna").decode()
    return host, ("" if port in (":", ":80", ":443") else port) + unquote(path).rstrip("/") + unquote(query).rstrip("?")


def domain_of(url: str) -> str:
    """The registered domain, such as `example.co.uk`; or else the host."""
    return _registered_domain(split_url(url)[0])


@lru_cache(maxsize=1 << 16)
def _registered_domain(host: str) -> str:
    return _splitter()(host) or host


@cache
def _splitter() -> Callable[[str], str]:
    import tldextract

    split = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    return lambda host: split(host).top_domain_under_public_suffix


def page_of(url: str) -> str:
    """The same for all URLs of one page: without `www.` or tracking, and with its other parameters sorted."""
    return _joined(*_parts(url))


def similar_pages(url: str) -> Iterator[str]:
    """Those of which this may be a variant: with another parameter, for phones, or in other capitals."""
    host, path, parameters = _parts(url)
    plain_host, plain_path = _OTHER_EDITION.sub("", host), _SAME_FOLDER.sub("", path)
    fewer = [[*parameters[:at], *parameters[at + 1 :]] for at in range(min(len(parameters), _MOST_PARAMETERS))]
    # Under a site's front page, a parameter such as `?p=12` names any page.
    for own in [parameters, *(one for one in [*fewer, []] if one or plain_path)]:
        yield from (_joined(plain_host, one, own) for one in {path, plain_path, plain_path.lower()})


def _parts(url: str) -> tuple[str, str, list[str]]:
    host, rest = split_url(url)
    path, _, query = rest.partition("?")
    parameters = sorted(one for one in query.split("&") if one and not _TRACKING.fullmatch(one))
    return host.removeprefix("www."), _SESSION_IN_PATH.sub("", path), parameters


def _joined(host: str, path: str, parameters: list[str]) -> str:
    return f"{host}{path}?{'&'.join(parameters)}" if parameters else host + path

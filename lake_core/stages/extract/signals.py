"""What a record says about its use in training: in its headers, tags or metadata, or as a whole site's policy."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urljoin

from lake_core.stages.extract.encodings import decode
from lake_core.stages.extract.preferences import read_signal
from lake_core.stages.extract.records import NO_TEXT_TYPE, RawRecord
from lake_core.stages.extract.site_policies import ROBOTS, TDMREP, hash_of_site, parse_policy, stored_policy

RESERVATION = "tdm:reservation"  # the field in which the reader of a book or a PDF gives the document's own

_POLICIES = {"/robots.txt": ROBOTS, "/.well-known/tdmrep.json": TDMREP}
_POLICY_URL = re.compile(r"https?://[^/?#]+(/robots\.txt|/\.well-known/tdmrep\.json)", re.IGNORECASE)
_POLICY_BYTES = 512 << 10  # RFC 9309 asks for at least 500 KiB
_NAMES = "x-robots-tag|tdm-reservation|content-usage|content-signal"
_HEADER = re.compile(rf"^({_NAMES})[ \t]*:(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
_LOCATION = re.compile(r"^location[ \t]*:[ \t]*(\S+)", re.IGNORECASE | re.MULTILINE)
_WORDS = (b"noai", b"noimageai", b"tdm-reservation", b"content-usage", b"content-signal")
# The attributes of a `meta` tag, to where a parser ends it: `>` may stand in a quoted value.
_ATTRIBUTE = r"""[^S/>][^S/>=]*+(?:[S]*+=[S]*+(?:"[^"]*+"?|'[^']*+'?|[^S>]*+))?+""".replace("S", r"\t\n\f\r ")
_META = re.compile(rf"<[mM][eE][tT][aA]((?:[\t\n\f\r /]++|{_ATTRIBUTE})*+)".encode())


def signals_of(record: RawRecord) -> str | None:
    """Its own signals, joined by commas, or else its site's policy."""
    if record.form in ("json", "row"):
        return None
    if policy := policy_of(record):
        return policy
    fields = record.fields or {}
    said = [*_HEADER.findall(str(fields.get("http", ""))), *_meta_tags(record)]
    said.append((RESERVATION, str(fields.get(RESERVATION, ""))))
    return ",".join(sorted({one for name, value in said for one in read_signal(name.lower(), value.lower())})) or None


def policy_of(record: RawRecord) -> str | None:
    """Of a capture of robots.txt or of a TDMRep file. It is all that an erasure leaves of one."""
    if record.reason == "erased":
        return record.body.decode() or None
    fields = record.fields or {}
    url = fields.get("url")
    if record.form in ("json", "row") or not isinstance(url, str) or not (found := _POLICY_URL.fullmatch(url)):
        return None
    kind = _POLICIES[found[1].lower()]
    if not record.reason or record.detail == NO_TEXT_TYPE:
        return stored_policy(kind, url, parse_policy(kind, decode(record.body[:_POLICY_BYTES])))
    if "HTTP status 3" in (record.detail or "") and (location := _LOCATION.search(str(fields.get("http", "")))):
        with suppress(ValueError):
            target = urljoin(url, location[1])
            if _POLICY_URL.fullmatch(target):
                return stored_policy(kind, url, hash_of_site(target))
    return None


def _may_have_signal(page: bytes) -> bool:
    """Most pages have none, and need not be parsed to show it."""
    if b"\0" in page or b"\x1b" in page:  # in UTF-16 and ISO-2022, a byte of any character may look like markup
        searched = page.replace(b"\0", b"").lower()
    else:
        searched = b" ".join(_META.findall(page)).lower()
        if b"<meta" in searched:  # what began in a script or a comment has run into a tag
            searched = page.lower()
    return any(word in searched for word in _WORDS)


def _meta_tags(record: RawRecord) -> Iterator[tuple[str, str]]:
    if record.form != "html" or not _may_have_signal(record.body):
        return
    from resiliparse.parse.html import HTMLTree

    from lake_core.stages.extract.main_text import beyond_limits

    page = decode(record.body, record.declared_encoding)
    if not beyond_limits(page) and (document := HTMLTree.parse(page).document):
        for tag in document.get_elements_by_tag_name("meta"):
            name = tag.getattr("name") or tag.getattr("http-equiv") or tag.getattr("property") or ""
            yield name.strip(), tag.getattr("content") or ""

"""MediaWiki dumps: a record for each page. An article's text is its title and its last revision, without markup."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from mwparserfromhell.parser import ParserError

from lake_core.stages.extract.confined import OverLimit, confined
from lake_core.stages.extract.encodings import decode
from lake_core.stages.extract.formats.package import parse_xml
from lake_core.stages.extract.records import MAX_RECORD_BYTES, RawRecord, document, skipped, too_large, unreadable
from lake_core.stages.extract.remarks import HOLES
from lake_core.stages.extract.streams import Damage, LandedFile, Stream
from lake_core.stages.extract.wikitext.article import article_text

MAX_MARKUP = 2 << 20  # MediaWiki's own limit

_SECONDS, _SECONDS_A_MB = 1.5, 3.5
_END = b"</page>"
_NAMESPACE = re.compile(r'<namespace key="(?:6|14)"[^<>]*>([^<]+)<')  # files and categories
# For an export that lacks the wiki's description.
_UNSHOWN = ("file", "image", "category", "kategorie", "catégorie", "categoría", "categoria", "категория", "分类")
_BASE = re.compile(r"<base>([^<]+/)[^</]*</base>")


def read(stream: Stream, landed: LandedFile) -> Iterator[RawRecord]:
    site = decode(stream.peek(1 << 16)).partition("<page>")[0]
    base = found[1] if (found := _BASE.search(site)) else None
    hidden = tuple(f"{name.lower()}:" for name in (*_UNSHOWN, *_NAMESPACE.findall(site)))
    is_closed = False
    for number, source in enumerate(_cut_after_pages(stream), 1):
        place = f"page {number:,}"
        if isinstance(source, int):
            yield too_large(place, source)
            continue
        before, opening, page = source.partition(b"<page>")
        is_closed = b"</mediawiki>" in before
        if before.replace(b"</mediawiki>", b"").strip():
            yield skipped("the wiki's own description", before)
        if opening:
            yield _record(opening + page, place, base, hidden)
    if not is_closed:
        yield unreadable("the dump has no end, so it was probably cut short; copy it again", b"")


def _cut_after_pages(stream: Stream) -> Iterator[bytes | int]:
    """So that a damaged page costs no other. One past the limit comes as its size."""
    held, dropped = bytearray(), 0
    for chunk in stream.chunks():
        start = max(0, len(held) - len(_END))
        held += chunk
        while (at := held.find(_END, start)) >= 0:
            end = at + len(_END)
            yield dropped + end if dropped or end > MAX_RECORD_BYTES else bytes(held[:end])
            del held[:end]
            start = dropped = 0
        if len(held) > MAX_RECORD_BYTES:
            dropped += len(held) - len(_END)
            del held[: -len(_END)]
    yield dropped + len(held) if dropped else bytes(held)


def _record(source: bytes, place: str, base: str | None, hidden: tuple[str, ...]) -> RawRecord:
    xml = decode(source)
    try:
        page = parse_xml(xml.encode(), "utf-8")
    except Damage:
        return unreadable(f"{place} is not valid XML; copy the dump again", source)
    title, markup = page.findtext("title", "").strip(), page.findtext("revision[last()]/text", "")
    url = base and base + quote(title.replace(" ", "_"), safe="/:(),'!")
    fields = {
        "id": page.findtext("id"),
        "title": title,
        "url": url,
        "date": page.findtext("revision[last()]/timestamp"),
    }
    if (
        page.findtext("ns", "0").strip() != "0"
        or page.find("redirect") is not None
        or markup[:9].upper() == "#REDIRECT"
    ):
        return RawRecord("none", len(source), source, fields, "skipped", "a redirect, or a page that is no article")
    seconds = _SECONDS + _SECONDS_A_MB * len(markup) / 1e6
    try:
        article = confined(article_text, markup, hidden, seconds=seconds) if len(markup) <= MAX_MARKUP else None
    except (ParserError, RecursionError, OverLimit):
        article = None
    if article is None:
        detail = (
            f"{place} has more than the limit of {MAX_MARKUP >> 20} MiB of markup, or too much that is nested "
            f"or left open"
        )
        return RawRecord("none", len(source), source, fields, "too_large", detail)
    text, holes = article
    return document(text and f"{title}\n\n{text}", fields | {"source": xml}, len(source), *[HOLES] * holes)

"""What a crawled record says about its use in training: in its headers and tags, or as a whole site's policy."""

import re
from collections.abc import Iterator

from lake_core.stages.extract.encodings import decode
from lake_core.stages.extract.records import NO_TEXT_TYPE, RawRecord

ROBOTS, TDMREP = "robots_txt", "tdmrep_json"
CLEAR = "clear"

_POLICIES = {"/robots.txt": ROBOTS, "/.well-known/tdmrep.json": TDMREP}
_POLICY_URL = re.compile(r"https?://[^/?#]+(/robots\.txt|/\.well-known/tdmrep\.json)", re.IGNORECASE)
_POLICY_BYTES = 512 << 10  # RFC 9309 asks for at least 500 KiB
_NAMES = "x-robots-tag|tdm-reservation|content-usage|content-signal"
_HEADER = re.compile(rf"^({_NAMES})[ \t]*:(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
_WORDS = (b"noai", b"noimageai", b"tdm-reservation", b"train-ai", b"ai-train")
_PREFERENCE = re.compile(r"(?<![\w-])(?:train-ai|ai-train)\s*=\s*\"?(n|no|y|yes)\b")


def signals_of(record: RawRecord, url: str | None) -> str | None:
    if record.form in ("json", "row"):
        return None
    if url and (policy := _POLICY_URL.fullmatch(url)) and (not record.reason or record.detail == NO_TEXT_TYPE):
        return f"{_POLICIES[policy[1].lower()]}\n{decode(record.body[:_POLICY_BYTES])}"
    said = [*_HEADER.findall(str((record.fields or {}).get("http", ""))), *_meta_tags(record)]
    return ",".join(sorted({one for name, value in said for one in read_signal(name.lower(), value.lower())})) or None


def read_signal(name: str, value: str) -> Iterator[str]:
    """Of a header, a tag, or a line of robots.txt."""
    if name == "tdm-reservation":
        yield from {"1": ["tdm_reservation"], "0": [CLEAR]}.get(value.strip(), ())
    elif name in ("content-usage", "content-signal"):
        yield from (name.replace("-", "_") if word[0] == "n" else CLEAR for word in _PREFERENCE.findall(value))
    elif "bot" in name:
        yield from re.findall(r"\bno(?:image)?ai\b", value)


def _meta_tags(record: RawRecord) -> Iterator[tuple[str, str]]:
    if record.form != "html" or not any(map(record.body.replace(b"\0", b"").lower().__contains__, _WORDS)):
        return
    from resiliparse.parse.html import HTMLTree

    from lake_core.stages.extract.main_text import beyond_limits

    page = decode(record.body, record.declared_encoding)
    if not beyond_limits(page) and (document := HTMLTree.parse(page).document):
        for tag in document.get_elements_by_tag_name("meta"):
            yield (tag.getattr("name") or tag.getattr("http-equiv") or "").strip(), tag.getattr("content") or ""

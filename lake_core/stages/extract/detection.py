"""Which format a file is in. Its content decides, and its name only settles what the content leaves open."""

import json
import re

from lake_core.stages.extract import compression
from lake_core.stages.extract.contract import IMAGE_SUFFIXES
from lake_core.stages.extract.encodings import is_binary
from lake_core.stages.extract.fields import CONTENT_NAMES
from lake_core.stages.extract.formats.jsonl import COMMENT_MARKS

HEAD = 1 << 16
UNKNOWN_FORMAT = "the content is in no format that can be read; convert it to one, such as JSONL, or remove the file"

_SIGNATURES = re.compile(
    rb"(?P<parquet>PAR1[\0-\x1f])|(?P<zip>PK(?:\x03\x04|\x05\x06))|(?P<tar>.{257}ustar(?:\x0000|  \0))"
    rb"|(?P<warc>[\r\n]*WARC/\d\.\d+\r?\n)|(?P<pdf>%PDF-\d)"
    rb"|(?P<image>\xff\xd8\xff|\x89PNG\r\n|GIF8[79]a.{4}[\0-\x1f\x70-\xff]|RIFF....WEBP|II\*\0|MM\0\*"
    rb"|BM.{8}..\0\0.\0\0\0|....ftyp(?:avi[fs]|hei[cx]|mif1))",
    re.DOTALL,
)
_HTML = re.compile(rb"(?:\s++|<\?xml[^>]*+>|<!--.*?-->)*+<(?:!doctype\s+html|html|head|body)[\s>]", re.I | re.DOTALL)
_JSON = re.compile(rb'\s*+(?:(?://|#|```)[^\n]*+\s*+){0,20}(?:\[\s*)?\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
_CONTENT_KEY = re.compile(rf'"(?:{"|".join(sorted(CONTENT_NAMES))})"', re.IGNORECASE)
_OBJECT_LINE = re.compile(rb'\x1e?\{\s*".*\}\s*')

_JSONL_SUFFIXES = frozenset({"jsonl", "ndjson", "jsonlines", "ldjson"})
_TABLE_SUFFIXES = frozenset({"csv", "tsv", "tab", "psv"})
_HTML_SUFFIXES = frozenset({"html", "htm", "xhtml"})
_CONTAINER_SUFFIXES = frozenset({"parquet", "pq", "warc", "wet", "zip", "tar", "tgz"})
# Names that promise nothing, or a data format. Under any other, such as .py or .md, a file is one text.
_OPEN_SUFFIXES = _JSONL_SUFFIXES | _TABLE_SUFFIXES | _CONTAINER_SUFFIXES | {"", "json", "txt", "dat", "data", "xls"}


def signature_of(head: bytes) -> str | None:
    """parquet, zip, tar, warc, pdf or image."""
    found = _SIGNATURES.match(head)
    return found.lastgroup if found else None


def text_format(head: bytes, suffix: str) -> str:
    """For bytes with no signature: jsonl, json, table, html, text, maybe_table (else text) or binary."""
    lines = [line for line in head.split(b"\n", 40)[:40] if line.strip()]
    start = head.lstrip()[:1]
    whole = lines[:-1] if len(head) >= HEAD and len(lines) > 1 else lines
    objects = sum(1 for line in whole if b"{" in line[:2] and _OBJECT_LINE.fullmatch(line))
    is_open = promises_nothing(suffix)
    if objects * 2 > len(whole) and len(lines) > 1 and start != b"[" and (is_open or objects == len(whole)):
        return "jsonl"
    if _JSON.match(head) and is_open:
        first = next((line for line in lines if not line.lstrip().startswith(COMMENT_MARKS)), b"")
        one_a_line = (
            first.lstrip()[:1] == b"{" and (suffix in _JSONL_SUFFIXES or objects > 1) and not _opens_block(first)
        )
        if lines[:1] == [first] or suffix == "json" or suffix in _JSONL_SUFFIXES:
            return "jsonl" if one_a_line else "json"
    if suffix in _JSONL_SUFFIXES and objects:
        return "jsonl"
    if is_binary(head):
        return "binary"
    if _HTML.match(head) or (suffix in _HTML_SUFFIXES and re.search(rb"<[a-zA-Z!]", head)):
        return "html"
    if suffix in _TABLE_SUFFIXES:
        return "table"
    if suffix == "json" and start in (b"[", b"{"):
        return "json"
    if suffix in IMAGE_SUFFIXES:
        return "binary"
    return "maybe_table" if is_open else "text"


def promises_nothing(suffix: str) -> bool:
    return suffix in _OPEN_SUFFIXES or not suffix.isalpha()


def is_prose(head: bytes) -> bool:
    """Of a `.txt` that begins like JSON: whether words follow the first value, or no key names a text."""
    text = head.decode(errors="replace").strip()
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        return len(head) < HEAD and not text.endswith(("}", "]"))
    if rest := text[end:].lstrip(", \t\r\n\x1a\0"):
        return not rest.startswith(("{", "["))
    return isinstance(value, dict) and not _CONTENT_KEY.search(text)


def fallback_format(suffix: str) -> str:
    """For a file that `text_format` left open and that is no table. A data file is never passed off as one text."""
    if suffix in _JSONL_SUFFIXES or suffix == "json":
        return "jsonl"
    return "binary" if suffix in _CONTAINER_SUFFIXES else "text"


def promises_data(suffix: str) -> bool:
    return suffix in _JSONL_SUFFIXES | _TABLE_SUFFIXES | _CONTAINER_SUFFIXES | compression.SUFFIXES


def _opens_block(line: bytes) -> bool:
    return line.rstrip().endswith((b"{", b"["))

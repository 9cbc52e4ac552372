"""A raw record: one numbered part of a file, as the file has it, whatever the settings."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

# Larger records are refused. A worker holds several copies of a document while it screens and tokenizes it.
MAX_RECORD_BYTES = 32 << 20
NO_TEXT_TYPE = "neither HTML nor plain text"  # the detail of a capture that succeeded, and is no page

# json: an object, with its UTF-8 source in `body`. row: of a table. none: see the record's `reason`.
# text, html and image: a whole file or a crawled page, undecoded in `body`.
Form = Literal["json", "row", "text", "html", "image", "none"]

_CHARSET = re.compile(rb"""(?:charset|coding)\s*[=:]\s*["']?([-\w]{2,30})""", re.IGNORECASE)


class Scans(NamedTuple):
    pdf: bytes
    pages: tuple[int, ...]  # those that are only a picture


@dataclass(slots=True)
class RawRecord:
    form: Form
    raw_bytes: int  # the share of the landed file that it stands for
    body: bytes = b""
    fields: dict[str, Any] | None = None  # JSON values, and also bytes and Decimal
    reason: str | None = None  # why no settings can make a document of it
    detail: str | None = None
    number: int = 0
    path: str | None = None  # within the file, if that is an archive
    lost: bool = False  # the file holds bytes for it that `body` does not
    attached: tuple["RawRecord", ...] = ()  # an image's sidecars, a page's request, or `shown`; erased with it
    remarks: tuple[str, ...] = ()  # what its reader has to tell a person; see `remarks`
    scans: Scans | None = field(default=None, compare=False)
    # Set by a reader for `gathering`, which attaches the records of a group to the one that leads it.
    group: str | None = field(default=None, compare=False)
    leads: bool = field(default=False, compare=False)

    @property
    def shown(self) -> dict[str, str]:
        """Of a workbook's row: the cells that its sheet shows otherwise than `fields` has them."""
        return self.attached[0].fields or {} if self.attached and self.form == "row" else {}

    @property
    def declared_encoding(self) -> str | None:
        """What an HTTP header, a `meta` tag or a coding comment says that a text or a page is in."""
        header = str(self.fields.get("content_type", "")) if self.fields else ""
        found = _CHARSET.search(header.encode()) or _CHARSET.search(self.body, 0, 4096)
        return found[1].decode() if found else None


def unreadable(detail: str, body: bytes, size: int | None = None, *, lost: bool = False) -> RawRecord:
    return RawRecord("none", len(body) if size is None else size, body, None, "unreadable", detail, lost=lost)


def too_large(place: str, size: int) -> RawRecord:
    detail = f"{place} is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB a record; split it into smaller records"
    return RawRecord("none", size, reason="too_large", detail=detail, lost=True)


def skipped(detail: str, body: bytes) -> RawRecord:
    return RawRecord("none", len(body), body, reason="skipped", detail=detail)


def document(text: str, fields: dict[str, Any], size: int, *remarks: str) -> RawRecord:
    """A text that a reader took from a richer form. `fields` has all else that it holds, for erasure to search."""
    if len(body := text.encode(errors="replace")) > MAX_RECORD_BYTES:
        return too_large("its text", size)
    return RawRecord("text", size, body, fields, remarks=remarks)

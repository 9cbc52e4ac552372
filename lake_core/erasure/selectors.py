"""What a person asks to erase. Selectors can be personal, so they are never stored or logged."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from lake_core.base.urls import page_of, split_url
from lake_core.erasure.variants import short_name
from lake_core.settings.images import MOST_PIXELS, ImageSettings
from lake_format.errors import UsageError
from lake_format.names import check_name

KINDS = ("id", "url", "domain", "source", "containing", "substring", "image")

_MOST_IMAGE_BYTES = 512 << 20
_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)*|\[[0-9a-f:.]+\]")
_LINE = re.compile(rf"(?:--)?\"?({'|'.join(KINDS)})\"?(?:\s*[,;:=]\s*|\s+|$)(.*)", re.I)
_HEADER = re.compile(r"\W*(kind|type|selector)\W+value\W*", re.I)


def folded(text: str) -> str:
    """The form in which texts are compared: without case, compatibility forms or runs of white space."""
    return " ".join(unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).casefold().split())


def selectors_of_url(url: str) -> Iterator["Selector"]:
    """Every selector that would match it."""
    host, rest = split_url(url)
    yield Selector("url", page_of(url))
    yield Selector("url", host.removeprefix("www.") + rest)  # as the tombstones of formats 1 and 2 have it
    labels = host.split(".")
    yield from (Selector("domain", ".".join(labels[first:])) for first in range(len(labels)))


@dataclass(frozen=True, order=True)
class Selector:
    kind: str
    value: str  # in the form that is compared
    ticket: str = field(default="", compare=False)  # the request that it is part of, where there are several
    without_middle: str | None = field(default=None, compare=False)  # of a name that has a middle name or initial
    thumbnail: bytes = b""  # of an image, whose `value` is only the path by which it was given

    @classmethod
    def of_image(cls, path: Path) -> "Selector":
        return cls("image", str(path), thumbnail=_thumbnail(path))

    @classmethod
    def of(cls, kind: str, text: str, *, substring: bool = False) -> "Selector":
        if not (value := folded(text)):
            raise UsageError(f"--{kind} is empty, and an empty selector would match everything. Give it a value.")
        if kind == "id" and not re.fullmatch("[0-9a-f]{32}", value):
            raise UsageError("--id takes a document's `id`: 32 hex digits. For a record's own id, use --containing.")
        if kind == "containing" and substring:
            return cls("substring", value)
        if kind == "containing" and not any(character.isalnum() for character in value):
            raise UsageError("--containing looks for words, and this has no letter or digit. Add --substring.")
        if kind == "source":
            value = check_name(text.strip(), "source")
        if kind == "url" and not (value := page_of(text)):
            raise UsageError("--url takes a page's address, such as https://example.org/page.")
        if kind == "domain":
            value, rest = split_url(text.strip().removeprefix("*."))
            if rest or "@" in text or not _DOMAIN.fullmatch(value):
                raise UsageError("--domain takes a name such as example.org. For one page, use --url.")
        if re.fullmatch(r"\d[.,]\d+E\+\d+", text.strip()):
            raise UsageError(
                f"A spreadsheet has rounded {text}. Format its column as text, and enter the number again."
            )
        shorter = short_name(text) if kind == "containing" else None
        return cls(kind, value, without_middle=shorter and folded(shorter))

    @property
    def is_personal(self) -> bool:
        """Whether its value is text that must be sought in records, and kept out of what the lake stores."""
        return self.kind not in ("id", "source", "image")


Selectors = frozenset[Selector]


@dataclass(frozen=True)
class Choices:
    copies: bool | None = None  # by default, a distinct document that is asked for by id or address takes its own
    suppress: bool = True  # whether later records that hold the words of `containing` are held
    expect: int | None = None


DEFAULT_CHOICES = Choices()


def read_selectors(path: Path, *, substring: bool = False, ticket: str = "", of_file: str = "") -> list[Selector]:
    """One a line, as in `url https://example.org/page` or `containing,"Ann Lee"`; or a table with tickets.

    A line with no ticket belongs to `ticket`, or else is a request of its own: it may be anyone's.
    """
    from lake_core.stages.extract.encodings import decode  # it loads slow libraries

    selectors, table = [], None
    for number, line in enumerate(map(str.strip, decode(path.read_bytes()).splitlines()), start=1):
        if not line.strip(",;") or line.startswith(("#", "sep=")) or _HEADER.fullmatch(line):
            continue
        if header := _Table.headed_by(line):
            table = header
            continue
        try:
            kind, value, own = table.row(line) if table else _parse_line(line)
            if kind == "image":
                selector = Selector.of_image(path.parent / value)
            else:
                selector = Selector.of(kind, value, substring=substring)
        except UsageError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
        selectors.append(replace(selector, ticket=own or ticket or f"line {number}{of_file}"))
    return selectors


def _thumbnail(path: Path) -> bytes:
    from lake_core.stages.images.pictures import grey_thumbnail  # it loads slow libraries

    if not path.is_file():
        raise UsageError(f"--image takes a picture's file, and there is none at {path}.")
    grey = grey_thumbnail(path.read_bytes()) if path.stat().st_size <= _MOST_IMAGE_BYTES else None
    if grey is None:
        raise UsageError(
            f"{path} cannot be read as a picture. Save it as JPEG or PNG, with at most {MOST_PIXELS:,} pixels."
        )
    if grey.max() - grey.min() < ImageSettings().min_contrast:
        raise UsageError(f"{path} is all but blank, so its copies cannot be told from other pictures. Use --id.")
    return grey.tobytes()


def _parse_line(line: str) -> tuple[str, str, str]:
    if not (found := _LINE.fullmatch(line)):
        raise UsageError(
            f"Begin it with one of {', '.join(KINDS)}, as in: url https://example.org/page. "
            "A table of requests has the header: ticket,kind,value"
        )
    quoted = re.fullmatch(r'"(.*)"', found[2])
    return found[1].lower(), quoted[1].replace('""', '"') if quoted else found[2], ""


@dataclass(frozen=True)
class _Table:
    separator: str
    names: list[str]

    @classmethod
    def headed_by(cls, line: str) -> "_Table | None":
        for separator in ",;\t":
            names = [name.strip(' "').lower() for name in line.split(separator)]
            names = ["kind" if name in ("type", "selector") else name for name in names]
            if {"ticket", "kind", "value"}.issubset(names):
                return cls(separator, names)
        return None

    def row(self, line: str) -> tuple[str, str, str]:
        [cells] = csv.reader([line], delimiter=self.separator, skipinitialspace=True)
        if any(cells[len(self.names) :]):
            raise UsageError(f"It has more cells than the header. Put quotes round a value with `{self.separator}`.")
        row = dict.fromkeys(self.names, "") | dict(zip(self.names, map(str.strip, cells), strict=False))
        if (kind := row["kind"].lower().removeprefix("--")) not in KINDS:
            raise UsageError(f"Its kind must be one of {', '.join(KINDS)}.")
        return kind, row["value"], row["ticket"]

"""What a person asks to erase. Selectors can be personal, so they are never stored or logged."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from lake_format.errors import UsageError
from lake_format.names import check_name

KINDS = ("id", "url", "domain", "source", "containing", "substring")

_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://|//)?(?:[^/?#]*@)?(\[[^\]]*\]|[^/?#:]*)(:[0-9]*)?([^?#]*)([^#]*)", re.I)
_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)*|\[[0-9a-f:.]+\]")
_LINE = re.compile(rf"(?:--)?\"?({'|'.join(KINDS)})\"?(?:\s*[,;:=]\s*|\s+|$)(.*)", re.I)
_HEADER = re.compile(r"\W*(kind|type|selector)\W+value\W*", re.I)


def folded(text: str) -> str:
    """The form in which texts are compared: without case, compatibility forms or runs of white space."""
    return " ".join(unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).casefold().split())


def split_url(url: str) -> tuple[str, str]:
    """The host, and the rest without a default port, a last slash or a fragment. A path keeps its case."""
    found = _URL.match(url.strip())
    assert found  # every part is optional
    host, port, path, query = found.groups("")
    host = host.lower().strip(".")[-253:]
    with suppress(UnicodeError):
        host = host if host.isascii() else host.encode("idna").decode()
    return host, ("" if port in (":", ":80", ":443") else port) + unquote(path).rstrip("/") + unquote(query).rstrip("?")


def selectors_of_url(url: str) -> Iterator["Selector"]:
    """Every selector that would match it."""
    host, rest = split_url(url)
    yield Selector("url", host.removeprefix("www.") + rest)
    labels = host.split(".")
    yield from (Selector("domain", ".".join(labels[first:])) for first in range(len(labels)))


@dataclass(frozen=True, order=True)
class Selector:
    kind: str
    value: str  # in the form that is compared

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
        if kind == "url" and not (value := next(selectors_of_url(text)).value):
            raise UsageError("--url takes a page's address, such as https://example.org/page.")
        if kind == "domain":
            value, rest = split_url(text.strip().removeprefix("*."))
            if rest or "@" in text or not _DOMAIN.fullmatch(value):
                raise UsageError("--domain takes a name such as example.org. For one page, use --url.")
        return cls(kind, value)

    @property
    def is_personal(self) -> bool:
        return self.kind not in ("id", "source")


def read_selectors(path: Path, *, substring: bool = False) -> list[Selector]:
    """One a line, as in `url https://example.org/page` or `containing,"Ann Lee"`."""
    from lake_core.stages.extract.encodings import decode

    selectors = []
    for number, line in enumerate(map(str.strip, decode(path.read_bytes()).splitlines()), start=1):
        if not line.strip(",;") or line.startswith("#") or _HEADER.fullmatch(line):
            continue
        try:
            if not (found := _LINE.fullmatch(line)):
                raise UsageError(f"Begin it with one of {', '.join(KINDS)}, as in: url https://example.org/page")
            quoted = re.fullmatch(r'"(.*)"', found[2])
            value = quoted[1].replace('""', '"') if quoted else found[2]
            selectors.append(Selector.of(found[1].lower(), value, substring=substring))
        except UsageError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
    return selectors

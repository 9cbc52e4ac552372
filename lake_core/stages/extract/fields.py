"""Finding a named field in a record whose writer spelled, cased or nested it differently."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from lake_core.stages.extract.literals import from_printed
from lake_core.stages.extract.values import parse_exactly

TEXT_NAMES = ("content", "contents", "body", "raw_content", "raw_text", "full_text", "document", "article", "code")
CAPTION_NAMES = ("caption", "txt", "alt_text", "alt", "description")
MESSAGES_NAMES = ("conversations", "conversation", "dialog", "dialogue", "chat")
IMAGE_NAMES = ("img", "image_bytes", "jpg", "jpeg", "png", "webp", "bytes")
ID_NAMES = ("_id", "doc_id", "document_id")
URL_NAMES = ("uri", "meta.url", "metadata.url")
# Where crawl corpora keep a page's address. An id that is one comes last.
_CRAWL_URL_NAMES = ("warc_headers.warc-target-uri", "meta.warc_headers.warc-target-uri", "warc-target-uri", "id")
# Names that mark an object as a record, and a row as a header.
CONTENT_NAMES = frozenset({"text", "messages", "caption", *TEXT_NAMES, *MESSAGES_NAMES})

MISSING: Any = object()


@lru_cache(4096)
def fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip(" \t\ufeff\xa0").casefold())


class Field:
    """Finds one field. The answer depends on the record alone, so it is the same in any piece and after erasure."""

    def __init__(self, name: str, others: Iterable[str] = ()) -> None:
        self.name = name
        self._others = tuple(others)

    def find(self, fields: dict[str, Any]) -> Any:
        """The value, or MISSING if no field fits or several do."""
        value = fields.get(self.name, MISSING)
        if value is not MISSING:
            return value
        for routes in _ranked_routes(tuple(fields), self.name, self._others):
            found = [value for key, rest in routes if (value := _follow(fields[key], rest)) is not MISSING]
            if found:
                return found[0] if len(found) == 1 else MISSING
        return MISSING


class UrlField(Field):
    """One that is left at its default takes the first address under any usual name."""

    def __init__(self, name: str, *, anywhere: bool) -> None:
        super().__init__(name, URL_NAMES if anywhere else ())
        self._anywhere = anywhere

    def find(self, fields: dict[str, Any]) -> Any:
        value = super().find(fields)
        if not self._anywhere or (isinstance(value, str) and value):
            return value
        for field in _url_fields(tuple(fields)):
            found = field.find(fields)
            if isinstance(found, str) and found.startswith(("http://", "https://", "<http")):
                return found.strip("<>")
        return value


@lru_cache(1024)
def _url_fields(keys: tuple[str, ...]) -> list[Field]:
    return [Field(name) for name in (*URL_NAMES, *_CRAWL_URL_NAMES) if _routes(keys, [name])]


@lru_cache(4096)
def _ranked_routes(keys: tuple[str, ...], name: str, others: tuple[str, ...]) -> list[list[tuple[str, str]]]:
    """Those to the field's own name, and then those to its other names."""
    return [routes for routes in (_routes(keys, [name]), _routes(keys, others)) if routes]


def _routes(keys: Iterable[str], names: Iterable[str]) -> list[tuple[str, str]]:
    """Each key that a name is or begins with, and the rest of that name."""
    return [
        (key, name[len(folded) + 1 :])
        for key, folded in [(key, fold(key)) for key in keys]
        for name in map(fold, names)
        if name == folded or name.startswith(folded + ".")
    ]


def _follow(value: Any, path: str) -> Any:
    if not path:
        return value
    value = from_printed(unpacked(value))
    if isinstance(value, list):
        value = {str(position): item for position, item in enumerate(value)}
    if not isinstance(value, dict):
        return None if value is None else MISSING
    if path in value:
        return value[path]
    routes = _routes(value, [path])
    return _follow(value[routes[0][0]], routes[0][1]) if len(routes) == 1 else MISSING


def unpacked(value: Any) -> Any:
    """Tables hold nested values as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return parse_exactly(value)
        except ValueError:
            pass
    return value


def listed(fields: dict[str, Any]) -> str:
    """The fields' names for a message. A table without a header has cells for names, so only plain ones show."""
    if any(re.search(r"\w@\w|://|(?:\S+\s+){6}|\d[\d -]{6}", key[:200]) for key in fields):
        return f"{len(fields)} fields named like data, as when a table has no header row"
    names = [
        name
        for key, value in fields.items()
        for name in ([f"{key}.{inner}" for inner in value] if isinstance(value, dict) and value else [key])
    ]
    shown = [name for name in names if is_plain_name(name)][:20]
    if len(shown) < len(names):
        shown.append(f"{len(names) - len(shown)} not shown, as names with digits or signs may be data")
    return ", ".join(shown) or "none"


def is_plain_name(name: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d]{1,30}(?:[ .-][^\W\d]{1,30})?\d?(?: \(\d\))?", name))

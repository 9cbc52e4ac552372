"""`lake search`: finding versions in the catalog."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from lake_core.catalog.tables import terms, versions
from lake_core.lake import Lake
from lake_format.errors import UsageError

_COLUMNS = ("dataset", "status", "replaced_by", "modality", "created", "documents", "tokens", "bytes")
_COUNTED = {"source": "sources", "owner": "owners", "language": "languages", "license": "licenses"}
_MOST_WORDS = 50


def search(
    lake: Lake,
    words: str | Sequence[str] = (),
    *,
    modality: str | None = None,
    language: str | None = None,
    license: str | None = None,
    owner: str | None = None,
    min_size: int | str | None = None,
    max_size: int | str | None = None,
    all_versions: bool = False,
) -> list[dict[str, Any]]:
    """Each dataset's latest live version, or with `all_versions` every one, that meets all conditions. JSON values.

    A word may be any part of a name, description, source, owner, language or licence. The other conditions match
    whole values. Case never matters. Sizes are bytes, or text such as `10GB`.
    """
    words = words.split() if isinstance(words, str) else [word for some in words for word in some.split()]
    exact = {kind: value for kind, value in (("language", language), ("license", license), ("owner", owner)) if value}
    if len(words) > _MOST_WORDS or not all(text.isprintable() for text in (*words, *exact.values())):
        raise UsageError(f"Search for up to {_MOST_WORDS} words of plain text.")
    conditions: list[Any] = [] if all_versions else [versions.c.latest == sa.true()]
    conditions += [versions.c.modality == modality.lower()] if modality else []
    conditions += [versions.c.bytes >= _bytes(min_size)] if min_size is not None else []
    conditions += [versions.c.bytes <= _bytes(max_size)] if max_size is not None else []
    conditions += [_has_value(kind, value) for kind, value in exact.items()]
    conditions += map(_has_word, words)

    with lake.catalog.read() as connection:
        if lake.catalog.file and not "".join((*words, *exact.values())).isascii():  # SQLite's own knows only ASCII
            connection.connection.create_function("lower", 1, str.lower)
        query = sa.select(versions.c.number, *(versions.c[name] for name in _COLUMNS)).where(*conditions)
        found: dict[tuple[str, int], dict[str, Any]] = {
            (row[1], row[0]): {"version": f"{row[1]}@{row[0]}", "description": ""}
            | dict(zip(_COLUMNS, row[1:], strict=True))
            | {name: {} for name in _COUNTED.values()}
            for row in connection.execute(query.order_by(versions.c.dataset, versions.c.number)).all()
        }
        matching = sa.select(versions.c.dataset, versions.c.number).where(*conditions)
        own = sa.select(terms).where(sa.tuple_(terms.c.dataset, terms.c.number).in_(matching))
        for dataset, number, kind, value, documents in connection.execute(own).all() if found else ():
            if (result := found.get((dataset, number))) and kind in _COUNTED:
                result[_COUNTED[kind]][value] = documents
            elif result and kind == "description":
                result[kind] = value
    return list(found.values())


def _has_word(word: str) -> sa.ColumnElement[bool]:
    def holds(text: Any) -> sa.ColumnElement[bool]:
        return sa.func.lower(text).contains(word.lower(), autoescape=True)

    name = versions.c.dataset.concat("@").concat(sa.cast(versions.c.number, sa.String))
    term = terms.alias()
    return holds(name) | (versions.c.modality == word.lower()) | _has_term(term, holds(term.c.value))


def _has_value(kind: str, value: str) -> sa.ColumnElement[bool]:
    term = terms.alias()
    return _has_term(term, (term.c.kind.concat("") == kind) & (sa.func.lower(term.c.value) == value.lower()))


def _has_term(term: sa.FromClause, condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    return sa.exists().where(term.c.dataset == versions.c.dataset, term.c.number == versions.c.number, condition)


def _bytes(size: int | str) -> int:
    from pydantic import TypeAdapter, ValidationError

    from lake_core.settings.section import Size

    try:
        return (
            0 if str(size).lower().rstrip("kmgtpib ") == "0" else min(TypeAdapter(Size).validate_python(size), 1 << 62)
        )
    except (OverflowError, ValidationError):
        raise UsageError(f"{size!r} is not a size. Write a number of bytes, or for instance 500MB or 2GB.") from None

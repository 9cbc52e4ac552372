"""Documents on their way from a parent's shard to a record, each a dict of its columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from lake_core.runtime.parents import ParentShard
from lake_core.stages.extract.contract import SCORES
from lake_core.stages.extract.derived import UNCHANGED
from lake_core.stages.shards.rows import UNKNOWN_LICENSE
from lake_format.schema import CHAT_COLUMNS, IMAGES, OPT_OUT, PARENTS

Row = dict[str, Any]

CONTENT = ("text", "messages", "tools", "rejected", "metadata", "image", IMAGES)  # left with the parent
# What a row has beside the columns that a stage gets.
BOOKKEEPING = {PARENTS: "list<string>", UNCHANGED: "list<string>", "reason": "string", "detail": "string"}
_WORDS = {"text", "messages", "tools", "rejected"}


@dataclass(frozen=True)
class RowGroups:
    """The row groups of a parent's shard that one task reads."""

    shard: ParentShard
    groups: range
    most_rows: int | None = None  # for a preview

    @property
    def where(self) -> str:
        return f"shard {self.shard.entry.sha256[:12]} of `{self.shard.dataset}`"

    @property
    def about_rows(self) -> int:
        """Row groups are of even size."""
        entry = self.shard.entry
        rows = entry.documents * self.groups.stop // entry.groups - entry.documents * self.groups.start // entry.groups
        return min(rows, self.most_rows or rows)

    def rows(self, columns: Sequence[str], honors_opt_outs: bool) -> Iterator[list[Row]]:
        """A row group at a time. No stage or model gets a document that is reserved."""
        for table in self.shard.groups(self.groups, columns):
            rows = table.slice(0, self.most_rows).to_pylist()
            absent = dict.fromkeys(set(columns).difference(table.column_names))  # only other sources have them
            for row in rows:
                row |= absent
                row[PARENTS], row[UNCHANGED] = [row["id"]], [name for name in CONTENT if _is_content(row, name)]
                row["reason"] = f"opt_outs:{row[OPT_OUT]}" if honors_opt_outs and row.get(OPT_OUT) else None
            yield rows


def _is_content(row: Row, name: str) -> bool:
    """In a version of texts, a user's column may be named like that of a conversation's pictures."""
    return row.get(name) is not None and (name != IMAGES or row.get("messages") is not None)


def changed(row: Row, changes: Mapping[str, Any]) -> Row:
    """A null changes nothing, and a licence is added to those that the row has."""
    new = {name: value for name, value in changes.items() if value is not None and value != row.get(name)}
    if "license" in new:
        new["license"] = all_licenses([row["license"], new["license"]], replaces_unknown=True)
    unchanged = [name for name in row[UNCHANGED] if name not in new]
    if not _WORDS.isdisjoint(new):
        unchanged = [name for name in unchanged if name in ("image", IMAGES)]
        new = dict.fromkeys(SCORES) | new
    if "text" in new and changes.get("messages") is None and row.get("messages"):
        new = dict.fromkeys(("messages", *CHAT_COLUMNS)) | new
        unchanged = [name for name in unchanged if name != IMAGES]
    return row | new | {UNCHANGED: unchanged}


def removed(row: Row, reason: str, detail: str | None = None) -> Row:
    return row | {"reason": reason, "detail": detail}


def numbered(row: Row, number: int) -> Row:
    """As one of several that are made from it."""
    return row | {"source_id": f"{row['source_id'] or row['id']}/{number}"}


def joined(rows: Sequence[Row], source_id: str) -> Row:
    """What a group's document starts with: every licence, any reservation, and the values that all members share."""
    first = rows[0]
    shared = {name: value for name, value in first.items() if all(row.get(name) == value for row in rows)}
    fields = [orjson.loads(row.get("metadata") or "{}") for row in rows]
    common = {name: value for name, value in fields[0].items() if all(own.get(name) == value for own in fields)}
    own = {
        "id": first["id"],
        "source_id": source_id,
        "license": all_licenses([row["license"] for row in rows]),
        "metadata": orjson.dumps(common).decode() if common else None,
        OPT_OUT: next(filter(None, (row.get(OPT_OUT) for row in rows)), None),
        PARENTS: sorted({id for row in rows for id in row[PARENTS]}),
        UNCHANGED: [],
    }
    return shared | dict.fromkeys(_WORDS | {"label", IMAGES} if first.get("messages") else _WORDS) | own


def all_licenses(names: Sequence[str], *, replaces_unknown: bool = False) -> str:
    """As one SPDX expression."""
    terms = {term for name in names for term in _terms(name)}
    if replaces_unknown and len(terms) > 1:
        terms.discard(UNKNOWN_LICENSE)
    if len(terms) == 1:
        return terms.pop()
    return " AND ".join(f"({term})" if " OR " in term else term for term in sorted(terms))


def _terms(name: str) -> list[str]:
    return [name] if " OR " in name else name.split(" AND ")

"""A source's records as a table or a grid, and its redactions."""

from collections import Counter
from math import ceil

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.snippets import snippet
from lake_core.review.browser.marks import Redaction, redactions_in
from lake_core.review.browser.request import Request, Values
from lake_core.review.records import KEPT, Records, unless_freed
from lake_core.runtime.chunks import read_base, read_columns
from lake_core.runtime.stage import published_columns
from lake_core.runtime.statistics import count_values
from lake_format.errors import LakeError, UsageError
from lake_format.schema import GENRE

_MOST_RECORDS = 2_000_000
_ROWS, _RECORDS_WITH_REDACTIONS = 48, 20
_FILTERS = ("fate", "language", GENRE)
_NUMBERS = ("width", "height", "language_score", "perplexity", "quality_score", "similarity")
_REMOVED = "removed"  # as a fate: any but KEPT


def table(request: Request) -> Values:
    every, total = _listing(request.records)
    numbers = [
        name for name in every.column_names[every.column_names.index("bytes") :] if every[name].null_count < len(every)
    ]
    chosen = _filtered(request, every)
    counts = {name: count_values(_filtered(request, every, but=name)[name].drop_null()) for name in _FILTERS}
    if removed := sum(count for fate, count in counts["fate"].items() if fate != KEPT):
        counts["fate"] = {KEPT: counts["fate"].get(KEPT, 0), _REMOVED: removed} | counts["fate"]
    counts["kind"] = _kinds(_filtered(request, every, but="kind"))

    if "seed" in request.query:
        order = np.random.default_rng(request.count("seed")).permutation(len(chosen))
    elif (by := request.query.get("sort", "row")) in ("row", *_FILTERS, *numbers):
        keys = [(by, "descending" if "descending" in request.query else "ascending")]
        order = np.arange(len(chosen)) if by == "row" else pc.sort_indices(chosen, keys).to_numpy()
    else:
        raise UsageError(f"The table has no column {by!r}.")

    def read(positions: list[int]) -> list[Values]:
        rows = chosen.take(pa.array(positions, pa.int64())).to_pylist()
        documents = request.records.documents([(row["chunk"], row["row"]) for row in rows])
        return [
            one | {"values": row, "start": snippet(one["text"] or "")} for one, row in zip(documents, rows, strict=True)
        ]

    is_grid = request.query.get("view", "grid" if request.manifest.modality == "image" else "table") == "grid"
    return request.listed(order, read, _ROWS) | {
        "counts": {name: own for name, own in counts.items() if own},
        "numbers": numbers,
        "matching": len(chosen),
        "listed": len(every),
        "records": total,
        "is_grid": is_grid,
        "has_pictures": request.manifest.modality == "image",
        "next_seed": request.count("seed") + 1,
    }


def redactions(request: Request) -> Values:
    every, total = _listing(request.records)
    chosen, kind = _filtered(request, every.filter(every["redactions"].is_valid())), request.query.get("kind")
    order = np.random.default_rng(0).permutation(len(chosen))  # so that the first page is of all the source

    def read(positions: list[int]) -> list[Values]:
        places = [(chosen["chunk"][at].as_py(), chosen["row"][at].as_py()) for at in positions]
        documents = request.records.documents(places)
        found = (
            [one for one in redactions_of(request.records, own) if not kind or one[1].kind in (kind, None)]
            for own in documents
        )
        return [own | {"redactions": some} for own, some in zip(documents, found, strict=True)]

    shown = {"kinds": _kinds(every, of_records=False), "matching": len(chosen), "listed": len(every), "records": total}
    return request.listed(order, read, _RECORDS_WITH_REDACTIONS) | shown


def redactions_of(records: Records, document: Values) -> list[tuple[str, Redaction]]:
    """Each with its column. A conversation's are shown in its text."""
    changed = records.before_screening(document["place"]) if document["found"] else {}
    return [(name, one) for name, pair in changed.items() if name != "messages" for one in redactions_in(*pair)]


def _listing(records: Records) -> tuple[pa.Table, int]:
    """What is sorted and filtered by, for chunks from all over the source; and how many records the source has."""
    total = sum(chunk.rows for chunk in records.chunks)
    added = published_columns(list(records.stages.values()))
    numbers = [*_NUMBERS, *(name for name, kind in added.items() if kind.startswith(("int", "float", "double")))]
    tables = []
    for number in range(0, len(records.chunks), max(1, ceil(total / _MOST_RECORDS))):
        chunk = records.chunks[number]
        with unless_freed():
            base, rows = read_base(records.store, chunk), np.arange(chunk.rows)
            own = read_columns(records.store, chunk, ["language", GENRE, "redactions", *numbers], rows)
        columns = {"chunk": np.full(chunk.rows, number), "row": rows, "fate": base["reason"].fill_null(KEPT)}
        columns |= {name: own[name].cast(pa.string()) for name in ("language", GENRE, "redactions")}
        columns |= {"bytes": base["size"], **{name: own[name].cast(pa.float64(), safe=False) for name in numbers}}
        tables.append(pa.table(columns))
    if not tables:
        raise LakeError(f"`{records.source}` has no records.")
    return pa.concat_tables(tables), total


def _filtered(request: Request, records: pa.Table, but: str = "") -> pa.Table:
    for name, value in request.query.items():
        if name == but:
            continue
        if (name, value) == ("fate", _REMOVED):
            records = records.filter(pc.not_equal(records["fate"], KEPT))
        elif name in _FILTERS:
            records = records.filter(pc.equal(records[name], value))
        elif name == "kind":
            records = records.filter(pc.match_substring(records["redactions"], f'"{value}"'))
    return records


def _kinds(records: pa.Table, *, of_records: bool = True) -> dict[str, int]:
    """How many records have each kind of redaction, or else how many of it there are."""
    counts = Counter[str]()
    for found, times in count_values(records["redactions"].drop_null()).items():
        counts.update({kind: times * (1 if of_records else count) for kind, count in orjson.loads(found).items()})
    return dict(counts.most_common())

"""Gathering each group's documents for the function that joins them.

Only keys and sizes are shuffled by group. A large group is cut into parts there, and the documents are then shuffled
by part, so no task holds a whole large group.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa
import xxhash

from lake_core.base.progress import log
from lake_core.base.shuffle import Send, Shuffle, get, put
from lake_core.base.tasks import Engine
from lake_core.base.words import plural
from lake_core.derivation.maker import Maker, needs_of, through
from lake_core.derivation.records import MadeFile
from lake_core.derivation.rows import Row, RowGroups
from lake_core.stages.select.groups import GroupKey
from lake_format.errors import SettingsError
from lake_format.schema import column_type
from lake_format.storage import Store

PARTITION_BYTES, _PARTITION_KEYS = 64 << 20, 250_000
_PART_DOCUMENTS, _BATCH_DOCUMENTS = 50_000, 64
_ROW_BYTES = 400  # that a row takes beside its text
_TEXT, _NUMBER = pa.string(), pa.int64()
_ORDER = {"group": _TEXT, "split": _TEXT, "source_id": _TEXT, "id": _TEXT, "piece": _NUMBER, "row": _NUMBER}
_KEY = pa.schema(_ORDER | {"size": _NUMBER, "name": _TEXT})
# Their names have a space, which no user's column has.
_PLACE = pa.schema({"row": _NUMBER, "of part": pa.uint64(), "of name": _TEXT, "of rank": _NUMBER})


def write_groups(engine: Engine, scratch: Store, maker: Maker, pieces: Sequence[RowGroups]) -> list[MadeFile]:
    at = maker.group_at
    assert at is not None
    stage, numbers = maker.functions[at].stage, range(len(pieces))
    documents = sum(piece.shard.entry.documents for piece in pieces if piece.groups.start == 0)
    keys = Shuffle.between(scratch, "keys", len(pieces), -(-documents // _PARTITION_KEYS))
    read = partial(_send_keys, scratch, maker, keys)
    counts = sum(
        engine.map(f"{stage.name}: keys", read, pieces, numbers, needs=needs_of(maker.functions[:at])), Counter()
    )
    engine.relay(f"{stage.name}: keys", keys)
    _check_keys(stage.name, str(stage.declared.group_by), counts["documents"], counts["alone"])

    cut = partial(_send_places, keys, stage.declared.group_size)
    places, cuts = engine.shuffle(f"{stage.name}: parts", cut, range(keys.parts), scratch, len(pieces))
    if sum(cuts):
        log.warning(
            "The stage `%s` gets %s in several parts, for being over its `group_size` of %s bytes or %s documents.",
            *(stage.name, plural(sum(cuts), "group"), f"{stage.declared.group_size:,}", f"{_PART_DOCUMENTS:,}"),
        )
    partitions = 1 << (counts["bytes"] // PARTITION_BYTES).bit_length()
    gather = partial(_send_rows, scratch, places, partitions)
    rows, _ = engine.shuffle(f"{stage.name}: gathering", gather, numbers, scratch, partitions)
    join = partial(_write_partition, scratch, maker, rows)
    return engine.map(stage.name, join, range(partitions), needs=needs_of(maker.functions[at:]))


def _check_keys(stage: str, name: str, documents: int, alone: int) -> None:
    if documents and alone == documents:
        raise SettingsError(
            f"The stage `{stage}` groups by `{name}`, and no document has a column or a metadata field of that name. "
            "A source keeps a record's field only if it is among its `extra_fields`."
        )
    if alone:
        log.warning(
            "`%s` is missing from %s, so the stage `%s` gets each alone.", name, plural(alone, "document"), stage
        )


def _row_schema(maker: Maker) -> pa.Schema:
    return pa.schema({name: column_type(kind) for name, kind in maker.types.items()})


def _send_keys(scratch: Store, maker: Maker, keys: Shuffle, piece: RowGroups, number: int) -> Counter[str]:
    """It leaves the piece's rows in scratch space. One that is removed already, or in no group, stands alone."""
    assert maker.group_at is not None
    function, rows = maker.functions[maker.group_at], list(maker.rows(piece))
    key = GroupKey.named(str(function.stage.declared.group_by), function.types)
    put(scratch, f"rows/{number}", pa.Table.from_pylist(rows, _row_schema(maker)))
    sent, counts = [], Counter[str]()
    for at, row in enumerate(rows):
        name = None if row["reason"] else key.value(row.get(key.column))
        size = len((row.get("text") or "").encode())
        group = f"group {name}" if name else f"alone {row['id']} {row['source_id']}"
        own = {"group": group, "name": name or row["source_id"] or row["id"], "piece": number, "row": at, "size": size}
        sent.append(own | {column: row[column] for column in ("split", "source_id", "id")})
        counts.update(bytes=size + _ROW_BYTES, documents=not row["reason"], alone=not (name or row["reason"]))
    parts = [xxhash.xxh3_64_intdigest(str(one["group"]).encode()) % keys.parts for one in sent]
    keys.send(number, pa.Table.from_pylist(sent, _KEY), np.array(parts, np.int64))
    return counts


def _send_places(keys: Shuffle, most_bytes: int, partition: int, send: Send) -> int:
    """Returns how many groups it has cut. Documents of different splits are never in one part."""
    table = keys.receive(partition, _KEY).sort_by([(name, "ascending") for name in _ORDER])
    members = zip(*(table[name].to_pylist() for name in ("group", "split", "name", "size")), strict=True)
    hashes, names, cut = [], [], 0
    for (group, split, name), own in groupby(members, key=lambda member: member[:3]):
        lengths = list(_part_lengths([member[3] for member in own], most_bytes))
        cut += len(lengths) > 1
        for number, length in enumerate(lengths):
            hashes += [xxhash.xxh3_64_intdigest(f"{number} {split} {group}".encode())] * length
            names += [f"{name}/{number}" if len(lengths) > 1 else name] * length
    send(pa.table([table["row"], hashes, names, np.arange(len(table))], schema=_PLACE), table["piece"].to_numpy())
    return cut


def _part_lengths(sizes: Sequence[int], most_bytes: int) -> Iterator[int]:
    length = total = 0
    for size in sizes:
        if length and (total + size > most_bytes or length == _PART_DOCUMENTS):
            yield length
            length = total = 0
        length, total = length + 1, total + size
    yield length


def _send_rows(scratch: Store, places: Shuffle, partitions: int, piece: int, send: Send) -> None:
    rows, own = get(scratch, f"rows/{piece}"), places.receive(piece, _PLACE).sort_by("row")
    for name in _PLACE.names[1:]:
        rows = rows.append_column(name, own[name])
    send(rows, (own["of part"].to_numpy() % np.uint64(partitions)).astype(np.int64))


def _write_partition(scratch: Store, maker: Maker, rows: Shuffle, partition: int) -> MadeFile:
    table = rows.receive(partition, pa.schema([*_row_schema(maker), *list(_PLACE)[1:]]))
    return maker.writer.write(scratch, _joined(maker, table))


def _joined(maker: Maker, table: pa.Table) -> Iterator[Row]:
    assert maker.group_at is not None
    function, *later = maker.functions[maker.group_at :]
    table = table.sort_by([(name, "ascending") for name in ("of part", "of name", "split", "of rank")])
    parts = zip(*(table[name].to_pylist() for name in ("of part", "of name", "split")), strict=True)
    start, made = 0, []
    for (_, name, _), own in groupby(parts):
        length = sum(1 for _ in own)
        members = table.slice(start, length).select(list(maker.types)).to_pylist()
        start += length
        live = [row for row in members if not row["reason"]]
        made += [row for row in members if row["reason"]] + (function.of_group(live, name) if live else [])
        if len(made) >= _BATCH_DOCUMENTS or length >= _BATCH_DOCUMENTS:
            yield from through(later, made)
            made = []
    yield from through(later, made)

"""Answers that cost money or time, kept in the raw zone by a hash of what was asked.

They lie in small Parquet files, which are merged now and then. Each names its owners, the records or documents that it
was made from, so that an erasure finds it. A process holds the keys alone, in 24 bytes for each answer.
"""

import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import cache_key
from lake_core.base.parallel import batched_by_size, each
from lake_core.base.progress import log
from lake_core.base.zones import OWN
from lake_core.runtime.chunks import encode_output, read_stored
from lake_core.runtime.loaded import loaded
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.storage import Entry, Store

FOLDER = f"{OWN}/answers"
SCHEMA = pa.schema(
    {
        "key": pa.binary(16),
        "owners": pa.list_(pa.string()),
        "value": pa.string(),
        "job": pa.string(),
        "tokens": pa.int64(),
    }
)
_ENTRY = np.dtype([("key", "S16"), ("file", "<i4"), ("row", "<i4")])
_GROUP_ROWS = 256
_SMALL_BYTES, _MERGED_BYTES = 2 << 20, 16 << 20
_MERGED_FILES = 4096
_LISTING_SHARE = 0.05  # of a process's time, at most, goes to looking for what others have stored
_indexes: dict[Any, Any] = {}


class Answer(NamedTuple):
    key: bytes
    owners: Sequence[str]
    value: str  # JSON
    job: str = ""  # stands for the settings whose budget it counts towards
    tokens: int = 0


def answer_key(*asked: object) -> bytes:
    return bytes.fromhex(cache_key(*asked))


def write_answers(store: Store, table: pa.Table, like: str | None = None) -> str:
    """Returns the new file's name. It counts as written when the file `like` was."""
    time_part = like.partition("-")[0] if like else f"{time.time_ns():x}"
    name = f"{time_part}-{uuid.uuid4().hex[:12]}.parquet"
    store.write(name, encode_output(table, _GROUP_ROWS))
    return name


def written_at(key: str) -> float:
    """In seconds since 1970. It is in the name, which a backup keeps."""
    return int(key.rpartition("/")[2].partition("-")[0], 16) / 1e9


@dataclass(frozen=True)
class Answers:
    """One stage's, for one source."""

    store: Store

    @classmethod
    def of(cls, raw: Store, source: str, stage: str) -> Self:
        return cls(raw.child(f"{FOLDER}/{source}/{stage}"))

    @classmethod
    def of_other_sources(cls, raw: Store, source: str, stage: str) -> list[Self]:
        stores = (cls.of(raw, other, stage) for other in sorted(raw.folders(FOLDER)) if other != source)
        return [one for one in stores if next(iter(one.store.list()), None)]

    def add(self, answers: Sequence[Answer]) -> None:
        if answers:
            self._write(pa.table(list(map(list, zip(*answers, strict=True))), schema=SCHEMA))

    def known(self, keys: Collection[bytes]) -> set[bytes]:
        return {key for places in _index_of(self.store).places(keys).values() for _, key in places}

    def find(self, keys: Collection[bytes], *, just_stored: bool = False) -> dict[bytes, str]:
        """With `just_stored`, it is sure to see what other processes have stored up to now."""
        if just_stored and len(self.known(keys)) < len(set(keys)):
            _index_of(self.store).expire()
        found: dict[bytes, str] = {}
        for name, places in _index_of(self.store).places(keys).items():
            rows, own = zip(*sorted(places), strict=True)
            try:
                found |= zip(own, read_stored(self.store, name, ["value"], np.array(rows))[0].to_pylist(), strict=True)
            except (MissingObjectError, DamagedError) as error:  # it may have been merged into another
                _index_of(self.store).lose(name, is_damaged=isinstance(error, DamagedError))
                return found | self.find(set(keys) - found.keys())
        return found

    def spent(self, job: str) -> tuple[int, int]:
        """The answers and the tokens."""
        counts = [pa.chunked_array([], pa.int64())]
        for _, table in self._tables(_files(self.store), ["job", "tokens"]):
            counts.append(table["tokens"].filter(pc.equal(table["job"], job)))
        return sum(map(len, counts)), sum(pc.sum(own, min_count=0).as_py() for own in counts)

    def merge(self, at_least: int = 16) -> None:
        """If there are so many small files."""
        small = sorted((entry for entry in _files(self.store) if entry.size < _SMALL_BYTES), key=lambda e: e.key)
        if len(small) < at_least:
            return
        for some in batched_by_size(small, lambda entry: entry.size, _MERGED_BYTES, _MERGED_FILES):
            if tables := dict(self._tables(some, SCHEMA.names)):
                self._write(pa.concat_tables(table.cast(SCHEMA) for table in tables.values()))
                list(each(self.store, self.store.delete, tables))

    def _write(self, table: pa.Table) -> None:
        _index_of(self.store).note({write_answers(self.store, table): table["key"]})

    def _tables(self, files: Sequence[Entry], columns: Sequence[str]) -> Iterator[tuple[str, pa.Table]]:
        for entry in files:
            with suppress(MissingObjectError, DamagedError):
                yield entry.key, read_stored(self.store, entry.key, columns, None)


def _files(store: Store) -> list[Entry]:
    return [entry for entry in store.list() if entry.key.endswith(".parquet")]


class _Index:
    """Where each key lies, in sorted runs that are merged as they grow."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.RLock()
        self._names: dict[int, str] = {}  # of the files that are still there, by their numbers here
        self._damaged: set[str] = set()
        self._runs: list[npt.NDArray[Any]] = []
        self._count, self._fresh_until = 0, 0.0

    def places(self, keys: Collection[bytes]) -> dict[str, list[tuple[int, bytes]]]:
        """By file, the row of each key that is stored."""
        asked = list(keys)
        found: dict[bytes, tuple[str, int]] = {}
        wanted = np.array(asked, "S16")
        with self._lock:
            self._refresh()
            for run in self._runs:
                starts, stops = (np.searchsorted(run["key"], wanted, side) for side in ("left", "right"))
                for at in np.flatnonzero(starts < stops).tolist():
                    for _, file, row in run[starts[at] : stops[at]].tolist():
                        if file in self._names:
                            found.setdefault(asked[at], (self._names[file], row))
        places = defaultdict(list)
        for key, (name, row) in found.items():
            places[name].append((row, key))
        return places

    def note(self, files: Mapping[str, pa.ChunkedArray]) -> None:
        with self._lock:
            parts = [np.empty(0, _ENTRY)]
            for name, keys in files.items():
                self._count += 1
                self._names[self._count] = name
                parts.append(np.empty(len(keys), _ENTRY))
                parts[-1]["key"], parts[-1]["file"], parts[-1]["row"] = keys.to_pylist(), self._count, range(len(keys))
            while self._runs and len(self._runs[-1]) <= 2 * sum(map(len, parts)):
                parts.append(self._runs.pop())
            run = np.concatenate(parts)
            run = run[np.isin(run["file"], list(self._names))]
            self._runs.append(run[np.argsort(run["key"], kind="stable")])

    def expire(self) -> None:
        self._fresh_until = 0

    def lose(self, name: str, *, is_damaged: bool) -> None:
        with self._lock:
            self._names = {number: own for number, own in self._names.items() if own != name}
            self.expire()
            if is_damaged:
                self._damaged.add(name)
                log.warning("%s is damaged, so its answers are asked for again.", self._store.url(name))

    def _refresh(self) -> None:
        while time.monotonic() >= self._fresh_until:
            began, listed = time.monotonic(), {entry.key for entry in _files(self._store)} - self._damaged
            # A quick listing is never put off.
            pause = (time.monotonic() - began) / _LISTING_SHARE
            self._fresh_until = began + pause if pause > 1 else began
            self._names = {number: name for number, name in self._names.items() if name in listed}
            new, is_whole = {}, True
            for name in sorted(listed.difference(self._names.values())):
                try:
                    new[name] = read_stored(self._store, name, ["key"], None)[0]
                except (MissingObjectError, DamagedError) as error:
                    self.lose(name, is_damaged=isinstance(error, DamagedError))
                    is_whole = False
            if new:
                self.note(new)
            if is_whole:
                return


def _index_of(store: Store) -> _Index:
    return loaded(store.url(), lambda: _Index(store), _indexes)

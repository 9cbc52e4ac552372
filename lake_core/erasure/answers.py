"""Finding and erasing stored answers: those that an erased record led to, and those that hold what was searched for."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from lake_core.base.tasks import Engine
from lake_core.erasure.selectors import Selector, Selectors
from lake_core.erasure.text.patterns import TextMatcher
from lake_core.erasure.tombstones import Tombstones
from lake_core.runtime.answers import FOLDER, SCHEMA, write_answers
from lake_core.runtime.chunks import read_stored
from lake_core.runtime.hashed import file_batches
from lake_core.stages.extract.search_text import readings_of
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.storage import Store


@dataclass(frozen=True)
class AnswerFiles:
    """Those that one task reads. A key begins with the source's name."""

    store: Store
    keys: Sequence[str]

    @property
    def where(self) -> str:
        return self.keys[0]


def hash_of_owner(blank: Tombstones, owner: str, source: str = "") -> str:
    """Without a source, it stands for the answers of all."""
    return blank.hash("answer", f"{source} {owner}")


def answer_files(raw: Store) -> list[AnswerFiles]:
    store = raw.child(FOLDER)
    entries = sorted((entry for entry in store.list() if entry.key.endswith(".parquet")), key=lambda entry: entry.key)
    return [AnswerFiles(store, [entry.key for entry in some]) for some in file_batches(entries, lambda e: e.size)]


def search_answers(files: AnswerFiles, selectors: Selectors, blank: Tombstones) -> tuple[set[str], set[Selector]]:
    """The answers that match, and the selectors that do.

    A model may have written a name that none of its input had, in an answer that made no document.
    """
    matcher, found, matched = TextMatcher(selectors), set(), set[Selector]()
    for key in files.keys:
        try:
            table = read_stored(files.store, key, ["key", "value"], None)
        except (DamagedError, MissingObjectError):
            continue  # the rewrite deletes it
        for row in table.to_pylist():
            if own := matcher.within("\n|\n".join(_strings(json.loads(row["value"])))):
                matched.update(own)
                found.add(hash_of_owner(blank, row["key"].hex()))
    return found, matched


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif value is not None:
        yield from readings_of(str(value))  # a reply may itself be JSON, with escapes


def erase_answers(raw: Store, engine: Engine, hashes: Collection[str], tombstones: Tombstones) -> None:
    """With all those of the sources that go whole. It can be repeated."""
    for source in tombstones.sources:
        raw.delete_folder(f"{FOLDER}/{source}")
    if hashes:
        erase = partial(erase_from_files, frozenset(hashes), Tombstones(tombstones.salt))
        engine.map("rewriting stored answers", erase, answer_files(raw))


def files_with_erased(hashes: frozenset[str], tombstones: Tombstones, files: AnswerFiles) -> AnswerFiles:
    found = []
    for key in files.keys:
        with suppress(MissingObjectError, DamagedError):
            table = read_stored(files.store, key, ["key", "owners"], None)
            if _staying(hashes, tombstones, key, table).false_count:
                found.append(key)
    return AnswerFiles(files.store, found)


def erase_from_files(hashes: frozenset[str], tombstones: Tombstones, files: AnswerFiles) -> None:
    for key in files.keys:
        try:
            table = read_stored(files.store, key, SCHEMA.names, None)
        except MissingObjectError:
            continue
        except DamagedError:
            files.store.delete(key)  # it cannot be searched
            continue
        stays = _staying(hashes, tombstones, key, table)
        if not stays.false_count:
            continue
        if stays.true_count:  # under another name, since processes remember which row of a file has which answer
            folder, _, name = key.rpartition("/")
            write_answers(files.store.child(folder), table.filter(stays).cast(SCHEMA), like=name)
        files.store.delete(key)


def _staying(hashes: frozenset[str], tombstones: Tombstones, file: str, table: pa.Table) -> pa.BooleanArray:
    source = file.partition("/")[0]

    def stays(key: bytes, owners: Sequence[str]) -> bool:
        own = (hash_of_owner(tombstones, owner, scope) for owner in owners for scope in ("", source))
        return hashes.isdisjoint(own) and hash_of_owner(tombstones, key.hex()) not in hashes

    if source in tombstones.sources:
        return pa.repeat(False, len(table))
    return pa.array(map(stays, table["key"].to_pylist(), table["owners"].to_pylist()), pa.bool_())

"""The rows of label tables that are about an erased document. Its own id is kept as a hash, by which they are known."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lake_core.erasure.find.files import FileSet
from lake_core.erasure.tombstones import Tombstones
from lake_core.history.log import History
from lake_core.publishing.inventory import all_recipes
from lake_core.settings.model import LakeSettings
from lake_core.stages.extract.fields import ID_NAMES
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.shards.labels_cells import spellings
from lake_core.stages.shards.labels_table import key_of

_ID_COLUMN = re.compile(r"(?:.*[\W_]|.*[a-z](?=[A-Z]))?(?i:id|key)")
_UNLIKELY_TWICE = re.compile(r"(?=.*\D).{5,}|\d{10,}", re.DOTALL)  # where any source may have a record 17


def hash_of_key(tombstones: Tombstones, origin: str, key: str) -> str:
    return tombstones.hash("label", f"{origin}\n{key}")


@dataclass(frozen=True)
class LabelKeys:
    """How one table's rows name records."""

    attached: frozenset[tuple[str, str]]  # each key column, with the origin that it describes
    origins: tuple[str, ...]  # all that hold documents. A table that nothing attaches yet may be about any

    def hashes(self, rows: Iterable[Mapping[str, Any]], tombstones: Tombstones) -> Iterator[tuple[str, bool]]:
        """Of each record that the rows may be about, with whether that is sure."""
        for row in rows:
            for key, origin, is_sure in self._keys(row):
                yield from ((hash_of_key(tombstones, origin, one), is_sure) for one in {key, *spellings(key)})

    def _keys(self, row: Mapping[str, Any]) -> Iterator[tuple[str, str, bool]]:
        yield from ((key_of(row, column), origin, True) for column, origin in self.attached)
        for column in () if self.attached else filter(_ID_COLUMN.fullmatch, map(str.strip, row)):
            key, is_own = key_of(row, column), column.lower() in ("id", *ID_NAMES)
            is_sure = bool(_UNLIKELY_TWICE.fullmatch(key)) or (is_own and len(self.origins) == 1)
            if is_sure or is_own:
                yield from ((key, origin, is_sure) for origin in self.origins)


def label_keys(history: History, settings: LakeSettings, file_sets: Sequence[FileSet]) -> dict[str, LabelKeys]:
    """For each table among the files, as lake.yaml or any version attaches it."""
    tables = {one.source for one in file_sets if one.is_table}
    if not tables:
        return {}
    attached = set(_attachments(history, settings))
    known = {*history.drops(), *(one.source for one in file_sets if one.source)}
    origins = tuple(sorted(name for name in known if MODALITIES[settings.source(name).modality].holds_documents))
    return {
        name: LabelKeys(frozenset((column, of) for table, column, of in attached if table == name), origins)
        for name in tables
    }


def _attachments(history: History, settings: LakeSettings) -> Iterator[tuple[str, str, str]]:
    drops = history.drops()
    for name, dataset in settings.datasets.items():
        for one in dataset.labels:
            for of in [one.of] if one.of else settings.sources_of(name, drops)[:1]:
                yield settings.origin(one.source), one.key, settings.origin(of)
    for _, recipe in all_recipes(history):
        origins = {source.name: source.origin for source in recipe.sources}
        for used, table in zip(recipe.settings["labels"], recipe.tables, strict=True):
            yield table.origin, used["key"], origins[used["of"] or recipe.sources[0].name]

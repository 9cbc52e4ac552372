"""Reading a version's ledger: the fate of every input record."""

from collections.abc import Iterator
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.listing import read_listing
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import read_recipe
from lake_core.runtime.units import read_top
from lake_format.manifest import Manifest
from lake_format.published import Published
from lake_format.storage import Store

_STORED = ("source_id", "reason", "id", "duplicate_of", "similarity", "detail")


def ledger_tables(published: Published, curated: Store, manifest: Manifest) -> Iterator[pa.Table]:
    """A table per unit, in order of source and drop. It names files, so it is for the terminal only."""

    @lru_cache(maxsize=1)
    def file_names(folder: str) -> pa.Array:
        return pa.array([file.name for file in read_listing(curated, folder)])

    for part in data_manifests(published, manifest):
        for source in read_recipe(curated, part).sources:
            for unit in source.units():
                stored = read_top(curated, unit)
                yield pa.table(
                    {
                        "version": pa.repeat(part.name, unit.rows),
                        "source": pa.repeat(source.name, unit.rows),
                        "drop": pa.repeat(unit.drop, unit.rows),
                        "file": file_names(unit.folder).take(stored["file"]),
                        "file_number": stored["file"],
                        "record": stored["record"],
                        "outcome": pc.if_else(stored["reason"].is_null(), "kept", "dropped"),
                        **{name: stored[name] for name in _STORED},
                    }
                )

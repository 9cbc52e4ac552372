"""A version's recipe: the curated zone's full record of how it was built.

It holds what a manifest may not or need not: private settings, and the units whose top layers are the ledger.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key
from lake_core.runtime.units import Unit
from lake_format.errors import UsageError, check_format
from lake_format.manifest import Manifest, StageFigures
from lake_format.storage import Store

FORMAT = 1


@dataclass(frozen=True)
class SourceRecipe:
    name: str
    origin: str
    settings: Mapping[str, Any]
    artifacts: Mapping[str, str]
    drops: Sequence[Drop]
    units: Sequence[Unit]  # with the ledger on top; a label table's end at `screened`


@dataclass(frozen=True, kw_only=True)
class Recipe:
    format: int = FORMAT
    settings: Mapping[str, Any]
    artifacts: Mapping[str, str]
    fraction: float  # the share that the sample took
    sources: Sequence[SourceRecipe]
    tables: Sequence[SourceRecipe]
    workers: Mapping[str, Mapping[str, StageFigures]]  # by stage, then by worker


def recipe_path(key: str) -> str:
    return f"recipes/{key}.json"


def write_recipe(curated: Store, recipe: Recipe) -> str:
    key = cache_key(recipe)
    curated.create(recipe_path(key), orjson.dumps(recipe))
    return key


def read_recipe(curated: Store, manifest: Manifest) -> Recipe:
    if manifest.recipe is None:
        raise UsageError(
            f"{manifest.name} is a mix. Ask about its parts: {', '.join(p.version for p in manifest.parts)}."
        )
    values = orjson.loads(curated.read(recipe_path(manifest.recipe)))
    check_format(f"The recipe of {manifest.name}", values.get("format"), FORMAT)
    for name in ("sources", "tables"):
        values[name] = [
            SourceRecipe(
                **s | {"drops": [*map(Drop.from_json, s["drops"])], "units": [*map(Unit.from_json, s["units"])]}
            )
            for s in values[name]
        ]
    values["workers"] = {
        stage: {worker: StageFigures(**figures) for worker, figures in workers.items()}
        for stage, workers in values["workers"].items()
    }
    return Recipe(**values)

"""A version's recipe: the curated zone's full record of how it was built.

It holds what a manifest may not or need not: private settings, and the units whose top layers are the ledger.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import orjson

from lake_core.base.drop import Drop
from lake_core.base.keys import sha256_of
from lake_core.runtime.units import Unit
from lake_format.errors import REPAIR, DamagedError, MissingObjectError, UsageError, check_format
from lake_format.manifest import Manifest, StageFigures
from lake_format.storage import Store

FORMAT = 2  # it has no notes on records, so no erasure has to rewrite it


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


def encode_recipe(recipe: Recipe) -> tuple[str, bytes]:
    """With its key."""

    def bare(source: SourceRecipe) -> SourceRecipe:
        units = [
            replace(unit, layers=tuple(replace(one, figures=replace(one.figures, notes=())) for one in unit.layers))
            for unit in source.units
        ]
        return replace(source, units=units)

    data = orjson.dumps(replace(recipe, sources=[*map(bare, recipe.sources)], tables=[*map(bare, recipe.tables)]))
    return sha256_of(data), data


def read_recipe(curated: Store, manifest: Manifest) -> Recipe:
    if manifest.recipe is None:
        raise UsageError(
            f"{manifest.name} is a mix. Ask about its parts: {', '.join(p.version for p in manifest.parts)}."
        )
    key = recipe_path(manifest.recipe)
    try:
        data = curated.read(key)
        if manifest.format == 1 or sha256_of(data) == manifest.recipe:
            return _decode(orjson.loads(data), manifest.name)
    except (MissingObjectError, orjson.JSONDecodeError, AttributeError, KeyError, TypeError):
        pass
    raise DamagedError(f"{curated.url(key)}, the recipe of {manifest.name}, is damaged or missing. {REPAIR}")


def _decode(values: dict[str, Any], version: str) -> Recipe:
    check_format(f"The recipe of {version}", values.get("format"), FORMAT)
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

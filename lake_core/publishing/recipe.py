"""A version's recipe: the curated zone's full record of how it was built.

It holds what a manifest may not or need not: private settings, and the chunks whose top outputs are the ledger. A
source's drops and chunks are in a tree of pages named by hash, which versions share.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import orjson

from lake_core.base.drop import Drop
from lake_core.base.keys import sha256_of
from lake_core.base.stored import to_json
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import Chunk
from lake_core.runtime.hashed import store_by_hash
from lake_core.runtime.totals import CachedTotal
from lake_format.errors import REPAIR, DamagedError, MissingObjectError, UsageError, check_format
from lake_format.manifest import Manifest, StageStatistics
from lake_format.pages import Read
from lake_format.storage import Store

FORMAT = 2  # it has no notes on records, so no erasure has to rewrite it
_BRANCHES = 16


@dataclass(frozen=True)
class SourceRecipe:
    name: str
    origin: str
    settings: Mapping[str, Any]
    artifacts: Mapping[str, str]
    root: Mapping[str, Any] = field(repr=False)  # like each page, it may have `drops`, `chunks` and further `pages`
    read: Read = field(compare=False, repr=False)

    @property
    def drops(self) -> list[Drop]:
        return [Drop.from_json(drop) for _, page in self.walk(set()) for drop in page.get("drops", ())]

    @property
    def has_conversation_columns(self) -> bool:
        """Format 1 stored a conversation's turns alone, as they landed, and format 2 could be told to."""
        chat = self.settings.get("chat")
        return self.settings["kind"] == "chat" and chat is not None and not chat.get("as_given")

    def chunks(self, seen: set[str] | None = None) -> Iterator[Chunk]:
        """With the ledger on top; a label table's end at `screened`. Pages in `seen` are left out, and others added."""
        for _, page in self.walk(set() if seen is None else seen):
            yield from map(Chunk.from_json, page.get("units", ()))

    def walk(self, seen: set[str], page: Mapping[str, Any] | None = None) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Each page with its key, after those below it."""
        for sha256 in (page or self.root).get("pages", ()):
            if (key := page_path(sha256)) not in seen:
                seen.add(key)
                below = read_page(self.read, sha256)
                yield from self.walk(seen, below)
                yield key, below
        if page is None:
            yield "", self.root


@dataclass(frozen=True, kw_only=True)
class Recipe:
    format: int = FORMAT
    settings: Mapping[str, Any]
    artifacts: Mapping[str, str]
    fraction: float  # the share that the sample took
    sources: Sequence[SourceRecipe]
    tables: Sequence[SourceRecipe]
    workers: Mapping[str, Mapping[str, StageStatistics]]  # by stage, then by worker

    def ledgers(self, seen: set[str] | None = None) -> Iterator[Chunk]:
        return (chunk for source in self.sources for chunk in source.chunks(seen))


def recipe_path(key: str) -> str:
    return f"recipes/{key}.json"


def page_path(sha256: str) -> str:
    return f"recipes/pages/{sha256}.json"


def read_page(read: Read, sha256: str) -> dict[str, Any]:
    with _explained(f"{page_path(sha256)} in the curated zone, a page of a recipe,"):
        if sha256_of(data := read(page_path(sha256))) != sha256:
            raise MissingObjectError
        return orjson.loads(data)


def tree_of(chunks: ChunkList) -> dict[str, Any]:
    """The root for a source's recipe. It stores the pages of the drops that are new."""

    def stored(values: Mapping[str, Any]) -> str:
        data = to_json(values)
        sha256 = sha256_of(data)
        store_by_hash(chunks.store, page_path(sha256), data)
        return sha256

    total = CachedTotal(chunks, "recipe", [])
    tops = total.value  # the height and the hash of each subtree
    for page in chunks.pages(total.new_drops):
        own = [] if page.number else [chunks.drops[page.drop]]
        tops.append([0, stored({"drops": own, "units": [chunk.without_notes() for chunk in page.chunks]})])
        while len(tops) >= _BRANCHES and tops[-_BRANCHES][0] == tops[-1][0]:
            tops[-_BRANCHES:] = [[tops[-1][0] + 1, stored({"pages": [sha256 for _, sha256 in tops[-_BRANCHES:]]})]]
    if total.new_drops:
        total.update(tops)
    return {"pages": [sha256 for _, sha256 in tops]}


def encode_recipe(recipe: Recipe) -> tuple[str, bytes]:
    """With its key."""

    def values(source: SourceRecipe) -> dict[str, Any]:
        return {name: getattr(source, name) for name in ("name", "origin", "settings", "artifacts")} | {**source.root}

    data = orjson.dumps(vars(recipe) | {name: [*map(values, getattr(recipe, name))] for name in ("sources", "tables")})
    return sha256_of(data), data


def read_recipe(curated: Store, manifest: Manifest) -> Recipe:
    if manifest.recipe is None:
        raise UsageError(
            f"{manifest.name} is a mix. Ask about its parts: {', '.join(p.version for p in manifest.parts)}."
        )
    key = recipe_path(manifest.recipe)
    with _explained(f"{curated.url(key)}, the recipe of {manifest.name},"):
        data = curated.read(key)
        if manifest.format > 1 and sha256_of(data) != manifest.recipe:
            raise MissingObjectError
        return decode_recipe(data, manifest.name, curated.read)


def decode_recipe(data: bytes, version: str, read: Read) -> Recipe:
    values = orjson.loads(data)
    check_format(f"The recipe of {version}", values.get("format"), FORMAT)
    for name in ("sources", "tables"):
        values[name] = [
            SourceRecipe(s["name"], s["origin"], s["settings"], s["artifacts"], s, read) for s in values[name]
        ]
    values["workers"] = {
        stage: {worker: StageStatistics(**statistics) for worker, statistics in workers.items()}
        for stage, workers in values["workers"].items()
    }
    return Recipe(**values)


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (MissingObjectError, orjson.JSONDecodeError, AttributeError, KeyError, TypeError):
        raise DamagedError(f"{what} is damaged or missing. {REPAIR}") from None

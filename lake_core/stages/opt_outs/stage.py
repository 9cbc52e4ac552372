"""The `opt_outs` stage."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import cache_key
from lake_core.runtime.artifacts import Artifact, Artifacts
from lake_core.runtime.document_stage import DocumentStage, Judge, Measure, Verdicts
from lake_core.runtime.layers import Layered
from lake_core.runtime.loaded import loaded
from lake_core.runtime.stage import Inputs, Output, stage_key
from lake_core.runtime.units import Unit, read_layer
from lake_core.runtime.workspace import Workspace
from lake_core.settings.opt_outs import OptOutSettings
from lake_core.stages.extract.contract import POLICIES, SIGNALS
from lake_core.stages.filters.block_list import BlockList
from lake_format.errors import SettingsError
from lake_format.schema import OPT_OUT
from lake_format.storage import Store

if TYPE_CHECKING:
    from lake_core.stages.opt_outs.policies import Sites

NAME = "opt_outs"
HOST_FILE = re.compile(r"([\w-]+(?:\.[\w-]+)+?(?::\d+)?)(?:[./]robots)?\.txt")
RESERVED, CLEAR, UNKNOWN = "reserved", "clear", "unknown"
POLICY_FILE = "policy_file"  # the rule for a robots.txt itself


@dataclass(frozen=True)
class OptOuts(DocumentStage):
    name = NAME
    version = 1

    settings: OptOutSettings
    pictures: bool
    domains: BlockList | None
    robots: tuple[tuple[str, Artifact], ...]
    store: Store | None = None
    captured: tuple[str, ...] = ()  # the extracted layers of the drop that hold policies

    @property
    def reads(self) -> tuple[str, ...]:
        return ("url", SIGNALS)

    @property
    def writes(self) -> tuple[str, ...]:
        return (OPT_OUT,)

    @property
    def columns(self) -> Mapping[str, str]:
        return {OPT_OUT: "string"}

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("protego",)

    def identity(self) -> Mapping[str, Any]:
        return {
            "action": self.settings.action,
            "crawlers": sorted(self.settings.crawlers),
            "pictures": self.pictures,
            "domains": self.domains and self.domains.identity(),
            "robots": cache_key([(path, file.sha256) for path, file in self.robots]),
        }

    def warm_up(self) -> None:
        if self.domains:
            self.domains.hashes()

    def for_drop(self, store: Store, units: Iterable[Unit]) -> Self:
        captured = tuple(unit.path(unit.layers[0]) for unit in units if unit.layers[0].figures.counts.get(POLICIES))
        return replace(self, store=store, captured=captured)

    def run(self, workspace: Workspace, inputs: Inputs) -> Output:
        identity, below = stage_key(self), inputs.pages
        places = {drop.folder: at for at, drop in enumerate(below.drops)}

        @lru_cache(maxsize=1)
        def of_drop(folder: str) -> tuple[OptOuts, str]:
            own = self.for_drop(workspace.outputs, below.units([places[folder]]))
            return own, cache_key(identity, own.captured)

        def task(unit: Unit) -> Judge:
            return Judge(workspace.outputs, *of_drop(unit.folder), unit, below.content)

        return Output.of_layers(Layered(below, self.name, identity, task))

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        found: list[str | None] = [None] * len(batch)
        if batch[SIGNALS].null_count < len(batch) or self.domains or self.robots or self.captured:
            urls = batch["url"].to_pylist()
            listed = self.domains.rules(urls) if self.domains else found
            sites = self._sites() if self.robots or self.captured else None
            found = list(map(partial(self._verdict, sites), urls, batch[SIGNALS].to_pylist(), listed))
        kinds = {None: UNKNOWN, CLEAR: CLEAR}
        counts = Counter(kinds.get(one, RESERVED) for one in found if one != POLICY_FILE)
        column = pa.array([None if one in (CLEAR, POLICY_FILE) else one for one in found], pa.string())
        rules = [
            one if one == POLICY_FILE or (one != CLEAR and self.settings.action == "honor") else None for one in found
        ]
        return Verdicts(pa.array(rules, pa.string()), {OPT_OUT: column}, counts)

    def recount(self, stored: Mapping[str, Any]) -> list[Measure]:
        signal, honored = stored.get(OPT_OUT), self.settings.action == "honor"
        return [Measure(OPT_OUT, signal or "none found", "none" if honored else "marked", not (signal and honored))]

    def _verdict(self, sites: "Sites | None", url: str | None, own: str | None, listed: str | None) -> str | None:
        if own and "\n" in own:
            return POLICY_FILE
        signals = own.split(",") if own else []
        if url and sites:
            signals += sites.signals(url)
        signals += ["listed_domain"] * bool(listed)
        reserving = (one for one in signals if one != CLEAR and (self.pictures or one != "noimageai"))
        return next(reserving, CLEAR if CLEAR in signals else None)

    def _sites(self) -> "Sites":
        from lake_core.stages.opt_outs.policies import Sites

        key = (NAME, stage_key(self), self.store and self.store.url(), self.captured)
        return loaded(key, lambda: Sites(self.settings.crawlers, self._policies(), self._given()))

    def _given(self) -> Iterator[tuple[str, Artifact]]:
        return ((found[1], file) for path, file in self.robots if (found := HOST_FILE.fullmatch(path)))

    def _policies(self) -> Iterator[tuple[str, str]]:
        for path in self.captured:
            assert self.store
            rows = read_layer(self.store, path, ["url", SIGNALS])
            yield from zip(*rows.filter(pc.match_substring(rows[SIGNALS], "\n")).to_pydict().values(), strict=True)


def opt_outs_stage(settings: OptOutSettings, artifacts: Artifacts, pictures: bool) -> OptOuts:
    def folder() -> Path:
        if not (path := artifacts.locate(settings.robots or "")).is_dir():
            raise SettingsError(
                f"{path} is not a folder. `robots` takes one with files named HOST.txt or HOST/robots.txt."
            )
        return path

    lists = tuple(artifacts.pin(name, "list of opted-out domains") for name in settings.domains)
    robots = artifacts.pin_folder(settings.robots, "robots.txt", folder) if settings.robots else ()
    for path, _ in robots:
        if not HOST_FILE.fullmatch(path):
            raise SettingsError(f"{settings.robots}/{path} names no host. Name it HOST.txt or HOST/robots.txt.")
    return OptOuts(settings, pictures, BlockList((), lists) if lists else None, robots)

"""The `opt_outs` stage."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import cache_key
from lake_core.runtime.artifacts import Artifact, Artifacts
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import Chunk, StageOutput, read_output
from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts, judge_chunk, judge_step
from lake_core.runtime.loaded import loaded
from lake_core.runtime.one_pass import Step
from lake_core.runtime.stage import stage_key
from lake_core.runtime.totals import CachedTotal
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.settings.opt_outs import OptOutSettings
from lake_core.stages.extract.contract import POLICIES, SIGNALS
from lake_core.stages.extract.extraction import STAGE as EXTRACTED
from lake_core.stages.extract.preferences import CLEAR
from lake_core.stages.extract.site_policies import STORED
from lake_core.stages.filters.block_list import BlockList
from lake_format.errors import SettingsError
from lake_format.schema import OPT_OUT
from lake_format.storage import Store

if TYPE_CHECKING:
    from lake_core.stages.opt_outs.policies import Sites

NAME = "opt_outs"
HOST_FILE = re.compile(r"([\w-]+(?:\.[\w-]+)+?(?::\d+)?)(?:[./]robots)?\.txt")
RESERVED, UNKNOWN = "reserved", "unknown"
POLICY_FILE = "policy_file"  # the rule for a robots.txt itself

# For a drop and for each earlier one that has any: the extracted outputs that hold sites' policies.
Captured = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class OptOuts(DocumentStage):
    name = NAME
    version = 2

    settings: OptOutSettings
    pictures: bool
    domains: BlockList | None
    robots: tuple[tuple[str, Artifact], ...]
    store: Store | None = None
    captured: Captured = ()

    @property
    def reads(self) -> tuple[str, ...]:
        return ("url", SIGNALS)

    @property
    def writes(self) -> tuple[str, ...]:
        return (OPT_OUT,)

    @property
    def columns(self) -> Mapping[str, str]:
        return {OPT_OUT: "string"}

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

    def for_drop(self, store: Store, chunks: Iterable[Chunk]) -> Self:
        return replace(self, store=store, captured=tuple(tuple(own) for _, own in _captured_in(chunks)))

    def plan(self, inputs: Inputs) -> Work:
        policies = _policies_total(inputs)
        return Work.to_finish(inputs, _Judged(self, inputs.chunks, policies.value if policies else []))

    def run(self, work: Work) -> StageResult:
        inputs = work.inputs
        if policies := _policies_total(inputs):
            if policies.new_drops:
                policies.update(policies.value + _captured_in(inputs.chunks.read(policies.new_drops)))
            work = Work.to_finish(inputs, _Judged(self, inputs.chunks, policies.value))
        assert isinstance(work.chunks, _Judged)
        stage = replace(self, store=work.chunks.store)
        return work.map(partial(_judge, stage, work.chunks.content), work.chunks.policies_for)

    def step(self, results: Mapping[str, StageResult], chunks: ChunkList) -> Step | None:
        """It guesses that the source has no policies. If it has after all, `run` uses other keys and judges again."""
        if _has_policies(results):
            return None
        return partial(_judge_unless_policies, chunks.store, self, stage_key(self), chunks.content)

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

    def _policies(self) -> Iterator[Iterator[str]]:
        return (chain.from_iterable(map(self._policies_in, outputs)) for outputs in self.captured)

    def _policies_in(self, output: str) -> list[str]:
        assert self.store
        signals = read_output(self.store, output, [SIGNALS])[SIGNALS]
        return signals.filter(pc.match_substring_regex(signals, STORED)).to_pylist()


def _captured_in(chunks: Iterable[Chunk]) -> list[tuple[str, list[str]]]:
    """Each drop's folder, with its outputs that hold policies."""
    having = (chunk for chunk in chunks if chunk.outputs[0].statistics.counts.get(POLICIES))
    by_drop = groupby(having, key=lambda chunk: chunk.folder)
    return [(folder, [chunk.path(chunk.outputs[0]) for chunk in own]) for folder, own in by_drop]


def _has_policies(results: Mapping[str, StageResult]) -> bool:
    return any(one.counts.get(POLICIES) for one in results[EXTRACTED].statistics)


def _policies_total(inputs: Inputs) -> CachedTotal | None:
    """What `_captured_in` gives for the whole source, if it has any policies."""
    return CachedTotal(inputs.chunks, "policies", []) if _has_policies(inputs.results) else None


def _judge_unless_policies(store: Store, stage: OptOuts, identity: str, content: str, chunk: Chunk) -> Chunk | None:
    return None if _captured_in([chunk]) else judge_step(store, stage, identity, content, chunk)


def _judge(stage: OptOuts, content: str, chunk: Chunk, policies: tuple[str, Captured]) -> StageOutput:
    assert stage.store
    identity, captured = policies
    return judge_chunk(stage.store, replace(stage, captured=captured), identity, content, chunk)


class _Judged(ChunkList):
    """A drop is judged by its own policies and by those of the drops before it, so its key covers these."""

    def __init__(self, stage: OptOuts, below: ChunkList, captured: Sequence[tuple[str, list[str]]]) -> None:
        super().__init__(below, NAME, stage_key(stage))
        by_folder = dict(captured)
        self._captured: list[tuple[str, ...]] = []
        self._so_far: dict[str, tuple[int, str]] = {}  # by drop folder: how many of those count, and a key of them
        key = stage_key(stage)
        for drop in below.drops:
            if outputs := by_folder.get(drop.folder):
                self._captured.append(tuple(outputs))
                key = cache_key(key, outputs)
            self._so_far[drop.folder] = len(self._captured), key

    def drop_key(self, drop: int) -> str:
        count, key = self._so_far[self.drops[drop].folder]
        return cache_key(self.below.drop_key(drop), key) if count else self.below.drop_key(drop)

    def policies_for(self, chunk: Chunk) -> tuple[str, Captured]:
        """With a key that stands for them and for the stage."""
        count, key = self._so_far[chunk.folder]
        return key, tuple(self._captured[:count])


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

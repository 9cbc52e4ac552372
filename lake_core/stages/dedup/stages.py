"""The three dedup stages. Those of a source only mark its copies: each dataset judges what it selected afresh."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.one_pass import Step
from lake_core.runtime.stage import JointStage, Stage
from lake_core.runtime.statistics import in_steps
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.settings.model import NearDedup
from lake_core.stages.dedup.bands import Banding
from lake_core.stages.dedup.copies import CopyDedup
from lake_core.stages.dedup.decisions import COLUMNS
from lake_core.stages.dedup.held_out import plan_held_out_copies, remove_held_out_copies
from lake_core.stages.dedup.incremental import Decided, run_dedup
from lake_core.stages.dedup.policy import DEDUP_STAGES, VERSION, Nearness, Policy, Signatures, TextSignatures
from lake_core.stages.dedup.signatures import sign
from lake_core.stages.dedup.verification import load_kernel
from lake_core.stages.extract.contract import GIVEN_SPLIT, HELD_OUT
from lake_core.stages.extract.extraction import STAGE as EXTRACTED
from lake_format.storage import Store

EXACT, NEAR, ACROSS = DEDUP_STAGES


@dataclass(frozen=True)
class _Dedup(Stage):
    version = VERSION
    family = "dedup"

    signatures: type[Signatures]
    near: NearDedup | None = None

    @property
    def reads(self) -> tuple[str, ...]:
        compared = self.signatures(None).reads if self.near else ()
        return ("id", "key", GIVEN_SPLIT, *self.signatures.preferred_by, *compared)

    @property
    def writes(self) -> tuple[str, ...]:
        return COLUMNS

    def identity(self) -> Mapping[str, Any]:
        return {"signatures": self.signatures.version, "near": self.near and self.near.model_dump()}

    def setting_behind(self, rule: str) -> str:
        return "" if self.name == EXACT or rule.startswith("exact") else "near_dedup"

    def other_files(self, result: StageResult) -> Iterable[str]:
        assert isinstance(result.chunks, Decided)
        return result.chunks.other_files()

    def _within(self, store: Store) -> Nearness | None:
        if self.near is None:
            return None
        signatures = self.signatures.at(self.near.threshold, store)
        return Nearness(self.near.threshold, signatures, per_drop=self.near.scope == "drop")


class _SourceDedup(_Dedup):
    aside = True

    def plan(self, inputs: Inputs) -> Work:
        # Near dedup decides on exact copies again, since a copy's twin has to be a document that it keeps.
        policy = Policy((self._within(inputs.chunks.store),))
        return Work.to_finish(inputs, CopyDedup([inputs.chunks], policy).decided[0])

    def run(self, work: Work) -> StageResult:
        [result] = run_dedup(self.name, [work])
        return replace(result, statistics=[in_steps(one, DEDUP_STAGES)[self.name] for one in result.statistics])


class ExactCopies(_SourceDedup):
    name = EXACT


class NearCopies(_SourceDedup):
    name = NEAR

    def warm_up(self) -> None:
        if self.signatures is TextSignatures:
            signatures = TextSignatures(Banding(2, 2))
            sample = {name: pa.nulls(1, pa.string()) for name in signatures.reads} | {"text": ["Solve 2 + 2."]}
            signatures.judge(pa.record_batch(sample))
            signatures.features(pa.record_batch(sample))
            load_kernel()

    def step(self, results: Mapping[str, StageResult], chunks: ChunkList) -> Step | None:
        nearness = self._within(chunks.store)
        return partial(sign, chunks.store, nearness) if nearness else None


@dataclass(frozen=True)
class CopiesAcrossSources(_Dedup, JointStage):
    """A copy comes back when its twin was not selected.

    For one source with nothing left out this is the source's own dedup, and is found under the same keys.
    """

    name = ACROSS

    threshold: float | None = None  # between documents of different sources
    rank: int = 0  # the copy of a source with a lower one stays

    @property
    def reads(self) -> tuple[str, ...]:
        return (*super().reads, *(self.signatures(None).reads if self.threshold else ()))

    @property
    def uses(self) -> tuple[str, ...]:
        return (NEAR,)  # for its signatures

    def identity(self) -> Mapping[str, Any]:
        return {**super().identity(), "across": self.threshold} | ({"rank": self.rank} if self.rank else {})

    @classmethod
    def plan_together(cls, sources: Sequence[tuple[Any, Inputs]]) -> list[Work]:
        given = [inputs for _, inputs in sources]
        lists = [inputs.chunks for inputs in given]
        if _has_held_out(given):
            lists = plan_held_out_copies(given, cls._policy(sources))
        return cls._plan_on(sources, lists)

    @classmethod
    def run_together(cls, sources: Sequence[tuple[Any, Work]]) -> list[StageResult]:
        planned = [work for _, work in sources]
        given = [work.inputs for work in planned]
        if _has_held_out(given):
            pairs = [(stage, work.inputs) for stage, work in sources]
            planned = cls._plan_on(pairs, remove_held_out_copies(given, cls._policy(pairs)))
        return run_dedup(cls.name, planned)

    @classmethod
    def _plan_on(cls, sources: Sequence[tuple[Any, Inputs]], lists: Sequence[ChunkList]) -> list[Work]:
        dedup = CopyDedup(lists, cls._policy(sources), [stage.rank for stage, _ in sources])
        return [Work.to_finish(inputs, own) for (_, inputs), own in zip(sources, dedup.decided, strict=True)]

    @staticmethod
    def _policy(sources: Sequence[tuple[Any, Inputs]]) -> Policy:
        store = sources[0][1].chunks.store
        return Policy(tuple(stage._within(store) for stage, _ in sources), sources[0][0]._across(store))

    def _across(self, store: Store) -> Nearness | None:
        if self.threshold is None:
            return None
        return Nearness(self.threshold, self.signatures.at(self.threshold, store))


def _has_held_out(given: Sequence[Inputs]) -> bool:
    return any(one.counts.get(HELD_OUT) for inputs in given for one in inputs.results[EXTRACTED].statistics)

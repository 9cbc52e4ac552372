"""The three dedup stages. Those of a source only mark its copies: each dataset judges what it selected afresh."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lake_core.runtime.stage import Inputs, JointStage, Stage, StageResult
from lake_core.runtime.statistics import in_steps
from lake_core.runtime.workspace import Workspace
from lake_core.settings.model import NearDedup
from lake_core.stages.dedup.decisions import COLUMNS
from lake_core.stages.dedup.held_out import without_held_out_copies
from lake_core.stages.dedup.passes import CopyPass, Decided
from lake_core.stages.dedup.policy import DEDUP_STAGES, VERSION, Nearness, Policy, Signatures
from lake_core.stages.extract.contract import GIVEN_SPLIT, HELD_OUT
from lake_core.stages.extract.extraction import STAGE as EXTRACTED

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

    def other_files(self, workspace: Workspace, inputs: Inputs, output: StageResult) -> Iterable[str]:
        assert isinstance(output.pages, Decided)
        return output.pages.other_files()

    def _within(self, workspace: Workspace) -> Nearness | None:
        if self.near is None:
            return None
        signatures = self.signatures.at(self.near.threshold, workspace.outputs)
        return Nearness(self.near.threshold, signatures, per_drop=self.near.scope == "drop")


class _SourceDedup(_Dedup):
    aside = True

    def run(self, workspace: Workspace, inputs: Inputs) -> StageResult:
        # The near pass decides on exact copies again, since a copy's twin has to be a document that it keeps.
        policy = Policy((self._within(workspace),))
        output = StageResult.of_chunks(CopyPass(workspace, self.name, [inputs.pages], policy).decided[0])
        return replace(output, statistics=[in_steps(one, DEDUP_STAGES)[self.name] for one in output.statistics])


class ExactCopies(_SourceDedup):
    name = EXACT


class NearCopies(_SourceDedup):
    name = NEAR


@dataclass(frozen=True)
class CopiesAcrossSources(_Dedup, JointStage):
    """A copy comes back when its twin was not selected.

    For one source with nothing left out this is the source's own pass, and is found under the same keys.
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
    def run_together(cls, workspace: Workspace, sources: Sequence[tuple[Any, Inputs]]) -> list[StageResult]:
        policy = Policy(tuple(stage._within(workspace) for stage, _ in sources), sources[0][0]._across(workspace))
        ranks = [stage.rank for stage, _ in sources]
        pools = [inputs.pages for _, inputs in sources]
        if any(one.counts.get(HELD_OUT) for _, inputs in sources for one in inputs.outputs[EXTRACTED].statistics):
            pools = without_held_out_copies(pools, policy)
        return [StageResult.of_chunks(pages) for pages in CopyPass(workspace, cls.name, pools, policy, ranks).decided]

    def _across(self, workspace: Workspace) -> Nearness | None:
        if self.threshold is None:
            return None
        return Nearness(self.threshold, self.signatures.at(self.threshold, workspace.outputs))

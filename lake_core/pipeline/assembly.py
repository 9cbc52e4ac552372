"""One dataset's way from its sources' screened documents to shards."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from lake_core.pipeline.curation import Curation, nearness
from lake_core.pipeline.plans import DatasetPlan
from lake_core.runtime.figures import Figures, in_steps, passed_on
from lake_core.runtime.runner import DropUnits, run_stage, units_of
from lake_core.runtime.units import Unit
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup.passes import Contender, deduplicate
from lake_core.stages.dedup.policy import Policy
from lake_core.stages.select.ledger import write_ledgers
from lake_core.stages.select.sample import sample_fraction
from lake_core.stages.select.where import Where, condition_stage
from lake_core.stages.shards.labels import Attachment, write_labels
from lake_core.stages.shards.rows import RowShape
from lake_core.stages.shards.stage import SourceRows, Written, write_shards
from lake_core.stages.shards.tokenizer import Tokenizer
from lake_format.manifest import LabelTable

BySource = list[list[DropUnits]]
# The stages whose removals a ledger layer counts, in the order of the funnel.
LEDGER_STAGES = ("exact_dedup", "near_dedup", "selected", "decontaminated", "cross_source_dedup")


def row_shape(plan: DatasetPlan, source: int, tokenizer: Tokenizer | None) -> RowShape:
    own = plan.sources[source]
    return RowShape(own.name, plan.modality, own.settings.license, plan.settings.splits, tokenizer)


def where_stage(plan: DatasetPlan, source: int, tokenizer: Tokenizer | None) -> Where | None:
    return condition_stage(plan.settings.where, row_shape(plan, source, tokenizer))


class Assembly:
    """Asking for a step runs whatever is not stored yet, the sources' stages included.

    So a version cannot come from a source that is stale or has failed, whatever the orchestrator ran.
    """

    def __init__(
        self, workspace: Workspace, plan: DatasetPlan, curations: Sequence[Curation], tokenizer: Tokenizer | None
    ) -> None:
        """`curations` are those of `plan.inputs`."""
        self._workspace, self.plan, self.tokenizer = workspace, plan, tokenizer
        self.curations, self.tables = curations[: len(plan.sources)], curations[len(plan.sources) :]

    @cached_property
    def selected(self) -> BySource:
        return [
            run_stage(self._workspace, where_stage(self.plan, number, self.tokenizer), curation.after("screened"))
            for number, curation in enumerate(self.curations)
        ]

    @cached_property
    def decontaminated(self) -> BySource:
        return [run_stage(self._workspace, self.plan.decontamination, drops) for drops in self.selected]

    @cached_property
    def deduplicated(self) -> BySource:
        """Judges what is left afresh, so a copy comes back when its twin was not selected.

        For one source with nothing left out, this is the source's own pass, and is found under the same keys.
        """
        near = self.plan.settings.near_dedup if len(self.curations) > 1 else None
        across = nearness(self._workspace, self.plan.modality, near.threshold) if near else None
        policy = Policy(tuple(curation.nearness for curation in self.curations), across)
        pools = zip(self.curations, self.decontaminated, strict=True)
        contenders = [Contender(curation.after("screened"), pool) for curation, pool in pools]
        return deduplicate(self._workspace, "cross_source_dedup", contenders, policy)

    @cached_property
    def fraction(self) -> float:
        sample = self.plan.settings.sample
        return sample_fraction(self._workspace, sample, self.tokenizer, self.deduplicated) if sample else 1.0

    @cached_property
    def ledgers(self) -> BySource:
        seed = self.plan.settings.sample.seed if self.plan.settings.sample else 0
        return [write_ledgers(self._workspace, drops, self.fraction, seed) for drops in self.deduplicated]

    @cached_property
    def written(self) -> list[Written]:
        sources = [
            SourceRows(row_shape(self.plan, number, self.tokenizer), source.screening, self.ledgers[number])
            for number, source in enumerate(self.plan.sources)
        ]
        return write_shards(self._workspace, self.plan.name, sources, self.plan.settings.shard_size)

    @cached_property
    def labels(self) -> list[LabelTable]:
        ledgers = {source.name: drops for source, drops in zip(self.plan.sources, self.ledgers, strict=True)}
        attachments = [
            Attachment(
                one, table.plan.screening, table.after("screened"), ledgers.get(one.of or self.plan.sources[0].name, [])
            )
            for one, table in zip(self.plan.settings.labels, self.tables, strict=True)
            if table.plan.drops
        ]
        return write_labels(self._workspace, self.plan.name, attachments)

    def figures(self, stage: str, source: int) -> list[Figures]:
        """What one of the dataset's own steps did to a source's units."""
        if stage == "shards":
            name = self.plan.sources[source].name
            return [figures for written in self.written if written.source == name for figures in written.figures]
        if stage == "cross_source_dedup":
            return [unit.top.figures for unit in units_of(self.deduplicated[source])]
        tops = [unit.top for unit in units_of((self.selected if stage == "selected" else self.decontaminated)[source])]
        return [top.figures if top.stage == stage else passed_on(top.figures) for top in tops]

    def final_figures(self, stage: str, source: int) -> list[Figures]:
        """One of LEDGER_STAGES by the ledger's last word on each document, with the times of the work behind it."""
        curation, units = self.curations[source], units_of(self.ledgers[source])
        timed = curation.figures(stage) if stage in LEDGER_STAGES[:2] else self.figures(stage, source)
        if stage == "cross_source_dedup" and _same_decisions(units, units_of(curation.after("near_dedup"))):
            timed = [Figures()] * len(units)  # that pass is counted under near_dedup
        return [
            replace(
                in_steps(unit.top.figures, LEDGER_STAGES)[stage],
                counts=work.counts,
                worker=work.worker,
                milliseconds=work.milliseconds,
                cpu_seconds=work.cpu_seconds,
            )
            for unit, work in zip(units, timed, strict=True)
        ]


def _same_decisions(ledgers: Sequence[Unit], marked: Sequence[Unit]) -> bool:
    return all(ledger.layers[-2].key == unit.top.key for ledger, unit in zip(ledgers, marked, strict=True))

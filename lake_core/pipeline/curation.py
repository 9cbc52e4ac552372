"""One source's way from raw files to screened documents with their duplicates marked."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from lake_core.pipeline.plans import SOURCE_STAGES, SourcePlan
from lake_core.pipeline.warm_up import WarmUp
from lake_core.runtime.figures import Figures, add_counts, in_steps, passed_on, stage_of
from lake_core.runtime.runner import DropUnits, run_stage, units_of
from lake_core.runtime.units import ERASED
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup.bands import choose_banding
from lake_core.stages.dedup.passes import Contender, deduplicate
from lake_core.stages.dedup.policy import DEDUP_STAGES, Nearness, Policy, Signatures
from lake_core.stages.extract.stage import UNREADABLE_BYTES, extract
from lake_core.stages.filters.stages import setting_behind
from lake_core.stages.images.stage import RULE_SETTINGS
from lake_format.errors import LakeError

_NEARLY_ALL = 0.9
# These say nothing about the settings: what a person took out, and what lies beside the documents, if there are any.
_TAKEN_OUT = {ERASED, "extracted:set_aside"}
_NO_DOCUMENTS = {f"extracted:{rule}" for rule in ("skipped", "not_a_page", "caption")}


class SourceError(LakeError):
    """A source cannot go into a version as it is."""


def nearness(workspace: Workspace, modality: str, threshold: float, per_drop: bool = False) -> Nearness:
    banding = None if modality == "image" else choose_banding(threshold, workspace.outputs)
    return Nearness(threshold, Signatures(banding), per_drop)


class Curation:
    """Asking for a stage runs whatever is not stored yet, up to that stage."""

    def __init__(self, workspace: Workspace, plan: SourcePlan) -> None:
        self._workspace, self.plan = workspace, plan
        self._after: dict[str, list[DropUnits]] = {}

    def warm_up(self) -> None:
        """Fail now, before any work, if a model cannot be used."""
        task = WarmUp(tuple(filter(None, self.plan.stages.values())), self.plan.settings.extractor)
        self._workspace.engine.run("loading", [task])

    def after(self, stage: str) -> list[DropUnits]:
        if stage not in self._after:
            self._after[stage] = self._run(stage)
        return self._after[stage]

    def figures(self, stage: str) -> list[Figures]:
        """What the stage did to each unit."""
        if stage == "raw":
            return [Figures(drop.files, drop.files, drop.bytes, drop.bytes) for drop in self.plan.drops]
        tops = [unit.top for unit in units_of(self.after(stage))]
        if stage in DEDUP_STAGES and self.plan.settings.modality != "table":
            own = [in_steps(top.figures, DEDUP_STAGES)[stage] for top in tops]
            return (
                own
                if stage == "exact_dedup" or self.nearness
                else [replace(one, worker="", cpu_seconds=0) for one in own]
            )
        return [top.figures if top.stage == stage else passed_on(top.figures) for top in tops]

    def warnings(self, stage: str) -> list[str]:
        if stage == "extracted":
            return [
                f"The ledger has {count:,} unreadable part{'s' * (count > 1)} from drop {drop.name} "
                f"of `{self.plan.name}`. {_notes(drop)}"
                for drop in self.after(stage)
                if (count := _counted(drop, "unreadable"))
            ]
        return list(filter(None, [self._heavy_loss(self.after(stage), _NEARLY_ALL)])) if stage == "screened" else []

    @property
    def nearness(self) -> Nearness | None:
        near = self.plan.settings.near_dedup
        if near is None:
            return None
        return nearness(self._workspace, self.plan.settings.modality, near.threshold, near.scope == "drop")

    def _run(self, stage: str) -> list[DropUnits]:
        if stage == "extracted":
            drops = extract(self._workspace, self.plan.settings.reading, self.plan.drops)
            self._check_readable(drops)
            return drops
        if stage in DEDUP_STAGES:
            screened = self.after("screened")
            if self.plan.settings.modality == "table":
                return screened
            # The near pass decides on exact copies again, since a copy's twin has to be a document that it keeps.
            policy = Policy((self.nearness if stage == "near_dedup" else None,))
            return deduplicate(self._workspace, stage, [Contender(screened, screened)], policy)[0]
        before = self.after(SOURCE_STAGES[SOURCE_STAGES.index(stage) - 1])
        drops = run_stage(self._workspace, self.plan.stages[stage], before)
        # If an erasure took the documents that passed, the settings are not to blame.
        if stage == "screened" and not any(map(_was_erased_from, drops)) and (loss := self._heavy_loss(drops, 1)):
            raise SourceError(loss)
        return drops

    def _check_readable(self, extracted: Sequence[DropUnits]) -> None:
        limit = self.plan.settings.max_unreadable
        for drop, units in zip(self.plan.drops, extracted, strict=True):
            if (share := min(1, _counted(units, UNREADABLE_BYTES) / max(drop.bytes, 1))) > limit:
                raise SourceError(
                    f"{share:.0%} of drop {drop.name} of `{self.plan.name}` is unreadable, and `max_unreadable` is "
                    f"{limit:g}. {_notes(units)} To go on without it: "
                    f"lake set-aside {self.plan.origin} {shlex.quote(drop.name)} [--file NUMBER]"
                )

    def _heavy_loss(self, screened: Sequence[DropUnits], share: float) -> str | None:
        """A sentence, if the settings remove at least this share of the source."""
        units = units_of(screened)
        removed = add_counts(layer.figures.removed for unit in units for layer in unit.layers)
        kept = sum(unit.top.figures.records_out for unit in units)
        removed = {reason: count for reason, count in removed.items() if reason not in _TAKEN_OUT}
        if kept or not removed.keys() <= _NO_DOCUMENTS:
            removed = {reason: count for reason, count in removed.items() if reason not in _NO_DOCUMENTS}
        lost = sum(removed.values())
        if not lost or lost < share * (lost + kept):
            return None
        reason = next(iter(removed))
        setting = _setting_for(reason, self.plan.settings.modality)
        prose = self.plan.settings.modality == "text" and self.plan.settings.kind == "prose"
        other = " If it is code or chat, set `kind`; `quality: none` turns the rules off."
        return (
            f"The settings remove {f'{lost:,} of the' if kept else 'all'} {lost + kept:,} records of "
            f"`{self.plan.name}`, {removed[reason]:,} of them as {reason}. See `sources.{self.plan.name}.{setting}` "
            f"in lake.yaml.{other if prose and stage_of(reason) == 'heuristics' else ''}"
        )


def _setting_for(reason: str, modality: str) -> str:
    stage, _, rule = reason.partition(":")
    if stage == "extracted":
        return "modality" if reason in _NO_DOCUMENTS else "text_field"
    if stage == "screened":
        return "pii"
    return RULE_SETTINGS.get(rule, "images") if modality == "image" else setting_behind(reason)


def _was_erased_from(drop: DropUnits) -> bool:
    """A recipe has a drop's revision as it was then, so a rebuild can tell only from the raw files."""
    return bool(drop.revision) or any(ERASED in unit.layers[0].figures.removed for unit in drop.units)


def _counted(drop: DropUnits, name: str) -> int:
    return sum(unit.top.figures.counts.get(name, 0) for unit in drop.units)


def _notes(drop: DropUnits) -> str:
    notes = [note for unit in drop.units for note in unit.top.figures.notes]
    return " ".join(f"In {note.rstrip('.')}." for note in notes[:3])

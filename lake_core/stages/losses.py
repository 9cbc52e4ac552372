"""Telling a person when the settings remove much of a source."""

from collections.abc import Iterator, Mapping, Sequence

from lake_core.base.words import plural
from lake_core.runtime.chunks import ERASED
from lake_core.runtime.stage import Stage
from lake_core.runtime.statistics import add_counts, added
from lake_core.runtime.work import StageResult
from lake_core.settings.model import SourceSettings
from lake_core.stages.extract.contract import HELD
from lake_core.stages.extract.extraction import SET_ASIDE, STAGE
from lake_core.stages.extract.remarks import FOR_PICTURES, NO_URL, PICTURE
from lake_core.stages.extract.stage import NO_DOCUMENT, Extraction, SourceError
from lake_core.stages.filters.heuristics import Heuristics
from lake_format.errors import LakeError

_MUCH, _FEW_COPIES = 0.2, 10
_NEAR_COPIES = ("near_dedup", "cross_source_dedup:near")
_NULL_GOES = {"selected:where": "where", "top:no_value": "top.by"}
# These say nothing about the settings: what a person took out, and what lies beside the documents, if there are any.
_TAKEN_OUT = {ERASED, f"{STAGE}:{SET_ASIDE}", f"{STAGE}:{HELD}", "generate:suppressed"}
_NO_DOCUMENTS = {f"{STAGE}:{rule}" for rule in NO_DOCUMENT}


def check_losses(
    source: str, settings: SourceSettings, stages: Sequence[Stage], results: Mapping[str, StageResult]
) -> list[str]:
    """A warning if the stages remove much, and an error if they leave nothing."""
    steps = [results[stage.name] for stage in stages if stage.name in results and not stage.aside]
    removed = add_counts(one.removed for step in steps for one in step.statistics)
    kept = sum(one.records_out for one in steps[-1].statistics)
    # A recipe has a drop's revision as it was then, so a rebuild can tell only from the raw files.
    was_erased_from = ERASED in removed or any(drop.revision for drop in steps[-1].chunks.drops)
    removed = {reason: count for reason, count in removed.items() if reason not in _TAKEN_OUT}
    if kept or not removed.keys() <= _NO_DOCUMENTS:
        removed = {reason: count for reason, count in removed.items() if reason not in _NO_DOCUMENTS}
    lost = sum(removed.values())
    unblockable = list(_unblockable(source, settings, results))
    if not lost or lost < _MUCH * (lost + kept):
        return unblockable
    reason = next(iter(removed))
    name, _, rule = reason.partition(":")
    stage = next((stage for stage in stages if stage.name == name), None)  # or else it made the source's drops
    setting = stage.setting_behind(rule) if stage else "generate" if name == "generate" else "stages"
    records = f"{f'{lost:,} of the' if kept else 'all'} {lost + kept:,} records of `{source}`"
    most = f"{removed[reason]:,} of them as {reason}"
    is_blocked = setting == "block"
    if is_blocked and not settings.block:
        setting = "block_lists"
    message = f"The settings remove {records}, {most}. See `sources.{source}.{setting}` in lake.yaml."
    if isinstance(stage, Extraction) and (advice := stage.advice(rule, results[name].statistics)):
        message = f"Reading leaves out {records}, {most}. {advice}"
    if name == Heuristics.name and settings.kind == "prose" and not is_blocked:
        message += " `lake browse` shows them, and `quality: none` turns the rules off."
    pictures = _counted(results, PICTURE)
    if 2 * pictures > lost + kept:
        message += f" It is a source of text, but has {plural(pictures, 'picture')}. {FOR_PICTURES}."
    # If an erasure took the documents that passed, the settings are not to blame.
    if not kept and not was_erased_from:
        raise SourceError(message)
    return [message, *unblockable]


def near_copies_lost(source: str, result: StageResult) -> Iterator[str]:
    """In one of a dataset's own stages. Exact copies are no loss, and what its other settings remove was asked for."""
    total = added(result.statistics)
    lost = sum(total.removed.get(reason, 0) for reason in _NEAR_COPIES)
    if lost >= max(_MUCH * total.records_in, _FEW_COPIES):
        yield (
            f"Dedup removes {lost:,} of the {total.records_in:,} documents of `{source}` as near copies. "
            "`lake browse` shows each beside its twin. See `near_dedup` in lake.yaml."
        )


def nothing_left(dataset: str, published: Sequence[StageResult]) -> LakeError:
    removed = add_counts(one.removed for result in published for step in result.ledger.values() for one in step)
    cause = "What its sources held was erased, set aside or empty. Land another drop."
    if removed:
        reason = next(iter(removed))
        cause = f"Most went as {reason}. {_advice(reason, dataset)}"
    return LakeError(f"No document is left for `{dataset}`, so nothing was published. {cause}")


def source_left_out(dataset: str, source: str, last: StageResult) -> Iterator[str]:
    """A score or a column that one source lacks is null, so a selection by it takes nothing of that source."""
    removed = add_counts(one.removed for step in last.ledger.values() for one in step)
    reason = next((reason for reason in removed if reason in _NULL_GOES), None)
    if reason and not sum(one.records_out for one in list(last.ledger.values())[-1]):
        advice = _advice(reason, dataset)
        yield f"`{dataset}` has no document of `{source}`: {removed[reason]:,} went as {reason}. {advice}"


def _advice(reason: str, dataset: str) -> str:
    if reason in _NULL_GOES:
        return f"See `datasets.{dataset}.{_NULL_GOES[reason]}`. A score or a column that a source does not set is null."
    return "Check its `where`, `top`, `sample` and `decontaminate` in lake.yaml."


def _unblockable(source: str, settings: SourceSettings, results: Mapping[str, StageResult]) -> Iterator[str]:
    count = _counted(results, NO_URL)
    if count and (settings.block or settings.block_lists):
        yield (
            f"`{source}` has a block list, which cannot apply to its {plural(count, 'record')} with no URL. "
            f"If the address is in another field, set `sources.{source}.url_field`."
        )


def _counted(results: Mapping[str, StageResult], remark: str) -> int:
    statistics = results[STAGE].statistics if STAGE in results else ()
    return sum(one.counts.get(remark, 0) for one in statistics)

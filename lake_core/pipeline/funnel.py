"""A version's funnel: what each stage did, over all sources."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from lake_core.pipeline.executor import DatasetExecutor
from lake_core.pipeline.graph import merged_order
from lake_core.runtime.chunks import ERASED
from lake_core.runtime.statistics import Statistics, add_counts, added, costs_only, counts_only, passed_on, summarize
from lake_core.runtime.work import StageResult
from lake_core.stages.registry import DATASET_STAGES, RAW, in_full
from lake_format.errors import REPAIR, LakeError
from lake_format.manifest import StageStatistics


class UnbalancedError(LakeError):
    """Records went missing that no rule removed and no erasure took."""

    @classmethod
    def between(cls, step: StageStatistics, following: StageStatistics) -> "UnbalancedError":
        return cls(
            f"`{step.name}` passed on {step.records_out:,} records and `{following.name}` got "
            f"{following.records_in:,}, and no erasure explains that, so nothing was published. {REPAIR}"
        )


def stage_statistics(executor: DatasetExecutor) -> dict[str, list[Statistics]]:
    """A stage that a source skips passes its records on."""
    judging = executor.spec.stages.keys() - executor.spec.publishing
    own = [entry.name for entry in DATASET_STAGES if not entry.optional or entry.name in judging]
    order = merged_order([*in_full(source.chain.stages), *own] for source in executor.spec.sources)
    statistics: dict[str, list[Statistics]] = {name: [] for name in order if name != RAW}
    for source in executor.spec.sources:
        for name, by_chunk in _of_source(executor, source.name, list(statistics)):
            statistics[name] += by_chunk
    return statistics


def _of_source(
    executor: DatasetExecutor, source: str, order: Sequence[str]
) -> Iterator[tuple[str, Sequence[Statistics]]]:
    stages = executor.spec.chains[source].by_name
    last_word = executor.result(order[-1], source).ledger
    last: Sequence[Statistics] = ()
    timed: set[str] = set()
    for name in order:
        if name in last_word:
            result = _stored(executor, source, name) if name in stages else None
            # Two stages can find one pass under the same keys, and its time counts once.
            work = result.statistics if result and result.key not in timed else []
            timed.update([result.key] if result else [])
            last = _with_costs(last_word[name], work)
        else:
            last = executor.result(name, source).statistics if name in stages else [passed_on(one) for one in last]
        yield name, last


def _stored(executor: DatasetExecutor, source: str, stage: str) -> StageResult | None:
    """No stage aside is run for the sake of its times."""
    if executor.spec.chains[source].by_name[stage].aside and not executor.sources[source].is_stored(stage):
        return None
    return executor.result(stage, source)


def _with_costs(counted: Sequence[Statistics], work: Sequence[Statistics]) -> list[Statistics]:
    """Where the stage's own counts are the ledger's too, each worker keeps its part of them."""
    own, due = counts_only(added(work)), counts_only(added(counted))
    return list(work) if own == due else [due, *map(costs_only, work)]


def funnel(statistics: Mapping[str, Sequence[Statistics]], erased: int) -> tuple[StageStatistics, ...]:
    """A stored stage's statistics still count records that were erased after it ran: at most `erased` of them.

    They are taken out of every step, so that erased records go at the first, as in a new build.
    """
    steps = [summarize(stage, own) for stage, own in statistics.items()]
    for step in steps:
        if step.records_in != step.records_out + sum(step.removed.values()):
            raise UnbalancedError(
                f"`{step.name}` got {step.records_in:,} records and accounts for "
                f"{step.records_out + sum(step.removed.values()):,}, so nothing was published. {REPAIR}"
            )
    for at in reversed(range(len(steps) - 1)):
        step, following = steps[at], steps[at + 1]
        gone = step.records_out - following.records_in
        # The last step reads the ledger, which is never older than an erasure.
        if abs(gone) > erased or (gone and at == len(steps) - 2):
            raise UnbalancedError.between(step, following)
        if gone:
            steps[at] = _without(step, gone, following.bytes_in, is_first=at == 0)
    return tuple(steps)


def _without(step: StageStatistics, gone: int, bytes_out: int, is_first: bool) -> StageStatistics:
    less = replace(step, records_out=step.records_out - gone, bytes_out=bytes_out)
    if is_first:
        removed = add_counts([step.removed, {ERASED: gone}])
        return replace(less, removed={reason: count for reason, count in removed.items() if count})
    return replace(less, records_in=step.records_in - gone, bytes_in=max(0, step.bytes_in - step.bytes_out + bytes_out))

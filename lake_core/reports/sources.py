"""The plots that tell a version's sources apart."""

from collections.abc import Iterator, Sequence

from lake_core.publishing.recipe import read_recipe
from lake_core.reports import svg
from lake_core.reports.plots import Plot
from lake_core.runtime.statistics import add_counts
from lake_core.stages.fates import Fates
from lake_format.errors import AccessDeniedError
from lake_format.manifest import Manifest, summands
from lake_format.storage import Store


def token_shares(parts: Sequence[Manifest]) -> Iterator[Plot]:
    tokens = add_counts({shard.source: shard.tokens} for part in parts for shard in summands(part.shards))
    if any(tokens.values()):
        note = "Of the tokens that are stored, before any upsampling or weights."
        yield Plot("Token share", note, svg.counts("Token share", tokens))


def source_funnels(curated: Store, parts: Sequence[Manifest]) -> Iterator[Plot]:
    for part in parts:
        try:
            sources = read_recipe(curated, part).sources
        except AccessDeniedError:
            yield Plot(f"Funnels of {part.name}", "They are in the curated zone, which could not be read.", "")
            continue
        for source in sources:
            name = f"{source.name} in {part.name}" if len(parts) > 1 else source.name
            yield funnel_of(
                f"Funnel of {name}", Fates.of_version(curated, part, source.chunks()), [one.name for one in part.stages]
            )


def funnel_of(title: str, fates: Fates, stages: Sequence[str]) -> Plot:
    rows = [("read", fates.records, 0, f"{fates.records:,}")]
    for step in fates.funnel(stages):
        lost = step.records_in - step.records_out
        rows.append((step.stage, step.records_out, lost, f"{step.records_out:,} (−{lost:,})"))
    note = f"{fates.kept / max(fates.documents, 1):.1%} kept. Stages that removed nothing are left out."
    return Plot(title, note, svg.bars(title, rows))

"""The plots that a manifest alone can give."""

from collections.abc import Sequence
from dataclasses import dataclass

from lake_core.publishing.card import opt_outs, personal_data, removed_by_rule
from lake_core.reports import svg
from lake_format.manifest import Manifest, StageStatistics


@dataclass(frozen=True)
class Plot:
    title: str
    note: str
    svg: str  # empty if there is nothing to draw, and the note says why


def funnel_plot(stages: Sequence[StageStatistics]) -> Plot:
    rows = []
    for stage in stages:
        lost = stage.records_in - stage.records_out
        rows.append((stage.name, stage.records_out, lost, f"{stage.records_out:,}" + (f" (−{lost:,})" if lost else "")))
    return Plot("Funnel", "Documents that each stage kept; in orange, those it removed.", svg.bars("Funnel", rows))


def rules_plot(stages: Sequence[StageStatistics]) -> Plot:
    title, removed = "Removed, by rule", removed_by_rule(stages)
    if not removed:
        return Plot(title, "No document was removed.", "")
    named = {reason.removeprefix("heuristics:"): count for reason, count in removed.items()}
    return Plot(
        title, "With the share of all records read.", svg.counts(title, named, svg.ORANGE, stages[0].records_in)
    )


def personal_data_plot(stages: Sequence[StageStatistics]) -> Plot:
    title, found = "Personal data and secrets", personal_data(stages)
    note = "What screening found, by kind, before duplicates were removed." if found else "Screening found none."
    return Plot(title, note, svg.counts(title, found) if found else "")


def opt_outs_plot(stages: Sequence[StageStatistics]) -> Plot:
    title, found = "Opt-outs", opt_outs(stages)
    note = (
        "Of the documents that passed the filters. Unknown is not permitted." if found else "They were not looked for."
    )
    return Plot(title, note, svg.counts(title, found) if found else "")


def timings_plot(stages: Sequence[StageStatistics]) -> Plot:
    rows = [
        (s.name, s.cpu_seconds, 0.0, f"{s.cpu_seconds:,.2f} s · {s.p50_ms:,.0f} / {s.p99_ms:,.0f} ms")
        for s in stages
        if s.cpu_seconds
    ]
    note = "CPU time, then the median and 99th percentile for a chunk."
    return Plot("Stage timings", note, svg.bars("Stage timings", rows, svg.GREY))


def mix_plots(manifest: Manifest) -> list[Plot]:
    plots = [
        Plot(title, "Published documents.", svg.counts(title, manifest.counts[kind], total=manifest.documents))
        for kind, title in (("source", "Sources"), ("language", "Languages"), ("license", "Licences"))
        if manifest.counts.get(kind)
    ]
    weights = [(part.version, part.weight, 0.0, f"{part.weight:.1%}") for part in manifest.parts]
    return [Plot("Parts", "Shares of the tokens that are read.", svg.bars("Parts", weights))] * bool(weights) + plots


def key_plots(manifest: Manifest) -> list[Plot]:
    stages = manifest.stages
    own = [funnel_plot(stages), rules_plot(stages), personal_data_plot(stages)] if stages else []
    return [plot for plot in own + mix_plots(manifest) if plot.svg]

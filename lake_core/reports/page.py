"""`lake report`: one HTML page that needs no other file and no network."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lake_core.catalog.versions import description_of, sources_in
from lake_core.lake import Lake
from lake_core.lineage.graph import version_graph
from lake_core.pipeline.graph import merged_order
from lake_core.publishing.card import facts_of, removed_by_rule, screening_limits
from lake_core.publishing.mixes import data_manifests
from lake_core.reports import plots, svg
from lake_core.reports.distributions import histogram_plots, s_curve_plot
from lake_core.reports.graph_svg import draw_graph
from lake_core.reports.sources import source_funnels, token_shares
from lake_core.reports.templates import templates
from lake_core.stages.fates import beside_documents
from lake_format.manifest import Manifest, StageStatistics


def report_page(lake: Lake, manifest: Manifest) -> str:
    parts, notice = data_manifests(lake.published, manifest), lake.published.notice(manifest.dataset, manifest.number)
    readable = not notice and not any(lake.published.notice(part.dataset, part.number) for part in parts)
    stages = _stages(parts)
    sections = {
        "What was removed": [plots.funnel_plot(stages), plots.rules_plot(stages)],
        "By source": [*token_shares(parts), *source_funnels(lake.zones.curated, parts)],
        "What it holds": [
            *plots.mix_plots(manifest),
            plots.personal_data_plot(stages),
            plots.opt_outs_plot(stages),
            *histogram_plots(lake.published, parts, readable),
        ],
        "How it was made": [s_curve_plot(lake.zones.curated, parts), plots.timings_plot(stages)],
    }
    read = stages[0].records_in - beside_documents(stages[0].removed) if stages else 0
    return (
        templates()
        .get_template("page.html")
        .render(
            name=manifest.name,
            notice=notice,
            description=description_of(manifest),
            totals={
                "documents": f"{manifest.documents:,}",
                "tokens": svg.short(manifest.tokens),
                "published": _size(manifest.bytes),
                f"of {read:,} records kept": f"{manifest.documents / max(read, 1):.1%}",
            },
            graph=draw_graph(version_graph(lake.catalog, lake.settings, manifest.name), manifest.name),
            sections=sections,
            sources=sources_in(manifest),
            rules=removed_by_rule(stages),
            facts=facts_of(manifest),
            limits=screening_limits(manifest),
        )
    )


def _size(count: int) -> str:
    power = min(5, max(0, len(str(count)) - 1) // 3)
    return f"{count / 1000**power:.{min(power, 1)}f} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def _stages(parts: Sequence[Manifest]) -> list[StageStatistics]:
    """Those that ran. A mix's funnel is the sum of its parts', with the slowest part's latencies."""
    stages, order = [], merged_order([stage.name for stage in part.stages] for part in parts)
    for name in order:
        own = [_stage_of(part, order[: order.index(name) + 1]) for part in parts if part.stages]
        is_configured = any(name in part.provenance.get("stage_versions", ()) for part in parts)
        if not (is_configured or any(stage.removed or stage.cpu_seconds for stage in own)):
            continue
        sums = ("records_in", "records_out", "bytes_in", "bytes_out", "cpu_seconds")
        statistics: dict[str, Any] = {key: sum(getattr(stage, key) for stage in own) for key in sums}
        statistics |= {key: max(getattr(stage, key) for stage in own) for key in ("p50_ms", "p99_ms")}
        statistics |= {
            key: sum((Counter(getattr(stage, key)) for stage in own), Counter()) for key in ("removed", "counts")
        }
        stages.append(StageStatistics(name=name, **statistics))
    return stages


def _stage_of(part: Manifest, names: Sequence[str]) -> StageStatistics:
    """The last of these. A part that lacks it passes on what it had by then."""
    last = [stage for stage in part.stages if stage.name in names][-1]
    if last.name == names[-1]:
        return last
    idle = replace(last, removed={}, counts={}, cpu_seconds=0, p50_ms=0, p99_ms=0)
    return replace(idle, records_in=last.records_out, bytes_in=last.bytes_out)

"""Statistics as Dagster metadata. Users' text goes into plain values, tables and pictures: Markdown would act on it."""

import base64
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import dagster as dg

from lake_core.pipeline.steps import StageReport
from lake_core.publishing.commit import Publication
from lake_core.reports.plots import Plot, key_plots, personal_data_plot, rules_plot
from lake_format.manifest import Manifest, StageStatistics

_STATISTICS = ("records_in", "records_out", "bytes_in", "bytes_out", "p50_ms", "p99_ms", "cpu_seconds")
_MOST_ROWS = 200


def stage_metadata(report: StageReport) -> dict[str, Any]:
    total = report.total
    tables = {
        "removed": [{"reason": reason, "records": count} for reason, count in total.removed.items()],
        "counts": [{"what": what, "count": count} for what, count in total.counts.items()],
        "workers": [{"worker": worker, **_row(statistics)} for worker, statistics in report.workers.items()],
    }
    return {
        **{name: getattr(total, name) for name in _STATISTICS},
        "dagster/partition_row_count": total.records_out,
        **{name: table(rows) for name, rows in tables.items() if rows},
        **_pictures([rules_plot([total]), personal_data_plot([total])]),
        **({"warnings": dg.MetadataValue.text("\n".join(report.result.warnings))} if report.result.warnings else {}),
    }


def version_metadata(publication: Publication) -> dict[str, Any]:
    # Dagster goes on showing it, so it says what the run did, and not how things stand.
    is_same = not (publication.new or publication.withdrawn or publication.candidate)
    outcome = (
        f"The run found the rows of {publication.manifest.name}, and published nothing." if is_same else publication
    )
    return {"outcome": dg.MetadataValue.text(str(outcome))} | manifest_metadata(publication.manifest)


def manifest_metadata(manifest: Manifest) -> dict[str, Any]:
    funnel = [{"stage": stage.name, **_row(stage)} for stage in manifest.stages]
    return {
        "version": dg.MetadataValue.text(manifest.name),
        "fingerprint": dg.MetadataValue.text(manifest.fingerprint),
        "created": dg.MetadataValue.timestamp(datetime.fromisoformat(manifest.created)),
        "dagster/row_count": manifest.documents,
        "tokens": manifest.tokens,
        "bytes": manifest.bytes,
        "shards": len(manifest.shards),
        **_pictures(key_plots(manifest)),
        "settings": dg.MetadataValue.json(manifest.provenance.get("settings") or {"parts": _parts(manifest)}),
        **({"funnel": table(funnel)} if funnel else {}),
    }


def table(rows: Sequence[Mapping[str, str | int | float]]) -> dg.TableMetadataValue:
    kinds = {str: "string", int: "int", float: "float"}
    schema = dg.TableSchema([dg.TableColumn(name, kinds[type(value)]) for name, value in rows[0].items()])
    return dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in rows[:_MOST_ROWS]], schema)


def _pictures(plots: Sequence[Plot]) -> dict[str, Any]:
    encoded = {plot.title: base64.b64encode(plot.svg.encode()).decode() for plot in plots if plot.svg}
    shown = [f"**{title}**\n\n![{title}](data:image/svg+xml;base64,{data})" for title, data in encoded.items()]
    return {"plots": dg.MetadataValue.md("\n\n".join(shown))} if shown else {}


def _row(statistics: StageStatistics) -> dict[str, Any]:
    removed = ", ".join(f"{reason} {count:,}" for reason, count in statistics.removed.items())
    return {name: getattr(statistics, name) for name in _STATISTICS} | {"removed": removed}


def _parts(mix: Manifest) -> dict[str, float]:
    return {part.version: part.weight for part in mix.parts}

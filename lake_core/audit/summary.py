"""One version, as `lake show` tells it."""

from dataclasses import asdict
from typing import Any

from lake_core.catalog.versions import LIVE, WITHDRAWN
from lake_core.lake import Lake
from lake_core.publishing.card import exemptions
from lake_core.publishing.iceberg.names import DATASETS, LABELS, labels_table, table_locations, tag_of
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import read_recipe
from lake_format.errors import AccessDeniedError, MissingObjectError
from lake_format.manifest import Manifest
from lake_format.mix import part_epochs, phase_epochs, phases_of
from lake_format.published import labels_key, shard_key
from lake_format.storage import Store

_COPIED = (
    "dataset",
    "number",
    "created",
    "fingerprint",
    "modality",
    "documents",
    "tokens",
    "bytes",
    "counts",
    "provenance",
)


def summarize_version(lake: Lake, manifest: Manifest) -> dict[str, Any]:
    """JSON values. Users' scripts rely on these keys."""
    notice, parts = lake.published.notice(manifest.dataset, manifest.number), data_manifests(lake.published, manifest)
    url, workers = lake.zones.published.url, _workers(lake.zones.curated, manifest)

    is_candidate = manifest.number not in lake.published.numbers(manifest.dataset)
    locations = {} if is_candidate else table_locations(lake.catalog, manifest.dataset)

    def iceberg(namespace: str, table: str) -> dict[str, str | None]:
        location = None if manifest.parts else locations.get((namespace, table))
        return {"metadata_location": location, "tag": tag_of(manifest.number) if location and not notice else None}

    return {
        "version": manifest.name,
        "status": WITHDRAWN if notice else "candidate" if is_candidate else LIVE,
        "replaced_by": notice and notice.replaced_by,
        "withdrawn": notice and {"reason": notice.reason, "time": notice.withdrawn, "erasure": notice.erasure},
        "succeeds": [f"{manifest.dataset}@{number}" for number in manifest.predecessors],
        **{name: getattr(manifest, name) for name in _COPIED},
        "tokenizer": manifest.tokenizer and asdict(manifest.tokenizer),
        "chat_template": manifest.provenance.get("chat_template"),
        "sources": [source.in_full() for source in manifest.sources],
        "exemptions": exemptions(parts),
        "parts": [
            asdict(part) | {"epochs": epochs}
            for part, epochs in zip(manifest.parts, part_epochs(manifest, parts) if manifest.parts else [], strict=True)
        ],
        "phases": [
            asdict(phase) | {"epochs": epochs}
            for phase, epochs in zip(
                manifest.phases, phase_epochs(manifest, parts) if manifest.phases else [], strict=True
            )
        ],
        "continues": manifest.continues and {name: getattr(manifest.continues, name) for name in ("version", "step")},
        "shared_documents": manifest.provenance.get("shared", {}).get("documents"),
        "tokens_per_epoch": sum(phase.tokens for phase in phases_of(manifest, parts)),
        "labels": [
            asdict(table)
            | {
                "path": url(labels_key(manifest.dataset, table.sha256)),
                "iceberg": iceberg(LABELS, labels_table(manifest.dataset, table)),
            }
            for table in manifest.labels
        ],
        "shards": [
            {"path": url(shard_key(part.dataset, shard.sha256))}
            | {name: getattr(shard, name) for name in ("sha256", "bytes", "source", "split", "documents", "tokens")}
            for part in parts
            for shard in part.shards
        ],
        "iceberg": iceberg(DATASETS, manifest.dataset),
        "stages": [asdict(stage) | {"workers": workers.get(stage.name, [])} for stage in manifest.stages],
    }


def _workers(curated: Store, manifest: Manifest) -> dict[str, list[dict[str, Any]]]:
    try:
        stages = read_recipe(curated, manifest).workers if manifest.recipe else {}
    except (AccessDeniedError, MissingObjectError):
        return {}  # they are in the curated zone, and the rest is worth showing without them
    return {stage: [asdict(f) | {"name": worker} for worker, f in own.items()] for stage, own in stages.items()}

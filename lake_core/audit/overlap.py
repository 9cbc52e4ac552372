"""Checking a published version against an eval set that it was not built with."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from lake_core.base.progress import log
from lake_core.base.tasks import Engine
from lake_core.lake import Lake
from lake_core.publishing.mixes import data_manifests
from lake_core.runtime.artifacts import Artifacts
from lake_core.settings.eval_sets import EvalSet
from lake_core.stages.decontaminate.stage import IN_OTHER_WORDS, DecontaminationStage, decontamination_stage
from lake_format.manifest import Manifest
from lake_format.published import shard_key
from lake_format.schema import CONVERSATION_COLUMNS
from lake_format.storage import Store

MOST_LISTED = 1000


def _scan_shard(published: Store, stage: DecontaminationStage, key: str) -> tuple[int, set[str], list[dict[str, Any]]]:
    """How many documents hold an item, which items, and the first of those documents."""
    count = 0
    items: set[str] = set()
    matches: list[dict[str, Any]] = []
    with published.open(key) as file:
        shard = pq.ParquetFile(file)
        stage = replace(stage, conversations=CONVERSATION_COLUMNS.keys() <= set(shard.schema.names))
        for batch in shard.iter_batches(512, columns=["id", "source", "split", "url", *stage.reads]):
            details = stage.judge(batch).columns["detail"]
            found = batch.drop_columns(stage.reads).append_column("item", details).filter(details.is_valid())
            count += len(found)
            items.update(found["item"].to_pylist())
            matches += found[: MOST_LISTED - len(matches)].to_pylist()
    return count, items, matches


def documents_with_items(lake: Lake, engine: Engine, manifest: Manifest, stage: DecontaminationStage) -> int:
    stage = replace(stage, pictures=manifest.modality == "image")
    return sum(count for count, _, _ in _scan(lake, engine, manifest, stage))


def _scan(
    lake: Lake, engine: Engine, manifest: Manifest, stage: DecontaminationStage
) -> Sequence[tuple[int, set[str], list[dict[str, Any]]]]:
    parts = data_manifests(lake.published, manifest)
    keys = [shard_key(part.dataset, shard.sha256) for part in parts for shard in part.shards]
    return engine.map("overlap", partial(_scan_shard, lake.zones.published, stage), keys)


def find_overlap(
    lake: Lake, engine: Engine, manifest: Manifest, path: Path, fields: Sequence[str], paraphrases: bool = False
) -> dict[str, Any]:
    """JSON values. A document is counted once, under the item that it holds most of."""
    with lake.in_use(), lake.workspace(engine).scratch() as scratch:
        eval_set = EvalSet(path=str(path), fields=tuple(fields), paraphrases=paraphrases)
        stage = decontamination_stage([eval_set], Artifacts(scratch, Path.cwd()))
        assert isinstance(stage, DecontaminationStage)
        stage = replace(stage, pictures=manifest.modality == "image")
        [(looked_for, items_in_file)] = stage.coverage().values()
        for name in stage.sets_without_pictures():
            log.warning("%s holds no picture, so only captions were compared. Give a zip of its pictures too.", name)
        results = _scan(lake, engine, manifest, stage)
    return {
        "version": manifest.name,
        "sha256": stage.sets[0].file.sha256,
        "items": items_in_file,
        "items_looked_for": looked_for,
        "items_found": len({item.removesuffix(IN_OTHER_WORDS) for _, items, _ in results for item in items}),
        "documents": sum(count for count, _, _ in results),
        "matches": [match for _, _, matches in results for match in matches][:MOST_LISTED],
    }

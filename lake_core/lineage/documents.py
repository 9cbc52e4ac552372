"""One document: the versions that hold it, and whether runs got as far as reading it. Indexes suffice for both."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from lake_core.catalog.runs import Run
from lake_core.lineage.readings import Reading, readings_of
from lake_core.publishing.holders import holders
from lake_format.errors import LakeError, UsageError
from lake_format.manifest import Manifest
from lake_format.published import Published
from lake_reader.seen import steps_of_document

_MOST_EPOCHS = 1000  # a report can claim any number of steps
_MOST_STEPS_SHOWN = 100


def holders_of(published: Published, id: str) -> dict[str, str]:
    """The versions that hold the document, withdrawn ones too, each with its source there."""
    if not re.fullmatch(r"[0-9a-fA-F]{32}", id):
        raise UsageError("A document's id is 32 hexadecimal digits. `lake explain REF --url URL` finds one.")
    found: dict[str, str] = {}
    for dataset in published.datasets():
        manifests = [published.manifest(f"{dataset}@{number}") for number in published.numbers(dataset)]
        found |= {manifest.name: shard.source for manifest, shard in holders(published, manifests, id.lower())}
    return found


def reads_of(published: Published, id: str, names: Collection[str], runs: Iterable[Run]) -> dict[str, Any]:
    """`reads` has each run that opened one of the versions `names`. `read` is null where the record cannot tell."""
    manifest_of, runs = cache(published.manifest), sorted(runs, key=lambda run: run.started)
    reads: list[dict[str, Any]] = []
    for run in runs:
        if opened := set(run.uses) & set(names):
            readings = readings_of(run)
            own = [reading for reading in readings if reading.version in opened]
            found = [_steps(published, manifest_of(reading.version), reading, id) for reading in own]
            steps = sorted({step for some in found for step in some or ()})
            sure = None not in found and {r.version for r in own} == opened and all(_ended(r, readings) for r in own)
            read = True if steps else False if sure else None
            reads.append({"run": run.id, "read": read, "steps": steps[:_MOST_STEPS_SHOWN]})
    return {"reads": reads, "models_that_read": _models_that_read(runs, {r["run"]: r["steps"] for r in reads})}


def _steps(published: Published, manifest: Manifest, reading: Reading, id: str) -> list[int] | None:
    most = _MOST_EPOCHS * (manifest.tokens // (reading.seq_len * reading.global_batch) + 1)
    steps = range(reading.start, min(reading.stop, reading.start + most))
    try:
        found = steps_of_document(published, manifest, reading.order, id, steps) if steps else []
    except (LakeError, IndexError, OverflowError):
        return None
    return found if found or steps.stop == reading.stop else None


def _ended(reading: Reading, others: Iterable[Reading]) -> bool:
    """Whether its last step is known, or a resume has gone past it."""
    return reading.closed or any(
        other.began > reading.began and other.order == reading.order and other.stop > reading.stop for other in others
    )


def _models_that_read(runs: Collection[Run], steps: dict[str, list[int]]) -> list[str]:
    """Those logged after the document's first step, and all that were fine-tuned from them."""
    models = [model for run in runs for model in run.models.values()]
    names = {m["name"] for m in models if (own := steps.get(m["run"])) and (m["step"] is None or own[0] < m["step"])}
    while tuned := {model["name"] for model in models if model["parent"] in names} - names:
        names |= tuned
    return sorted(names)

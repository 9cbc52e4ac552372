"""One document: the versions that hold it, and whether runs and models read it. Indexes suffice for both.

An answer is true, false, or null for unknown. It is false only where the record rules a reading out.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from lake_core.catalog.runs import RecordedRun, Row
from lake_core.lineage.readings import Reading, readings_of
from lake_core.publishing.holders import holders_by_id
from lake_core.publishing.inventory import all_manifests
from lake_format.errors import LakeError, UsageError
from lake_format.manifest import Shard
from lake_format.published import Published
from lake_format.run_report import ALL_SPLITS
from lake_format.schema import TRAIN_SPLIT
from lake_reader.seen import steps_of_document

Answer = bool | None

_MOST_EPOCHS = 1000  # a report can claim any number of steps
_MOST_STEPS_SHOWN = 100


def holders_of(published: Published, ids: Collection[str]) -> dict[str, dict[str, Shard]]:
    """For each document: the versions that hold it, withdrawn ones too, each with its shard there."""
    if not all(re.fullmatch(r"[0-9a-f]{32}", id) for id in ids):
        raise UsageError("A document's id is 32 hexadecimal digits. `lake explain REF --url URL` finds one.")
    found = holders_by_id(published, all_manifests(published), ids) if ids else {}
    return {id: {manifest.name: shard for manifest, shard in own} for id, own in found.items()}


class Document:
    def __init__(self, published: Published, id: str, shards: Mapping[str, Shard], versions: Collection[str]) -> None:
        """`versions` are those of `shards`, and the mixes that hold them."""
        self._published, self._id, self._manifest = published, id, cache(published.manifest)
        self._steps = cache(self._find_steps)
        self._splits = {}
        for name in versions:
            parts = [part.version for part in self._manifest(name).parts] or [name]
            self._splits[name] = {shards[part].split for part in parts if part in shards}

    def reads(self, runs: Iterable[RecordedRun], outside: Collection[str]) -> dict[str, Any]:
        """JSON values, for the runs that opened its versions or fine-tuned such a run's model, and for their models.

        `outside` are the parents that no run of this lake logged.
        """
        runs = sorted(runs, key=lambda run: run.started)
        reads = [self._read_by_run(run) for run in runs if not self._splits.keys().isdisjoint(run.uses)]
        models = _with_parents([(m, self._read_by_model(run, m)) for run in runs for m in run.models.values()], outside)
        return {
            "reads": reads,
            "model_reads": [{"model": name, "read": models[name]} for name in sorted(models)],
            "models_that_read": sorted(name for name, read in models.items() if read),
        }

    def _read_by_run(self, run: RecordedRun) -> dict[str, Any]:
        readings = [reading for reading in readings_of(run) if self._may_hold_it(reading)]
        found = [self._steps(reading, reading.start, reading.stop) for reading in readings]
        steps = sorted({step for own in found for step in own or ()})
        is_whole = run.status != "started" and all(reading.closed for reading in readings) and None not in found
        read = True if steps else False if is_whole and self._has_steps_for_all(run) else None
        return {"run": run.id, "read": read, "steps": steps[:_MOST_STEPS_SHOWN]}

    def _read_by_model(self, run: RecordedRun, model: Row) -> Answer:
        """In its own run."""
        earlier = [reading for reading in readings_of(run) if reading.began <= model["logged"]]
        training = [reading for reading in earlier if reading.split == TRAIN_SPLIT] or earlier
        # A model's `step` counts the batches of a stream, so it helps only where there is no doubt which.
        counted = len({(reading.version.partition("@")[0], reading.order) for reading in training}) == 1
        answers: list[Answer] = [False if self._has_steps_for_all(run) else None]
        for reading in filter(self._may_hold_it, earlier):
            positions = [model["positions"][id] for id in reading.stretches if id in model["positions"]]
            if counted and reading in training and model["step"] is not None:
                answers.append(self._read_before(reading, model["step"], first=0))
            elif positions:
                answers.append(self._read_before(reading, max(positions), first=reading.start))
            else:
                is_clear = reading.closed and self._steps(reading, reading.start, reading.stop) == []
                answers.append(False if is_clear else None)
        return _any(answers)

    def _read_before(self, reading: Reading, stop: int, first: int) -> Answer:
        """Steps outside the reading may have been read before a resume, or after a killed job's last report."""
        if self._steps(reading, reading.start, min(stop, reading.stop)):
            return True
        return False if self._steps(reading, first, stop) == [] else None

    def _has_steps_for_all(self, run: RecordedRun) -> bool:
        """Whether token streams are all that it did with the document's split."""
        streamed = {reading.version for reading in readings_of(run)}
        for name in self._splits.keys() & run.uses.keys():
            splits = run.uses[name]["documents"]
            if splits is None or {*splits} & {*self._splits[name], ALL_SPLITS} or not (splits or name in streamed):
                return False
        return True

    def _may_hold_it(self, reading: Reading) -> bool:
        return reading.split in self._splits.get(reading.version, ())

    def _find_steps(self, reading: Reading, start: int, stop: int) -> list[int] | None:
        """None if they cannot be worked out."""
        manifest = self._manifest(reading.version)
        size = manifest.documents if reading.order.unit == "images" else manifest.tokens
        most = _MOST_EPOCHS * (size // (reading.seq_len * reading.global_batch) + 1)
        steps = range(start, min(stop, start + most))
        try:
            found = steps_of_document(self._published, manifest, reading.order, self._id, steps) if steps else []
        except (LakeError, IndexError, OverflowError):
            return None
        return found if found or steps.stop >= stop else None


def _any(answers: Collection[Answer]) -> Answer:
    return True if True in answers else None if None in answers else False


def _with_parents(own: Sequence[tuple[Row, Answer]], outside: Collection[str]) -> dict[str, Answer]:
    """By name. A name stands for all that were logged under it, and a model has read what its parent had."""
    answers = defaultdict[str, set[Answer]](set, {name: {None} for name in outside})
    for model, answer in own:
        answers[model["name"]].add(answer)
    children = [(model["name"], model["parent"]) for model, _ in own if model["parent"]]
    while behind := [(name, parent) for name, parent in children if not answers[parent] <= answers[name]]:
        for name, parent in behind:
            answers[name] |= answers[parent]
    return {model["name"]: _any(answers[model["name"]]) for model, _ in own}

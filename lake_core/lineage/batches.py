"""`lake seen`: the documents in the global batches of a run's steps."""

from collections.abc import Sequence
from typing import Any

from lake_core.base.progress import log
from lake_core.catalog.database import Catalog
from lake_core.catalog.runs import RecordedRun, load_runs
from lake_core.catalog.tables import models, runs
from lake_core.lake import Lake
from lake_core.lineage import edges
from lake_core.lineage.previews import add_previews
from lake_core.lineage.readings import Reading, readings_of
from lake_core.lineage.run_reports import take_reports
from lake_core.lineage.trace import UnknownNameError, runs_named
from lake_format.errors import DamagedError, LakeError, UsageError
from lake_format.names import TRAIN_SPLIT
from lake_format.published import Published
from lake_format.run_report import check_text
from lake_reader.seen import documents_in_steps

MOST_STEPS = 100_000

Share = tuple[Reading, range]  # a reading, and those of the wanted steps that it covers


def seen(
    lake: Lake, name: str, step: int, last_step: int | None = None, *, split: str | None = None, previews: int = 1000
) -> dict[str, Any]:
    """The documents with a token in `step`, or in the steps up to and with `last_step`. JSON values.

    `name` is a model's name, a run's id or a run's name. The first `previews` documents come with the start of their
    text. `split` defaults to the training split, if the run read it.
    """
    last = step if last_step is None else last_step
    if not 0 <= step <= last < min(step + MOST_STEPS, 1 << 40):
        raise UsageError(f"Steps count from 0. Give one, or a rising range of up to {MOST_STEPS:,}.")
    take_reports(lake)
    steps, candidates = range(step, last + 1), _candidates(lake.catalog, check_text(name, "name", 400), last)
    chosen = _chosen(candidates, steps, split)
    found = [pair for _, own in chosen for pair in own]
    if not found:
        raise _not_reached(candidates[0], steps, split)
    if (reported := max(reading.stop for reading, _ in found)) <= last:
        ended = all(reading.closed for reading, _ in found)
        rest = "It ended there." if ended else "It may have gone further, so later steps are listed as planned."
        log.warning("The run is on record for %d steps. %s", reported, rest)
    documents = list({one["id"]: one for run, own in chosen for one in _documents(lake.published, run, own)}.values())
    add_previews(lake.published, documents[:previews])
    return {
        "run": chosen[0][0].id,
        "first_step": step,
        "last_step": last,
        "streams": [reading.as_json() for reading, _ in found],
        "ids": [document["id"] for document in documents],
        "documents": [{key: one.get(key) for key in ("id", "source", "version", "preview")} for one in documents],
    }


def training_reading(lake: Lake, name: str, step: int) -> Reading:
    """The stream that gave a model's or a run's training batch at that step."""
    take_reports(lake)
    advice = f" Continuing at step {step + 1} skips what it has not read."
    steps, candidates = range(step, step + 1), _candidates(lake.catalog, name, step, advice)
    for _, own in _chosen(candidates, steps, TRAIN_SPLIT):
        return own[-1][0]
    raise _not_reached(candidates[0], steps, TRAIN_SPLIT)


def _candidates(catalog: Catalog, name: str, last: int, advice: str = "") -> list[RecordedRun]:
    """Newest first. A job that was resumed under a new id left a model's first steps in an earlier run of its name."""
    with catalog.read() as connection:
        if logged := sorted(edges.models_by(connection, "name", [name]), key=lambda model: model.logged):
            ids = [model.run for model in logged]
            own = load_runs(connection, ids)[ids[-1]]
            if logged[-1].step is not None and last >= logged[-1].step:
                log.warning("%s was logged after %d steps, which count from 0.%s", name, logged[-1].step, advice)
            if min((row["start"] for row in own.stretches.values()), default=0):
                named = runs_named(connection, own.name)
                ids = [*named[: named.index(own.id) if own.id in named else 0], *ids]
        elif not (ids := runs_named(connection, name)):
            raise UnknownNameError.of(connection, "model or run", name, models.c.name, runs.c.name)
        records = load_runs(connection, ids)
    return [records[id] for id in dict.fromkeys(reversed(ids))]


def _chosen(
    candidates: Sequence[RecordedRun], steps: range, split: str | None
) -> list[tuple[RecordedRun, list[Share]]]:
    """The newest run that has any of the steps, and then older ones for the steps before its first."""
    chosen: list[tuple[RecordedRun, list[Share]]] = []
    passed_over = 0
    for run in candidates:
        first = min((share.start for _, own in chosen for _, share in own), default=steps.stop)
        if own := _covering(run, range(steps.start, first), split):
            chosen.append((run, own))
        elif _covering(run, steps, split):
            passed_over += 1
    if passed_over:
        log.warning("This is %s. %d older runs have the step too: name a run's id.", chosen[0][0].id, passed_over)
    return chosen


def _not_reached(run: RecordedRun, steps: range, split: str | None) -> LakeError:
    readings = [reading for reading in readings_of(run) if reading.stop > reading.start]
    spans = dict.fromkeys(f"{r.start} to {r.stop - 1} of {r.version} ({r.split})" for r in readings[:10])
    known = f"It read steps {', '.join(spans)}." if spans else "It read no tokens."
    if split and all(reading.split != split for reading in readings):
        return LakeError(f"The run {run.id} read nothing of the split `{split}`. {known}")
    return LakeError(f"The run {run.id} has no step {steps[0]}{f' to {steps[-1]}' * (len(steps) > 1)}. {known}")


def _covering(run: RecordedRun, steps: range, split: str | None) -> list[Share]:
    """Each reading with its share of the steps. A killed job's last one covers whatever no other does."""
    readings = readings_of(run)
    if wanted := split or (TRAIN_SPLIT if any(reading.split == TRAIN_SPLIT for reading in readings) else None):
        readings = [reading for reading in readings if reading.split == wanted]
    found = []
    for reading in readings:
        resumed = any(
            other.began > reading.began and other.start >= reading.start and other.stop > reading.stop
            for other in readings
        )
        later = [other.start for other in readings if other.began > reading.began and other.start > reading.start]
        stop = reading.stop if reading.closed else max(reading.stop, min(later, default=0)) if resumed else steps.stop
        if share := range(max(steps.start, reading.start), min(steps.stop, stop)):
            found.append((reading, share))
    return found


def _documents(published: Published, run: RecordedRun, found: Sequence[Share]) -> list[dict[str, Any]]:
    documents: dict[str, dict[str, Any]] = {}
    for reading, steps in {(r.version, r.order, steps): (r, steps) for r, steps in found}.values():
        manifest = published.manifest(reading.version)
        if run.uses.get(manifest.name, {}).get("fingerprint", manifest.fingerprint) != manifest.fingerprint:
            raise DamagedError(f"The run {run.id} read another {manifest.name} than this lake holds.")
        for row in documents_in_steps(published, manifest, reading.order, steps).to_pylist():
            documents.setdefault(row["id"], row | {"split": reading.split, "of_source": reading.order.source})
    return list(documents.values())

"""One source's records as some settings judged them, read from the stages' outputs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from math import ceil
from typing import Any

import numpy as np
import numpy.typing as npt
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.audit.explain import FREED
from lake_core.base.snippets import snippet
from lake_core.pipeline.metrics import joined, read_metrics
from lake_core.runtime.chunks import ERASED, Chunk, read_columns, read_output, read_top
from lake_core.runtime.metrics import Metric
from lake_core.runtime.stage import Stage
from lake_core.runtime.statistics import stage_of
from lake_core.stages.fates import removed_in
from lake_core.stages.privacy.stage import ScreeningStage
from lake_format.errors import MissingObjectError
from lake_format.schema import IMAGES
from lake_format.storage import Store

KEPT = "kept"  # in place of a reason
CURATED = "This reads the curated zone, where text and pictures can show as they landed, personal data and all."
Place = tuple[int, int]  # a chunk's among its source's, and a row's in its chunk
_SHOWN = ("drop", "source_id", "url", "language", "id", "duplicate_of", "similarity", "detail", "text")
_OF_CONTENT = ("redactions", "image", IMAGES)
_OF_CONVERSATIONS = ("messages", "tools", "rejected")


@dataclass(frozen=True)
class Measured:
    """Some of a source's records, with all that was measured on them."""

    places: Sequence[Place]
    fates: npt.NDArray[np.object_]  # a reason, or KEPT
    metrics: Sequence[Metric]

    def ranked(self, metric: Metric, among: npt.NDArray[np.bool_], nearest: float) -> list[int]:
        """Those that have a value, by its distance."""
        chosen = np.flatnonzero(among & ~np.isnan(metric.values))
        return chosen[np.argsort(np.abs(metric.values[chosen] - nearest), kind="stable")].tolist()

    def passes(self, stage: str) -> npt.NDArray[np.bool_]:
        """Whether each is within all the limits of a stage."""
        failed = [metric.fails for metric in self.metrics if metric.stage == stage]
        return ~np.any([np.zeros(len(self.places), np.bool_), *failed], axis=0)


@dataclass(frozen=True)
class Records:
    store: Store
    source: str
    stages: Mapping[str, Stage]
    chunks: Sequence[Chunk]

    def measured(self, most_chunks: int | None = None, most_records: int | None = None) -> Measured:
        """All of them, or some from all over the source."""
        numbers = range(0, len(self.chunks), ceil(len(self.chunks) / most_chunks) or 1 if most_chunks else 1)
        share = min(1, (most_records or np.inf) / max(1, sum(self.chunks[number].rows for number in numbers)))
        places, fates, metrics = list[Place](), list[str](), []
        for number in numbers:
            chunk = self.chunks[number]
            rows = np.flatnonzero(np.random.default_rng(number).random(chunk.rows) < share)
            places += [(number, row) for row in rows.tolist()]
            with unless_freed():
                fates += self._fates(chunk).take(rows).to_pylist()
                metrics.append(read_metrics(self.store, self.stages, chunk, rows))
        return Measured(places, np.array(fates, object), joined(metrics))

    def metrics(self, place: Place) -> list[Metric]:
        """Those that have a value for one record."""
        found = read_metrics(self.store, self.stages, self.chunks[place[0]], np.array(place[1:]))
        return [metric for metric in found if not np.isnan(metric.values[0])]

    def lines_cut(self, place: Place) -> dict[str, list[str]]:
        """By stage before screening, the lines that it got and did not pass on."""
        chunk, rows, cut, before = self.chunks[place[0]], np.array(place[1:]), {}, list[str]()
        for output in chunk.outputs:
            if "text" in output.columns and self._order.get(output.stage, 0) < self._order[ScreeningStage.name]:
                after = (read_columns(self.store, chunk.up_to(output.stage), ["text"], rows)[0][0].as_py() or "").split(
                    "\n"
                )
                if gone := list((Counter(filter(str.strip, before)) - Counter(after)).elements()):
                    cut[output.stage] = gone
                before = after
        return cut

    def before_screening(self, place: Place) -> dict[str, tuple[str, str]]:
        """By column that screening changed: its value before, and after."""
        screened, rows = self.chunks[place[0]].up_to(ScreeningStage.name), np.array(place[1:])
        stage = self.stages[ScreeningStage.name]
        assert isinstance(stage, ScreeningStage)
        chunks = replace(screened, outputs=screened.outputs[:-1]), screened
        [before], [after] = (read_columns(self.store, one, stage.text_columns, rows).to_pylist() for one in chunks)
        return {name: (str(before[name]), str(after[name])) for name in before if before[name] != after[name]}

    def with_fate(self, fate: str) -> Iterator[Place]:
        """Of a version, whose statistics say which ledgers to read."""
        for number, chunk in enumerate(self.chunks):
            if fate in (KEPT, ERASED) or fate in removed_in(chunk):
                yield from ((number, row) for row in pc.indices_nonzero(pc.equal(self._fates(chunk), fate)).to_pylist())

    def kept_as(self, id: str) -> Place | None:
        for number, chunk in enumerate(self.chunks):
            ledger = read_top(self.store, chunk, ["reason", "id"])
            if (row := pc.index(pc.if_else(ledger["reason"].is_null(), ledger["id"], None), id).as_py()) >= 0:
                return number, row
        return None

    def documents(self, places: Sequence[Place]) -> list[dict[str, Any]]:
        """Each as the last stage that saw it left it."""
        found = {}
        for number, own in groupby(sorted(set(places)), key=lambda place: place[0]):
            chunk, rows = self.chunks[number], np.array([row for _, row in own])
            with unless_freed():
                base = read_output(self.store, chunk.path(chunk.top), ["file", "record", "reason"], rows).to_pylist()
                more = read_columns(self.store, chunk, _SHOWN + _OF_CONVERSATIONS + _OF_CONTENT, rows).to_pylist()
            for row, entry, columns in zip(rows.tolist(), base, more, strict=True):
                facts = {"source": self.source, "place": (number, row), "screened": self._is_screened(entry["reason"])}
                facts |= {"pictures": len(pictures_in(columns)), "found": orjson.loads(columns["redactions"] or "{}")}
                found[number, row] = facts | entry | {name: columns[name] for name in _SHOWN + _OF_CONVERSATIONS}
        return [found[place] for place in places]

    def setting_behind(self, reason: str, dataset: str) -> str | None:
        """Its path in lake.yaml."""
        name, _, rule = reason.partition(":")
        if name not in self.stages:
            return None
        of_source = self._order[name] <= self._order[ScreeningStage.name] or self.stages[name].aside
        above = f"sources.{self.source}" if of_source else f"datasets.{dataset}"
        return (own := self.stages[name].setting_behind(rule)) and f"{above}.{own}"

    @cached_property
    def _order(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.stages)}

    def _is_screened(self, reason: str | None) -> bool:
        return not reason or self._order.get(stage_of(reason), 0) > self._order[ScreeningStage.name]

    def _fates(self, chunk: Chunk) -> pa.ChunkedArray:
        return read_top(self.store, chunk, ["reason"])[0].fill_null(KEPT)


def pictures_in(values: Mapping[str, Any]) -> list[bytes]:
    """Of a row with the columns `image` and `images`."""
    files = values[IMAGES] if isinstance(values[IMAGES], list) else [values["image"]]
    return [file for file in files if isinstance(file, bytes)]


def in_brief(document: Mapping[str, Any]) -> dict[str, Any]:
    facts = {name: document[name] for name in ("drop", "source_id", "url", "reason", "detail")}
    return facts | {"text": snippet(document["text"] or "")}


@contextmanager
def unless_freed() -> Iterator[None]:
    try:
        yield
    except MissingObjectError:
        raise MissingObjectError(f"{FREED} If it is the latest version, run `lake repair`.") from None

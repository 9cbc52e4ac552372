"""The stage of cheap rules: block lists, then a preset's rules."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts
from lake_core.runtime.metrics import Metric
from lake_core.settings.rules import BLOCK_RULES, Rule
from lake_core.stages.filters.block_list import BlockList
from lake_core.stages.functions.document import COLUMNS

if TYPE_CHECKING:
    from lake_core.stages.filters.measures import Measures


@dataclass(frozen=True)
class Heuristics(DocumentStage):
    name = "heuristics"
    version = 4
    libraries = ("regex",)  # for its Unicode tables

    rules: tuple[Rule, ...]
    line_limits: Mapping[str, int]
    edits: bool  # whether the text that goes on is the one after C4's edits
    is_chat: bool
    block_list: BlockList | None
    stop_words: tuple[str, ...] = ()  # in place of the English ones
    in_any_language: tuple[str, ...] = ()  # the measures of English that apply all the same

    @property
    def reads(self) -> tuple[str, ...]:
        wanted = {"text", "language", "language_score", "messages"}
        wanted |= {"genre"} if any(rule.genres for rule in self.rules) else set()
        wanted |= {"url"} if self.block_list else set()
        return tuple(name for name in COLUMNS if name in wanted and (self.is_chat or name != "messages"))

    @property
    def writes(self) -> tuple[str, ...]:
        return ("text",) if self.edits else ()

    def setting_behind(self, rule: str) -> str:
        return "block" if rule in BLOCK_RULES else f"rules.{rule}"

    def identity(self) -> Mapping[str, Any]:
        return {
            "rules": {rule.name: [float(rule.limit), rule.measure, rule.genres] for rule in self.rules},
            "line_limits": dict(self.line_limits) if self.edits else None,
            "block_list": self.block_list.identity() if self.block_list else None,
        } | ({"words": [self.stop_words, self.in_any_language]} if self.stop_words or self.in_any_language else {})

    def warm_up(self) -> None:
        if self.block_list:
            self.block_list.hashes()
        # With no limit to fail, a document reaches every kernel that the rules use.
        document = {"text": ["a b c"], "language": ["en"], "language_score": [1.0], "messages": ["[]"]}
        for genre in ("prose", "code"):
            self._measure_rules(pa.record_batch(document | {"genre": [genre]}))

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        failed = np.full(len(batch), None, object)
        if self.block_list:
            failed[:] = self.block_list.rules(batch["url"].to_pylist())
        rows = np.flatnonzero(~failed.astype(bool))
        measures = self._measures(batch)
        for rule in self.rules:
            fails = rule.fails(measures.for_rule(rule, rows))
            failed[rows[fails]] = rule.name
            rows = rows[~fails]

        columns, counts = {}, {}
        if self.edits:
            columns["text"] = measures.edited_text(rows)
            counts["lines_removed"] = int(measures.of("removed_lines", rows).sum())
        return Verdicts(pa.array(failed, pa.string()), columns, counts)

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        found = []
        if self.block_list:
            (rule,) = self.block_list.rules(document["url"].to_pylist())
            found.append(Measure(rule or "blocked_url", "listed" if rule else "not listed", "not listed", not rule))
        return found + self._measure_rules(document)

    def metrics(self, batch: pa.RecordBatch, written: Mapping[str, pa.Array]) -> list[Metric]:
        measures, rows = self._measures(batch), np.arange(len(batch))
        return [Metric(r.name, measures.for_rule(r, rows), r, self.setting_behind(r.name)) for r in self.rules]

    def _measures(self, batch: pa.RecordBatch) -> "Measures":
        from lake_core.stages.filters.measures import Measures

        return Measures(batch, self.line_limits, self.stop_words, self.in_any_language)

    def _measure_rules(self, document: pa.RecordBatch) -> list[Measure]:
        """The rules that apply to a document."""
        measures, row = self._measures(document), np.arange(1)
        values = {rule: float(measures.for_rule(rule, row)[0]) for rule in self.rules}
        return [
            Measure(rule.name, value, rule.in_words(), not rule.fails(value))
            for rule, value in values.items()
            if not math.isnan(value)
        ]

"""The `cleaned` stage: it removes the lines that are no running text, as C4 does, and counts them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts
from lake_core.runtime.lines import Lines, matching
from lake_core.runtime.metrics import Metric, metric_of
from lake_core.settings.cleaning import LineCleaning

_CITATION = r"\[\d*\]|\[edit\]|\[citation needed\]"


@dataclass(frozen=True)
class Cleaning(DocumentStage):
    name = "cleaned"
    version = 1
    reads = ("text",)
    writes = ("text", "cleaned_lines")
    libraries = ("regex",)

    settings: LineCleaning

    def identity(self) -> Mapping[str, Any]:
        return self.settings.model_dump(mode="json")

    def setting_behind(self, rule: str) -> str:
        return "clean_lines"

    def warm_up(self) -> None:
        self.judge(pa.record_batch({"text": ["a"]}))

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        given, counts = Lines.of(batch["text"]), {}
        lines = given.lines
        if self.settings.citations:
            counts["citations_removed"] = pc.sum(pc.count_substring_regex(lines, _CITATION), min_count=0).as_py()
            lines = pc.replace_substring_regex(lines, _CITATION, "")
        lines = pc.utf8_trim_whitespace(lines)
        sizes = pc.binary_length(lines).to_numpy()
        kept = sizes > 0
        for rule, fails in self._failures(lines):
            counts[f"lines_removed:{rule}"] = int((kept & fails).sum())
            counts[f"bytes_removed:{rule}"] = int(sizes[kept & fails].sum())
            kept = kept & ~fails
        texts, left = replace(given, lines=lines).joined(kept), given.sums(kept) > 0
        changed = pc.and_(pc.not_equal(texts, batch["text"]), left)
        columns = {"text": pc.if_else(changed, texts, None), "cleaned_lines": pa.array(given.sums(~kept & (sizes > 0)))}
        rules = pa.array(np.full(len(batch), "no_lines_left"), pa.string(), mask=left)
        return Verdicts(rules, columns, {name: count for name, count in counts.items() if count})

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        verdicts = self.judge(document)
        assert verdicts.rules is not None
        left = verdicts.rules.null_count == 1
        found = [Measure(name, count, "any", True) for name, count in verdicts.counts.items()]
        return [*found, Measure("no_lines_left", "some" if left else "none", "some", left)]

    def metrics(self, batch: pa.RecordBatch, written: Mapping[str, pa.Array]) -> list[Metric]:
        return [metric_of("cleaned_lines", written["cleaned_lines"])]

    def _failures(self, lines: pa.Array) -> Iterator[tuple[str, npt.NDArray[np.bool_]]]:
        """In order: the first that a line fails counts it."""
        from lake_core.stages.dedup.words import word_hashes

        settings = self.settings
        too_long = np.zeros(len(lines), np.bool_)
        for row in np.flatnonzero(pc.utf8_length(lines).to_numpy() > settings.max_word_length).tolist():
            too_long[row] = max(map(len, lines[row].as_py().split()), default=0) > settings.max_word_length
        yield "long_word", too_long
        if settings.end_punctuation:
            yield "no_end_punctuation", ~matching(lines, _sentence_end()) | matching(lines, r"\.\.\.$")
        yield "few_words", np.diff(word_hashes(lines)[1]) < settings.min_words
        lowered = pc.utf8_lower(lines)
        found = [pc.match_substring(lowered, one.lower()).to_numpy(zero_copy_only=False) for one in settings.phrases]
        yield "phrase", np.any([np.zeros(len(lines), np.bool_), *found], axis=0)


@cache
def _sentence_end() -> str:
    from lake_core.stages.filters.characters import SENTENCE_END, character_classes

    marks = "".join(map(chr, np.flatnonzero(character_classes() & SENTENCE_END)))
    return f'[{marks}"”»」』]$'

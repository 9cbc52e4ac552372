"""The lines of a document that made it fail a rule."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from lake_core.review.records import Place, Records
from lake_core.runtime.chunks import read_columns
from lake_core.settings.rules import RULES, Rule
from lake_core.stages.filters.heuristics import Heuristics

_MOST_LINES = 5000
_RUN = 10  # words


def failing_lines(records: Records, place: Place, reason: str, lines: Sequence[str]) -> list[bool]:
    """Each is judged as if it were the document. None is marked for a rule on the whole, such as its length."""
    name, _, rule_name = reason.partition(":")
    stage, rule = records.stages.get(name), RULES.get(rule_name)
    if not (isinstance(stage, Heuristics) and rule and (rule.is_share or rule.bound == "at most")):
        return [False] * len(lines)
    if rule.measure.startswith(("repeated", "top_")):
        return _repeating(lines, rule)
    document = read_columns(records.store, records.chunks[place[0]], stage.reads, np.array(place[1:]))
    batch = document.take(np.zeros(min(len(lines), _MOST_LINES), int)).combine_chunks().to_batches()[0]
    batch = batch.set_column(batch.schema.get_field_index("text"), "text", pa.array(lines[:_MOST_LINES], pa.string()))
    [fails] = [
        metric.fails.tolist() for metric in stage.metrics(batch, {}) if metric.rule and metric.rule.name == rule.name
    ]
    return [at < len(fails) and fails[at] and bool(line.strip()) for at, line in enumerate(lines)]


def _repeating(lines: Sequence[str], rule: Rule) -> list[bool]:
    """Those of which most has come before."""
    length = int(next((part for part in rule.measure.split("_") if part.isdigit()), _RUN))
    seen: set[tuple[str, ...]] = set()
    found = []
    for words in map(str.split, lines):
        repeats, runs = 0, [tuple(words[at : at + length]) for at in range(max(1, len(words) - length + 1))]
        for run in runs:
            repeats += run in seen
            seen.add(run)
        found.append(bool(words) and 3 * repeats >= len(runs))
    return found

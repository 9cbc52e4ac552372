"""The values that rules compare with their limits, computed only for the documents that reach each rule."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.runtime.buffers import from_buffers
from lake_core.settings.rules import CONFIDENT, ENGLISH_ONLY, Rule
from lake_core.stages.filters import c4, chat, code, genre, gibberish, lines, prose, shared_counts, words
from lake_core.stages.filters.characters import Positions, Texts, Values
from lake_format.schema import GENRE

# Measures of lines, taken again after C4's edits.
_OF_KEPT_LINES = {
    "kept_lines": "filled_lines",
    "kept_line_breaks": "line_breaks",
    "punctuated_kept_lines": "punctuated_lines",
    "short_kept_lines": "short_lines",
    "repeated_kept_lines": "repeated_line_content",
}


class Measures:
    """The measures of one batch. One pass over the text gives a whole group of them."""

    def __init__(
        self,
        batch: pa.RecordBatch,
        line_limits: Mapping[str, int],
        stop_words: Sequence[str] = (),
        in_any_language: Collection[str] = (),
    ) -> None:
        self._stop_words, self._in_any_language = stop_words, in_any_language
        self._batch = batch
        self._texts = Texts.of(batch["text"])
        self._limits = line_limits
        self._values = defaultdict[str, Values](lambda: np.full(len(batch), np.nan))
        self._is_measured = defaultdict[str, npt.NDArray[np.bool_]](lambda: np.zeros(len(batch), np.bool_))
        self._edits: tuple[Positions, c4.Edited] | None = None

    def of(self, name: str, rows: Positions) -> Values:
        """One value for each of the rows."""
        due = rows[~self._is_measured[name][rows]]
        for measured, values in self._group(name)(due).items() if len(due) else ():
            self._values[measured][due], self._is_measured[measured][due] = values, True
        return self._values[name][rows]

    def for_rule(self, rule: Rule, rows: Positions) -> Values:
        """NaN for the documents of other genres."""
        if not rule.genres:
            return self.of(rule.measure, rows)
        applies = pc.is_in(self._batch[GENRE], pa.array(rule.genres)).to_numpy(zero_copy_only=False)[rows]
        values = np.full(len(rows), np.nan)
        values[applies] = self.of(rule.measure, rows[applies])
        return values

    def edited_text(self, rows: Positions) -> pa.Array:
        """For the whole batch: the text after C4's edits where they change one of these rows, and else null."""
        edited, places = self._edited(rows)
        wanted = np.full(len(self._batch), -1)
        wanted[rows] = np.where(edited.changed[places], places, -1)
        return from_buffers(edited.data, edited.offsets, pa.string()).take(pa.array(wanted, mask=wanted < 0))

    def _group(self, name: str) -> Callable[[Positions], Mapping[str, Values]]:
        groups: dict[tuple[str, ...], Callable[[Positions], Mapping[str, Values]]] = {
            lines.MEASURES: lambda rows: self._lines(self._texts.take(rows)),
            words.MEASURES: self._words,
            genre.MEASURES: self._line_kinds,
            gibberish.MEASURES: self._gibberish,
            prose.MEASURES: self._prose,
            c4.MEASURES: self._c4,
            tuple(_OF_KEPT_LINES): self._kept_lines,
            ("newlines",): self._newlines,
            code.MEASURES: lambda rows: code.measure_code(self._batch["text"].take(rows)),
            chat.MEASURES: lambda rows: chat.measure_chat(self._batch["messages"].take(rows)),
        }
        return next(group for names, group in groups.items() if name in names)

    def _lines(self, texts: Texts) -> dict[str, Values]:
        return lines.measure_lines(texts, self._limits["short_line_length"])

    def _words(self, rows: Positions) -> dict[str, Values]:
        values = words.measure_words(self._texts.take(rows))
        if self._stop_words:
            values["stop_words"] = prose.distinct_among(self._batch["text"].take(rows), self._stop_words)
        english = self._english(rows)
        values["letters"][english] = np.nan
        for name in values.keys() & set(ENGLISH_ONLY).difference(self._in_any_language):
            values[name][~english] = np.nan
        return values

    def _line_kinds(self, rows: Positions) -> dict[str, Values]:
        values = genre.measure_counts(shared_counts.count_rows(self._batch["text"], rows))
        values["common_words"][~self._english(rows)] = np.nan
        return values

    def _gibberish(self, rows: Positions) -> dict[str, Values]:
        """Only of a text in no clear language."""
        is_unclear = self._batch["language_score"].to_numpy(zero_copy_only=False)[rows] <= CONFIDENT
        values = np.full(len(rows), np.nan)
        values[is_unclear] = gibberish.measure_gibberish(self._batch["text"].take(rows[is_unclear]))
        return {"gibberish": values}

    def _prose(self, rows: Positions) -> dict[str, Values]:
        values = prose.measure_prose(self._batch["text"].take(rows), self._stop_words)
        if "function_words" not in self._in_any_language:
            # Gibberish has no clear language, so only a text that is clearly in another is spared.
            is_clear = self._batch["language_score"].to_numpy(zero_copy_only=False)[rows] > CONFIDENT
            values["function_words"][is_clear & ~self._english(rows)] = np.nan
        return values

    def _english(self, rows: Positions) -> npt.NDArray[np.bool_]:
        labelled = pc.equal(self._batch["language"], "en").fill_null(False).to_numpy(zero_copy_only=False)
        return (labelled & (self._batch["language_score"].to_numpy(zero_copy_only=False) > CONFIDENT))[rows]

    def _edited(self, rows: Positions) -> tuple[c4.Edited, Positions]:
        """The edits, and the place of each of the rows in them."""
        if self._edits is None:
            limits = self._limits["line_min_words"], self._limits["line_max_word_length"]
            self._edits = rows, c4.edit_lines(self._texts.take(rows), *limits)
        edited_rows, edited = self._edits
        return edited, np.searchsorted(edited_rows, rows)

    def _c4(self, rows: Positions) -> dict[str, Values]:
        edited, places = self._edited(rows)
        return {name: values[places] for name, values in edited.measures.items()}

    def _edited_texts(self, rows: Positions) -> Texts:
        edited, places = self._edited(rows)
        return Texts.between(edited.data, edited.offsets).take(places)

    def _kept_lines(self, rows: Positions) -> dict[str, Values]:
        found = self._lines(self._edited_texts(rows))
        return {name: found[source] for name, source in _OF_KEPT_LINES.items()}

    def _newlines(self, rows: Positions) -> dict[str, Values]:
        tokens = words.measure_words(self._edited_texts(rows), n_grams=False)["tokens"]
        return {"newlines": self.of("kept_line_breaks", rows) / np.maximum(tokens, 1)}

"""A text's genre, from the kinds of its lines; and the measures by which `quality: auto` judges it."""

from collections.abc import Mapping

import numpy as np
import numpy.typing as npt

from lake_core.stages.filters.characters import Values
from lake_core.stages.filters.line_kinds import KINDS

MEASURES = ("pieces", "fragments", "common_words", "odd_pieces", "sales_words")
_SHORT = 100  # words, below which a problem or a snippet of code shows few of the usual signs
_PARAGRAPH_WORDS = 50  # so many words in paragraphs halve the measure of fragments, however long the menus
_ENOUGH_WORDS = 40  # below which a share says little


def genres(counts: Mapping[str, Values]) -> npt.NDArray[np.str_]:
    lines, pieces = _lines(counts), counts["pieces"]
    code, comments, maths_signs = counts["code_lines"], counts["comment_lines"], counts["maths_signs"]
    is_code = (code >= 2) & (code >= 0.3 * (lines - comments)) & (counts["sentence_pieces"] < 0.7 * pieces)
    is_code &= code + comments + counts["indented_lines"] / 2 >= 0.5 * lines
    is_snippet = (pieces < _SHORT) & (lines >= 3) & (counts["sentence_lines"] <= 0.2 * lines)
    is_snippet &= (code + counts["indented_lines"] >= 0.6 * lines) & (counts["code_signs"] + code > 0)
    is_code = (is_code | is_snippet) & (maths_signs < counts["code_signs"] + code)
    is_table = (counts["row_lines"] >= 3) & (counts["row_lines"] >= 0.6 * lines)
    is_maths = (maths_signs >= 3) & (maths_signs >= 0.06 * pieces)
    is_problem = (counts["numbers"] >= 2) & (counts["questions"] + maths_signs > 0) & (pieces < _SHORT)
    is_problem &= counts["sentence_ends"] > 0
    is_problem &= (counts["numbers"] >= 0.04 * pieces) & (counts["fragment_lines"] <= 2) & (counts["sales_words"] < 2)
    is_maths |= is_problem
    apart = counts["code_pieces"] + counts["formula_pieces"] + counts["indented_pieces"]
    is_technical = (apart > 0.04 * pieces) | (counts["code_signs"] > 0.015 * pieces)
    return np.select([is_code, is_table, is_maths, is_technical], ["code", "table", "maths", "technical"], "prose")


def measure_counts(counts: Mapping[str, Values]) -> dict[str, Values]:
    pieces = counts["pieces"]
    enough = np.where(counts["words"] < _ENOUGH_WORDS, np.nan, counts["words"])
    # Running text and code weigh more, so that an article outweighs the menus round it.
    weight = pieces + 5 * counts["paragraph_pieces"] + 2 * (counts["code_pieces"] + counts["function_words"])
    weight *= 1 + counts["paragraph_pieces"] / _PARAGRAPH_WORDS
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "pieces": pieces + np.ceil(counts["unspaced_characters"] / 2),  # so that each of those counts in full
            "fragments": counts["fragment_lines"] / _lines(counts) * counts["fragment_pieces"] / weight,
            "common_words": counts["function_words"] / enough,
            "odd_pieces": counts["odd_pieces"] / pieces,
            "sales_words": counts["sales_words"] / enough,
        }


def _lines(counts: Mapping[str, Values]) -> Values:
    return np.sum([counts[f"{kind}_lines"] for kind in KINDS], axis=0)

"""The built-in quality rules, and the presets that choose among them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

Preset = Literal["auto", "gopher", "fineweb", "technical", "code", "chat", "none"]


@dataclass(frozen=True)
class Rule:
    """Removes a document whose `measure` is beyond the limit. A measure that does not apply is NaN, and passes."""

    name: str
    measure: str
    bound: Literal["at least", "at most"]
    limit: float
    is_share: bool = False
    genres: tuple[str, ...] = ()  # those that it is for, unless it is for all

    def fails(self, values: Any) -> Any:
        """For a number or an array of them."""
        return values < self.limit if self.bound == "at least" else values > self.limit

    def in_words(self) -> str:
        return f"{self.bound} {self.limit:g}"


def _most(name: str, limit: float, measure: str | None = None, *, share: bool = False) -> Rule:
    return Rule(name, measure or name, "at most", limit, share)


def _least(name: str, limit: float, measure: str, *, share: bool = False) -> Rule:
    return Rule(name, measure, "at least", limit, share)


_EMPTY = (_least("empty", 1, "filled_lines"),)
_REPETITION = (
    _most("repeated_paragraphs", 0.30, share=True),
    _most("repeated_paragraph_characters", 0.20, share=True),
    _most("repeated_lines", 0.30, share=True),
    _most("repeated_line_characters", 0.20, share=True),
    *(_most(f"top_{n}_gram", limit) for n, limit in {2: 0.20, 3: 0.18, 4: 0.16}.items()),
    *(_most(f"repeated_{n}_grams", (20 - n) / 100, share=True) for n in range(5, 11)),
)
_QUALITY = (
    _least("too_short", 50, "length"),
    _most("too_long", 100_000, "words"),
    _least("short_words", 3, "word_length"),
    _most("long_words", 10, "word_length"),
    _most("hashes", 0.1),
    _most("ellipses", 0.1),
    _most("bullet_lines", 0.9, share=True),
    _most("ellipsis_lines", 0.3, share=True),
    _least("few_letter_words", 0.8, "letter_tokens", share=True),
    _least("few_stop_words", 2, "stop_words"),
    _least("few_letters", 0.6, "letters", share=True),
)
_C4 = (
    _most("lorem_ipsum", 0),
    _most("curly_bracket", 0),
    _least("few_sentences", 5, "sentences"),
)
_FINEWEB = (
    _least("no_lines_left", 1, "kept_lines"),
    _least("few_punctuated_lines", 0.12, "punctuated_kept_lines", share=True),
    _most("short_lines", 0.67, "short_kept_lines", share=True),
    _most("repeated_kept_lines", 0.01, share=True),
    _most("many_newlines", 0.3, "newlines"),
)
_TECHNICAL = (
    _least("little_content", 25, "content_words"),
    _least("mostly_fragments", 0.1, "content_share", share=True),
    _least("few_function_words", 0.15, "function_words", share=True),
    _most("repeated_word", 0.2, "commonest_word", share=True),
    _most("repeated_prose", 0.7, share=True),
    _most("odd_words", 0.25, share=True),
    _least("no_subject", 0.02, "recurring_words", share=True),
    _most("hype", 0.025),
)
_CODE = (
    _most("long_line", 1000, "longest_line"),
    _most("long_lines", 100, "mean_line"),
    _least("few_alphanumerics", 0.25, "alphanumerics", share=True),
    _most("generated", 0),
    _most("encoded_data", 0.5, share=True),
)
_CHAT = (
    _least("few_turns", 1, "turns"),
    _most("empty_turns", 0),
    _most("repeated_turns", 0.5, share=True),
    _most("looping", 0.6, "repeated_10_grams", share=True),
)

_WRITING = ("prose", "technical")


def _only_for(genres: tuple[str, ...], *rules: Rule) -> tuple[Rule, ...]:
    return tuple(replace(rule, genres=genres) for rule in rules)


_AUTO = (
    _least("empty", 1, "pieces"),
    *_only_for(_WRITING, _least("too_short", 50, "pieces")),
    *_only_for(("maths", "code", "table"), _least("few_words", 5, "pieces")),
    *_only_for(_WRITING, _most("fragments", 0.15, share=True)),
    *_only_for(_WRITING, _most("odd_pieces", 0.25, share=True)),
    *_only_for(_WRITING, _most("gibberish", 0.35, share=True)),
    *_only_for(("prose",), _least("few_common_words", 0.05, "common_words", share=True)),
    *_only_for(("prose",), _most("sales_words", 0.06, share=True)),
    *_only_for((*_WRITING, "maths"), _most("repeated_text", 0.5, "repeated_10_grams", share=True)),
    *_only_for(("code",), _most("minified", 300, "mean_line")),
    *_only_for(("maths", "code", "table"), _most("encoded_data", 0.5, share=True)),
    *_only_for(("code", "table"), _most("repeated_data", 0.85, "repeated_10_grams", share=True)),
)

# In order: the first rule that fails names the removal.
PRESETS: Mapping[Preset, tuple[Rule, ...]] = {
    "auto": _AUTO,
    "gopher": _EMPTY + _REPETITION + _QUALITY,
    "fineweb": _EMPTY + _REPETITION + _QUALITY + _C4 + _FINEWEB,
    "technical": _EMPTY + _TECHNICAL,
    "code": _EMPTY + _CODE,
    "chat": _EMPTY + _CHAT,
    "none": (),
}
RULES = {rule.name: rule for rules in PRESETS.values() for rule in rules}


def rules_of(preset: Preset, named: Collection[str] = ()) -> tuple[Rule, ...]:
    """Under `auto`, naming another of Gopher's rules adds it, for prose and technical text."""
    own = {rule.name for rule in PRESETS[preset]}
    added = [rule for rule in PRESETS["gopher"] if preset == "auto" and rule.name in named and rule.name not in own]
    return PRESETS[preset] + _only_for(_WRITING, *added)


BLOCK_RULES = ("blocked_domain", "blocked_url")

# The limits behind `fineweb`'s edits to lines and its idea of a short line. They are set like a rule's limit.
LINE_LIMITS: Mapping[str, int] = {"line_min_words": 3, "line_max_word_length": 1000, "short_line_length": 30}

# A language label is trusted above this score.
CONFIDENT = 0.65
# Measures that apply to other languages only where `by_language` gives their rule a limit, or gives stop words.
OF_STOP_WORDS = ("stop_words", "function_words")
ENGLISH_ONLY = ("word_length", "letter_tokens", *OF_STOP_WORDS)
